#include "runnel/core/io/safetensors/safetensors.h"

#include <bit>
#include <filesystem>

#include <gmock/gmock.h>

#include "runnel/core/framework/tensor_storage.h"
#include "runnel/testing/files.h"
#include "runnel/testing/status.h"

namespace runnel::safetensors {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

constexpr const char* kTypes = "core/io/safetensors/testdata/types.safetensors";

std::string BytesOf(const std::string& header, const std::string& data) {
  const auto length = std::bit_cast<std::array<char, 8>>(uint64_t{header.size()});
  return std::string(length.begin(), length.end()) + header + data;
}

StatusOr<StoredTensors> MapBytes(const std::string& bytes) {
  const std::string path = test::NewFolder() + "/weights";
  test::WriteBytes(path, bytes);
  return Map(path);
}

std::vector<float> Floats(const onnx::StoredTensor& stored) {
  const Tensor floats = *onnx::Decode(stored)->ConvertTo(DType::kFloat);
  const std::span<const float> values = *floats.values<float>();
  return {values.begin(), values.end()};
}

TEST(Safetensors, ReadsWhatTheLibraryWrote) {
  const StoredTensors tensors = *Map(kTypes);
  for (const char* name : {"float32", "float16", "bfloat16", "float64", "int8", "int16", "int32",
                           "int64", "float8_e4m3fn", "float8_e5m2"}) {
    EXPECT_THAT(Floats(tensors.at(name)), ElementsAre(0, 1, -2, 3, -4, 6)) << name;
    EXPECT_EQ(tensors.at(name).shape, Shape({2, 3})) << name;
  }
  for (const char* name : {"uint8", "uint16", "uint32", "uint64"}) {
    EXPECT_THAT(Floats(tensors.at(name)), ElementsAre(0, 1, 2, 3, 4, 6)) << name;
    EXPECT_EQ(DTypeName(onnx::Decode(tensors.at(name))->dtype()), name);
  }
  EXPECT_THAT(Floats(tensors.at("bool")), ElementsAre(0, 1, 1, 1, 1, 1));
  EXPECT_EQ(onnx::Decode(tensors.at("complex64"))->dtype(), DType::kComplex64);
  EXPECT_EQ(tensors.at("scalar").shape, Shape());
  EXPECT_EQ(tensors.at("empty").shape, Shape({0, 3}));
}

TEST(Safetensors, WritesAlignedTensorsThatOutliveTheirFile) {
  std::map<std::string, Tensor> written = {{"a", Tensor::Scalar<int8_t>(7)}};
  for (const auto& [name, stored] : *Map(kTypes)) written[name] = *onnx::Decode(stored);
  const std::string path = test::NewFolder() + "/model.safetensors";
  ASSERT_OK(Write(path, written, {{"format", "pt"}}));
  EXPECT_THAT(test::ReadBytes(path), testing::HasSubstr(R"("__metadata__":{"format":"pt"})"));
  const StoredTensors read = *Map(path);
  ASSERT_OK(Write(path, {}));
  EXPECT_TRUE(Map(path)->empty());
  ASSERT_EQ(read.size(), written.size());
  for (const auto& [name, tensor] : written) {
    EXPECT_TRUE(SameBits(*onnx::Decode(read.at(name)), tensor)) << name;
    EXPECT_TRUE(onnx::DecodesInPlace(read.at(name)) || name == "bool" || name == "empty") << name;
  }
}

TEST(Safetensors, LeavesTheOldFileIfItCannotWrite) {
  const std::string path = test::NewFolder() + "/model.safetensors";
  test::WriteBytes(path, "old");
  const Tensor one = Tensor::Scalar(1);
  EXPECT_ERROR(kInvalidArgument, "'a', which is string",
               Write(path, {{"a", Tensor::Scalar<std::string>("text")}}));
  EXPECT_ERROR(kInvalidArgument, "cannot hold 'a'", Write(path, {{"a", Tensor()}}));
  EXPECT_ERROR(kInvalidArgument, "__metadata__", Write(path, {{"__metadata__", one}}));
  EXPECT_ERROR(kInvalidArgument, "UTF-8", Write(path, {{"\xff", one}}));
  EXPECT_EQ(test::ReadBytes(path), "old");
}

TEST(Safetensors, ReadsTensorsThatAreNotAligned) {
  const auto tensors = MapBytes(BytesOf(R"({"a":{"dtype":"F32","shape":[],"data_offsets":[0,4]}})",
                                        std::string("\0\0\x80\x3f", 4)));
  EXPECT_FALSE(onnx::DecodesInPlace(tensors->at("a")));
  EXPECT_THAT(Floats(tensors->at("a")), ElementsAre(1));
}

TEST(Safetensors, RefusesDamagedFiles) {
  const auto entry = [](const std::string& shape, const std::string& offsets) {
    return R"({"dtype":"U8","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}";
  };
  const std::pair<std::string, const char*> cases[] = {
      {"3", "tensor 'a': it has no dtype"},
      {R"({"dtype":"U8"})", "shape must be"},
      {entry("[-4]", "[0,4]"), "shape must be"},
      {entry("[4.0]", "[0,4]"), "shape must be"},
      {entry("[4]", "[18446744073709551612,0]"), "data_offsets must be"},
      {entry("[4]", "[0]"), "do not span"},
      {entry("[4]", "[4,0]"), "do not span"},
      {entry("[4]", "[1,5]"), "cut short"},
      {entry("[3]", "[0,3]"), "bytes after"},
      {entry("[3]", "[1,4]"), "gaps"},
      {entry("[4]", "[0,4]") + ",\"b\":" + entry("[4]", "[0,4]"), "overlap"},
      {std::string(100000, '['), "too deeply"},
      {"{", "not valid JSON"},
  };
  for (const auto& [text, error] : cases)
    EXPECT_ERROR(kDataLoss, error, MapBytes(BytesOf("{\"a\":" + text + "}", "1234")));
  EXPECT_ERROR(kUnimplemented, "F4", MapBytes(BytesOf(R"({"a":{"dtype":"F4"}})", "")));
  EXPECT_ERROR(kInvalidArgument, "tensor 'a'",
               MapBytes(BytesOf("{\"a\":" + entry("[4294967296,4294967296]", "[0,0]") + "}", "")));
  EXPECT_ERROR(kInvalidArgument, "git lfs pull", MapBytes("version https://git-lfs.github.com"));
  const std::string whole = test::ReadBytes(kTypes);
  for (size_t size = 0; size < whole.size(); size += 7)
    EXPECT_ERROR(kDataLoss, "weights", MapBytes(whole.substr(0, size)));
}

class Shards : public testing::Test {
 protected:
  Shards() {
    fs::create_directories(folder);
    EXPECT_OK(Write(folder + "/one", {{"a", Tensor::Scalar(1)}, {"unlisted", Tensor::Scalar(0)}}));
    EXPECT_OK(Write(folder + "/two", {{"b", Tensor::Scalar(2)}}));
    EXPECT_OK(Write(root + "/secret", {{"b", Tensor::Scalar(3)}}));
  }

  StatusOr<StoredTensors> MapWithSecond(const std::string& shard) const {
    test::WriteBytes(index, R"({"weight_map": {"a": "one", "b": ")" + shard + "\"}}");
    return Map(folder);
  }

  const std::string root = test::NewFolder();
  const std::string folder = root + "/snapshots/main";
  const std::string index = folder + "/model.safetensors.index.json";
};

TEST_F(Shards, AreFoundThroughTheIndex) {
  EXPECT_ERROR(kNotFound, "no model.safetensors", Map(folder));
  const StoredTensors tensors = *MapWithSecond("two");
  EXPECT_THAT(tensors, ElementsAre(testing::Key("a"), testing::Key("b")));
  EXPECT_THAT(Floats(tensors.at("b")), ElementsAre(2));
  EXPECT_ERROR(kDataLoss, "lacks 'b'", MapWithSecond("one"));
  EXPECT_ERROR(kNotFound, "three", MapWithSecond("three"));
  test::WriteBytes(index, "[]");
  EXPECT_ERROR(kDataLoss, "no weight_map", Map(folder));
}

TEST_F(Shards, CannotBeOutsideTheFolder) {
  fs::create_symlink("../../secret", folder + "/link");
  EXPECT_ERROR(kPermissionDenied, "outside", MapWithSecond("../../secret"));
  EXPECT_ERROR(kPermissionDenied, "outside", MapWithSecond(root + "/secret"));
  EXPECT_ERROR(kInvalidArgument, "NUL", MapWithSecond("link\\u0000"));
  EXPECT_ERROR(kPermissionDenied, "readable_folders", MapWithSecond("link"));
  EXPECT_THAT(Floats(Map(folder, {root})->at("b")), ElementsAre(3));
}

TEST_F(Shards, MayBeLinksIntoACachesBlobs) {
  ASSERT_OK(MapWithSecond("two"));
  fs::create_directory(root + "/blobs");
  for (const std::string& name : test::FilesIn(folder)) {
    const std::string blob = "blobs/0" + name;
    fs::rename(fs::path(folder) / name, fs::path(root) / blob);
    fs::create_symlink("../../" + blob, fs::path(folder) / name);
  }
  EXPECT_THAT(Floats(Map(folder)->at("b")), ElementsAre(2));
}

}  // namespace
}  // namespace runnel::safetensors
