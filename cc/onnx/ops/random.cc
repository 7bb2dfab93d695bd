// Random numbers, and dropout.

#include <algorithm>
#include <bit>

#include "runnel/cc/onnx/common.h"
#include "runnel/cc/ops/random_ops.h"

namespace runnel::onnx {
namespace {

// Two seeds of 0 would leave the choice to the Scope, so the second says that one is given.
template <typename Options>
Options Seeded(const OnnxNode& node, Options options) {
  if (!node.Has("seed")) return options;
  options.seed = node.op() == "Dropout" ? node.Int("seed")
                                        : int64_t{std::bit_cast<int32_t>(node.Float("seed"))};
  options.seed2 = 1;
  return options;
}

DType ResultType(const OnnxNode& node, DType fallback) {
  if (!node.Has("dtype")) return fallback;
  const ElementTraits traits = *TraitsOfElement(node.Int("dtype"));
  Require(!traits.is_emulated, "it cannot give ", traits.name);
  return traits.dtype;
}

DType DrawnType(DType result) { return result == DType::kDouble ? result : DType::kFloat; }

Output Uniform(const Scope& s, const OnnxNode& node, const Output& shape, DType dtype) {
  return ops::RandomUniform(s, shape, Seeded(node, ops::RandomUniformOptions{.dtype = dtype}));
}

Output Between(const Scope& s, const OnnxNode& node, const Output& shape, DType dtype) {
  const double low = node.Float("low", 0);
  return Uniform(s, node, shape, dtype) * (node.Float("high", 1) - low) + low;
}

Output Normal(const Scope& s, const OnnxNode& node, const Output& shape, DType dtype) {
  const auto options = Seeded(node, ops::RandomStandardNormalOptions{.dtype = dtype});
  return ops::RandomStandardNormal(s, shape, options) * node.Float("scale", 1) +
         node.Float("mean", 0);
}

template <auto Draw>
Outputs OfShape(const Scope& s, const OnnxNode& node) {
  const Integers shape = node.Ints("shape");
  Require(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }),
          "its shape has a negative size");
  const DType dtype = ResultType(node, DType::kFloat);
  return {CastTo(s, Draw(s, node, s.AsOutput(shape), DrawnType(dtype)), dtype)};
}
RUNNEL_ONNX_OP("RandomUniform", OfShape<Between>, {.attributes = "dtype high low seed shape"});
RUNNEL_ONNX_OP("RandomNormal", OfShape<Normal>, {.attributes = "dtype mean scale seed shape"});

template <auto Draw>
Outputs LikeInput(const Scope& s, const OnnxNode& node) {
  const DType dtype = ResultType(node, node.input(0).dtype());
  Require(IsFloating(dtype), "it cannot give ", dtype);
  return {CastTo(s, Draw(s, node, ShapeOf(s, node.input(0)), DrawnType(dtype)), dtype)};
}
RUNNEL_ONNX_OP("RandomUniformLike", LikeInput<Between>, {.attributes = "dtype high low seed"});
RUNNEL_ONNX_OP("RandomNormalLike", LikeInput<Normal>, {.attributes = "dtype mean scale seed"});

Outputs Bernoulli(const Scope& s, const OnnxNode& node) {
  const Output chance = AtLeastFloat(s, node.input(0));
  const Output is_one = Uniform(s, node, ShapeOf(s, chance), chance.dtype()) < chance;
  return {CastTo(s, is_one, ResultType(node, node.input(0).dtype()))};
}
RUNNEL_ONNX_OP("Bernoulli", Bernoulli, {.attributes = "dtype seed"});

Outputs Multinomial(const Scope& s, const OnnxNode& node) {
  return {ops::Multinomial(
      s, node.input(0), node.Int("sample_size", 1),
      Seeded(node, ops::MultinomialOptions{.output_dtype = ResultType(node, DType::kInt32)}))};
}
RUNNEL_ONNX_OP("Multinomial", Multinomial, {.attributes = "dtype sample_size seed"});

// Only the input `training_mode` turns it on, so before opset 12 it never drops anything.
Outputs Dropout(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const std::optional<double> known_ratio = node.has_input(1) ? node.number(1) : 0.5;
  if (!node.has_input(2) || node.number(2) == 0 || known_ratio == 0) {
    if (!node.wants_output(1)) return {x};
    return {
        x, ops::Fill(s, ShapeOf(s, x), node.opset() < 10 ? ScalarLike(s, 1, x) : s.AsOutput(true))};
  }
  Require(!known_ratio || (*known_ratio >= 0 && *known_ratio < 1),
          "its ratio must be at least 0 and below 1");
  const Output wide = AtLeastFloat(s, x);
  const Output given = known_ratio ? ScalarLike(s, *known_ratio, wide)
                                   : CastTo(s, AsScalar(s, node.input(1)), wide.dtype());
  const Output ratio = ops::SelectV2(s, AsScalar(s, node.input(2)), given, 0);
  const Output is_kept = Uniform(s, node, ShapeOf(s, x), wide.dtype()) >= ratio;
  return {CastTo(s, ops::SelectV2(s, is_kept, wide * (1 / (1 - ratio)), 0), x.dtype()), is_kept};
}
RUNNEL_ONNX_OP("Dropout", Dropout, {.attributes = "is_test ratio seed", .untrained_inputs = {1}});

}  // namespace
}  // namespace runnel::onnx
