// The fuzz targets still reach their parsers, and survive a short, seeded run.

#include <random>

#include <gtest/gtest.h>

#include "runnel/fuzz/mutation.h"
#include "runnel/fuzz/target.h"

namespace runnel::fuzz {
namespace {

class EachTarget : public testing::TestWithParam<Target> {};

TEST_P(EachTarget, AcceptsItsSeedsAndRefusesSomeOfTheirMutants) {
  const Target& target = GetParam();
  const std::vector<std::string> seeds = target.seeds();
  size_t accepted = 0;
  for (const std::string& seed : seeds) accepted += target.run(seed) ? 1 : 0;
  EXPECT_GT(accepted, seeds.size() * 3 / 4);

  std::mt19937 random(1);
  int refused = 0;
  for (int i = 0; i < 200; ++i) {
    const std::string& seed = seeds[random() % seeds.size()];
    std::string mutant = MutateFields(target, seed, random());
    if (mutant == seed) mutant[random() % mutant.size()] = static_cast<char>(random());
    refused += target.run(mutant) ? 0 : 1;
  }
  EXPECT_GT(refused, 10);
}

INSTANTIATE_TEST_SUITE_P(Fuzz, EachTarget, testing::ValuesIn(AllTargets()),
                         [](const auto& each) { return std::string(each.param.name); });

}  // namespace
}  // namespace runnel::fuzz
