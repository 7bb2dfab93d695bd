#include "runnel/core/io/file_formats.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <google/protobuf/io/coded_stream.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/coding.h"

namespace runnel {
namespace {

using namespace std::string_view_literals;

// Enough for an ONNX model's description, and the first names in an archive.
constexpr int64_t kExaminedBytes = 1 << 16;

constexpr std::string_view kPickleFormat = "a Python pickle";
constexpr std::string_view kWebPageFormat = "a web page";
constexpr std::string_view kZipFormat = "a zip archive";
constexpr std::string_view kNpzFormat = "a NumPy .npz archive";
constexpr std::string_view kHdf5Format = "an HDF5 file, such as Keras's .h5";
constexpr std::string_view kKerasFormat = "a .keras archive";

struct Signature {
  std::string_view format;
  std::string_view mark;
  size_t offset = 0;
  // Something that must come too, anywhere.
  std::string_view clue = {};
};

// The first that matches counts.
constexpr Signature kSignatures[] = {
    {"a safetensors file", "\0\0\0\0{"sv, 4},
    {"a GGUF model", "GGUF"},
    {"a TensorFlow Lite model", "TFL3", 4},
    {"an ONNX Runtime model", "ORTM", 4},
    {"an ExecuTorch model", "ET12", 4},
    {kHdf5Format, "\x89HDF\r\n\x1A\n"},
    {kKerasFormat, "PK\3\4", 0, "keras_version"},
    {"a PyTorch archive", "PK\3\4", 0, "/data.pkl"},
    {"a TorchScript or PyTorch archive", "PK\3\4", 0, "ZZZZ"},
    {"an Excel workbook", "PK\3\4", 0, "xl/workbook"},
    {kNpzFormat, "PK\3\4", 0, ".npy"},
    {kZipFormat, "PK\3\4"},
    {kZipFormat, "PK\5\6"},
    {"a PyTorch pickle", "\x80\x02\x8A\x0A\x6C\xFC\x9C\x46"},
    {kPickleFormat, "(dp0\n"},
    {kPickleFormat, "(lp0\n"},
    {kPickleFormat, "ccopy_reg\n"},
    {kPickleFormat, "}q\0"sv},
    {kPickleFormat, "]q\0"sv},
    {"a Git LFS pointer to a file that was never fetched", "version https://git-lfs"},
    {"a LightGBM model", "tree\nversion="},
    {"an XGBoost model", "{", 0, "learner_model_param"},
    {"an XGBoost model", "{L\0\0\0\0\0\0\0\7learner"sv},
    {kNpyFormat, "\x93NUMPY"},
    {kParquetFormat, "PAR1\x15"},
    {"an Arrow or Feather file", "ARROW1\0"sv},
    {"an Avro file", "Obj\1"},
    {"an ORC file", "ORC\n"},
    {"an SQLite database", "SQLite format 3\0"sv},
    {"a MATLAB file", "MATLAB ", 0, "MAT-file"},
    {"an old Excel or Office file", "\xD0\xCF\x11\xE0"},
    {"a PNG image", "\x89PNG\r\n"},
    {"a JPEG image", "\xFF\xD8\xFF"},
    {"a GIF image", "GIF87a"},
    {"a GIF image", "GIF89a"},
    {"a WebP image", "WEBPVP8", 8},
    {"a TIFF image", "II*\0"sv},
    {"a TIFF image", "MM\0*"sv},
    {"a BigTIFF image", "II+\0"sv},
    {"an AVIF image", "ftypavi", 4},
    {"a HEIF image", "ftyphei", 4},
    {"a HEIF image", "ftypmif1", 4},
    {"an MP4 or QuickTime file", "ftyp", 4},
    {"a JPEG 2000 image", "\0\0\0\x0CjP  "sv},
    {"a JPEG XL image", "\0\0\0\x0CJXL "sv},
    {"a PGM image", "P5\n"},
    {"a PPM image", "P6\n"},
    {"a DICOM image", "DICM", 128},
    {"a WAV file", "WAVEfmt", 8},
    {"a PDF document", "%PDF-"},
    {"compressed with gzip", "\x1F\x8B\x08"},
    {"compressed with zstd", "\x28\xB5\x2F\xFD"},
    {"compressed with bzip2", "1AY&SY", 4},
    {"compressed with xz", "\xFD\x37zXZ\0"sv},
    {"compressed with LZ4", "\x04\x22\x4D\x18"},
    {"compressed with Snappy", "sNaPpY", 4},
    {"a 7-Zip archive", "7z\xBC\xAF\x27\x1C"},
    {"a RAR archive", "Rar!\x1A\x07"},
    {"a tar archive", "ustar", 257},
    {"a program or a shared library", "\177ELF"},
};

bool HasAt(std::string_view bytes, size_t offset, std::string_view mark) {
  return offset <= bytes.size() && bytes.substr(offset).starts_with(mark);
}

// A ModelProto has its version as field 1, then some strings and numbers, and its graph as field 7.
bool IsOnnx(std::string_view bytes) {
  constexpr uint32_t kNumber = 0;
  constexpr uint32_t kBytes = 2;
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  uint64_t value = 0;
  if (input.ReadTag() != (1 << 3 | kNumber) || !input.ReadVarint64(&value)) return false;
  uint32_t tag = input.ReadTag();
  for (uint32_t field = 2; field < 7; ++field) {
    if (tag != (field << 3 | (field == 5 ? kNumber : kBytes))) continue;
    if (!input.ReadVarint64(&value) || (field != 5 && !input.Skip(static_cast<int>(value))))
      return false;
    tag = input.ReadTag();
  }
  return tag == (7 << 3 | kBytes);
}

// The version of the protocol, and then a frame or an opcode that can begin an object.
bool IsPickle(std::string_view bytes) {
  return bytes.size() > 3 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5 &&
         absl::StrContains("\x95\x8C(])}cX", bytes[2]);
}

// "BM" alone is too common. The size of the second header follows the first.
bool IsBmp(std::string_view bytes) {
  return bytes.starts_with("BM") && HasAt(bytes, 15, "\0\0\0"sv) &&
         absl::StrContains("\x0C\x28\x34\x38\x40\x6C\x7C", bytes[14]);
}

bool IsZlibHeader(std::string_view bytes) {
  return bytes.size() > 2 && bytes[0] == 'x' && absl::StrContains("\x01\x9C\xDA", bytes[1]);
}

bool IsTfRecord(std::string_view bytes) {
  std::string_view checksum = bytes.substr(std::min<size_t>(bytes.size(), 8));
  return TakeFixed32(checksum) == Checksum().Add(bytes.substr(0, 8)).masked();
}

// Empty if it is not known.
std::string_view FormatOf(std::string_view bytes) {
  bytes = bytes.substr(0, kExaminedBytes);
  // The only mark that is a checksum; a record's length can look like any other.
  if (IsTfRecord(bytes)) return kRecordsFormat;
  for (const auto& [format, mark, offset, clue] : kSignatures) {
    if (HasAt(bytes, offset, mark) && absl::StrContains(bytes, clue)) return format;
  }
  if (IsOnnx(bytes)) return kOnnxFormat;
  if (IsPickle(bytes)) return kPickleFormat;
  if (IsBmp(bytes)) return "a BMP image";
  if (HasAt(bytes, 0, "\0\0\x08\x01"sv) || HasAt(bytes, 0, "\0\0\x08\x03"sv)) return kIdxFormat;
  if (!IsText(bytes)) return "";
  const std::string_view text = absl::StripLeadingAsciiWhitespace(bytes);
  if (absl::StartsWithIgnoreCase(text, "<!DOCTYPE html") ||
      absl::StartsWithIgnoreCase(text, "<html"))
    return kWebPageFormat;
  if (text.starts_with("<?xml")) return "an XML document";
  if (text.starts_with('{') && absl::StripLeadingAsciiWhitespace(text.substr(1)).starts_with('"'))
    return "a JSON document";
  return "";
}

bool IsAModel(std::string_view wanted) {
  return std::ranges::any_of(
      std::array{"model"sv, "SavedModel"sv, "GraphDef"sv},
      [&](std::string_view word) { return absl::StrContains(wanted, word); });
}

// Without compile=False, Keras 3 fails on the losses and metrics that an .h5 file names.
std::string KerasExportLine(std::string_view path) {
  return absl::StrCat("import keras; keras.models.load_model(\"", absl::Utf8SafeCEscape(path),
                      "\", compile=False).export(\"saved_model\")");
}

// The path is empty for bytes that come from no file.
Status Name(const Status& failure, std::string_view path, std::string_view bytes,
            std::string_view wanted) {
  const std::string_view subject = path.empty() ? "it" : path;
  std::string_view format = FormatOf(bytes);
  // A reader that unpacks it sees such a header only if the stream is damaged.
  if (format.empty() && IsZlibHeader(bytes) && wanted != kRecordsFormat && wanted != kIdxFormat)
    format = "compressed with zlib";
  if (format.empty() || format == wanted) return failure;
  if ((format == kKerasFormat || format == kHdf5Format) && IsAModel(wanted)) {
    return InvalidArgument(subject, " is ", format, ", not ", wanted,
                           "; this line of Python exports it as a SavedModel: ",
                           KerasExportLine(path.empty() ? "PATH" : path));
  }
  if (format == kNpzFormat && wanted == kNpyFormat)
    return InvalidArgument(subject, " is ", format, "; save each array by itself with numpy.save");
  if (format == kZipFormat && wanted == kNpyFormat)
    return InvalidArgument(subject, " is ", format, ", as an .npz is, not ", wanted);
  // That is what a failed download leaves, so the data is indeed lost.
  if (format == kWebPageFormat && failure.code() == StatusCode::kDataLoss)
    return DataLoss(subject, " is ", format, ", not ", wanted);
  if (format.starts_with("compressed"))
    return InvalidArgument(subject, " is ", format, "; unpack it to read it as ", wanted);
  return InvalidArgument(subject, " is ", format, ", not ", wanted);
}

}  // namespace

Status NameFormatOfBytes(const Status& failure, std::string_view bytes, std::string_view wanted) {
  return failure.ok() ? failure : Name(failure, "", bytes, wanted);
}

Status NameFormatOfFile(const Status& failure, const std::string& path, std::string_view wanted) {
  if (failure.ok()) return failure;
  const StatusOr<File> file = File::OpenToRead(path);
  if (!file.ok()) return failure;
  constexpr std::string_view kTableMark = "\x57\xFB\x80\x8B\x24\x75\x47\xDB";
  if (std::string end(kTableMark.size(), '\0');
      file->size() > std::ssize(end) && file->ReadAt(file->size() - std::ssize(end), end).ok() &&
      end == kTableMark) {
    return InvalidArgument(path,
                           " is a checkpoint's index, or a checkpoint in TensorFlow's old "
                           "format V1, not ",
                           wanted);
  }
  std::string start(std::min(file->size(), kExaminedBytes), '\0');
  return file->ReadAt(0, start).ok() ? Name(failure, path, start, wanted) : failure;
}

bool BeginsAsOnnx(const std::string& path) {
  const StatusOr<File> file = File::OpenToRead(path);
  if (!file.ok()) return false;
  std::string start(std::min(file->size(), kExaminedBytes), '\0');
  return file->ReadAt(0, start).ok() && FormatOf(start) == kOnnxFormat;
}

bool IsText(std::string_view bytes) {
  return std::ranges::none_of(
      bytes, [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); });
}

}  // namespace runnel
