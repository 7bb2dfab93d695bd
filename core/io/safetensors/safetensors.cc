#include "runnel/core/io/safetensors/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>

#include <nlohmann/json.hpp>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/mapped_file.h"
#include "runnel/core/base/readable_folders.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/io/file_formats.h"
#include "runnel/core/io/safetensors/companions.h"

namespace runnel::safetensors {
namespace {

using Json = nlohmann::json;
using enum onnx::ElementType;

static_assert(std::endian::native == std::endian::little);

constexpr const char* kMetadata = "__metadata__";

struct NamedType {
  std::string_view name;
  onnx::ElementType type;
};

constexpr auto kTypes = std::to_array<NamedType>({
    {"F32", kFloat},
    {"F16", kFloat16},
    {"BF16", kBFloat16},
    {"F64", kDouble},
    {"C64", kComplex64},
    {"BOOL", kBool},
    {"I8", kInt8},
    {"I16", kInt16},
    {"I32", kInt32},
    {"I64", kInt64},
    {"U8", kUInt8},
    {"U16", kUInt16},
    {"U32", kUInt32},
    {"U64", kUInt64},
    {"F8_E4M3", kFloat8E4M3FN},
    {"F8_E4M3FNUZ", kFloat8E4M3FNUZ},
    {"F8_E5M2", kFloat8E5M2},
    {"F8_E5M2FNUZ", kFloat8E5M2FNUZ},
    {"F8_E8M0", kFloat8E8M0},
});

StatusOr<std::vector<int64_t>> SizesAt(const Json& entry, const char* key) {
  const auto is_size = [](const Json& each) {
    return each.is_number_unsigned() && each.get<int64_t>() >= 0;
  };
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), is_size))
    return DataLoss("its ", key, " must be a list of sizes");
  return list->get<std::vector<int64_t>>();
}

StatusOr<onnx::StoredTensor> TensorOf(const std::string& name, const Json& entry,
                                      std::string_view data,
                                      const std::shared_ptr<MappedFile>& file) {
  const auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string()) return DataLoss("it has no dtype");
  const auto& type_name = dtype->get_ref<const std::string&>();
  const auto* const named = std::ranges::find(kTypes, type_name, &NamedType::name);
  if (named == kTypes.end()) return Unimplemented("the dtype ", type_name, " is not supported");
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int64_t> sizes, SizesAt(entry, "shape"));
  const Shape shape(sizes);
  RUNNEL_RETURN_IF_ERROR(ValidateShape(shape));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int64_t> range, SizesAt(entry, "data_offsets"));
  const int64_t bytes = shape.num_elements() * (onnx::TraitsOfElement(named->type)->bits / 8);
  if (range.size() != 2 || range[1] - range[0] != bytes)
    return DataLoss("its data_offsets do not span the ", bytes, " bytes of ", type_name, shape);
  if (range[1] > std::ssize(data)) return DataLoss("it ends after the file, which is cut short");
  return onnx::StoredTensor{
      name, named->type, shape,
      AdoptTensor(DType::kUInt8, {bytes}, const_cast<char*>(data.data() + range[0]), file)};
}

// So a small file cannot stand for many large tensors, nor hide anything.
Status CheckEachByteIsUsedOnce(const StoredTensors& tensors, std::string_view data) {
  std::vector<std::pair<const char*, int64_t>> ranges;
  for (const auto& [name, tensor] : tensors) {
    if (tensor.data.num_elements() > 0)
      ranges.emplace_back(static_cast<const char*>(tensor.data.data()), tensor.data.num_elements());
  }
  std::ranges::sort(ranges);
  const char* next = data.data();
  for (const auto& [begin, size] : ranges) {
    if (begin != next) return DataLoss("its tensors overlap, or have gaps between them");
    next += size;
  }
  return next == data.data() + data.size() ? OkStatus()
                                           : DataLoss("it has bytes after its last tensor");
}

StatusOr<StoredTensors> Parse(const std::shared_ptr<MappedFile>& file) {
  std::string_view bytes = file->bytes();
  if (bytes.starts_with("version https://git-lfs"))
    return InvalidArgument("it is only a Git LFS pointer; fetch the weights with `git lfs pull`");
  uint64_t length = 0;
  if (bytes.size() <= sizeof(length) || bytes[sizeof(length)] != '{')
    return NameFormatOfBytes(DataLoss("it is not a safetensors file"), bytes, "a safetensors file");
  std::memcpy(&length, bytes.data(), sizeof(length));
  bytes.remove_prefix(sizeof(length));
  if (length > bytes.size()) return DataLoss("its header ends after the file, which is cut short");
  if (length > kMaxJsonBytes) return DataLoss("its header has over ", kMaxJsonBytes, " bytes");
  RUNNEL_ASSIGN_OR_RETURN(const Json header, ParseJson(bytes.substr(0, length)));
  bytes.remove_prefix(length);
  StoredTensors tensors;
  for (const auto& [name, entry] : header.get_ref<const Json::object_t&>()) {
    if (name == kMetadata) continue;
    StatusOr<onnx::StoredTensor> tensor = TensorOf(name, entry, bytes, file);
    if (!tensor.ok()) return tensor.status().WithContext("tensor '" + name + "'");
    tensors.emplace(name, std::move(*tensor));
  }
  RUNNEL_RETURN_IF_ERROR(CheckEachByteIsUsedOnce(tensors, bytes));
  return tensors;
}

StatusOr<StoredTensors> MapFile(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(const std::shared_ptr<MappedFile> file, MappedFile::Open(path));
  StatusOr<StoredTensors> tensors = Parse(file);
  if (!tensors.ok()) return tensors.status().WithContext(path);
  return tensors;
}

StatusOr<StoredTensors> MapShards(const std::string& path,
                                  const std::vector<std::string>& readable_folders) {
  RUNNEL_ASSIGN_OR_RETURN(const Json index, ReadJson(path));
  const auto map = index.find("weight_map");
  if (map == index.end() || !map->is_object()) return DataLoss(path, " has no weight_map");
  // By real path, so that no spelling of a name has a shard parsed again.
  std::map<std::string, StoredTensors> shards;
  StoredTensors tensors;
  for (const auto& [name, file] : map->get_ref<const Json::object_t&>()) {
    if (!file.is_string()) return DataLoss(path, " names no file for '", name, "'");
    RUNNEL_ASSIGN_OR_RETURN(const std::string shard_path,
                            PathBeside(path, file.get<std::string>(), readable_folders));
    RUNNEL_ASSIGN_OR_RETURN(const std::string real, RealPath(shard_path));
    const auto [shard, is_new] = shards.try_emplace(real);
    if (is_new) {
      RUNNEL_ASSIGN_OR_RETURN(shard->second, MapFile(shard_path));
    }
    if (!tensors.insert(shard->second.extract(name)).inserted)
      return DataLoss(shard_path, " lacks '", name, "', which its index lists");
  }
  return tensors;
}

// It is padded so that the data begins at a multiple of 8 bytes.
StatusOr<std::string> HeaderText(const Json& header) {
  try {
    std::string text = header.dump();
    text.append(-text.size() % 8, ' ');
    if (text.size() > kMaxJsonBytes) return InvalidArgument("the header would be too large");
    return text;
  } catch (const Json::type_error&) {
    return InvalidArgument("the names and the metadata must be UTF-8");
  }
}

}  // namespace

StatusOr<std::string> WeightsFileIn(const std::string& folder) {
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (PathExists(JoinPath(folder, name))) return name;
  }
  return NotFound(
      folder, " has no model.safetensors, nor an index of shards",
      PathExists(JoinPath(folder, "pytorch_model.bin"))
          ? "; pytorch_model.bin is a Python pickle, so save the model again from Python"
          : "");
}

StatusOr<StoredTensors> Map(const std::string& path,
                            const std::vector<std::string>& readable_folders) {
  std::string file = path;
  if (IsFolder(path)) {
    RUNNEL_ASSIGN_OR_RETURN(const std::string name, WeightsFileIn(path));
    file = JoinPath(path, name);
  }
  return CatchExceptions(
      [&] { return file.ends_with(".json") ? MapShards(file, readable_folders) : MapFile(file); });
}

Status Write(const std::string& path, const std::map<std::string, Tensor>& tensors,
             const std::map<std::string, std::string>& metadata) {
  // The widest elements come first, so that all are aligned.
  std::multimap<int, std::string, std::greater<>> order;
  for (const auto& [name, tensor] : tensors) order.emplace(SizeOf(tensor.dtype()), name);
  Json header = Json::object();
  if (!metadata.empty()) header[kMetadata] = metadata;
  std::vector<std::string_view> pieces(2);
  int64_t offset = 0;
  for (const auto& [width, name] : order) {
    const Tensor& tensor = tensors.at(name);
    const auto* const named =
        std::ranges::find(kTypes, onnx::ElementTypeOf(tensor.dtype()), &NamedType::type);
    if (named == kTypes.end())
      return InvalidArgument("safetensors cannot hold '", name, "', which is ", tensor.dtype());
    if (name == kMetadata) return InvalidArgument("a tensor cannot be called ", kMetadata);
    const std::span<const int64_t> sizes = tensor.shape().dims();
    header[name] = {{"dtype", named->name},
                    {"shape", std::vector(sizes.begin(), sizes.end())},
                    {"data_offsets", {offset, offset + ByteSize(tensor)}}};
    pieces.emplace_back(static_cast<const char*>(tensor.data()), ByteSize(tensor));
    offset += ByteSize(tensor);
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::string text, HeaderText(header));
  const auto length = std::bit_cast<std::array<char, 8>>(uint64_t{text.size()});
  pieces[0] = {length.data(), length.size()};
  pieces[1] = text;
  return WriteFileAtomically(path, pieces);
}

}  // namespace runnel::safetensors
