// Makes a graph of float ops between _Dequantize and _Quantize nodes run on the bytes:
//
//   MatMul(_Dequantize(a), _Dequantize(w))   becomes   Mul(Cast(_IntegerMatMul(a, w)), scales)
//   _Quantize(MaxPool(_Dequantize(a)))       becomes   _IntegerMaxPool(a)
//   GatherV2(_Dequantize(table), ids)        becomes   _Dequantize(GatherV2(table, ids))
//
// Each op that can move bytes is added for them too. Whichever of the two nothing reads is dropped.

#include <algorithm>

#include "runnel/compiler/analysis/axis_orders.h"
#include "runnel/compiler/analysis/byte_functions.h"
#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/analysis/quantized_values.h"
#include "runnel/compiler/passes.h"

namespace runnel::passes {
namespace {

// No sum of this many products of 8-bit differences overflows an int32.
constexpr int64_t kMostTerms = INT32_MAX / (255 * 255);

int64_t SizeOf(Endpoint value) { return value.info().shape.num_elements(); }

bool IsMatMul(const Node& node) {
  return node.Is(OpRole::kMatMul) || node.Is(OpRole::kBatchMatMul);
}

bool IsTransposeOrPad(const Node& node) {
  return (node.Is(OpRole::kTranspose) || PadsWithZeros(node)) && IsPureAndStatic(node);
}

// Most dynamically quantized models only dequantize what they add, and need not pay for this pass.
bool MayRewrite(const Node* node) {
  const auto is_dequantized = [](Endpoint input) { return input.node->Is(OpRole::kDequantize); };
  if (node->Is(OpRole::kQuantizeDynamically)) return IsTransposeOrPad(*node->inputs[0].node);
  return node->Is(OpRole::kQuantize) ||
         (std::ranges::any_of(node->inputs, is_dequantized) && LoopOf(*node).empty());
}

class IntegerRewriter {
 public:
  explicit IntegerRewriter(const FunctionBody& function)
      : uses_(function),
        invariance_(uses_),
        rewriter_(function),
        functions_(uses_, invariance_, rewriter_),
        quantized_(uses_.num_values()) {}

  FunctionBody Run() {
    for (const Node* node : uses_.nodes()) {
      const Node& copy = *rewriter_.Keep(*node);
      if (uses_.IsFree(*node)) Rewrite(*node, copy);
    }
    return rewriter_.Finish();
  }

 private:
  void Rewrite(const Node& node, const Node& copy) {
    const Builder builder(*rewriter_.graph(), node);
    const bool multiplies =
        IsMatMul(node) || (node.Is(OpRole::kConvolution) && IsPlanarConvolution(node));
    std::optional<Endpoint> better = multiplies ? Multiply(builder, node) : std::nullopt;
    functions_.Note(node, better || IsIntegerProduct(node));
    if (node.Is(OpRole::kDequantize)) {
      QuantizedAt({&node}) = QuantizedValue::Of(copy);
    } else if (node.Is(OpRole::kQuantize)) {
      better = WithoutFloats(builder, node);
    } else if (node.Is(OpRole::kQuantizeDynamically)) {
      QuantizeBeforeMoving(builder, node);
    } else if (node.Is(OpRole::kConcat)) {
      Join(builder, node);
    } else if (MovedInput(node) >= 0) {
      better = Move(builder, node, copy);
    }
    if (better) rewriter_.Replace({&node}, *better);
  }

  // By a value of the old graph. Its members are of the new.
  std::optional<QuantizedValue>& QuantizedAt(Endpoint value) {
    return quantized_[uses_.IndexOf(value)];
  }

  // The bytes of the value, if they are what the node would round it to.
  std::optional<Endpoint> BytesFor(const Node& quantize, Endpoint value) {
    const std::optional<QuantizedValue>& known = QuantizedAt(value);
    if (!known ||
        !known->IsQuantizedBy(rewriter_.Map(quantize.inputs[1]), rewriter_.Map(quantize.inputs[2])))
      return std::nullopt;
    return known->bytes;
  }

  std::optional<Endpoint> WithoutFloats(const Builder& builder, const Node& quantize) {
    const Endpoint x = quantize.inputs[0];
    if (!IsPerTensor(quantize) || x.info().shape != quantize.outputs[0].shape) return std::nullopt;
    if (const std::optional<Endpoint> bytes = BytesFor(quantize, x)) return bytes;
    const Node& source = *x.node;
    const bool pads = PadsWithZeros(source) && MayBeOrdinary(quantize.inputs[1]);
    if (!(pads || source.Is(OpRole::kConcat)) || !uses_.IsFree(source) || uses_.Of(x).size() > 1)
      return functions_.LookUp(quantize);
    // Each part is rounded by itself, which the step that gives it can then do.
    Values parts = rewriter_.Map(source.inputs);
    Values operands = rewriter_.Map(quantize.inputs);
    for (size_t i = 0; i < (pads ? 1 : parts.size() - 1); ++i) {
      const std::optional<Endpoint> bytes = BytesFor(quantize, source.inputs[i]);
      operands[0] = parts[i];
      parts[i] = bytes ? *bytes : Endpoint{builder.AddLike(operands)};
    }
    return pads ? PadBytes(builder, parts[0], parts[1], operands[2])
                : builder.Add(source.op().name, parts);
  }

  // The range is the same, since it always holds 0. An int8 kernel can then read the bytes in
  // place.
  void QuantizeBeforeMoving(const Builder& builder, const Node& quantize) {
    const Node& source = *quantize.inputs[0].node;
    if (!IsTransposeOrPad(source)) return;
    const Values operands = rewriter_.Map(source.inputs);
    Values outputs = OutputsOf(*builder.AddLike({operands[0]}));
    outputs[0] = PadsWithZeros(source) ? PadBytes(builder, outputs[0], operands[1], outputs[2])
                                       : builder.Add("Transpose", {outputs[0], operands[1]});
    rewriter_.Replace(quantize, outputs);
  }

  void Join(const Builder& builder, const Node& concat) {
    std::optional<QuantizedValue> joined = QuantizedAt(concat.inputs[0]);
    if (!joined) return;
    Values parts = rewriter_.Map(concat.inputs);
    for (size_t i = 0; i + 1 < parts.size(); ++i) {
      const std::optional<QuantizedValue>& part = QuantizedAt(concat.inputs[i]);
      if (!part || !IsSameScalar(part->scale, joined->scale) ||
          !IsSameScalar(part->zero_point, joined->zero_point))
        return;
      parts[i] = part->bytes;
    }
    joined->bytes = builder.Add(concat.op().name, parts);
    QuantizedAt({&concat}) = joined;
  }

  // An op that picks some of the elements runs on the bytes even if floats are wanted of it.
  std::optional<Endpoint> Move(const Builder& builder, const Node& node, const Node& copy) {
    const Endpoint source = node.inputs[MovedInput(node)];
    const std::optional<QuantizedValue> input = QuantizedAt(source);
    if (!input) return std::nullopt;
    const std::vector<QuantizedValue> outputs = MoveBytes(builder, copy, *input);
    if (outputs.empty()) return GatherWithScales(builder, copy, *input);
    for (int i = 0; i < node.num_outputs(); ++i) QuantizedAt({&node, i}) = outputs[i];
    const bool picks = node.Is(OpRole::kGatherAlongAxis) || node.Is(OpRole::kMaxPool) ||
                       (outputs.size() == 1 && SizeOf({&node}) < SizeOf(source));
    return picks ? std::optional(outputs[0].Dequantize(builder)) : std::nullopt;
  }

  // Only by weights. A product of two activations is left to fused attention.
  std::optional<Endpoint> Multiply(const Builder& builder, const Node& node) {
    std::optional<QuantizedValue> a = QuantizedAt(node.inputs[0]), b = QuantizedAt(node.inputs[1]);
    if (!a || !b || a->axis >= 0 || !invariance_.IsInvariant(*node.inputs[1].node))
      return std::nullopt;
    const Shape& weights = node.inputs[1].info().shape;
    const int64_t columns = node.outputs[0].shape.dim(-1);
    const auto [flips_a, flips_b] = IsMatMul(node) ? FlipsOf(node) : std::array{false, false};
    const int64_t depth =
        IsMatMul(node) ? weights.dim(flips_b ? -1 : -2) : weights.num_elements() / columns;
    if (depth > kMostTerms || (b->axis >= 0 && b->axis != weights.rank() - (flips_b ? 2 : 1)))
      return std::nullopt;
    const auto flat = [&](Endpoint value) {
      return builder.Reshape(value, SizeOf(value) == 1 ? Shape() : Shape{columns});
    };
    const auto flipped = [&](Endpoint value, bool flips) {
      Order order = PlainOrder(value.info().shape.rank());
      std::iter_swap(order.end() - 2, order.end() - 1);
      return flips ? builder.Add("Transpose", {value, builder.Vector(order)}) : value;
    };
    Attrs window;
    for (const char* name : {"strides", "padding", "explicit_paddings", "dilations"}) {
      if (!IsMatMul(node)) window.Set(name, *node.def->attrs.Find(name));
    }
    const Endpoint sums = builder.Add(IsMatMul(node) ? "_IntegerMatMul" : "_IntegerConv2D",
                                      {flipped(a->bytes, flips_a), flipped(b->bytes, flips_b),
                                       flat(a->zero_point), flat(b->zero_point)},
                                      window);
    return builder.Add("Mul", {builder.Add("Cast", {sums}, {{"DstT", DType::kFloat}}),
                               builder.Add("Mul", {flat(a->scale), flat(b->scale)})});
  }

  const Uses uses_;
  const Invariance invariance_;
  Rewriter rewriter_;
  ByteFunctions functions_;
  std::vector<std::optional<QuantizedValue>> quantized_;
};

}  // namespace

FunctionBody RunOnIntegers(const FunctionBody& function, const PassContext& /*context*/) {
  if (std::ranges::none_of(function.graph->nodes(), MayRewrite)) return function;
  return IntegerRewriter(function).Run();
}

}  // namespace runnel::passes
