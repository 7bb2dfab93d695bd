// Classification losses. Scores are [batch, classes, ...], and labels lack the axis of the classes.

#include "runnel/cc/onnx/common.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel::onnx {
namespace {

// From rows of scores and a vector of labels to a vector of losses.
using RowLosses = Output (*)(const Scope& s, const Output& rows, const Output& labels);

Output ClassesLast(const Scope& s, const Output& scores) {
  const int rank = RankOf(scores);
  Require(rank >= 2, "the scores need an axis for the batch and one for the classes");
  return MoveAxis(s, scores, rank, 1, -1);
}

Output Loss(const Scope& s, const OnnxNode& node, RowLosses row_losses) {
  const std::string reduction = node.String("reduction", "mean");
  Require(reduction == "none" || reduction == "sum" || reduction == "mean",
          "the reduction must be none, sum or mean, not '", reduction, "'");
  const Output scores = ClassesLast(s, node.input(0));
  const int rank = RankOf(scores);
  Require(IsInteger(node.input(1).dtype()), "the labels must be integers");
  Require(scores.shape().rank() == RankOf(node.input(1)) + 1, "the labels are ",
          node.input(1).shape(), ", but the scores ", node.input(0).shape());
  Output labels = CastTo(s, node.input(1), DType::kInt64);
  const Output count = ops::Size(s, labels, {.out_type = DType::kInt64});
  const Output rows =
      rank == 2 ? scores : ops::Reshape(s, scores, Join(s, {count, SizeAt(s, scores, -1)}));
  if (rank > 2) labels = ops::Reshape(s, labels, {-1});

  const Output counts = node.Has("ignore_index") ? labels != node.Int("ignore_index") : Output();
  const auto unless_ignored = [&](const Output& x) {
    return counts.empty() ? x : ops::SelectV2(s, counts, x, ScalarLike(s, 0, x));
  };
  labels = unless_ignored(labels);
  Output losses = row_losses(s, rows, labels);
  Output weights = ScalarLike(s, 1, scores);
  if (node.has_input(2)) {
    Require(RankOf(node.input(2)) == 1, "the weights must be a vector");
    weights = ops::GatherV2(s, node.input(2), labels, 0);
    losses = losses * weights;
  }
  losses = unless_ignored(losses);
  if (reduction == "none")
    return rank == 2 ? losses : ops::Reshape(s, losses, ShapeOf(s, node.input(1)));
  if (reduction == "sum") return ops::Sum(s, losses, 0);
  if (counts.empty() && !node.has_input(2)) return ops::Mean(s, losses, 0);
  return ops::Sum(s, losses, 0) / ops::Sum(s, unless_ignored(weights), 0);
}

Outputs NegativeLogLikelihoodLoss(const Scope& s, const OnnxNode& node) {
  return {Loss(s, node, [](const Scope& scope, const Output& rows, const Output& labels) {
    return -ops::GatherV2(scope, rows, labels, 1, {.batch_dims = 1});
  })};
}
RUNNEL_ONNX_OP("NegativeLogLikelihoodLoss", NegativeLogLikelihoodLoss,
               {.attributes = "ignore_index reduction", .in_float = true, .untrained_inputs = {2}});

Outputs SoftmaxCrossEntropyLoss(const Scope& s, const OnnxNode& node) {
  const Output loss =
      Loss(s, node, [](const Scope& scope, const Output& rows, const Output& labels) {
        return ops::SparseSoftmaxCrossEntropyWithLogits(scope, rows, labels).loss;
      });
  if (!node.wants_output(1)) return {loss};
  const Output& scores = node.input(0);
  return {loss, MoveAxis(s, ops::LogSoftmax(s, ClassesLast(s, scores)), RankOf(scores), -1, 1)};
}
RUNNEL_ONNX_OP("SoftmaxCrossEntropyLoss", SoftmaxCrossEntropyLoss,
               {.attributes = "ignore_index reduction", .in_float = true, .untrained_inputs = {2}});

}  // namespace
}  // namespace runnel::onnx
