#include "runnel/compiler/analysis/op_traits.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/kernels/simd/elementwise.h"
#include "runnel/ops/einsum.h"

namespace runnel::passes {
namespace {

bool IsChannelsFirst(const Node& node) {
  return node.def->attrs.Get<std::string>("data_format") == "NCHW";
}

bool IsFloat(const Node& node) {
  return node.num_outputs() == 1 && node.outputs[0].dtype == DType::kFloat;
}

}  // namespace

std::string_view LoopOf(const Node& node) {
  if (node.num_outputs() != 1 || node.inputs.empty()) return "";
  const std::string& op = node.op().name;
  const DType dtype = node.inputs.back().info().dtype;
  if (!IsTriviallyCopyable(dtype) || !IsTriviallyCopyable(node.outputs[0].dtype)) return "";
  if (op == "Cast") return node.def->attrs.Get<bool>("Truncate") ? "" : "Cast";
  if (op == "AddN") return simd::FindLoop("AddV2", dtype) != nullptr ? "AddN" : "";
  if (op == "Select" || op == "SelectV2") return "SelectV2";
  // Without incompatible_shape_error, Equal takes shapes that do not broadcast.
  if (op.ends_with("Equal") &&
      !BroadcastShapes(node.inputs[0].info().shape, node.inputs.back().info().shape).ok())
    return "";
  const simd::LoopEntry* entry = simd::FindLoop(simd::LoopNameOf(op), dtype);
  return entry != nullptr && entry->second_operand == simd::Domain::kAny ? entry->op : "";
}

Shape OperandShape(const Node& node, int input) {
  Shape shape = node.inputs[input].info().shape;
  const std::string& op = node.op().name;
  const bool is_leading = op == "Select" && input == 0 && shape.rank() == 1;
  if (!is_leading && !(op == "BiasAdd" && input == 1 && IsChannelsFirst(node))) return shape;
  while (shape.rank() < node.outputs[0].shape.rank() - (is_leading ? 0 : 1)) shape.Append(1);
  return shape;
}

std::optional<Reduction> ReductionOf(const Node& node) {
  static constexpr std::pair<std::string_view, std::string_view> kLoops[] = {
      {"Sum", "AddV2"},   {"Mean", "AddV2"},  {"BiasAddGrad", "AddV2"},
      {"Max", "Maximum"}, {"Min", "Minimum"}, {"Prod", "Mul"}};
  const std::string& op = node.op().name;
  const auto* const found =
      std::ranges::find_if(kLoops, [&](const auto& each) { return each.first == op; });
  if (found == std::end(kLoops) || !IsFloat(node)) return std::nullopt;
  Shape kept = node.inputs[0].info().shape;
  if (op == "BiasAddGrad") {
    const int axis = IsChannelsFirst(node) ? 1 : -1;
    kept = WithDim(Shape(Integers(kept.rank(), 1)), axis, kept.dim(axis));
  } else {
    for (const int64_t axis : IntegersOf(node.inputs[1].info().constant))
      kept = WithDim(kept, static_cast<int>(axis), 1);
  }
  return Reduction{found->second, kept, op == "Mean"};
}

std::optional<std::array<int, 2>> FactorsOf(const Node& node) {
  const std::string& op = node.op().name;
  if (!IsFloat(node) || node.inputs.size() < 2) return std::nullopt;
  if (op == "Conv2DBackpropInput" || op == "Conv3DBackpropInputV2") return {{1, 2}};
  if (op == "Conv2DBackpropFilter" || op == "Conv3DBackpropFilterV2") return {{0, 2}};
  constexpr std::array<std::string_view, 6> kOps = {"MatMul", "BatchMatMul", "BatchMatMulV2",
                                                    "Einsum", "Conv2D",      "Conv3D"};
  if (std::ranges::count(kOps, op) > 0) return {{0, 1}};
  return std::nullopt;
}

std::optional<Labels> LabelsOf(const Node& node) {
  if (!FactorsOf(node) || node.op().name.starts_with("Conv")) return std::nullopt;
  const Attrs& attrs = node.def->attrs;
  const std::array shapes = {node.inputs[0].info().shape, node.inputs[1].info().shape};
  if (node.op().name == "Einsum") {
    const EinsumTerms terms = *ParseEinsum(attrs.Get<std::string>("equation"), shapes);
    for (const std::string& term : {terms.inputs[0], terms.inputs[1], terms.output}) {
      if (std::set(term.begin(), term.end()).size() != term.size()) return std::nullopt;
    }
    return Labels{terms.inputs[0], terms.inputs[1], terms.output};
  }
  const bool is_plain = node.op().name == "MatMul";
  std::string batch(node.outputs[0].shape.rank() - 2, 0);
  std::iota(batch.begin(), batch.end(), 'A');
  const auto batch_of = [&](const Shape& shape) {
    return batch.substr(batch.size() + 2 - shape.rank());
  };
  return Labels{
      batch_of(shapes[0]) + (attrs.Get<bool>(is_plain ? "transpose_a" : "adj_x") ? "km" : "mk"),
      batch_of(shapes[1]) + (attrs.Get<bool>(is_plain ? "transpose_b" : "adj_y") ? "nk" : "kn"),
      batch + "mn"};
}

}  // namespace runnel::passes
