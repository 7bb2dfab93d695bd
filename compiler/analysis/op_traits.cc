#include "runnel/compiler/analysis/op_traits.h"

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

std::string_view LoopFor(ScalarOp op) {
  switch (op) {
    case ScalarOp::kNone:
      break;
    case ScalarOp::kAdd:
      return "AddV2";
    case ScalarOp::kSubtract:
      return "Sub";
    case ScalarOp::kMultiply:
      return "Mul";
    case ScalarOp::kDivide:
      return "RealDiv";
    case ScalarOp::kMaximum:
      return "Maximum";
    case ScalarOp::kMinimum:
      return "Minimum";
  }
  return "";
}

std::string_view LoopOf(const Node& node) {
  if (node.num_outputs() != 1 || node.inputs.empty()) return "";
  const DType dtype = node.inputs.back().info().dtype;
  const auto fits_a_register = [](DType type) {
    return IsTriviallyCopyable(type) && !IsComplex(type);
  };
  if (!fits_a_register(dtype) || !fits_a_register(node.outputs[0].dtype)) return "";
  if (node.Is(OpRole::kCast)) {
    if (node.def->attrs.Get<bool>("Truncate")) return "";
    return kCastLoop;
  }
  if (node.Is(OpRole::kAddN)) {
    const std::string_view add = LoopFor(ScalarOp::kAdd);
    return simd::FindLoop(add, dtype) != nullptr ? add : std::string_view();
  }
  if (node.Is(OpRole::kSelect) || node.Is(OpRole::kSelectRows)) return "SelectV2";
  // Without incompatible_shape_error, Equal takes shapes that do not broadcast.
  if (node.Is(OpRole::kEquality) &&
      !BroadcastShapes(node.inputs[0].info().shape, node.inputs.back().info().shape).ok())
    return "";
  const simd::LoopEntry* entry = simd::FindLoop(simd::LoopNameOf(node.op().name), dtype);
  return entry != nullptr && entry->second_operand == simd::Domain::kAny ? entry->op : "";
}

Shape OperandShape(const Node& node, int input) {
  Shape shape = node.inputs[input].info().shape;
  // A vector that runs along dimension 0 or 1, not along the last, gets trailing dimensions of 1.
  const bool is_leading = node.Is(OpRole::kSelectRows) && input == 0 && shape.rank() == 1;
  const bool is_second = node.Is(OpRole::kBiasAdd) && input == 1 && IsChannelsFirst(node);
  if (!is_leading && !is_second) return shape;
  while (shape.rank() < node.outputs[0].shape.rank() - (is_leading ? 0 : 1)) shape.Append(1);
  return shape;
}

std::optional<Reduction> ReductionOf(const Node& node) {
  const bool is_mean = node.Is(OpRole::kMean);
  const bool keeps_channels = node.Is(OpRole::kBiasGradient);
  if (!(node.Is(OpRole::kReduction) || is_mean || keeps_channels) || !IsFloat(node))
    return std::nullopt;
  Shape kept = node.inputs[0].info().shape;
  if (keeps_channels) {
    const int axis = IsChannelsFirst(node) ? 1 : -1;
    kept = WithDim(Shape(Integers(kept.rank(), 1)), axis, kept.dim(axis));
  } else {
    for (const int64_t axis : IntegersOf(node.inputs[1].info().constant))
      kept = WithDim(kept, static_cast<int>(axis), 1);
  }
  return Reduction{node.op().algebra.scalar_op, kept, is_mean};
}

bool IsConvolution(const Node& node) {
  return node.Is(OpRole::kConvolution) || node.Is(OpRole::kConvolutionInputGradient) ||
         node.Is(OpRole::kConvolutionFilterGradient);
}

bool IsPlanarConvolution(const Node& node) {
  // The format has a letter for each dimension of the images.
  return IsConvolution(node) && node.def->attrs.Get<std::string>("data_format").size() == 4;
}

std::optional<std::array<int, 2>> FactorsOf(const Node& node) {
  if (!IsFloat(node) || node.inputs.size() < 2) return std::nullopt;
  if (node.Is(OpRole::kConvolutionInputGradient)) return {{1, 2}};
  if (node.Is(OpRole::kConvolutionFilterGradient)) return {{0, 2}};
  if (node.Is(OpRole::kConvolution) || node.Is(OpRole::kMatMul) || node.Is(OpRole::kBatchMatMul) ||
      node.Is(OpRole::kEinsum))
    return {{0, 1}};
  return std::nullopt;
}

std::optional<Labels> LabelsOf(const Node& node) {
  if (!FactorsOf(node) || IsConvolution(node)) return std::nullopt;
  if (node.Is(OpRole::kEinsum)) {
    const std::array shapes = {node.inputs[0].info().shape, node.inputs[1].info().shape};
    const EinsumTerms terms = *ParseEinsum(node.def->attrs.Get<std::string>("equation"), shapes);
    for (const std::string& term : {terms.inputs[0], terms.inputs[1], terms.output}) {
      if (std::set(term.begin(), term.end()).size() != term.size()) return std::nullopt;
    }
    return Labels{terms.inputs[0], terms.inputs[1], terms.output};
  }
  const auto [flips_a, flips_b] = FlipsOf(node);
  return BatchLabelsOf(node, flips_a, flips_b);
}

Labels BatchLabelsOf(const Node& node, bool flips_a, bool flips_b) {
  // Batch dimensions get capitals, and are matched from the last, as they broadcast.
  std::string batch(node.outputs[0].shape.rank() - 2, 0);
  std::iota(batch.begin(), batch.end(), 'A');
  const auto batch_of = [&](int input) {
    return batch.substr(batch.size() + 2 - node.inputs[input].info().shape.rank());
  };
  return {batch_of(0) + (flips_a ? "km" : "mk"), batch_of(1) + (flips_b ? "nk" : "kn"),
          batch + "mn"};
}

std::array<bool, 2> FlipsOf(const Node& node) {
  const Attrs& attrs = node.def->attrs;
  if (node.Is(OpRole::kBatchMatMul)) return {attrs.Get<bool>("adj_x"), attrs.Get<bool>("adj_y")};
  return {attrs.Get<bool>("transpose_a"), attrs.Get<bool>("transpose_b")};
}

}  // namespace runnel::passes
