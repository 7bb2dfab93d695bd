#include "runnel/core/framework/tensor.h"

#include "runnel/core/framework/shape_math.h"
#include "runnel/testing/status.h"

namespace runnel {
namespace {

TEST(Tensor, CheckedAccessorsNameBothTypes) {
  Tensor tensor = *Tensor::FromValues<float>({2}, {1, 2});
  EXPECT_ERROR(kInvalidArgument, "tensor of float[2] as int32", tensor.values<int32_t>());
  EXPECT_ERROR(kInvalidArgument, "as string", tensor.mutable_values<std::string>());
  EXPECT_ERROR(kInvalidArgument, "as a scalar", tensor.scalar<float>());
  EXPECT_ERROR(kInvalidArgument, "no value", Tensor().values<float>());
  EXPECT_THROW(tensor.values<bool>().value(), StatusError);
}

TEST(Tensor, WritingOneCopyLeavesTheOthers) {
  const Tensor original = *Tensor::FromValues<std::string>({2}, {"a", "b"});
  Tensor copy = original;
  EXPECT_EQ(copy.data(), original.data());
  (*copy.mutable_values<std::string>())[0] = "changed";
  EXPECT_EQ((*original.values<std::string>())[0], "a");

  const void* unshared = copy.data();
  EXPECT_EQ(copy.mutable_values<std::string>()->data(), unshared);
}

TEST(Tensor, RefusesImpossibleShapes) {
  EXPECT_ERROR(kInvalidArgument, "needs 6 values, but got 2",
               Tensor::FromValues<int32_t>({2, 3}, {1, 2}));
  EXPECT_ERROR(kInvalidArgument, "fully defined", Tensor::Zeros(DType::kFloat, {kUnknownDim}));
  EXPECT_ERROR(kInvalidArgument, "negative", Tensor::Zeros(DType::kFloat, {-2}));
  EXPECT_ERROR(kInvalidArgument, "limit", Tensor::Zeros(DType::kFloat, {0, INT64_MAX, INT64_MAX}));
  EXPECT_ERROR(kInvalidArgument, "valid dtype", Tensor::Zeros(DType::kInvalid, {}));
  EXPECT_ERROR(kResourceExhausted, "float[", Tensor::Zeros(DType::kFloat, {int64_t{1} << 46}));
}

TEST(Shape, HoldsAnyRank) {
  const Shape shape = {1, 2, 3, 4, 5, 6, 7, kUnknownDim};
  EXPECT_EQ(shape.ToString(), "[1,2,3,4,5,6,7,?]");
  EXPECT_EQ(shape.dim(-2), 7);
  EXPECT_FALSE(shape.is_fully_defined());
  EXPECT_EQ(SubShape(shape, 0, 7).num_elements(), 5040);
  EXPECT_EQ(Shape::UnknownRank().ToString(), "<unknown>");
}

TEST(Shape, CombinesWhatIsKnown) {
  EXPECT_EQ(MergeShapes({2, -1}, {-1, 3}), Shape({2, 3}));
  EXPECT_EQ(RelaxShapes({2, 4}, {2, 3}), Shape({2, -1}));
  EXPECT_EQ(RelaxShapes({2}, {2, 3}), Shape::UnknownRank());
  EXPECT_EQ(*BroadcastShapes({-1, 1, -1, 0}, {5, 7, -1}), Shape({-1, 5, 7, 0}));
  EXPECT_EQ(*BroadcastShapes({-1}, {1}), Shape({-1}));
  EXPECT_FALSE(Shape({2, -1}).IsCompatibleWith({3, -1}));
}

}  // namespace
}  // namespace runnel
