// Linear models, support vector machines, and the distances that nearest neighbours go by.

#include <algorithm>
#include <numeric>

#include "runnel/cc/onnx/ops/predictions.h"
#include "runnel/cc/ops/linalg_ops.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel::onnx {
namespace {

Output FloatsOfSize(const Scope& s, const OnnxNode& node, std::string_view name, int64_t size) {
  const std::vector<float> values = node.Floats(name);
  Require(std::ssize(values) == size, name, " must have ", size, " values, but has ",
          values.size());
  return s.AsOutput(values);
}

Output LinearScores(const Scope& s, const OnnxNode& node, int64_t count) {
  Output products =
      InnerProducts(s, AsRows(s, node.input(0)), MatrixOf(s, node, "coefficients", count));
  if (node.Floats("intercepts").empty()) return products;
  return ops::BiasAdd(s, products, FloatsOfSize(s, node, "intercepts", count));
}

Outputs LinearRegressor(const Scope& s, const OnnxNode& node) {
  return {Transformed(s, LinearScores(s, node, node.Int("targets", 1)), PostTransformOf(node))};
}
RUNNEL_ONNX_OP("ai.onnx.ml.LinearRegressor", LinearRegressor,
               {.attributes = "coefficients intercepts post_transform targets",
                .note = kPredictorNote});

// multi_class only tells how the model was trained.
Outputs LinearClassifier(const Scope& s, const OnnxNode& node) {
  const ClassLabels labels(s, node, "classlabels_ints");
  if (labels.size() == 2 && node.Floats("intercepts").size() == 1) {
    const Output score = LinearScores(s, node, 1);
    return {labels.OfCondition(s, score > 0),
            BothScores(s, score, PostTransformOf(node), /*is_probability=*/true)};
  }
  const Output scores = LinearScores(s, node, labels.size());
  return {labels.OfHighest(s, scores), Transformed(s, scores, PostTransformOf(node))};
}
RUNNEL_ONNX_OP("ai.onnx.ml.LinearClassifier", LinearClassifier,
               {.attributes = "classlabels_ints classlabels_strings coefficients intercepts "
                              "multi_class post_transform",
                .note = kPredictorNote});

// The kernel function of each row with each support vector.
Output Similarities(const Scope& s, const OnnxNode& node, int64_t count) {
  enum Function { kLinear, kPolynomial, kRadial, kSigmoid };
  const int function = ChoiceOf("kernel_type", node.String("kernel_type", "LINEAR"),
                                {"LINEAR", "POLY", "RBF", "SIGMOID"});
  const Output x = AsRows(s, node.input(0));
  const Output vectors = MatrixOf(s, node, "support_vectors", count);
  if (function == kLinear) return InnerProducts(s, x, vectors);
  std::vector<float> parameters = node.Floats("kernel_params");
  if (parameters.empty()) parameters.resize(3);
  Require(parameters.size() == 3, "kernel_params must be gamma, coef0 and the degree");
  const float gamma = parameters[0];
  if (function == kRadial) {
    // Far from the origin, the distances would be lost in rounding. A single column must not
    // broadcast.
    const Output centre = ops::Mean(s, vectors, 0);
    const Output rows = ops::EnsureShape(s, x, {kUnknownDim, vectors.shape().dim(1)});
    return ops::Exp(s, SquaredDistances(s, rows - centre, vectors - centre) * -gamma);
  }
  const Output affine = InnerProducts(s, x, vectors) * gamma + parameters[1];
  return function == kSigmoid ? ops::Tanh(s, affine) : ops::Pow(s, affine, parameters[2]);
}

// Of a machine without support vectors.
Output PrimalScores(const Scope& s, const OnnxNode& node, int64_t count) {
  const std::vector<float> rho = node.Floats("rho");
  Require(!rho.empty(), "rho is missing");
  return InnerProducts(s, AsRows(s, node.input(0)), MatrixOf(s, node, "coefficients", count)) +
         rho[0];
}

Outputs SvmRegressor(const Scope& s, const OnnxNode& node) {
  const int64_t vectors = node.Int("n_supports", 0);
  Output score;
  if (vectors == 0) {
    score = PrimalScores(s, node, 1);
  } else {
    const Output similarities = Similarities(s, node, vectors);
    score = InnerProducts(s, similarities, MatrixOf(s, node, "coefficients", 1));
    score = ops::BiasAdd(s, score, FloatsOfSize(s, node, "rho", 1));
  }
  if (node.Flag("one_class")) score = ops::SelectV2(s, score > 0, 1.0F, -1.0F);
  return {Transformed(s, score, PostTransformOf(node))};
}
RUNNEL_ONNX_OP("ai.onnx.ml.SVMRegressor", SvmRegressor,
               {.attributes = "coefficients kernel_params kernel_type n_supports one_class "
                              "post_transform rho support_vectors",
                .note = kPredictorNote});

// (0, 1), (0, 2), ..., (1, 2), ...
struct Pairs {
  explicit Pairs(int64_t classes) {
    for (int64_t i = 0; i < classes; ++i) {
      for (int64_t j = i + 1; j < classes; ++j) {
        first.push_back(i);
        second.push_back(j);
      }
    }
  }

  Integers first;
  Integers second;
};

// Each is positive if the first class of its pair wins. A class's vectors have a row of
// coefficients for each other class.
Output PairScores(const Scope& s, const OnnxNode& node, const Integers& counts,
                  const Pairs& pairs) {
  const int64_t others = std::ssize(counts) - 1;
  const Output coefficients = MatrixOf(s, node, "coefficients", others);
  const int64_t vectors = coefficients.shape().dim(1);
  Require(std::ranges::all_of(counts, [&](int64_t each) { return each >= 0 && each <= vectors; }) &&
              std::reduce(counts.begin(), counts.end()) == vectors,
          "vectors_per_class must add up to the ", vectors, " that have coefficients");
  const Output similarities = Similarities(s, node, vectors);
  if (others == 1) return InnerProducts(s, similarities, coefficients);
  Outputs of_classes;
  for (int64_t begin = 0; const int64_t count : counts) {
    const Subscript own = {Slice{}, Slice{.begin = begin, .end = begin + count}};
    of_classes.push_back(InnerProducts(s, similarities[own], coefficients[own]));
    begin += count;
  }
  Integers of_first;
  Integers of_second;
  for (size_t i = 0; i < pairs.first.size(); ++i) {
    of_first.push_back(pairs.first[i] * others + pairs.second[i] - 1);
    of_second.push_back(pairs.second[i] * others + pairs.first[i]);
  }
  const Output halves = ops::ConcatV2(s, of_classes, 1);
  return ops::GatherV2(s, halves, of_first, 1) + ops::GatherV2(s, halves, of_second, 1);
}

// Platt's scaling for each pair, and then their coupling.
Output Probabilities(const Scope& s, const OnnxNode& node, const Output& scores, int64_t classes) {
  constexpr float kLeast = 1e-7F;
  const int64_t pairs = classes * (classes - 1) / 2;
  const Output slopes = FloatsOfSize(s, node, "prob_a", pairs);
  const Output logits = scores * slopes + FloatsOfSize(s, node, "prob_b", pairs);
  return ops::PairwiseCoupling(s, ops::ClipByValue(s, ops::Sigmoid(s, -logits), kLeast, 1 - kLeast),
                               classes);
}

Outputs SvmClassifier(const Scope& s, const OnnxNode& node) {
  const ClassLabels labels(s, node, "classlabels_ints");
  const int64_t classes = labels.size();
  const PostTransform transform = PostTransformOf(node);
  const Integers counts = node.Ints("vectors_per_class");
  if (std::ranges::count(counts, 0) == std::ssize(counts)) {
    const Output scores = PrimalScores(s, node, classes);
    return {labels.OfHighest(s, scores), Transformed(s, scores, transform)};
  }
  Require(std::ssize(counts) == classes, "vectors_per_class must have a value for each class");
  // This comes first, since it bounds the number of pairs by the size of the file.
  const Output rho = FloatsOfSize(s, node, "rho", classes * (classes - 1) / 2);
  const Pairs pairs(classes);
  const Output scores = ops::BiasAdd(s, PairScores(s, node, counts, pairs), rho);
  const Output winners = ops::SelectV2(s, scores > 0, pairs.first, pairs.second);
  const Output label = labels.OfHighest(s, ops::DenseBincount(s, winners, classes, Integers()));
  if (!node.Floats("prob_a").empty())
    return {label, Transformed(s, Probabilities(s, node, scores, classes), transform)};
  return {label, classes == 2 ? BothScores(s, scores, transform, /*is_probability=*/false)
                              : Transformed(s, scores, transform)};
}
RUNNEL_ONNX_OP("ai.onnx.ml.SVMClassifier", SvmClassifier,
               {.attributes = "classlabels_ints classlabels_strings coefficients kernel_params "
                              "kernel_type post_transform prob_a prob_b rho support_vectors "
                              "vectors_per_class",
                .note = kPredictorNote});

Outputs CDist(const Scope& s, const OnnxNode& node) {
  const std::string metric = node.String("metric", "sqeuclidean");
  if (metric != "sqeuclidean" && metric != "euclidean")
    Unsupported(absl::StrCat("the metric '", metric, "'"));
  const Output squares = SquaredDistances(s, node.input(0), node.input(1));
  return {metric == "euclidean" ? ops::Sqrt(s, squares) : squares};
}
RUNNEL_ONNX_OP("com.microsoft.CDist", CDist,
               {.attributes = "metric", .note = "Only the metrics euclidean and sqeuclidean."});

}  // namespace
}  // namespace runnel::onnx
