#include "runnel/core/io/npy/npy.h"

#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;

// What tools/oracle/write_arrays.py saved.
std::string Sample(const std::string& name) { return "core/io/npy/testdata/" + name + ".npy"; }

StatusOr<Tensor> ReadFrom(const std::string& bytes) {
  static const std::string kPath = test::NewFolder() + "/array.npy";
  test::WriteBytes(kPath, bytes);
  return ReadNpy(kPath);
}

std::string WithHeader(const std::string& header) {
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0' + header;
}

TEST(Npy, ReadsEachWayThatNumPyWrites) {
  const Tensor counting =
      test::TensorOf({{{0, 1}, {2, 3}, {4, 5}}, {{6, 7}, {8, 9}, {10, 11}}}, DType::kFloat);
  for (const char* name : {"version_1", "version_2", "version_3", "fortran", "big_endian"}) {
    EXPECT_TRUE(Holds(ReadNpy(Sample(name)), counting)) << name;
  }
  EXPECT_EQ(ReadNpy(Sample("half"))->dtype(), DType::kHalf);
  EXPECT_TRUE(Holds(ReadNpy(Sample("half"))->ConvertTo(DType::kFloat), counting));
  EXPECT_TRUE(Holds(ReadNpy(Sample("scalar")), test::TensorOf(int64_t{1} << 40)));
  EXPECT_TRUE(Holds(ReadNpy(Sample("empty")), Tensor::Zeros(DType::kUInt8, {0, 3})));
  EXPECT_TRUE(Holds(ReadNpy(Sample("bools")), {true, false}));
  EXPECT_TRUE(Holds(ReadNpy(Sample("complex_big_endian")), Tensor::Scalar(std::complex(1.F, 2.F))));
  for (const char* name : {"unicode", "unicode_big_endian_fortran", "bytes"}) {
    EXPECT_TRUE(
        Holds(ReadNpy(Sample(name)), test::TensorOf({Literal{"", "café"}, Literal{"漢字", "a b"}})))
        << name;
  }
}

TEST(Npy, SaysWhatItCannotRead) {
  EXPECT_ERROR(kUnimplemented, "objects.npy: it holds pickled", ReadNpy(Sample("objects")));
  EXPECT_ERROR(kUnimplemented, "records", ReadNpy(Sample("records")));
  EXPECT_ERROR(kUnimplemented, "<M8", ReadNpy(Sample("dates")));
  EXPECT_ERROR(kInvalidArgument, ".npz", ReadFrom("PK\x03\x04 and so on"));
  EXPECT_ERROR(kDataLoss, "not a .npy file", ReadFrom("1.0,2.0,3.0,4.0\n"));
  EXPECT_ERROR(kNotFound, "missing.npy", ReadNpy(Sample("missing")));
}

TEST(Npy, RefusesAShapeThatTheFileCannotHold) {
  const auto with_shape = [](const std::string& shape) {
    return ReadFrom(WithHeader("{'descr': '<f4', 'fortran_order': False, 'shape': " + shape + "}"));
  };
  EXPECT_ERROR(kDataLoss, "truncated", with_shape("(1000000, 1000000)"));
  EXPECT_ERROR(kDataLoss, "corrupt", with_shape("(-1,)"));
  EXPECT_ERROR(kInvalidArgument, "elements", with_shape("(4611686018427387904, 4)"));
}

TEST(Npy, EveryTruncationIsDataLoss) {
  const std::string whole = test::ReadBytes(Sample("unicode"));
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_ERROR(kDataLoss, "array.npy", ReadFrom(whole.substr(0, size))) << size;
  }
}

TEST(Npy, ReadsWhatItWrites) {
  const std::string path = test::NewFolder() + "/array.npy";
  for (const DTypeTraits& traits : AllDTypes()) {
    if (!IsTriviallyCopyable(traits.dtype) || traits.dtype == DType::kBFloat16) continue;
    const Tensor tensor =
        *test::RandomTensor(DType::kFloat, {3, 1, 2}, 1, 0, 100).ConvertTo(traits.dtype);
    ASSERT_OK(WriteNpy(path, tensor));
    EXPECT_TRUE(SameBits(*ReadNpy(path), tensor)) << traits.dtype;
  }
  ASSERT_OK(WriteNpy(path, test::TensorOf({"", "two"})));
  EXPECT_TRUE(Holds(ReadNpy(path), {"", "two"}));
  EXPECT_ERROR(kInvalidArgument, "NUL", WriteNpy(path, Tensor::Scalar(std::string("a\0", 2))));
}

}  // namespace
}  // namespace runnel
