#include "runnel/core/io/onnx/tensor_reader.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <optional>

#include <absl/strings/cord.h>
#include <absl/strings/numbers.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/readable_folders.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/proto/onnx.pb.h"

namespace runnel::onnx {
namespace {

using proto::onnx::TensorProto;

StatusOr<Shape> ShapeOf(std::span<const int64_t> dims) {
  if (std::ranges::any_of(dims, [](int64_t size) { return size < 0; }))
    return DataLoss("it has a negative dimension");
  Shape shape(dims);
  RUNNEL_RETURN_IF_ERROR(ValidateShape(shape));
  return shape;
}

Tensor BytesOver(std::string_view bytes, std::shared_ptr<void> keeper) {
  return AdoptTensor(DType::kUInt8, {std::ssize(bytes)}, const_cast<char*>(bytes.data()),
                     std::move(keeper));
}

Tensor RawBytes(const absl::Cord& raw) {
  const auto cord = std::make_shared<absl::Cord>(raw);
  return BytesOver(cord->Flatten(), cord);
}

// The low `width` bytes of each number.
template <typename T>
StatusOr<Tensor> LowBytes(const google::protobuf::RepeatedField<T>& numbers, int64_t width) {
  RUNNEL_ASSIGN_OR_RETURN(Tensor bytes, AllocateTensor(DType::kUInt8, {numbers.size() * width}));
  auto* to = static_cast<char*>(MutableData(bytes));
  for (const T& number : numbers)
    to = std::copy_n(reinterpret_cast<const char*>(&number), width, to);
  return bytes;
}

// Each type has one of the message's lists.
StatusOr<Tensor> ListedBytes(const TensorProto& message, const ElementTraits& traits) {
  switch (traits.type) {
    case ElementType::kFloat:
    case ElementType::kComplex64:
      return LowBytes(message.float_data(), 4);
    case ElementType::kDouble:
    case ElementType::kComplex128:
      return LowBytes(message.double_data(), 8);
    case ElementType::kInt64:
      return LowBytes(message.int64_data(), 8);
    case ElementType::kUInt32:
    case ElementType::kUInt64:
      return LowBytes(message.uint64_data(), traits.bits / 8);
    default:
      return LowBytes(message.int32_data(), std::max(traits.bits / 8, 1));
  }
}

StatusOr<Tensor> Strings(const TensorProto& message, const Shape& shape) {
  if (message.string_data_size() != shape.num_elements()) {
    return DataLoss("it has ", message.string_data_size(), " strings, but the shape ", shape);
  }
  RUNNEL_ASSIGN_OR_RETURN(Tensor strings, AllocateTensor(DType::kString, shape));
  std::ranges::copy(message.string_data(), static_cast<std::string*>(MutableData(strings)));
  return strings;
}

// Where each of `count` values goes. The indices are flat, or have a row of coordinates for each.
StatusOr<std::vector<int64_t>> PositionsOf(const Tensor& indices, int64_t count,
                                           const Shape& shape) {
  const bool is_flat = indices.shape() == Shape{count};
  if (indices.dtype() != DType::kInt64 ||
      (!is_flat && indices.shape() != Shape{count, shape.rank()}))
    return DataLoss("its indices, ", indices.dtype(), indices.shape(), ", do not fit its values");
  const Shape limits = is_flat ? Shape{shape.num_elements()} : shape;
  const int64_t* index = indices.values<int64_t>()->data();
  std::vector<int64_t> positions(count);
  for (int64_t& position : positions) {
    for (const int64_t limit : limits.dims()) {
      if (*index < 0 || *index >= limit) return DataLoss("it has an index out of range");
      position = position * limit + *index++;
    }
  }
  return positions;
}

StatusOr<StoredTensor> Named(const std::string& name, StatusOr<StoredTensor> tensor) {
  if (tensor.ok()) return tensor;
  return tensor.status().WithContext(absl::StrCat("tensor '", name, "'"));
}

}  // namespace

StatusOr<StoredTensor> TensorReader::Read(const TensorProto& message) {
  return Named(message.name(), ReadDense(message));
}

StatusOr<StoredTensor> TensorReader::Read(const proto::onnx::SparseTensorProto& message) {
  return Named(message.values().name(), ReadSparse(message));
}

std::vector<std::string> TensorReader::data_files() const {
  std::vector<std::string> paths;
  paths.reserve(files_.size());
  for (const auto& [path, file] : files_) paths.push_back(path);
  return paths;
}

StatusOr<StoredTensor> TensorReader::ReadDense(const TensorProto& message) {
  if (message.has_segment()) return Unimplemented("it is stored in segments");
  RUNNEL_ASSIGN_OR_RETURN(const ElementTraits traits, TraitsOfElement(message.data_type()));
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, ShapeOf(message.dims()));
  StoredTensor stored = {message.name(), traits.type, shape};
  if (traits.type == ElementType::kString) {
    RUNNEL_ASSIGN_OR_RETURN(stored.data, Strings(message, shape));
    return stored;
  }
  const int64_t size = (shape.num_elements() * traits.bits + 7) / 8;
  RUNNEL_ASSIGN_OR_RETURN(stored.data, message.data_location() == 1 ? ExternalBytes(message, size)
                                       : !message.raw_data().empty()
                                           ? RawBytes(message.raw_data())
                                           : ListedBytes(message, traits));
  if (stored.data.num_elements() == size) return stored;
  return DataLoss("it has ", stored.data.num_elements(), " bytes, but ", traits.name, shape,
                  " takes ", size);
}

StatusOr<StoredTensor> TensorReader::ReadSparse(const proto::onnx::SparseTensorProto& message) {
  RUNNEL_ASSIGN_OR_RETURN(const StoredTensor stored_values, ReadDense(message.values()));
  RUNNEL_ASSIGN_OR_RETURN(const StoredTensor stored_indices, ReadDense(message.indices()));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor values, Decode(stored_values));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor indices, Decode(stored_indices));
  if (ElementTypeOf(values.dtype()) != stored_values.type)
    return Unimplemented("a sparse tensor of its type is not supported");
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, ShapeOf(message.dims()));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int64_t> positions,
                          PositionsOf(indices, values.num_elements(), shape));
  const int64_t width = SizeOf(values.dtype());
  sparse_bytes_left_ -= shape.num_elements() * width;
  if (sparse_bytes_left_ < 0)
    return ResourceExhausted("the model's sparse tensors come to more than 1 GiB");
  RUNNEL_ASSIGN_OR_RETURN(Tensor dense, Tensor::Zeros(values.dtype(), shape));
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    CopyElements(values.dtype(), static_cast<const char*>(values.data()) + i * width,
                 static_cast<char*>(MutableData(dense)) + positions[i] * width, 1);
  }
  return Encode(stored_values.name, dense);
}

StatusOr<Tensor> TensorReader::ExternalBytes(const TensorProto& message, int64_t size) {
  std::string location;
  int64_t offset = 0;
  int64_t length = size;
  for (const auto& entry : message.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    int64_t& number = entry.key() == "offset" ? offset : length;
    if (!absl::SimpleAtoi(entry.value(), &number) || number < 0)
      return DataLoss("the ", entry.key(), " of its external data is '", entry.value(), "'");
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::shared_ptr<MappedFile> file, OpenExternal(location));
  const int64_t available = std::ssize(file->bytes());
  if (offset > available || length > available - offset) {
    return DataLoss(location, " is truncated: it has ", available, " bytes, but the tensor is ",
                    length, " bytes from offset ", offset);
  }
  return BytesOver(file->bytes().substr(offset, length), file);
}

StatusOr<std::shared_ptr<MappedFile>> TensorReader::OpenExternal(const std::string& location) {
  if (location.empty()) return DataLoss("its external data has no location");
  if (model_path_.empty())
    return FailedPrecondition("its data is in '", location, "', so load the model from its file");
  const std::filesystem::path relative = std::filesystem::path(location).lexically_normal();
  if (relative.is_absolute() || std::ranges::count(relative, "..") > 0) {
    return Status(StatusCode::kPermissionDenied,
                  absl::StrCat("its data is in '", location, "', outside the model's folder"));
  }
  const std::string path = JoinPath(FolderOf(model_path_), relative.string());
  RUNNEL_ASSIGN_OR_RETURN(const std::string real, RealPath(path));
  if (const auto known = files_.find(real); known != files_.end()) return known->second;
  if (!PathExists(path))
    return NotFound("its data is in ", path, ", which is missing; keep that beside the model");
  if (!OwnFileOf(model_path_, relative)) {
    std::vector<std::string> folders = readable_folders_;
    folders.push_back(FolderOf(model_path_));
    RUNNEL_RETURN_IF_ERROR(CheckReadable(real, folders));
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::shared_ptr<MappedFile> file, MappedFile::Open(real));
  return files_[real] = file;
}

}  // namespace runnel::onnx
