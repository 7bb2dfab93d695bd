// Biases, normalization and losses.

#include <algorithm>

#include "runnel/cc/gradients/ops/common.h"
#include "runnel/cc/gradients/ops/derived.h"
#include "runnel/cc/ops/linalg_ops.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel::gradients {
namespace {

Output RowSums(S s, Value x) { return ops::Sum(s, x, -1, {.keep_dims = true}); }
Output ThroughSoftmax(S s, Value y, Value g) { return (g - RowSums(s, g * y)) * y; }

RUNNEL_GRADIENT("BiasAdd", [](S s, Op op, Dy dy) -> Outputs {
  return {dy[0], CallLike(s, op, "BiasAddGrad", {dy[0]})};
});
RUNNEL_GRADIENT("BiasAddGrad", [](S s, Op op, Dy dy) -> Outputs {
  return {CallLike(s, op, "BiasAdd", {ops::ZerosLike(s, op.input(0)), dy[0]})};
});
RUNNEL_GRADIENT("Softmax", [](S s, Op op, Dy dy) -> Outputs {
  return {ThroughSoftmax(s, op.output(0), dy[0])};
});
RUNNEL_GRADIENT("LogSoftmax", [](S s, Op op, Dy dy) -> Outputs {
  return {dy[0] - ops::Exp(s, op.output(0)) * RowSums(s, dy[0])};
});
RUNNEL_GRADIENT("L2Loss", [](S, Op op, Dy dy) -> Outputs { return {op.input(0) * dy[0]}; });

RUNNEL_GRADIENT("SparseSoftmaxCrossEntropyWithLogits", [](S s, Op op, Dy dy) {
  const Output dx = ops::ExpandDims(s, OrZeros(s, op, dy, 0), -1) * op.output(1);
  return OnlyFor(op, 0,
                 dy[1].empty() ? dx : dx + ThroughSoftmax(s, ops::Softmax(s, op.input(0)), dy[1]));
});

RUNNEL_GRADIENTS({"SoftmaxCrossEntropyWithLogits", "FusedBatchNormGrad", "FusedBatchNormGradV3"},
                 ThroughLowering);

RUNNEL_GRADIENTS({"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"},
                 [](S s, Op op, Dy dy) -> Outputs {
                   const Attrs& attrs = op.attrs();
                   const bool trains = attrs.Get<bool>("is_training");
                   if (!std::ranges::all_of(dy.subspan(1), &Output::empty) ||
                       (!trains && (IsWanted(3) || IsWanted(4))))
                     return ThroughLowering(s, op, dy);
                   const auto dx = ops::FusedBatchNormGradV3(
                       s, dy[0], op.input(0), op.input(1), op.output(3), op.output(4), op.output(4),
                       {.epsilon = attrs.Get<float>("epsilon"),
                        .data_format = attrs.Get<std::string>("data_format"),
                        .is_training = trains});
                   return {dx.x_backprop, dx.scale_backprop, dx.offset_backprop, {}, {}};
                 });

Outputs LocalResponse(S s, Op op) {
  const Output x = op.input(0);
  const Output channels = SizeAlong(s, x, 3);
  const Output radius =
      ops::Minimum(s, As(s, channels, DType::kInt64), op.attrs().Get<int64_t>("depth_radius"));
  const Output band = ops::MatrixBandPart(
      s, ops::Fill(s, ops::Pack(s, {channels, channels}), s.AsOutput(1, x.dtype())), radius,
      radius);
  const Output base = ops::BatchMatMulV2(s, x * x, band) * op.attrs().Get<float>("alpha") +
                      op.attrs().Get<float>("bias");
  return {x * ops::Pow(s, base, -op.attrs().Get<float>("beta"))};
}
RUNNEL_GRADIENT("LRN", [](S s, Op op, Dy dy) { return ThroughFormula(s, op, dy, LocalResponse); });

RUNNEL_GRADIENTS({"LSTMBlockCell", "BlockLSTM", "BlockLSTMV2", "GRUBlockCell"}, ThroughLowering);

}  // namespace
}  // namespace runnel::gradients
