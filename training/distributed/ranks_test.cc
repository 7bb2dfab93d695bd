#include <gtest/gtest.h>

#include "runnel/runnel.h"
#include "runnel/testing/process.h"
#include "runnel/testing/status.h"

namespace runnel::training {
namespace {

TEST(Ranks, PassTheirTestsTogether) {
  for (const int ranks : {2, 3})
    EXPECT_TRUE(test::Mpirun(ranks, {"training/distributed/on_each_rank"}).Ends(0, "[  PASSED  ]"));
}

TEST(Ranks, AreNotStartedByAGraph) {
  EXPECT_ERROR(kFailedPrecondition, "World::Join", ops::AllReduce(Scope::NewEagerScope(), 1));
}

}  // namespace
}  // namespace runnel::training
