#include "runnel/compiler/passes.h"

namespace runnel::passes {

std::span<const Pass> AllPasses() {
  static constexpr Pass kPasses[] = {
      {"specialize", Specialize},
      {"unroll", Unroll},
      {"widen", WidenSmall},
      {"hoist", HoistFromLoops},
      {"controls", RelaxControls},
      {"simplify", Simplify},
      {"transposes", SinkTransposes},
      {"merge", MergeDuplicates},
      {"batch_steps", BatchSteps},
      {"recompute", Recompute},
      {"precision", LowerPrecision},
      {"winograd", ChooseWinograd},
      {"matmuls", FuseMatMuls},
      {"weights", ExtractWeights},
      {"elementwise", FuseElementwise},
      {"attention", FuseAttention},
      {"epilogues", FuseEpilogues},
      {"blocks", FuseBlocks},
      {"updates", FuseUpdates},
  };
  return kPasses;
}

}  // namespace runnel::passes
