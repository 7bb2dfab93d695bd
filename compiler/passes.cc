#include "runnel/compiler/passes.h"

namespace runnel::passes {

std::span<const Pass> AllPasses() {
  static constexpr Pass kPasses[] = {
      {"specialize", Specialize, /*suits_any_shape=*/true},
      {"unroll", Unroll},
      {"widen", WidenSmall},
      {"plugin_kernels", OfferToKernels},
      {"hoist", HoistFromLoops},
      {"controls", RelaxControls, /*suits_any_shape=*/true},
      {"simplify", Simplify},
      {"transposes", SinkTransposes},
      {"merge", MergeDuplicates, /*suits_any_shape=*/true},
      {"integers", RunOnIntegers},
      {"int8", FuseInt8},
      {"batch_steps", BatchSteps},
      {"pool_gradients", ShrinkPoolGradients},
      {"recompute", Recompute},
      {"precision", LowerPrecision},
      {"winograd", ChooseWinograd},
      {"convolution_gradients", FuseConvolutionGradients},
      {"matmuls", FuseMatMuls},
      {"weights", ExtractWeights},
      {"lookups", FuseLookups},
      {"elementwise", FuseElementwise},
      {"attention", FuseAttention},
      {"epilogues", FuseEpilogues},
      {"claims", OfferToProviders},
      {"blocks", FuseBlocks},
      {"updates", FuseUpdates},
  };
  return kPasses;
}

}  // namespace runnel::passes
