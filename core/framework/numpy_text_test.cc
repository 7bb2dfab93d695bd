#include "runnel/core/framework/numpy_text.h"

#include <sstream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "runnel/core/framework/resource.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/testing/files.h"
#include "runnel/testing/status.h"

namespace runnel {
namespace {

// The first line of a record: the dtype, the sizes, and the bytes that the elements repeat.
Tensor TensorIn(const std::string& line) {
  const std::vector<std::string> fields = absl::StrSplit(line, ';');
  const DType dtype = std::ranges::find(AllDTypes(), fields[0], [](const DTypeTraits& each) {
                        return NumpyTypeName(each.dtype);
                      })->dtype;
  Shape shape;
  for (const std::string_view size : absl::StrSplit(fields[1], ' ', absl::SkipEmpty()))
    shape.Append(std::stoi(std::string(size)));
  Tensor tensor = *Tensor::Zeros(dtype, shape);
  std::string bytes;
  EXPECT_TRUE(absl::Base64Unescape(fields[2], &bytes));
  for (int64_t i = 0; i < ByteSize(tensor); ++i)
    static_cast<char*>(MutableData(tensor))[i] = bytes[i % bytes.size()];
  return tensor;
}

// From tools/oracle/write_printed.py.
TEST(NumpyText, IsWhatNumPyPrints) {
  const std::vector<std::string> records = absl::StrSplit(
      test::ReadBytes("core/framework/testdata/printed.txt"), "\n#\n", absl::SkipEmpty());
  ASSERT_GT(records.size(), 300U);
  for (const std::string& record : records) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(record, absl::MaxSplits('\n', 1));
    const bool has_lines = parts.second.find('\n') != std::string::npos;
    EXPECT_EQ(NumpyText(TensorIn(parts.first)), (has_lines ? "\n" : "") + parts.second)
        << parts.first;
  }
}

TEST(NumpyText, ShowsStringsAsBytes) {
  EXPECT_EQ(NumpyText(*Tensor::FromValues<std::string>({4}, {"", "it's", "a\"'\\\n", "é"})),
            R"([b'' b"it's" b'a"\'\\\n' b'\xc3\xa9'])");
}

TEST(Tensor, PrintsEverywhere) {
  const Tensor pair = *Tensor::FromValues<float>({2}, {1, 2});
  const std::string expected = "runnel.Tensor([1. 2.], shape=(2,), dtype=float32)";
  EXPECT_EQ((std::ostringstream() << pair).str(), expected);
  EXPECT_EQ(absl::StrCat(pair), expected);
  EXPECT_EQ(testing::PrintToString(pair), expected);
  EXPECT_EQ(Tensor::FromValues<int32_t>({2, 1}, {1, -2})->ToString(),
            "runnel.Tensor(\n[[ 1]\n [-2]], shape=(2, 1), dtype=int32)");
  EXPECT_EQ(Tensor::Scalar(ResourceHandle()).ToString(),
            "runnel.Tensor(<unprintable>, shape=(), dtype=resource)");
}

}  // namespace
}  // namespace runnel
