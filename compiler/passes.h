// The passes, in the order in which they run. docs/compiler.md says what each is for.

#pragma once

#include "runnel/core/runtime/pipeline.h"

namespace runnel::passes {

std::span<const Pass> AllPasses();

FunctionBody Specialize(const FunctionBody& function, const PassContext& context);
FunctionBody Unroll(const FunctionBody& function, const PassContext& context);
FunctionBody OfferToKernels(const FunctionBody& function, const PassContext& context);
FunctionBody WidenSmall(const FunctionBody& function, const PassContext& context);
FunctionBody HoistFromLoops(const FunctionBody& function, const PassContext& context);
FunctionBody RelaxControls(const FunctionBody& function, const PassContext& context);
FunctionBody Simplify(const FunctionBody& function, const PassContext& context);
FunctionBody SinkTransposes(const FunctionBody& function, const PassContext& context);
FunctionBody MergeDuplicates(const FunctionBody& function, const PassContext& context);
FunctionBody RunOnIntegers(const FunctionBody& function, const PassContext& context);
FunctionBody FuseInt8(const FunctionBody& function, const PassContext& context);
FunctionBody BatchSteps(const FunctionBody& function, const PassContext& context);
FunctionBody ShrinkPoolGradients(const FunctionBody& function, const PassContext& context);
FunctionBody Recompute(const FunctionBody& function, const PassContext& context);
FunctionBody LowerPrecision(const FunctionBody& function, const PassContext& context);
FunctionBody ChooseWinograd(const FunctionBody& function, const PassContext& context);
FunctionBody FuseConvolutionGradients(const FunctionBody& function, const PassContext& context);
FunctionBody FuseMatMuls(const FunctionBody& function, const PassContext& context);
FunctionBody ExtractWeights(const FunctionBody& function, const PassContext& context);
FunctionBody FuseLookups(const FunctionBody& function, const PassContext& context);
FunctionBody FuseElementwise(const FunctionBody& function, const PassContext& context);
FunctionBody FuseAttention(const FunctionBody& function, const PassContext& context);
FunctionBody FuseEpilogues(const FunctionBody& function, const PassContext& context);
FunctionBody OfferToProviders(const FunctionBody& function, const PassContext& context);
FunctionBody FuseBlocks(const FunctionBody& function, const PassContext& context);
FunctionBody FuseUpdates(const FunctionBody& function, const PassContext& context);

}  // namespace runnel::passes
