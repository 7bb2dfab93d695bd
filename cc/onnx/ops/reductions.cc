// Reductions and scans along axes.

#include <algorithm>

#include "runnel/cc/onnx/common.h"

namespace runnel::onnx {
namespace {

// The axes of a Reduce node, which are an attribute in early opsets and an input in later ones.
class Reduction {
 public:
  Reduction(const Scope& s, const OnnxNode& node) : s_(s), keeps_(node.Flag("keepdims", true)) {
    const Output& x = node.input(0);
    const bool empty_means_all = !node.Flag("noop_with_empty_axes");
    std::optional<Integers> known = node.Ints("axes");
    if (node.has_input(1))
      known = node.input(1).shape() == Shape{0} ? Integers() : node.integers(1);
    if (!known) {
      axes_ = Join(s, {node.input(1)});
      if (empty_means_all && !axes_.shape().is_fully_defined()) {
        const Output count = ops::SelectV2(s, ops::Size(s, axes_) == 0, ops::Rank(s, x), 0);
        axes_ = Join(s, {axes_, ops::Range(s, 0, count, 1)});
      }
    } else if (x.shape().has_rank()) {
      if (known->empty() && empty_means_all) known = Iota(0, RankOf(x));
      for (int64_t& axis : *known) axis = AxisOf(axis, x);
      std::ranges::sort(*known);
      known->erase(std::ranges::unique(*known).begin(), known->end());
      if (!known->empty()) axes_ = s.AsOutput(*known);
    } else if (!known->empty()) {
      axes_ = s.AsOutput(*known);
    } else if (empty_means_all) {
      axes_ = ops::Range(s, 0, ops::Rank(s, x), 1);
    }
  }

  bool has_axes() const { return !axes_.empty(); }

  Output operator()(std::string_view op, const Output& x) const {
    if (keeps_ || !has_axes()) return Keeping(op, x);
    Output y = s_.Call(op, {x, axes_}).output(0);
    if (y.shape().has_rank() || !x.shape().has_rank() || !axes_.shape().is_fully_defined())
      return y;
    const int64_t count = axes_.shape().num_elements();
    Require(count <= RankOf(x), "it has ", count, " axes for an input of rank ", RankOf(x));
    return ops::EnsureShape(s_, y, Shape::OfRank(RankOf(x) - static_cast<int>(count)));
  }

  // Leaves the axes at size 1, whatever the node says.
  Output Keeping(std::string_view op, const Output& x) const {
    return has_axes() ? s_.Call(op, {x, axes_}, {{"keep_dims", true}}).output(0) : x;
  }

 private:
  const Scope& s_;
  const bool keeps_;
  Output axes_;
};

using Formula = Output (*)(const Scope& s, const Reduction& reduce, const Output& x);

template <Formula Of>
Outputs Reduce(const Scope& s, const OnnxNode& node) {
  return {Of(s, Reduction(s, node), node.input(0))};
}

// For a formula whose value need not be whole. Integers go through doubles, and are truncated.
template <Formula Of>
Outputs ReduceAsReals(const Scope& s, const OnnxNode& node) {
  const DType dtype = node.input(0).dtype();
  const Output x = CastTo(s, node.input(0), IsInteger(dtype) ? DType::kDouble : dtype);
  return {CastTo(s, Of(s, Reduction(s, node), x), dtype)};
}

Output Sum(const Scope& /*s*/, const Reduction& reduce, const Output& x) {
  return reduce("Sum", x);
}
Output Mean(const Scope& /*s*/, const Reduction& reduce, const Output& x) {
  return reduce("Mean", x);
}
Output Product(const Scope& /*s*/, const Reduction& reduce, const Output& x) {
  return reduce("Prod", x);
}
Output Largest(const Scope& /*s*/, const Reduction& reduce, const Output& x) {
  return reduce(x.dtype() == DType::kBool ? "Any" : "Max", x);
}
Output Smallest(const Scope& /*s*/, const Reduction& reduce, const Output& x) {
  return reduce(x.dtype() == DType::kBool ? "All" : "Min", x);
}
Output SumOfSquares(const Scope& s, const Reduction& reduce, const Output& x) {
  return reduce("Sum", ops::Square(s, x));
}
Output L1Norm(const Scope& s, const Reduction& reduce, const Output& x) {
  return reduce("Sum", ops::Abs(s, x));
}
Output L2Norm(const Scope& s, const Reduction& reduce, const Output& x) {
  return reduce.has_axes() ? reduce("EuclideanNorm", x) : ops::Abs(s, x);
}
Output LogSum(const Scope& s, const Reduction& reduce, const Output& x) {
  return ops::Log(s, reduce("Sum", x));
}
Output LogSumExp(const Scope& s, const Reduction& reduce, const Output& x) {
  if (!reduce.has_axes()) return x;
  const Output largest = ops::StopGradient(s, reduce.Keeping("Max", x));
  const Output shift = ops::SelectV2(s, ops::IsFinite(s, largest), largest, 0);
  const Output rest = LogSum(s, reduce, ops::Exp(s, x - shift));
  return rest + ops::Reshape(s, shift, ShapeOf(s, rest));
}

constexpr std::string_view kAxes = "axes keepdims noop_with_empty_axes";

RUNNEL_ONNX_OP("ReduceSum", Reduce<Sum>, {.attributes = kAxes});
RUNNEL_ONNX_OP("ReduceMean", Reduce<Mean>, {.attributes = kAxes});
RUNNEL_ONNX_OP("ReduceProd", Reduce<Product>, {.attributes = kAxes});
RUNNEL_ONNX_OP("ReduceMax", Reduce<Largest>, {.attributes = kAxes});
RUNNEL_ONNX_OP("ReduceMin", Reduce<Smallest>, {.attributes = kAxes});
RUNNEL_ONNX_OP("ReduceL1", Reduce<L1Norm>, {.attributes = kAxes});
RUNNEL_ONNX_OP("ReduceSumSquare", Reduce<SumOfSquares>, {.attributes = kAxes, .in_float = true});
RUNNEL_ONNX_OP("ReduceL2", ReduceAsReals<L2Norm>, {.attributes = kAxes, .in_float = true});
RUNNEL_ONNX_OP("ReduceLogSum", ReduceAsReals<LogSum>, {.attributes = kAxes, .in_float = true});
RUNNEL_ONNX_OP("ReduceLogSumExp", ReduceAsReals<LogSumExp>,
               {.attributes = kAxes, .in_float = true});

Outputs Position(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const int64_t axis = node.Int("axis", 0);
  const auto first_in = [&](const Output& values) {
    return s.Call(node.op(), {values, axis}).output(0);
  };
  const Output index = node.Flag("select_last_index")
                           ? SizeAt(s, x, axis) - 1 - first_in(ops::ReverseV2(s, x, Integers{axis}))
                           : first_in(x);
  return {node.Flag("keepdims", true) ? ops::ExpandDims(s, index, axis) : index};
}
RUNNEL_ONNX_OP("ArgMax", Position, {.attributes = "axis keepdims select_last_index"});
RUNNEL_ONNX_OP("ArgMin", Position, {.attributes = "axis keepdims select_last_index"});

template <auto Op>
Outputs Running(const Scope& s, const OnnxNode& node) {
  return {Op(s, node.input(0), AsScalar(s, node.input(1)),
             {.exclusive = node.Flag("exclusive"), .reverse = node.Flag("reverse")},
             Location::current())};
}
RUNNEL_ONNX_OP("CumSum", Running<ops::Cumsum>, {.attributes = "exclusive reverse"});
RUNNEL_ONNX_OP("CumProd", Running<ops::Cumprod>, {.attributes = "exclusive reverse"});

}  // namespace
}  // namespace runnel::onnx
