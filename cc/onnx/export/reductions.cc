// Rules for the ops that work along axes: reductions, searches, softmax and matmuls.

#include <algorithm>
#include <numeric>

#include "runnel/cc/onnx/export/rules.h"

namespace runnel::onnx {
namespace {

using W = GraphWriter&;
using N = const ExportedNode&;

std::string Reduce(W w, N n, const std::string& op, const std::string& x) {
  Integers axes = n.AxesIn(1);
  std::ranges::sort(axes);
  axes.erase(std::ranges::unique(axes).begin(), axes.end());
  return w.Reduce(op, x, axes, n.Flag("keep_dims"));
}

RUNNEL_ONNX_RULE("Max Mean Min Prod Sum",
                 [](W w, N n) -> Names { return {Reduce(w, n, "Reduce" + n.op(), n.input(0))}; });

// A sum is right for no terms too.
std::string Any(W w, N n, const std::string& x) {
  const std::string count = Reduce(w, n, "ReduceSum", w.Cast(x, DType::kBool, DType::kInt64));
  return w.Cast(count, DType::kInt64, DType::kBool);
}
RUNNEL_ONNX_RULE("Any", [](W w, N n) -> Names { return {Any(w, n, n.input(0))}; });
RUNNEL_ONNX_RULE("All", [](W w, N n) -> Names {
  return {w.Add("Not", {Any(w, n, w.Add("Not", {n.input(0)}))})};
});

RUNNEL_ONNX_RULE("ArgMax ArgMin", [](W w, N n) -> Names {
  const DType compared = n.dtype() == DType::kBool ? DType::kInt32 : n.dtype();
  return {n.FromInt64(w.Add(n.op(), {w.Cast(n.input(0), n.dtype(), compared)},
                            {{"axis", n.AxesIn(1).at(0)}, {"keepdims", 0}}))};
});

RUNNEL_ONNX_RULE("TopKV2", [](W w, N n) -> Names {
  if (n.dtype() != DType::kFloat) w.RequireOpset(11);
  Names inputs = {n.input(0)};
  Attributes attributes;
  if (w.opset() < 10) {
    attributes.emplace("k", n.integers(1).at(0));
  } else {
    inputs.push_back(n.is_constant(1) ? w.Vector(n.integers(1)) : w.Unsqueeze(n.AsInt64(1), {0}));
  }
  const Names found = w.AddWithOutputs(2, "TopK", inputs, attributes);
  return {found[0], n.FromInt64(found[1], 1)};
});

RUNNEL_ONNX_RULE("Cumsum", [](W w, N n) -> Names {
  return {w.Add(
      "CumSum", n.inputs(),
      {{"exclusive", int64_t{n.Flag("exclusive")}}, {"reverse", int64_t{n.Flag("reverse")}}})};
});

// Along the last axis, all opsets agree.
RUNNEL_ONNX_RULE("Softmax LogSoftmax", [](W w, N n) -> Names {
  return {w.Add(n.op(), n.inputs(), {{"axis", n.Axis(-1, n.shape().rank())}})};
});

Rule MatMul(const char* transposes_a, const char* transposes_b) {
  return [=](W w, N n) -> Names {
    Names operands = n.inputs();
    for (const int i : {0, 1}) {
      if (!n.Flag(i == 0 ? transposes_a : transposes_b)) continue;
      Integers order(n.op() == "MatMul" ? 2 : n.rank(i));
      std::iota(order.begin(), order.end(), 0);
      std::reverse(order.end() - 2, order.end());
      operands[i] = w.Transpose(operands[i], order);
    }
    return {w.AddArithmetic("MatMul", operands, n.dtype(), 9)};
  };
}
RUNNEL_ONNX_RULE("MatMul", MatMul("transpose_a", "transpose_b"));
RUNNEL_ONNX_RULE("BatchMatMul BatchMatMulV2", MatMul("adj_x", "adj_y"));

RUNNEL_ONNX_RULE("Einsum", [](W w, N n) -> Names {
  return {w.Add("Einsum", n.inputs(), {{"equation", n.attrs().Get<std::string>("equation")}})};
});

}  // namespace
}  // namespace runnel::onnx
