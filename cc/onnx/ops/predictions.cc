#include "runnel/cc/onnx/ops/predictions.h"

#include <algorithm>
#include <limits>
#include <numbers>

#include <absl/strings/str_join.h>

#include "runnel/cc/ops/nn_ops.h"

namespace runnel::onnx {
namespace {

// By Winitzki's approximation of the inverse error function, as in ONNX Runtime and the standard's
// reference code. It is off by up to 0.2%.
Output Probit(const Scope& s, const Output& p) {
  constexpr double kA = 0.147;
  const Output x = 2 * p - 1;
  const Output log = ops::Log(s, (1 - x) * (1 + x));
  const Output middle = 2 / (std::numbers::pi * kA) + log / 2;
  const Output square = ops::Sqrt(s, middle * middle - log / kA) - middle;
  return ops::Sign(s, x) * ops::Sqrt(s, 2 * square);
}

}  // namespace

int ChoiceOf(std::string_view name, std::string_view value,
             std::initializer_list<std::string_view> choices) {
  const auto* const found = std::ranges::find(choices, value);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  throw StatusError(InvalidArgument(name, " must be one of ", absl::StrJoin(choices, ", "),
                                    ", not '", value, "'"));
}

PostTransform PostTransformOf(const OnnxNode& node) {
  return static_cast<PostTransform>(
      ChoiceOf("post_transform", node.String("post_transform", "NONE"),
               {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}));
}

Output Transformed(const Scope& s, const Output& scores, PostTransform transform) {
  constexpr double kLargestZero = 1e-7;
  switch (transform) {
    case PostTransform::kNone:
      break;
    case PostTransform::kSoftmax:
      return ops::Softmax(s, scores);
    case PostTransform::kLogistic:
      return ops::Sigmoid(s, scores);
    case PostTransform::kSoftmaxZero:
      return ops::Softmax(s, ops::SelectV2(s, ops::Abs(s, scores) <= kLargestZero,
                                           -std::numeric_limits<double>::infinity(), scores));
    case PostTransform::kProbit:
      return Probit(s, scores);
  }
  return scores;
}

Output BothScores(const Scope& s, const Output& score, PostTransform transform,
                  bool is_probability) {
  const bool adds_to_one =
      transform == PostTransform::kProbit || (transform == PostTransform::kNone && is_probability);
  return Transformed(s, ops::ConcatV2(s, {adds_to_one ? 1 - score : -score, score}, 1), transform);
}

ClassLabels::ClassLabels(const Scope& s, const OnnxNode& node, std::string_view integers_name) {
  const std::vector<std::string> strings = node.Strings("classlabels_strings");
  const Integers integers = node.Ints(integers_name);
  Require(strings.empty() != integers.empty(), "it must have either classlabels_strings or ",
          integers_name);
  labels_ = strings.empty() ? s.AsOutput(integers) : s.AsOutput(strings);
}

Output ClassLabels::OfHighest(const Scope& s, const Output& scores) const {
  return ops::GatherV2(s, labels_, ops::ArgMax(s, scores, 1), 0);
}

Output ClassLabels::OfCondition(const Scope& s, const Output& is_second) const {
  return ops::GatherV2(s, labels_, ops::Cast(s, ops::Reshape(s, is_second, {-1}), DType::kInt64),
                       0);
}

Output AsRows(const Scope& s, const Output& x, DType dtype) {
  const int rank = x.shape().rank();
  Require(rank != 0 && rank <= 2, "the input must be a vector or a matrix, but has shape ",
          x.shape());
  Output cast = CastTo(s, x, dtype);
  if (rank == 2) return cast;
  return rank == 1 ? ops::ExpandDims(s, cast, 0)
                   : ops::Reshape(s, cast, Join(s, {-1, SizeAt(s, x, -1)}));
}

Output MatrixOf(const Scope& s, const OnnxNode& node, std::string_view name, int64_t rows) {
  const std::vector<float> values = node.Floats(name);
  Require(rows > 0 && !values.empty() && std::ssize(values) % rows == 0, "the ", values.size(),
          " values of ", name, " do not make ", rows, " rows");
  return s.AsOutput(Tensor::FromValues<float>({rows, std::ssize(values) / rows}, values));
}

Output InnerProducts(const Scope& s, const Output& a, const Output& b) {
  return ops::MatMul(s, a, b, {.transpose_b = true});
}

Output SquaredDistances(const Scope& s, const Output& a, const Output& b) {
  const Output of_a = ops::Sum(s, ops::Square(s, a), 1, {.keep_dims = true});
  const Output of_b = ops::Sum(s, ops::Square(s, b), 1);
  // Rounding can make it negative.
  return ops::Maximum(s, of_a - 2 * InnerProducts(s, a, b) + of_b, 0);
}

}  // namespace runnel::onnx
