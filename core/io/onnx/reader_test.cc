#include "runnel/core/io/onnx/reader.h"

#include <filesystem>
#include <fstream>

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>

#include "runnel/testing/files.h"
#include "runnel/testing/onnx_text.h"
#include "runnel/testing/status.h"

namespace runnel::onnx {
namespace {

namespace fs = std::filesystem;

const std::string kTwoBytes = "\x07\x09";

std::string ExternalTensor(const std::string& location, const std::string& offset = "0") {
  return absl::StrCat(R"(initializer { name: "w" data_type: 2 dims: 2 data_location: 1 )",
                      R"(external_data { key: "location" value: ")", location, "\" } ",
                      R"(external_data { key: "offset" value: ")", offset, "\" } }");
}

std::string Beside(const std::string& model, const std::string& name) {
  return fs::path(model).parent_path() / name;
}

void ExpectTwoBytes(const StatusOr<StoredModel>& model) {
  ASSERT_OK(model);
  const Tensor weight = *Decode(model->graph.initializers.at(0));
  EXPECT_THAT(*weight.values<uint8_t>(), testing::ElementsAre(7, 9));
}

// The file that the kernel has mapped at an address, if any.
std::string FileAt(const void* address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const auto at = reinterpret_cast<uintptr_t>(address);
    if (at >= std::stoull(line, nullptr, 16) &&
        at < std::stoull(line.substr(line.find('-') + 1), nullptr, 16))
      return line.substr(line.rfind(' ') + 1);
  }
  return "";
}

TEST(OnnxReader, MapsWeightsInTheFileAndOutlivesItsRemoval) {
  const std::string path =
      test::OnnxFile(absl::StrCat(R"(initializer { name: "w" data_type: 2 dims: 9000 raw_data: ")",
                                  std::string(9000, 'a'), "\" }"));
  const Tensor weight = *Decode(ReadModel(path)->graph.initializers.at(0));
  EXPECT_EQ(FileAt(weight.data()), fs::canonical(path));
  fs::remove(path);
  EXPECT_THAT(*weight.values<uint8_t>(), testing::Each('a'));
}

TEST(OnnxReader, ReadsExternalDataPastFourGibibytes) {
  constexpr int64_t kOffset = int64_t{5} << 30;
  const std::string path = test::OnnxFile(ExternalTensor("./w.data", absl::StrCat(kOffset)));
  // The file is sparse.
  std::ofstream(Beside(path, "w.data")).seekp(kOffset) << kTwoBytes;
  const StatusOr<StoredModel> model = ReadModel(path);
  ExpectTwoBytes(model);
  EXPECT_EQ(FileAt(model->graph.initializers[0].data.data()),
            fs::canonical(Beside(path, "w.data")));
  fs::remove(Beside(path, "w.data"));
}

TEST(OnnxReader, SaysWhatIsWrongWithExternalData) {
  const std::string path = test::OnnxFile(ExternalTensor("w.data", "1"));
  EXPECT_ERROR(kNotFound, "w.data, which is missing", ReadModel(path));
  test::WriteBytes(Beside(path, "w.data"), kTwoBytes);
  EXPECT_ERROR(kDataLoss, "tensor 'w': w.data is truncated", ReadModel(path));
  EXPECT_ERROR(kFailedPrecondition, "from its file", ParseModel(test::ReadBytes(path)));
  EXPECT_ERROR(kDataLoss, "offset", ReadModel(test::OnnxFile(ExternalTensor("w.data", "-1"))));
  EXPECT_ERROR(kFailedPrecondition, "not a regular file",
               ReadModel(test::OnnxFile(ExternalTensor("."))));
}

TEST(OnnxReader, ReadsNothingOutsideTheModelsFolder) {
  const std::string outside = test::NewFolder();
  test::WriteBytes(outside + "/other", kTwoBytes);
  const std::string up = "../" + fs::path(outside).filename().string() + "/other";
  for (const std::string& location : {outside + "/other", up, "a/../" + up}) {
    EXPECT_ERROR(kPermissionDenied, "outside the model's folder",
                 ReadModel(test::OnnxFile(ExternalTensor(location))));
  }
  for (const std::string location : {"file", "folder/other"}) {
    const std::string path = test::OnnxFile(ExternalTensor(location));
    fs::create_symlink(outside + "/other", Beside(path, "file"));
    fs::create_symlink(outside, Beside(path, "folder"));
    EXPECT_ERROR(kPermissionDenied, "may not read", ReadModel(path));
    ExpectTwoBytes(ReadModel(path, {outside}));
  }
}

TEST(OnnxReader, FollowsTheLinksOfADownloadCache) {
  const fs::path cache = test::NewFolder();
  fs::create_directories(cache / "blobs");
  fs::create_directories(cache / "snapshot");
  test::WriteBytes(cache / "blobs/1", test::OnnxBytes(ExternalTensor("model.onnx_data")));
  test::WriteBytes(cache / "blobs/2", kTwoBytes);
  fs::create_symlink("../blobs/1", cache / "snapshot/model.onnx");
  fs::create_symlink("../blobs/2", cache / "snapshot/model.onnx_data");
  ExpectTwoBytes(ReadModel(cache / "snapshot/model.onnx"));
}

TEST(OnnxReader, RefusesEveryTruncation) {
  const std::string bytes = test::OnnxBytes(R"(
      initializer { name: "w" data_type: 1 dims: 1 raw_data: "abcd" }
      node { op_type: "Relu" input: "w" output: "y" } output { name: "y" })");
  const std::string path = test::NewFolder() + "/cut.onnx";
  for (size_t size = 0; size < bytes.size(); ++size) {
    test::WriteBytes(path, bytes.substr(0, size));
    EXPECT_ERROR(kDataLoss, "cut.onnx: it is truncated or corrupt", ReadModel(path)) << size;
  }
  EXPECT_OK(ParseModel(bytes));
}

TEST(OnnxReader, RefusesTensorsThatDoNotFitTheirShapes) {
  const auto parse = [](const std::string& fields) {
    return ParseModel(test::OnnxBytes("initializer { name: 'w' " + fields + " }"));
  };
  EXPECT_ERROR(kDataLoss, "'w': it has 3 bytes, but float[1] takes 4",
               parse("data_type: 1 dims: 1 raw_data: 'abc'"));
  EXPECT_ERROR(kDataLoss, "takes 4000000000000", parse("data_type: 1 dims: 1000000000000"));
  EXPECT_ERROR(kDataLoss, "1 strings", parse("data_type: 8 dims: 1000000000 string_data: 'a'"));
  EXPECT_ERROR(kDataLoss, "negative", parse("data_type: 1 dims: -1"));
  EXPECT_ERROR(kInvalidArgument, "'w'", parse("data_type: 1 dims: [4294967296, 4294967296]"));
  EXPECT_ERROR(kUnimplemented, "element type 99", parse("data_type: 99"));
}

TEST(OnnxReader, BoundsSparseTensors) {
  const auto parse = [](const std::string& size, const std::string& index) {
    return ParseModel(test::OnnxBytes(absl::StrCat(
        "sparse_initializer { dims: ", size, " values { data_type: 1 dims: 1 float_data: 1 } ",
        "indices { data_type: 7 dims: 1 int64_data: ", index, " } }")));
  };
  EXPECT_OK(parse("3", "2"));
  EXPECT_ERROR(kDataLoss, "out of range", parse("3", "3"));
  EXPECT_ERROR(kResourceExhausted, "1 GiB", parse("1000000000", "0"));
}

TEST(OnnxReader, NamesAFileOfAnotherFormat) {
  const std::string path = test::NewFolder() + "/model.ONNX";
  test::WriteBytes(path, "<!DOCTYPE html><title>Not found</title>");
  EXPECT_TRUE(IsOnnxFile(path));
  EXPECT_ERROR(kDataLoss, "not an ONNX model", ReadModel(path));
  test::WriteBytes(path, "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n");
  EXPECT_THAT(ReadModel(path).status().message(), testing::HasSubstr("LFS"));

  const std::string unnamed = test::NewFolder() + "/weights.bin";
  test::WriteBytes(unnamed, test::OnnxBytes(""));
  EXPECT_TRUE(IsOnnxFile(unnamed));
  test::WriteBytes(unnamed, "node { name: 'x' }");
  EXPECT_FALSE(IsOnnxFile(unnamed));
}

}  // namespace
}  // namespace runnel::onnx
