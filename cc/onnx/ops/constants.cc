// Values that the file holds.

#include "runnel/cc/onnx/common.h"

namespace runnel::onnx {
namespace {

Outputs Constant(const Scope& s, const OnnxNode& node) {
  for (const char* name : {"value", "sparse_value"}) {
    if (!node.Has(name)) continue;
    const StoredTensor& stored = node.Stored(name);
    if (TraitsOfElement(stored.type)->is_emulated) node.SetElementType(0, stored.type);
    return {StoredConstant(s, stored)};
  }
  if (node.Has("value_int")) return {s.AsOutput(node.Int("value_int"))};
  if (node.Has("value_ints")) return {s.AsOutput(node.Ints("value_ints"))};
  if (node.Has("value_float")) return {s.AsOutput(node.Float("value_float"))};
  if (node.Has("value_floats")) return {s.AsOutput(node.Floats("value_floats"))};
  if (node.Has("value_strings")) return {s.AsOutput(node.Strings("value_strings"))};
  Require(node.Has("value_string"), "it has no value");
  return {s.AsOutput(node.String("value_string"))};
}
RUNNEL_ONNX_OP("Constant", Constant,
               {.attributes = "value sparse_value value_int value_ints value_float value_floats "
                              "value_string value_strings"});

RUNNEL_ONNX_OP("Identity",
               [](const Scope& /*s*/, const OnnxNode& node) -> Outputs { return {node.input(0)}; });

}  // namespace
}  // namespace runnel::onnx
