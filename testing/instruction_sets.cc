#include "runnel/testing/instruction_sets.h"

#include "hwy/targets.h"

namespace runnel::test {

std::vector<InstructionSet> SupportedInstructionSets() {
  // Asked once, since under a ScopedInstructionSet Highway answers with that set alone.
  static const int64_t kSupported = hwy::SupportedTargets();
  std::vector<InstructionSet> sets = {{"Sse2", HWY_SSE2, 4},
                                      {"Avx2", HWY_AVX2, 8},
                                      {"Avx512", HWY_AVX3, 16},
                                      {"Neon", HWY_NEON_WITHOUT_AES, 4}};
  std::erase_if(sets,
                [](const InstructionSet& set) { return (set.highway_target & kSupported) == 0; });
  return sets;
}

ScopedInstructionSet::ScopedInstructionSet(const InstructionSet& set) {
  hwy::SetSupportedTargetsForTest(set.highway_target);
}

ScopedInstructionSet::~ScopedInstructionSet() { hwy::SetSupportedTargetsForTest(0); }

}  // namespace runnel::test
