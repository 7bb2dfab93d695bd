#include "runnel/text/finetune/step.h"

#include <algorithm>

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/nn_ops.h"
#include "runnel/training/optimizers/clipping.h"
#include "runnel/training/supervisor/global_step.h"

namespace runnel::text::internal {
namespace {

constexpr int64_t kLogitRowsAtOnce = 128;
constexpr double kMaxGradientNorm = 1;

struct Score {
  // The sum over the scored tokens, and its gradient for the states.
  Output loss;
  Output gradient;
};

// Only scored tokens get logits, and each run of them is done with, gradient and all, before the
// next. Their number is not part of a plan's shapes, and the last runs may be empty.
Score ScoreOf(const Scope& s, const nn::Layer& head, const Output& states, const Output& labels,
              int64_t most_tokens) {
  const Output places = ops::Where(s, labels != kUnscored);
  std::vector<Output> losses;
  std::vector<Output> gradients;
  for (int64_t first = 0; first < most_tokens; first += kLogitRowsAtOnce) {
    const Output some = places[Slice{.begin = first, .end = first + kLogitRowsAtOnce}];
    const Output rows = ops::GatherNd(s, states, some);
    const Output logits = head(s, rows);
    const auto [loss, backprop] =
        ops::SparseSoftmaxCrossEntropyWithLogits(s, logits, ops::GatherNd(s, labels, some));
    losses.push_back(ops::Sum(s, loss, 0));
    gradients.push_back(Gradients(s, {logits}, {rows}, {.upstream = {backprop}})[0]);
  }
  const Output joined = gradients.size() == 1 ? gradients[0] : ops::ConcatV2(s, gradients, 0);
  const Output shape = ops::Shape(s, states, {.out_type = DType::kInt64});
  return {ops::AddN(s, losses), ops::ScatterNd(s, places, joined, shape)};
}

Output Zeros(const Scope& s, const Shape& shape) {
  return ops::Fill(s, std::vector<int64_t>(shape.dims().begin(), shape.dims().end()), 0.0F);
}

}  // namespace

TrainingStep::TrainingStep(const Scope& s, const Transformer& model, const nn::Layer& head,
                           const std::vector<Variable>& variables, training::Optimizer& optimizer,
                           int64_t most_tokens)
    : ids_(ops::Placeholder(s.WithName("ids"), DType::kInt32, {.shape = {-1, -1}})),
      labels_(ops::Placeholder(s.WithName("labels"), DType::kInt32, {.shape = {-1, -1}})),
      share_(ops::Placeholder(s.WithName("share"), DType::kFloat, {.shape = Shape{}})) {
  // Padding is at the ends, where a causal model needs no mask.
  const Output states = model(s, {.ids = ids_}, {.training = true});
  const Score score = ScoreOf(s, head, states, labels_, most_tokens);
  std::vector<Output> terms =
      Gradients(s, {states}, variables, {.upstream = {score.gradient * share_}});
  terms.push_back(score.loss * share_);

  // They are zero between steps, so a checkpoint does without them.
  std::vector<Variable> sums;
  std::vector<Operation> additions;
  for (size_t i = 0; i < terms.size(); ++i) {
    const Shape shape = i < variables.size() ? variables[i].shape() : Shape{};
    sums.emplace_back(s, "sum", Zeros(s, shape), VariableOptions{.local = true});
    additions.push_back(sums[i].AssignAdd(s, terms[i]));
  }
  accumulate_ = ops::NoOp(s.WithControlDependencies(additions));

  loss_ = sums.back().Read(s.WithName("loss"));
  std::vector<GradientAndVariable> gradients;
  gradients.reserve(variables.size());
  for (size_t i = 0; i < variables.size(); ++i)
    gradients.push_back({sums[i].Read(s), variables[i]});
  std::vector<Operation> effects = {
      optimizer.Apply(s, training::ClipByGlobalNorm(s, gradients, kMaxGradientNorm),
                      training::GetOrCreateGlobalStep(s))};
  for (const Variable& sum : sums) effects.push_back(sum.Assign(s, Zeros(s, sum.shape())));
  update_ = ops::NoOp(s.WithControlDependencies(effects));
}

Status TrainingStep::Accumulate(const Session& session, const std::vector<Piece>& pieces) const {
  int64_t scored = 0;
  for (const Piece& piece : pieces)
    scored += std::ssize(piece.labels) - std::ranges::count(piece.labels, kUnscored);
  for (const auto& [rows, length, ids, labels] : pieces) {
    RUNNEL_RETURN_IF_ERROR(
        session.RunTarget(accumulate_, {{ids_, Tensor::Borrow<int32_t>({rows, length}, ids)},
                                        {labels_, Tensor::Borrow<int32_t>({rows, length}, labels)},
                                        {share_, 1 / static_cast<double>(scored)}}));
  }
  return OkStatus();
}

}  // namespace runnel::text::internal
