// Has matmuls and convolutions use bfloat16. A plugin with the instructions multiplies those that
// are marked, and an emulation multiplies the rounded factors as floats, which is just as exact.
//
// For bf16x3, each factor is split in two, and the smallest of the four products is left out:
//
//   a * b   becomes   high(a) * high(b) + (high(a) * low(b) + low(a) * high(b))

#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/base/cpu.h"
#include "runnel/core/framework/kernel_call.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {
namespace {

Endpoint InBfloat16(const Node& node, std::array<int, 2> factors, Rewriter& rewriter,
                    const CompilerOptions& options) {
  const Builder builder(*rewriter.graph(), node);
  const Values inputs = rewriter.Map(node.inputs);
  const auto multiply = [&](Endpoint a, Endpoint b) {
    Values operands = inputs;
    operands[factors[0]] = a;
    operands[factors[1]] = b;
    return Endpoint{builder.AddLike(
        operands, options.emulate_precision ? Attrs() : Attrs{{kBfloat16Attr, true}},
        rewriter.Map(node.control_inputs))};
  };
  const auto high = [&](int factor) {
    const Endpoint value = inputs[factors[factor]];
    // A plugin may decline, and the three products must add up all the same.
    const bool rounds = options.emulate_precision || options.precision == Precision::kBf16x3;
    return rounds ? builder.Add("_Bfloat16High", {value}) : value;
  };
  const Endpoint a = high(0);
  const Endpoint b = high(1);
  if (options.precision == Precision::kBf16) return multiply(a, b);
  const Endpoint corrections =
      builder.Add("AddV2", {multiply(a, builder.Add("_Bfloat16Low", {inputs[factors[1]]})),
                            multiply(builder.Add("_Bfloat16Low", {inputs[factors[0]]}), b)});
  // Where an infinity takes part, the corrections are NaN.
  return builder.Add("_AddCorrection", {multiply(a, b), corrections});
}

// oneDNN has no Einsum and no convolution in three dimensions, and a small matmul gains nothing.
bool HasInstructionsFor(const Node& node) {
  constexpr int64_t kFewestElements = 4096;
  const int64_t size = node.outputs[0].shape.num_elements();
  if (node.Is(OpRole::kEinsum) || (IsConvolution(node) && !IsPlanarConvolution(node))) return false;
  return size < 0 || size >= kFewestElements;
}

}  // namespace

FunctionBody LowerPrecision(const FunctionBody& function, const PassContext& context) {
  const bool emulates = context.options.emulate_precision;
  if (context.options.precision == Precision::kF32 ||
      !(emulates || (HasBfloat16Products() && context.host.use_plugins)))
    return function;
  Rewriter rewriter(function);
  for (const Node* node : LiveNodes(function)) {
    const std::optional<std::array<int, 2>> factors = FactorsOf(*node);
    if (factors && (emulates || HasInstructionsFor(*node))) {
      rewriter.Replace(*node, Values{InBfloat16(*node, *factors, rewriter, context.options)});
    } else {
      rewriter.Keep(*node);
    }
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
