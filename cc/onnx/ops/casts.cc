// Conversions between element types.

#include "runnel/cc/onnx/common.h"
#include "runnel/cc/onnx/ops/narrow_types.h"
#include "runnel/cc/onnx/ops/quantization.h"
#include "runnel/cc/ops/string_ops.h"

namespace runnel::onnx {
namespace {

// Floats are spelt as ONNX Runtime spells them.
Output ToText(const Scope& s, const Output& x) {
  if (!IsFloating(x.dtype()))
    return ops::AsString(s, x.dtype() == DType::kBool ? ops::Cast(s, x, DType::kInt32) : x);
  const Output special = ops::SelectV2(s, x > 0, "INF", ops::SelectV2(s, x < 0, "-INF", "NaN"));
  return ops::SelectV2(s, ops::IsFinite(s, x),
                       ops::AsString(s, x, {.precision = 8, .shortest = true}), special);
}

// Gives a wide type that holds the values of `to`. An integer drops its fraction.
Output FromText(const Scope& s, const Output& x, DType to) {
  if (!IsInteger(to)) return ops::StringToNumber(s, x, {.out_type = DType::kDouble});
  return ops::StringToNumber(s, ops::StaticRegexReplace(s, x, R"(\.\d*$)", ""),
                             {.out_type = to == DType::kUInt64 ? to : DType::kInt64});
}

Outputs Convert(const Scope& s, const OnnxNode& node, const ElementTraits& to) {
  node.SetElementType(0, to.is_emulated ? to.type : ElementType::kUndefined);
  Output x = node.input(0);
  if (node.element_type(0) == to.type) return {x};
  if (to.dtype == DType::kString) return {ToText(s, x)};
  if (x.dtype() == DType::kString) x = FromText(s, x, to.dtype);
  if (to.is_emulated) return {RoundToEmulated(s, x, node, to.type)};
  return {IsFloating(to.dtype) ? CastToFloating(s, x, to.dtype) : CastTo(s, x, to.dtype)};
}

Outputs Cast(const Scope& s, const OnnxNode& node) {
  return Convert(s, node, *TraitsOfElement(node.Int("to")));
}
RUNNEL_ONNX_OP("Cast", Cast, {.attributes = "round_mode saturate to"});

Outputs CastLike(const Scope& s, const OnnxNode& node) {
  return Convert(s, node, *TraitsOfElement(node.element_type(1)));
}
RUNNEL_ONNX_OP("CastLike", CastLike, {.attributes = "round_mode saturate"});

Outputs BitCast(const Scope& s, const OnnxNode& node) {
  const ElementTraits from = *TraitsOfElement(node.element_type(0));
  const ElementTraits to = *TraitsOfElement(node.Int("to"));
  Require(from.bits == to.bits && to.bits > 0, "the bits of ", from.name, " cannot be read as ",
          to.name);
  if (from.type == to.type) return {node.input(0)};
  if (from.is_emulated || to.is_emulated || IsComplex(from.dtype) || IsComplex(to.dtype))
    Unsupported(absl::StrCat("reading the bits of ", from.name, " as ", to.name));
  // Between integers of one size, and from a bool, converting keeps the bits.
  if (from.bits == 8) return {ops::Cast(s, node.input(0), to.dtype)};
  return {ops::Bitcast(s, node.input(0), to.dtype)};
}
RUNNEL_ONNX_OP("BitCast", BitCast,
               {.attributes = "to",
                .note = "Not for complex numbers, float8, float4, int4 or int2."});

}  // namespace
}  // namespace runnel::onnx
