#include "runnel/core/framework/dlpack.h"

#include <dlpack/dlpack.h>

#include <array>

#include "runnel/core/framework/dtype_traits.h"
#include "runnel/testing/status.h"

namespace runnel {
namespace {

// A matrix as another library would lend it.
struct Foreign {
  std::array<float, 7> memory = {-1, 0, 1, 2, 3, 4, 5};
  std::array<int64_t, 2> shape = {2, 3};
  std::array<int64_t, 2> strides = {3, 1};
  int releases = 0;
  DLManagedTensorVersioned managed = {
      .version = {1, 0},
      .manager_ctx = &releases,
      .deleter = [](DLManagedTensorVersioned* self) { ++*static_cast<int*>(self->manager_ctx); },
      .flags = 0,
      .dl_tensor = {memory.data(),
                    {kDLCPU, 0},
                    2,
                    {kDLFloat, 32, 1},
                    shape.data(),
                    strides.data(),
                    sizeof(float)}};
};

TEST(DLPack, ImportsWithoutACopyAndNeverWrites) {
  Foreign foreign;
  Tensor tensor = *FromDLPack(&foreign.managed);
  EXPECT_EQ(tensor.shape(), Shape({2, 3}));
  EXPECT_EQ(tensor.data(), &foreign.memory[1]);
  EXPECT_EQ(foreign.releases, 0);
  tensor.mutable_values<float>()->front() = 9;
  EXPECT_EQ(foreign.memory[1], 0);
  EXPECT_EQ(foreign.releases, 1);
}

TEST(DLPack, ReleasesWhatItRefuses) {
  Foreign foreign;
  foreign.strides = {1, 2};
  EXPECT_ERROR(kInvalidArgument, "contiguous", FromDLPack(&foreign.managed));
  foreign.managed.dl_tensor.dtype.code = kDLComplex;
  EXPECT_ERROR(kUnimplemented, "no type", FromDLPack(&foreign.managed));
  foreign.managed.dl_tensor.device.device_type = kDLCUDA;
  EXPECT_ERROR(kUnimplemented, "CPU", FromDLPack(&foreign.managed));
  EXPECT_EQ(foreign.releases, 3);
}

TEST(DLPack, EveryPlainTypeComesBackInTheSameMemory) {
  for (const DTypeTraits& traits : AllDTypes()) {
    if (!IsTriviallyCopyable(traits.dtype)) continue;
    const Tensor tensor = *Tensor::Zeros(traits.dtype, {2, 1, 3});
    DLManagedTensorVersioned* managed = *ToDLPack(tensor);
    EXPECT_EQ(managed->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
    const Tensor back = *FromDLPack(managed);
    EXPECT_EQ(back.data(), tensor.data());
    EXPECT_EQ(back.dtype(), tensor.dtype());
    EXPECT_EQ(back.shape(), tensor.shape());
  }
  EXPECT_ERROR(kInvalidArgument, "string", ToDLPack(Tensor::Scalar<std::string>("a")));
}

TEST(DLPack, ATensorThatIsHandedOverMayBeWritten) {
  DLManagedTensorVersioned* managed = *ToDLPack(Tensor::Scalar(1.0));
  EXPECT_EQ(managed->flags, 0U);
  managed->deleter(managed);
}

TEST(DLPack, TheUnversionedStructIsImportedAndReleasedInTheSameWay) {
  Foreign foreign;
  DLManagedTensor managed = {
      .dl_tensor = foreign.managed.dl_tensor,
      .manager_ctx = &foreign.releases,
      .deleter = [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  Tensor tensor = *FromDLPack(&managed);
  EXPECT_EQ(tensor.shape(), Shape({2, 3}));
  EXPECT_EQ(tensor.data(), &foreign.memory[1]);
  EXPECT_EQ(foreign.releases, 0);
  tensor = {};
  foreign.strides = {1, 2};
  EXPECT_ERROR(kInvalidArgument, "contiguous", FromDLPack(&managed));
  EXPECT_EQ(foreign.releases, 2);

  managed.dl_tensor.strides = nullptr;
  managed.deleter = nullptr;
  EXPECT_OK(FromDLPack(&managed));
  EXPECT_ERROR(kInvalidArgument, "null", FromDLPack(static_cast<DLManagedTensor*>(nullptr)));
}

TEST(DLPack, TheUnversionedStructNeverExposesSharedMemory) {
  Tensor tensor = Tensor::Scalar(1.0F);
  const void* const own = tensor.data();
  const Tensor copied = *FromDLPack(*ToUnversionedDLPack(tensor));
  EXPECT_NE(copied.data(), own);
  EXPECT_EQ(copied.values<float>()->front(), 1);
  EXPECT_EQ(FromDLPack(*ToUnversionedDLPack(std::move(tensor)))->data(), own);
  EXPECT_ERROR(kInvalidArgument, "string", ToUnversionedDLPack(Tensor::Scalar<std::string>("a")));
}

}  // namespace
}  // namespace runnel
