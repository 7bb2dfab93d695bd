// What the compiler knows of Runnel's own ops, beyond the public OpTrait. An op's definition states
// it, and passes ask for it in place of comparing names:
//
//   RUNNEL_OP("Mul").Trait(OpAlgebra{.scalar_op = ScalarOp::kMultiply, .neutral_operand = 1})
//   RUNNEL_OP("While").Trait(OpRole::kLoop)
//
//   if (node.Is(OpRole::kLoop)) ...

#pragma once

#include <optional>

namespace runnel {
namespace internal {

// The part that an op plays in a graph. Ops with one role have the inputs and the attributes that
// its comment names, so a pass treats them alike.
enum class OpRole : int {
  kNone,

  // The structure of a function.
  kArgument,
  kConstant,
  // Its output is its input, for gradients too.
  kIdentity,
  // It only groups its control inputs.
  kNoOp,
  // Input 0 chooses `then_branch` or `else_branch`, which gets the other inputs.
  kIf,
  // Input 0 chooses one of `branches`, which gets the other inputs.
  kCase,
  // It replaces its inputs with `body` of them while `cond` holds.
  kLoop,
  // A value from inside its control input. See core/graph/intermediates.h.
  kIntermediate,
  // It sends or receives a tensor through the run's rendezvous.
  kTransfer,

  // Resources. The three handles have a `container` and a `shared_name`.
  kVariableHandle,
  kTableHandle,
  kMutableTableHandle,
  // The value that the variable in input 0 has at this point of the graph.
  kVariableRead,
  // It combines the variable in input 0 with input 1 by its scalar op, or if it has none, replaces
  // the variable's value.
  kAssignment,

  // Data movement. The data is input 0, unless the comment says otherwise.
  // Input 1 spells the output's shape.
  kReshape,
  // Input 1 is the permutation.
  kTranspose,
  // Input 1 spells the output's shape.
  kBroadcast,
  // Input 1 says how often the data repeats along each dimension.
  kTile,
  // Inputs 1 and 2 are where the part begins, and its shape.
  kSlice,
  // Inputs 1 to 3 are the bounds and the steps, which masks qualify.
  kStridedSlice,
  // Zeros of the shape in input 0, with input 4 where such bounds point.
  kStridedSliceGradient,
  // Input 1 has the indices and input 2 the axis, after `batch_dims`.
  kGatherAlongAxis,
  // Into equal parts. The data is input 1, and input 0 the axis.
  kSplit,
  // Input 1 has the sizes of the parts, and input 2 the axis.
  kUnevenSplit,
  // Input 1 has two margins for each dimension.
  kZeroPad,
  // It joins its inputs along a new dimension `axis`.
  kStack,
  // It undoes kStack.
  kUnstack,
  // It joins its inputs along the axis in the last one.
  kConcat,

  // Lists of tensors. An op that changes the list in input 0 gives another as output 0.
  // Input 1 is the most items that it may grow to.
  kEmptyList,
  // Input 1 is the number of items, none of which is set.
  kReservedList,
  // Of the rows of input 0.
  kListOfRows,
  kListLength,
  // Input 1 is the index.
  kListGet,
  // Input 1 is the index, and input 2 the item.
  kListSet,
  // Input 1 is the item.
  kListPush,
  // Output 1 is the item.
  kListPop,
  // The items joined along a new first dimension, or along their own.
  kListStack,
  kListConcat,

  // Elementwise ops that the table of loops in kernels/simd does not fully describe.
  kCast,
  // The sum of any number of inputs.
  kAddN,
  // Input 1 is a vector, which broadcasts along the channels of its `data_format`.
  kBiasAdd,
  // Input 0 chooses between the other two, and all three broadcast.
  kSelect,
  // The same, but a vector in input 0 chooses along the first dimension.
  kSelectRows,
  // A comparison that may accept shapes that do not broadcast.
  kEquality,

  // Reductions of input 0 by the scalar op.
  // Input 1 lists the axes.
  kReduction,
  // The same, divided by the number of terms.
  kMean,
  // Over all axes but the channels of its `data_format`.
  kBiasGradient,

  // Along the last dimension.
  kSoftmax,

  // Matmuls of inputs 0 and 1.
  // With `transpose_a` and `transpose_b`.
  kMatMul,
  // With `adj_x` and `adj_y`. The batch dimensions broadcast.
  kBatchMatMul,
  // With an `equation`. It may also have one input alone.
  kEinsum,

  // Sliding windows. Their `data_format` tells whether they have two spatial dimensions or three.
  // Of the images and the filter.
  kConvolution,
  // Of the images' shape, the filter and the output's gradient.
  kConvolutionInputGradient,
  // Of the images, the filter's shape and the output's gradient.
  kConvolutionFilterGradient,
  // These two are only in two dimensions, and take `explicit_paddings`.
  kDepthwiseConvolution,
  kMaxPool,
  // With the inputs of a convolution's gradients.
  kDepthwiseInputGradient,
  kDepthwiseFilterGradient,

  // Linear quantization, in which a real number is (value - zero point) * scale. Input 1 is the
  // scale and input 2 the zero point.
  kQuantize,
  kDequantize,
  // Its outputs are the values, and the scale and the zero point that cover the input's range.
  kQuantizeDynamically,
  // Exact sums of the products of inputs 0 and 1, each less its zero point.
  kIntegerMatMul,
  kIntegerConvolution,
};

// An operation on two numbers.
enum class ScalarOp { kNone, kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum };

// The identities that an op obeys, bit for bit.
struct OpAlgebra {
  // What an elementwise op applies, a reduction folds with, or an assignment combines by.
  ScalarOp scalar_op = ScalarOp::kNone;
  // op(x, n) is x, and so is op(n, x) if the scalar op commutes. For kAdd, only among integers,
  // since -0 + 0 is 0.
  std::optional<int> neutral_operand = std::nullopt;
  // op(op(x)) is x.
  bool is_involution = false;
  // For a unary op that only clamps, its bounds.
  std::optional<float> clamp_low = std::nullopt;
  std::optional<float> clamp_high = std::nullopt;
  // The output has the elements of this input, in order, if it has as many and of the same type: a
  // sum over axes of size 1, or padding with margins of 0.
  std::optional<int> preserved_input = std::nullopt;
  // The output is a part of input 0, which the other inputs pick: a slice or a gather.
  bool is_subscript = false;
  // These two are for an op that treats all dimensions of its data alike, so that it commutes with
  // a transpose. This input names the axes that it works along. A negative number counts from the
  // last input.
  std::optional<int> axes_input = std::nullopt;
  // This many inputs after input 0 have an entry, or a row, for each of its dimensions.
  int per_axis_inputs = 0;
  // It is a convolution, a pool or a gradient of one, whose kernel needs the channels last.
  bool slides_window = false;
};

}  // namespace internal

using internal::OpAlgebra;
using internal::OpRole;
using internal::ScalarOp;

}  // namespace runnel
