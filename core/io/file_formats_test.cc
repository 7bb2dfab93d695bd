#include "runnel/core/io/file_formats.h"

#include "runnel/core/base/errors.h"
#include "runnel/core/io/checkpoint/tensor_bundle.h"
#include "runnel/core/io/idx/idx.h"
#include "runnel/core/io/npy/npy.h"
#include "runnel/core/io/tfrecord/records.h"
#include "runnel/testing/files.h"
#include "runnel/testing/status.h"

namespace runnel {
namespace {

using namespace std::string_literals;

std::string FileOf(const std::string& bytes) {
  const std::string path = test::NewFolder() + "/file";
  test::WriteBytes(path, bytes);
  return path;
}

TEST(FileFormats, EveryReaderNamesAFileOfAnotherFormat) {
  const std::string zip = "PK\3\4" + std::string(26, '\0');
  const std::pair<const char*, std::string> files[] = {
      {"safetensors", "\x38\0\0\0\0\0\0\0{\"w\":{\"dtype\":\"F32\""s},
      // With lengths that begin as zlib's and gzip's streams do.
      {"safetensors", "\x78\x01\0\0\0\0\0\0{\"w\":{\"dtype\":\"F32\""s},
      {"safetensors", "\x1F\x8B\0\0\0\0\0\0{\"w\":{\"dtype\":\"F32\""s},
      {"ONNX", "\x08\x07\x12\x07pytorch\x1A\x01X\x28\x01\x3A\x02\x0A\x00"s},
      {"ONNX", "\x08\x0A\x3A\x02\x0A\x00"s},
      {"GGUF", "GGUF\3\0\0\0\1\0\0\0\0\0\0\0"s},
      {"TensorFlow Lite", "\x1C\0\0\0TFL3\x14\0\x20\0"s},
      {"HDF5", "\x89HDF\r\n\x1A\n\0\0\0\0\0"s},
      {".keras", zip + "metadata.json{\"keras_version\": \"3.8.0\"}"},
      {"PyTorch", zip + "archive/data.pkl"},
      {".npz", zip + "weights.npy"},
      {"zip", zip + "notes.txt"},
      {"pickle", "\x80\x04\x95\x0A\0\0\0\0\0\0\0}\x94."s},
      {"Parquet", "PAR1\x15\x04\x15\x10"},
      {"zstd", "\x28\xB5\x2F\xFD\x04\x58\x19\0\0abc"s},
      {"Git LFS", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n"},
  };
  for (const auto& [name, bytes] : files) {
    SCOPED_TRACE(name);
    const std::string path = FileOf(bytes);
    for (const Status& status :
         {ReadNpy(path).status(), NpyReader::Open(path).status(), IdxReader::Open(path).status(),
          RecordReader::Open(path)->Next().status(), BundleReader::Open(path).status()}) {
      EXPECT_ERROR(kInvalidArgument, name, status);
      EXPECT_ERROR(kInvalidArgument, path, status);
    }
  }
}

TEST(FileFormats, OneFileOfACheckpointIsNamed) {
  const std::string prefix = test::NewFolder() + "/model";
  ASSERT_OK(WriteBundle(prefix, {{"v", Tensor::Scalar(1)}}));
  EXPECT_ERROR(kInvalidArgument, "is a checkpoint's index", BundleReader::Open(prefix + ".index"));
  EXPECT_ERROR(kNotFound, "absent.index", BundleReader::Open(prefix + "-absent"));
}

TEST(FileFormats, DamageToTheWantedFormatStaysDamage) {
  std::string record;
  AppendRecord(record, "cut short");
  record.pop_back();
  EXPECT_ERROR(kDataLoss, "truncated", RecordReader::Open(FileOf(record))->Next());
  EXPECT_ERROR(kInvalidArgument, "is a TFRecord file, not a .npy file", ReadNpy(FileOf(record)));
  EXPECT_ERROR(kDataLoss, "truncated", ReadNpy(FileOf("\x93NUMPY\1")));
  EXPECT_ERROR(kDataLoss, "is a web page", ReadNpy(FileOf("\n<!doctype html><title>404</title>")));
  for (const char* unknown : {"", "BMI,age\n", "\x08\x01\x12\x02\x0A\x01"})
    EXPECT_ERROR(kDataLoss, "as it was", NameFormatOfBytes(DataLoss("as it was"), unknown, "text"));
  EXPECT_OK(NameFormatOfBytes(OkStatus(), "GGUF", "text"));
}

}  // namespace
}  // namespace runnel
