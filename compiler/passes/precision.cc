// Emulates the bfloat16 precisions, by multiplying the rounded factors as floats, which is exact.
// Without emulation, the precision is a term of the offers that the pass "claims" makes.
//
// For bf16x3, each factor is split in two, and the smallest of the four products is left out:
//
//   a * b   becomes   high(a) * high(b) + (high(a) * low(b) + low(a) * high(b))

#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {
namespace {

Endpoint InBfloat16(const Node& node, std::array<int, 2> factors, Rewriter& rewriter,
                    Precision precision) {
  const Builder builder(*rewriter.graph(), node);
  const Values inputs = rewriter.Map(node.inputs);
  const auto multiply = [&](Endpoint a, Endpoint b) {
    Values operands = inputs;
    operands[factors[0]] = a;
    operands[factors[1]] = b;
    return Endpoint{builder.AddLike(operands, {}, rewriter.Map(node.control_inputs))};
  };
  const Endpoint a = builder.Add("_Bfloat16High", {inputs[factors[0]]});
  const Endpoint b = builder.Add("_Bfloat16High", {inputs[factors[1]]});
  if (precision == Precision::kBf16) return multiply(a, b);
  const Endpoint corrections =
      builder.Add("AddV2", {multiply(a, builder.Add("_Bfloat16Low", {inputs[factors[1]]})),
                            multiply(builder.Add("_Bfloat16Low", {inputs[factors[0]]}), b)});
  // Where an infinity takes part, the corrections are NaN.
  return builder.Add("_AddCorrection", {multiply(a, b), corrections});
}

}  // namespace

FunctionBody LowerPrecision(const FunctionBody& function, const PassContext& context) {
  const Precision precision = context.options.precision;
  if (precision == Precision::kF32 || !context.options.emulate_precision) return function;
  Rewriter rewriter(function);
  for (const Node* node : LiveNodes(function)) {
    if (const std::optional<std::array<int, 2>> factors = FactorsOf(*node)) {
      rewriter.Replace(*node, Values{InBfloat16(*node, *factors, rewriter, precision)});
    } else {
      rewriter.Keep(*node);
    }
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
