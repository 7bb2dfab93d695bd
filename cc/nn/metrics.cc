#include "runnel/cc/nn/metrics.h"

#include "runnel/cc/nn/scoring.h"

namespace runnel::nn {
namespace {

Output Total(const Scope& s, const Input& values) {
  return ops::Sum(s, ops::Reshape(s, ops::Cast(s, values, DType::kDouble), {-1}), 0);
}

template <typename Measure>
Score Binary(const Scope& scope, std::string_view callee, const Output& given, const Input& targets,
             Location location, const Measure& measure) {
  const Scope s = scope.At(location);
  const internal::UsingScope operators(s);
  const Output logits =
      internal::Checked(s, callee, "logits", given, {.elements = internal::Elements::kNumbers});
  const Output predicted = logits > 0;
  return measure(s, predicted, internal::TargetsLike(s, callee, logits, targets, DType::kBool));
}

}  // namespace

Output Score::Mean(const Scope& s) const {
  return ops::Cast(s, ops::DivNoNan(s, total, count), DType::kFloat);
}

Score MeanOf(const Scope& scope, const Input& values, Location location) {
  const Scope s = scope.At(location);
  return {Total(s, values),
          ops::Cast(s, ops::Size(s, values, {.out_type = DType::kInt64}), DType::kDouble)};
}

Score Accuracy(const Scope& scope, const Output& logits, const Input& labels, int k,
               Location location) {
  const Scope s = scope.At(location);
  const internal::UsingScope operators(s);
  const Output scores =
      internal::Checked(s, "Accuracy", "logits", logits,
                        {"[..., classes]", 1, kMaxRank, internal::Elements::kNumbers});
  const Output best =
      ops::TopKV2(s, internal::FlatLogits(s, scores), k, {.index_type = DType::kInt64}).indices;
  const Output wanted =
      ops::Cast(s, internal::FlatLabels(s, scores, s.AsOutput(labels)), DType::kInt64);
  return MeanOf(s, ops::Any(s, best == wanted[{Slice{}, kNewAxis}], 1));
}

Score BinaryAccuracy(const Scope& s, const Output& logits, const Input& targets,
                     Location location) {
  return Binary(s, "BinaryAccuracy", logits, targets, location,
                [](const Scope& in, const Output& predicted, const Output& actual) {
                  return MeanOf(in, predicted == actual);
                });
}

Score Precision(const Scope& s, const Output& logits, const Input& targets, Location location) {
  return Binary(s, "Precision", logits, targets, location,
                [](const Scope& in, const Output& predicted, const Output& actual) {
                  return Score{Total(in, ops::LogicalAnd(in, predicted, actual)),
                               Total(in, predicted)};
                });
}

Score Recall(const Scope& s, const Output& logits, const Input& targets, Location location) {
  return Binary(s, "Recall", logits, targets, location,
                [](const Scope& in, const Output& predicted, const Output& actual) {
                  return Score{Total(in, ops::LogicalAnd(in, predicted, actual)),
                               Total(in, actual)};
                });
}

RunningScore::RunningScore(const Scope& scope, Location location)
    : sums_(scope, "running_score", {0, 0}, {.local = true, .dtype = DType::kDouble}, location) {}

Operation RunningScore::Add(const Scope& s, const Score& score, Location location) const {
  return sums_.AssignAdd(s, ops::Pack(s, {score.total, score.count}, {}, location), location);
}

Operation RunningScore::Reset(const Scope& s, Location location) const {
  return sums_.Assign(s, {0, 0}, location);
}

Output RunningScore::Mean(const Scope& s) const {
  const std::vector<Output> sums = ops::Unpack(s, sums_, 2);
  return Score{sums[0], sums[1]}.Mean(s);
}

}  // namespace runnel::nn
