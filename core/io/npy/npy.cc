#include "runnel/core/io/npy/npy.h"

#include <algorithm>
#include <cstring>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>
#include <utf8proc.h>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/io/file_formats.h"

namespace runnel {
namespace {

// A file is this, two bytes of version, the size of the header, the header, and the elements.
constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kMaxHeaderBytes = 1 << 20;
// Strings of length 0 take no room in the file.
constexpr int64_t kMaxEmptyStrings = 1 << 24;

struct Header {
  // NumPy's letter, such as 'f'.
  char kind;
  DType dtype;
  int64_t item_bytes;
  bool big_endian;
  bool fortran_order;
  Shape shape;
  int64_t data_offset;
};

char KindOf(DType dtype) {
  if (IsInteger(dtype)) return DTypeName(dtype).front();
  return IsFloating(dtype) ? 'f' : IsComplex(dtype) ? 'c' : 'b';
}

Status ParseType(std::string_view type, Header& header) {
  char order = '|';
  if (type == "|O")
    return Unimplemented(
        "it holds pickled objects; save an array of numbers or strings, as with astype('S')");
  if (!RE2::FullMatch(type, "([<>|=])([biufcSU])([0-9]{1,9})", &order, &header.kind,
                      &header.item_bytes)) {
    return Unimplemented("its type '", type, "' is not one of numbers, bools or strings");
  }
  header.big_endian = order == '>';
  header.dtype = header.kind == 'S' || header.kind == 'U' ? DType::kString : DType::kInvalid;
  if (header.kind == 'U') header.item_bytes *= 4;
  for (const DTypeTraits& traits : AllDTypes()) {
    if (IsTriviallyCopyable(traits.dtype) && traits.dtype != DType::kBFloat16 &&
        KindOf(traits.dtype) == header.kind && traits.size == header.item_bytes) {
      header.dtype = traits.dtype;
    }
  }
  return IsValid(header.dtype) ? OkStatus()
                               : Unimplemented("Runnel has no type like its '", type, "'");
}

// The text is a dictionary in Python's syntax.
Status ParseHeader(const std::string& text, Header& header) {
  std::string type;
  std::string order;
  std::string sizes;
  const auto find = [&](std::string_view key, std::string_view pattern, std::string* value) {
    return RE2::PartialMatch(
        text, RE2(absl::StrCat("['\"]", key, "['\"]\\s*:\\s*", pattern), RE2::Latin1), value);
  };
  if (find("descr", "(\\[)", &type))
    return Unimplemented("it holds records with fields, not plain elements");
  bool valid = find("descr", "['\"]([ -&(-~]*?)['\"]", &type) &&
               find("fortran_order", "(True|False)", &order) &&
               find("shape", "\\(([^)]*)\\)", &sizes);
  header.fortran_order = order == "True";
  for (const std::string_view size :
       absl::StrSplit(sizes, absl::ByAnyChar(",L"), absl::SkipWhitespace())) {
    int64_t number = 0;
    valid &= absl::SimpleAtoi(size, &number) && number >= 0;
    header.shape.Append(number);
  }
  if (!valid) return DataLoss("its header is corrupt");
  RUNNEL_RETURN_IF_ERROR(ValidateShape(header.shape));
  return ParseType(type, header);
}

StatusOr<Header> ReadHeader(const File& file) {
  std::string start(std::min<int64_t>(file.size(), 12), '\0');
  RUNNEL_RETURN_IF_ERROR(file.ReadAt(0, start));
  if (start.size() < 12 || !start.starts_with(kMagic))
    return DataLoss("it is not a .npy file, or is truncated");
  const int version = static_cast<uint8_t>(start[kMagic.size()]);
  if (version < 1 || version > 3)
    return Unimplemented("its format has the unknown version ", version);
  const int size_bytes = version == 1 ? 2 : 4;
  int64_t size = 0;
  std::memcpy(&size, &start[8], size_bytes);
  if (size > kMaxHeaderBytes)
    return DataLoss("its header is past the limit of ", kMaxHeaderBytes, " bytes");
  Header header = {};
  header.data_offset = 8 + size_bytes + size;
  if (header.data_offset > file.size()) return DataLoss("it is truncated inside its header");
  std::string text(size, '\0');
  RUNNEL_RETURN_IF_ERROR(file.ReadAt(8 + size_bytes, text));
  RUNNEL_RETURN_IF_ERROR(ParseHeader(text, header));
  const int64_t count = header.shape.num_elements();
  const int64_t present = file.size() - header.data_offset;
  if (MultiplySizes(count, header.item_bytes) > present) {
    return DataLoss("it is truncated: ", present, " bytes cannot hold ", header.dtype,
                    header.shape);
  }
  if (header.item_bytes == 0 && count > kMaxEmptyStrings)
    return ResourceExhausted("it has more than ", kMaxEmptyStrings, " empty strings");
  return header;
}

Status DecodeString(std::string_view item, char kind, std::string& text) {
  if (kind == 'S') text = item;
  for (size_t at = 0; kind == 'U' && at < item.size(); at += 4) {
    int32_t code = 0;
    std::memcpy(&code, &item[at], 4);
    if (!utf8proc_codepoint_valid(code))
      return DataLoss("a string holds ", code, ", which is not a character");
    std::array<uint8_t, 4> bytes;
    text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return OkStatus();
}

// In the order that the file has.
StatusOr<Tensor> ReadElements(const File& file, const Header& header) {
  const bool is_text = header.dtype == DType::kString;
  RUNNEL_ASSIGN_OR_RETURN(
      Tensor raw, AllocateTensor(DType::kUInt8, {header.shape.num_elements(), header.item_bytes}));
  RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(header.dtype, header.shape));
  const std::span bytes(static_cast<char*>(MutableData(is_text ? raw : tensor)),
                        raw.num_elements());
  RUNNEL_RETURN_IF_ERROR(file.ReadAt(header.data_offset, bytes));
  const int64_t word = header.kind == 'U' ? 4 : header.item_bytes / (header.kind == 'c' ? 2 : 1);
  for (auto at = bytes.begin(); header.big_endian && header.kind != 'S' && at != bytes.end();
       at += word)
    std::reverse(at, at + word);
  if (header.dtype == DType::kBool)
    std::ranges::replace_if(bytes, [](char byte) { return byte != 0; }, 1);
  for (int64_t i = 0; is_text && i < tensor.num_elements(); ++i) {
    const std::string_view item(bytes.data() + i * header.item_bytes, header.item_bytes);
    RUNNEL_RETURN_IF_ERROR(
        DecodeString(item, header.kind, static_cast<std::string*>(MutableData(tensor))[i]));
  }
  return tensor;
}

StatusOr<Tensor> FromFortranOrder(const Tensor& stored) {
  const Shape& shape = stored.shape();
  RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(stored.dtype(), shape));
  const int64_t bytes = SizeOf(stored.dtype());
  for (int64_t from = 0; from < stored.num_elements(); ++from) {
    int64_t to = 0;
    int64_t rest = from;
    for (const int64_t size : shape.dims())
      to = to * size + std::exchange(rest, rest / size) % size;
    CopyElements(stored.dtype(), static_cast<const char*>(stored.data()) + from * bytes,
                 static_cast<char*>(MutableData(tensor)) + to * bytes, 1);
  }
  return tensor;
}

StatusOr<Tensor> Read(const File& file) {
  RUNNEL_ASSIGN_OR_RETURN(const Header header, ReadHeader(file));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor stored, ReadElements(file, header));
  return header.fortran_order ? FromFortranOrder(stored) : stored;
}

Status Write(const std::string& path, std::string_view type, const Shape& shape,
             std::string_view data) {
  std::string header = absl::StrCat("{'descr': '", type, "', 'fortran_order': False, 'shape': (");
  for (const int64_t size : shape.dims()) absl::StrAppend(&header, size, ", ");
  header += "), }";
  constexpr int64_t kStartBytes = 10;
  header.resize(RoundUp(kStartBytes + std::ssize(header) + 1, 64) - kStartBytes, ' ');
  header.back() = '\n';
  const std::string start = {1, 0, static_cast<char>(header.size()),
                             static_cast<char>(header.size() >> 8)};
  return WriteFileAtomically(path, std::array<std::string_view, 4>{kMagic, start, header, data});
}

}  // namespace

StatusOr<Tensor> ReadNpy(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(const File file, File::OpenToRead(path));
  StatusOr<Tensor> tensor = Read(file);
  if (tensor.ok()) return tensor;
  return NameFormatOfFile(tensor.status().WithContext(path), path, kNpyFormat);
}

struct NpyReader::State {
  File file;
  Header header;
  Tensor whole;
};

StatusOr<NpyReader> NpyReader::Open(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(File file, File::OpenToRead(path));
  const StatusOr<Header> header = ReadHeader(file);
  RUNNEL_RETURN_IF_ERROR(NameFormatOfFile(header.status().WithContext(path), path, kNpyFormat));
  RUNNEL_ASSIGN_OR_RETURN(Tensor whole, header->fortran_order ? ReadNpy(path) : Tensor());
  NpyReader reader;
  reader.state_ = std::make_shared<State>(State{std::move(file), *header, std::move(whole)});
  return reader;
}

const Shape& NpyReader::shape() const { return state_->header.shape; }

StatusOr<Tensor> NpyReader::ReadRows(int64_t first, int64_t count) const {
  Header part = state_->header;
  part.shape = WithDim(shape(), 0, count);
  const int64_t skipped = first * WithDim(shape(), 0, 1).num_elements();
  if (state_->whole.has_value()) {
    char* const data = const_cast<char*>(static_cast<const char*>(state_->whole.data()));
    return CopyTensor(BorrowTensor(part.dtype, part.shape, data + skipped * SizeOf(part.dtype)));
  }
  part.data_offset += skipped * part.item_bytes;
  return ReadElements(state_->file, part);
}

Status WriteNpy(const std::string& path, const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::kBFloat16) {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor wide, tensor.ConvertTo(DType::kFloat));
    return WriteNpy(path, wide);
  }
  if (IsTriviallyCopyable(dtype)) {
    const std::string type =
        absl::StrCat(SizeOf(dtype) == 1 ? "|" : "<", std::string(1, KindOf(dtype)), SizeOf(dtype));
    return Write(path, type, tensor.shape(),
                 std::string_view(static_cast<const char*>(tensor.data()), ByteSize(tensor)));
  }
  if (dtype != DType::kString) return InvalidArgument(path, ": a .npy file cannot hold a ", dtype);
  const std::span<const std::string> strings = *tensor.values<std::string>();
  int64_t width = 1;
  for (const std::string& text : strings) {
    if (text.ends_with('\0'))
      return InvalidArgument(path, ": a .npy file cannot hold a string that ends in a NUL byte");
    width = std::max(width, std::ssize(text));
  }
  RUNNEL_ASSIGN_OR_RETURN(Tensor padded,
                          Tensor::Zeros(DType::kUInt8, {std::ssize(strings), width}));
  char* const data = static_cast<char*>(MutableData(padded));
  for (int64_t i = 0; i < std::ssize(strings); ++i) strings[i].copy(data + i * width, width);
  return Write(path, absl::StrCat("|S", width), tensor.shape(),
               std::string_view(data, padded.num_elements()));
}

}  // namespace runnel
