// Runs tests on each instruction set that the kernels are compiled for and this CPU has.

#pragma once

#include <cstdint>
#include <ostream>
#include <vector>

#include <gtest/gtest.h>

namespace runnel::test {

struct InstructionSet {
  const char* name;
  int64_t highway_target;
  int64_t floats_per_vector;
};

inline void PrintTo(const InstructionSet& set, std::ostream* stream) { *stream << set.name; }

// From the oldest, which is SSE2, or NEON on Arm.
std::vector<InstructionSet> SupportedInstructionSets();

// While it lives, the whole process chooses that set's loops. A plan keeps those that it chose, so
// a session must not outlive it. Plugins choose for themselves.
class ScopedInstructionSet {
 public:
  explicit ScopedInstructionSet(const InstructionSet& set);
  ~ScopedInstructionSet();
  ScopedInstructionSet(const ScopedInstructionSet&) = delete;
  ScopedInstructionSet& operator=(const ScopedInstructionSet&) = delete;
};

class EachInstructionSet : public testing::TestWithParam<InstructionSet> {
 private:
  const ScopedInstructionSet chosen_{GetParam()};
};

#define RUNNEL_ON_EACH_INSTRUCTION_SET(Suite)                                             \
  INSTANTIATE_TEST_SUITE_P(InstructionSets, Suite,                                        \
                           testing::ValuesIn(::runnel::test::SupportedInstructionSets()), \
                           testing::PrintToStringParamName())

}  // namespace runnel::test
