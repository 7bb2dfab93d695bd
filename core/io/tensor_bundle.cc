#include "runnel/core/io/tensor_bundle.h"

#include <deque>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/io/coding.h"
#include "runnel/core/io/string_tensor.h"
#include "runnel/core/io/table.h"
#include "runnel/core/proto/tensor_bundle.pb.h"

namespace runnel {
namespace {

constexpr int kFormatVersion = 1;

std::string IndexPath(const std::string& prefix) { return prefix + ".index"; }

std::string DataPath(const std::string& prefix, int shard, int shards) {
  return absl::StrCat(prefix, ".data-", absl::Dec(shard, absl::kZeroPad5), "-of-",
                      absl::Dec(shards, absl::kZeroPad5));
}

std::string EncodeHeader() {
  BundleHeaderProto header;
  header.set_num_shards(1);
  header.mutable_version()->set_producer(kFormatVersion);
  return header.SerializeAsString();
}

// Returns the number of shards.
StatusOr<int> DecodeHeader(const Table& table) {
  BundleHeaderProto header;
  const auto found = table.find("");
  if (found == table.end() || !header.ParseFromString(found->second) || header.num_shards() < 1) {
    return DataLoss("its header is missing or corrupt");
  }
  if (header.endianness() != BundleHeaderProto::LITTLE) return Unimplemented("it is big-endian");
  if (header.version().min_consumer() > kFormatVersion) {
    return Unimplemented("it needs a reader of format version ", header.version().min_consumer());
  }
  return header.num_shards();
}

StatusOr<BundleReader::Entry> DecodeEntry(const std::string& bytes, int num_shards) {
  BundleEntryProto proto;
  if (!proto.ParseFromString(bytes)) return DataLoss("it cannot be parsed");
  Shape shape;
  for (const TensorShapeProto::Dim& dim : proto.shape().dim()) shape.Append(dim.size());
  if (proto.shape().unknown_rank() || !ValidateShape(shape).ok() || !shape.is_fully_defined()) {
    return DataLoss("its shape is invalid, or past the limits of ", kMaxRank,
                    " dimensions and 2^48 elements");
  }
  if (proto.shard_id() < 0 || proto.shard_id() >= num_shards || proto.offset() < 0 ||
      proto.size() < 0) {
    return DataLoss("its place in the data files is invalid");
  }
  const auto dtype = static_cast<DType>(proto.dtype());
  return BundleReader::Entry{
      .dtype = IsPlain(dtype) || dtype == DType::kString ? dtype : DType::kInvalid,
      .shape = shape,
      .shard = proto.shard_id(),
      .offset = proto.offset(),
      .size = proto.size(),
      .checksum = proto.crc32c(),
      .is_sliced = proto.slices_size() > 0};
}

// Fills the tensor, and returns the checksum of what it read.
StatusOr<uint32_t> ReadElements(const File& file, const BundleReader::Entry& entry,
                                Tensor& tensor) {
  if (entry.dtype == DType::kString) {
    std::string bytes(entry.size, '\0');
    RUNNEL_RETURN_IF_ERROR(file.ReadAt(entry.offset, bytes));
    return DecodeStrings(bytes, *tensor.mutable_values<std::string>());
  }
  const std::span bytes(static_cast<char*>(MutableData(tensor)), entry.size);
  RUNNEL_RETURN_IF_ERROR(file.ReadAt(entry.offset, bytes));
  const uint32_t checksum = Checksum().Add({bytes.data(), bytes.size()}).masked();
  if (entry.dtype == DType::kBool) {
    for (char& byte : bytes) byte = byte != 0 ? 1 : 0;
  }
  return checksum;
}

StatusOr<Tensor> ReadTensor(const std::string& path, const BundleReader::Entry& entry) {
  if (entry.is_sliced) return Unimplemented("it was saved in slices");
  if (entry.dtype == DType::kInvalid) return Unimplemented("Runnel does not have its dtype");
  const int64_t count = entry.shape.num_elements();
  if (entry.dtype == DType::kString ? entry.size < count
                                    : entry.size != count * SizeOf(entry.dtype)) {
    return DataLoss(entry.size, " bytes cannot hold ", entry.dtype, entry.shape);
  }
  RUNNEL_ASSIGN_OR_RETURN(const File file, File::OpenToRead(path));
  if (entry.offset > file.size() || entry.size > file.size() - entry.offset) {
    return DataLoss("the file is truncated: it has ", file.size(), " bytes");
  }
  RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(entry.dtype, entry.shape));
  RUNNEL_ASSIGN_OR_RETURN(const uint32_t checksum, ReadElements(file, entry, tensor));
  if (checksum != entry.checksum)
    return DataLoss("the file is corrupt: the checksum does not match");
  return tensor;
}

}  // namespace

bool BundleExists(const std::string& prefix) { return PathExists(IndexPath(prefix)); }

Status RemoveBundle(const std::string& prefix) {
  RUNNEL_RETURN_IF_ERROR(RemoveFile(IndexPath(prefix)));
  const std::string folder = FolderOf(prefix);
  const std::string data = BaseName(prefix) + ".data-";
  const size_t length = BaseName(DataPath(prefix, 0, 1)).size();
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(folder));
  for (const std::string& name : names) {
    if (name.starts_with(data) && name.size() == length)
      RUNNEL_RETURN_IF_ERROR(RemoveFile(JoinPath(folder, name)));
  }
  return OkStatus();
}

Status WriteBundle(const std::string& prefix, const NamedTensors& tensors) {
  Table table = {{"", EncodeHeader()}};
  std::vector<std::string_view> pieces;
  std::deque<EncodedStrings> encoded;
  int64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    if (name.empty() || !(IsPlain(tensor.dtype()) || tensor.dtype() == DType::kString)) {
      return InvalidArgument("cannot save a tensor of ", tensor.dtype(), " named '", name, "'");
    }
    BundleEntryProto entry;
    if (tensor.dtype() == DType::kString) {
      pieces.push_back(encoded.emplace_back(EncodeStrings(*tensor.values<std::string>())).bytes);
      entry.set_crc32c(encoded.back().checksum);
    } else {
      pieces.emplace_back(static_cast<const char*>(tensor.data()), ByteSize(tensor));
      entry.set_crc32c(Checksum().Add(pieces.back()).masked());
    }
    entry.set_dtype(static_cast<int>(tensor.dtype()));
    TensorShapeProto& shape = *entry.mutable_shape();
    for (const int64_t size : tensor.shape().dims()) shape.add_dim()->set_size(size);
    entry.set_offset(offset);
    entry.set_size(std::ssize(pieces.back()));
    offset += entry.size();
    table[name] = entry.SerializeAsString();
  }
  const std::string index = EncodeTable(table);

  RUNNEL_RETURN_IF_ERROR(RemoveBundle(prefix));
  Status status = WriteFileAtomically(DataPath(prefix, 0, 1), pieces);
  if (status.ok()) status = WriteFileAtomically(IndexPath(prefix), index);
  if (!status.ok()) RemoveBundle(prefix).IgnoreError();
  return status;
}

StatusOr<BundleReader> BundleReader::Open(const std::string& prefix) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string index, ReadFile(IndexPath(prefix), kMaxTableBytes));
  BundleReader reader;
  reader.prefix_ = prefix;
  const Status decoded = [&] {
    RUNNEL_ASSIGN_OR_RETURN(const Table table, DecodeTable(index));
    RUNNEL_ASSIGN_OR_RETURN(reader.num_shards_, DecodeHeader(table));
    for (const auto& [name, bytes] : table) {
      if (name.empty()) continue;
      const StatusOr<Entry> entry = DecodeEntry(bytes, reader.num_shards_);
      if (!entry.ok()) return entry.status().WithContext("the entry '" + name + "'");
      reader.entries_.emplace(name, *entry);
    }
    return OkStatus();
  }();
  RUNNEL_RETURN_IF_ERROR(decoded.WithContext(IndexPath(prefix)));
  return reader;
}

StatusOr<Tensor> BundleReader::Read(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return NotFound("the checkpoint ", prefix_, " has no '", name, "'");
  const std::string path = DataPath(prefix_, found->second.shard, num_shards_);
  StatusOr<Tensor> tensor = ReadTensor(path, found->second);
  if (tensor.ok()) return tensor;
  return tensor.status().WithContext(absl::StrCat("reading '", name, "' from ", path));
}

}  // namespace runnel
