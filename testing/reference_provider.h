// A plugin, named "reference", whose provider runs every kind of offer in plain loops, as the ABI's
// header describes them. It is linked into the test, which can so steer and watch it.

#pragma once

#include <atomic>

namespace runnel::test {

struct ReferenceProvider {
  // Of the built-in kernel's. If negative, it declines.
  double relative_cost = 0;
  int most_post_ops = 0;
  bool packs = true;
  // Whether blocks are computed in the result, where its type allows, and not in scratch.
  bool works_in_place = false;

  enum class Fault {
    kNone,
    kClaimsTooMuch,
    kDeclinesToPrepare,
    kFailsToPrepare,
    kFailsToPack,
    kFailsToRun,
    kSkipsABlock,
    kOverrunsTheResult,
  } fault = Fault::kNone;
};

struct ReferenceCalls {
  std::atomic<int> packs = 0;
  std::atomic<int> unpacks = 0;
  std::atomic<int> live_states = 0;
};

// Registers it the first time. The settings hold until the next call, and the counts begin anew.
const ReferenceCalls& UseReferenceProvider(ReferenceProvider settings);

}  // namespace runnel::test
