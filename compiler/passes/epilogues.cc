// Makes a fused loop the epilogue of the matmul or the convolution that it reads, which then runs
// it on each output tile while that is in cache:
//
//   _Elementwise{gelu}(_FusedMatMul(x, w))   becomes   _FusedMatMul{gelu}(x, w)
//
// If something else needs the matmul's result too, the new node has both as outputs. An int8 kernel
// also takes over a _Quantize at the loop's end, and then stores only the bytes.

#include <algorithm>

#include "runnel/compiler/analysis/epilogue_loops.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/kernels/fused/int8_params.h"

namespace runnel::passes {
namespace {

using fused::FusedLoop;

// Whether the loop ends by quantizing, with one scale, what the instruction before that computes
// for it alone.
bool EndsByQuantizing(const Node& node, const FusedLoop& fused_loop) {
  const std::span instructions(fused_loop.instructions);
  if (instructions.size() < 2 || instructions.back().loop != "_Quantize") return false;
  const std::vector<int>& operands = instructions.back().operands;
  const auto is_scalar = [&](int value) {
    const int input = fused_loop.values[value].input;
    return input >= 0 && node.inputs[input].info().shape.num_elements() == 1;
  };
  const FusedLoop::Value& floats = fused_loop.values[operands[0]];
  return operands[0] == instructions.last(2)[0].result && floats.output < 0 && !floats.per_row &&
         is_scalar(operands[1]) && is_scalar(operands[2]);
}

// Moves that instruction out of a loop that overwrites the matmul's result.
void QuantizeInKernel(fused::Int8Params& params, FusedLoop& fused_loop) {
  const FusedLoop::Instruction last = fused_loop.instructions.back();
  std::vector<FusedLoop::Value>& values = fused_loop.values;
  params.result = {values[last.result].dtype, values[last.operands[1]].input,
                   values[last.operands[2]].input};
  values[last.operands[0]].is_in_place = true;
  values[last.result].is_in_place = false;
  fused_loop.instructions.pop_back();
}

bool TryEpilogue(const Node& node, const Uses& uses, Rewriter& rewriter) {
  const FusedLoop* fused_loop = RowwiseLoopOf(node, uses);
  if (fused_loop == nullptr) return false;
  for (int input = 0; input < std::ssize(node.inputs); ++input) {
    const fused::ParamsWithEpilogue* matmul = MatMulAt(node, *fused_loop, input, uses);
    // The matmul moves here, so this must be its first use.
    const Uses::List& users = uses.Of(node.inputs[input]);
    if (matmul == nullptr || node.inputs[input].info().dtype != DType::kFloat ||
        !matmul->CanRun(*fused_loop) || users[0].node != &node)
      continue;
    const Node& source = *node.inputs[input].node;
    const std::shared_ptr<fused::ParamsWithEpilogue> params = matmul->Clone();
    auto* const int8 = dynamic_cast<fused::Int8Params*>(params.get());
    const bool quantizes = int8 != nullptr && EndsByQuantizing(node, *fused_loop) &&
                           source.outputs[0].shape.num_elements() > 1;
    const bool overwrites = users.size() == 1 && (quantizes || CanOverwriteMatMul(*fused_loop));
    Values inputs = source.inputs;
    FusedLoop& epilogue =
        params->epilogue.fused_loop.emplace(AsEpilogue(node, input, overwrites, inputs));
    if (overwrites && quantizes) QuantizeInKernel(*int8, epilogue);
    params->Append(*node.def->params);
    params->outputs.insert(params->outputs.end(), node.outputs.begin(),
                           node.outputs.end() - (overwrites ? 1 : 0));
    if (overwrites) params->outputs[0] = node.outputs.back();
    Values outputs = OutputsOf(*Builder(*rewriter.graph(), source)
                                    .AddFused(source.op().name, rewriter.Map(inputs), params));
    if (!overwrites) rewriter.Replace({&source}, outputs[0]);
    // With output 0 at the end, they are in the loop's own order.
    std::ranges::rotate(outputs, outputs.begin() + 1);
    rewriter.Replace(node, outputs);
    return true;
  }
  return false;
}

}  // namespace

FunctionBody FuseEpilogues(const FunctionBody& function, const PassContext& /*context*/) {
  const Uses uses(function);
  if (!HasFusedMatMuls(uses)) return function;
  Rewriter rewriter(function);
  for (const Node* node : uses.nodes()) {
    if (!TryEpilogue(*node, uses, rewriter)) rewriter.Keep(*node);
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
