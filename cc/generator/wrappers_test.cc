#include <cmath>

#include "cc/generator/test_wrappers.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

TEST(Wrappers, PassArgumentsAndDefaultsAndSplitResults) {
  const Scope s = Scope::NewRootScope();
  const auto [first, rest, last] = ops::Awkward(s, 1.5, {1, 2, 3}, /*count=*/2, {.sizes = {7}});
  ASSERT_OK(s);
  EXPECT_EQ(first.dtype(), DType::kFloat);
  EXPECT_EQ(rest.size(), 2U);
  EXPECT_EQ(last.name(), "Awkward:3");

  const Attrs& attrs = first.operation().attrs();
  EXPECT_EQ(attrs.Get<int64_t>("N"), 3);
  EXPECT_EQ(attrs.Get<float>("rate"), 0.1F);
  EXPECT_EQ(attrs.Get<float>("bound"), -INFINITY);
  EXPECT_EQ(attrs.Get<std::string>("text"), "a \"quote\"");
  EXPECT_EQ(attrs.Get<std::vector<int64_t>>("sizes"), std::vector<int64_t>{7});
  EXPECT_EQ(attrs.Get<Shape>("shape"), Shape({kUnknownDim, 3}));
  EXPECT_EQ(attrs.Get<std::vector<DType>>("types"), std::vector{DType::kHalf});
}

TEST(Wrappers, AreDocumentedAndCoverOnlyTheLibrarysOwnPublicOps) {
  const std::string header = test::ReadBytes("cc/generator/test_wrappers.h");
  EXPECT_NE(header.find("// and goes on.\n//\n// Takes default: T, scope: N * int32."),
            std::string::npos);
  EXPECT_EQ(header.find("Hidden"), std::string::npos);
  EXPECT_EQ(header.find("MatMul"), std::string::npos);
}

}  // namespace
}  // namespace runnel
