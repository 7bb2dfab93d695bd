// The ops of ai.onnx.ml that prepare numeric features, which lie along the last axis.

#include <cmath>

#include "runnel/cc/onnx/ops/predictions.h"

namespace runnel::onnx {
namespace {

Output AtLeastMatrix(const Scope& s, const Output& x) {
  return RankOf(x) == 1 ? ops::ExpandDims(s, x, 0) : x;
}

// Integers become float.
Output AsFloating(const Scope& s, const Output& x) {
  return IsFloating(x.dtype()) ? x : ops::Cast(s, x, DType::kFloat);
}

// A list that has one value for all the features of `x`, or one for each, in the type of `x`.
template <typename T>
Output ForFeatures(const Scope& s, const Output& x, const std::vector<T>& values,
                   std::string_view name) {
  const int64_t count = std::ssize(values);
  const int64_t features = x.shape().dim(-1);
  Require(count == 1 || (count > 1 && (count == features || features == kUnknownDim)), name,
          " has ", count, " values, for an input of shape ", x.shape());
  const Shape shape = count == 1 ? Shape() : Shape({count});
  Output list = s.AsOutput(Tensor::FromValues<T>(shape, values)->ConvertTo(x.dtype()));
  // A single feature must not broadcast.
  if (count == 1 || count == features) return list;
  return ops::Reshape(s, list, Join(s, {SizeAt(s, x, -1)}));
}

Outputs ArrayFeatureExtractor(const Scope& s, const OnnxNode& node) {
  const Output& given = node.input(1);
  const Output indices = given.shape().rank() == 1 ? given : ops::Reshape(s, given, {-1});
  return {AtLeastMatrix(s, ops::GatherV2(s, node.input(0), indices, -1))};
}
RUNNEL_ONNX_OP("ai.onnx.ml.ArrayFeatureExtractor", ArrayFeatureExtractor);

Outputs Binarizer(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const Output compared = IsFloating(x.dtype()) ? x : ops::Cast(s, x, DType::kDouble);
  return {ops::Cast(s, compared > node.Float("threshold", 0), x.dtype())};
}
RUNNEL_ONNX_OP("ai.onnx.ml.Binarizer", Binarizer, {.attributes = "threshold"});

// Each row is cut to that width, or padded with zeros.
Output WithWidth(const Scope& s, Output x, int64_t width) {
  Require(width >= 0, "inputdimensions has the size ", width);
  if (RankOf(x) > 2) {
    const Output rest = ops::Prod(s, ShapeOf(s, x)[Slice{.begin = 1}], 0);
    x = ops::Reshape(s, x, Join(s, {SizeAt(s, x, 0), rest}));
  }
  x = AsRows(s, x);
  const int64_t given = x.shape().dim(1);
  if (given == width) return x;
  if (given < width) {
    const Output missing = ops::Maximum(s, width - SizeAt(s, x, 1), 0);
    x = ops::Pad(s, x, ops::Reshape(s, Join(s, {0, 0, 0, missing}), {2, 2}));
  }
  return ops::Slice(s, x, Integers{0, 0}, Integers{-1, width});
}

Outputs FeatureVectorizer(const Scope& s, const OnnxNode& node) {
  const Integers widths = node.Ints("inputdimensions");
  Outputs parts = node.inputs();
  Require(!parts.empty() && widths.size() == parts.size(),
          "inputdimensions must have a size for each input");
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = WithWidth(s, parts[i], widths[i]);
  return {parts.size() == 1 ? parts[0] : ops::ConcatV2(s, parts, 1)};
}
RUNNEL_ONNX_OP("ai.onnx.ml.FeatureVectorizer", FeatureVectorizer,
               {.attributes = "inputdimensions"});

Outputs Imputer(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  if (IsFloating(x.dtype())) {
    const char* const name = "imputed_value_floats";
    const float replaced = node.Float("replaced_value_float", 0);
    return {ops::SelectV2(s, std::isnan(replaced) ? ops::IsNan(s, x) : x == replaced,
                          ForFeatures(s, x, node.Floats(name), name), x)};
  }
  const char* const name = "imputed_value_int64s";
  return {ops::SelectV2(s, CastTo(s, x, DType::kInt64) == node.Int("replaced_value_int64", 0),
                        ForFeatures(s, x, node.Ints(name), name), x)};
}
RUNNEL_ONNX_OP("ai.onnx.ml.Imputer", Imputer,
               {.attributes = "imputed_value_floats imputed_value_int64s replaced_value_float "
                              "replaced_value_int64"});

Outputs Normalizer(const Scope& s, const OnnxNode& node) {
  enum Norm { kMax, kL1, kL2 };
  const int norm = ChoiceOf("norm", node.String("norm", "MAX"), {"MAX", "L1", "L2"});
  const Output x = CastTo(s, node.input(0), DType::kFloat);
  const Output total = norm == kMax ? ops::Max(s, x, -1, {.keep_dims = true})
                                    : ops::Sum(s, norm == kL1 ? ops::Abs(s, x) : ops::Square(s, x),
                                               -1, {.keep_dims = true});
  const Output divisor = ops::SelectV2(s, total == 0, 1.0F, total);
  return {x / (norm == kL2 ? ops::Sqrt(s, divisor) : divisor)};
}
RUNNEL_ONNX_OP("ai.onnx.ml.Normalizer", Normalizer, {.attributes = "norm"});

Outputs Scaler(const Scope& s, const OnnxNode& node) {
  Output x = AsFloating(s, node.input(0));
  if (node.Has("offset")) x = x - ForFeatures(s, x, node.Floats("offset"), "offset");
  if (node.Has("scale")) x = x * ForFeatures(s, x, node.Floats("scale"), "scale");
  return {CastTo(s, x, DType::kFloat)};
}
RUNNEL_ONNX_OP("ai.onnx.ml.Scaler", Scaler, {.attributes = "offset scale"});

}  // namespace
}  // namespace runnel::onnx
