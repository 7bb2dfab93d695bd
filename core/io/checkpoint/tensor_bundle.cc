#include "runnel/core/io/checkpoint/tensor_bundle.h"

#include <deque>

#include <absl/strings/strip.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/io/checkpoint/string_tensor.h"
#include "runnel/core/io/checkpoint/table.h"
#include "runnel/core/io/coding.h"
#include "runnel/core/io/file_formats.h"
#include "runnel/core/io/tensor_proto.h"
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
  proto::BundleHeaderProto header;
  header.set_num_shards(1);
  header.mutable_version()->set_producer(kFormatVersion);
  return header.SerializeAsString();
}

// Returns the number of shards.
StatusOr<int> DecodeHeader(const Table& table) {
  proto::BundleHeaderProto header;
  const auto found = table.find("");
  if (found == table.end() || !header.ParseFromString(found->second) || header.num_shards() < 1) {
    return DataLoss("its header is missing or corrupt");
  }
  if (header.endianness() != proto::BundleHeaderProto::LITTLE)
    return Unimplemented("it is big-endian");
  if (header.version().min_consumer() > kFormatVersion) {
    return Unimplemented("it needs a reader of format version ", header.version().min_consumer());
  }
  return header.num_shards();
}

StatusOr<BundleReader::Entry> DecodeEntry(const std::string& bytes, int num_shards) {
  proto::BundleEntryProto message;
  if (!message.ParseFromString(bytes)) return DataLoss("it cannot be parsed");
  const StatusOr<Shape> shape = ShapeFromProto(message.shape());
  if (!shape.ok() || !shape->is_fully_defined()) {
    return DataLoss("its shape is invalid, or past the limits of ", kMaxRank,
                    " dimensions and 2^48 elements");
  }
  if (message.shard_id() < 0 || message.shard_id() >= num_shards || message.offset() < 0 ||
      message.size() < 0) {
    return DataLoss("its place in the data files is invalid");
  }
  std::vector<Extents> slices;
  for (const proto::TensorSliceProto& slice : message.slices()) {
    Extents& block = slices.emplace_back();
    for (const auto& extent : slice.extent())
      block.push_back({extent.start(), extent.has_length() ? extent.length() : -1});
  }
  const auto dtype = static_cast<DType>(message.dtype());
  return BundleReader::Entry{
      .dtype = IsTriviallyCopyable(dtype) || dtype == DType::kString ? dtype : DType::kInvalid,
      .shape = *shape,
      .shard = message.shard_id(),
      .offset = message.offset(),
      .size = message.size(),
      .checksum = message.crc32c(),
      .slices = std::move(slices)};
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

// Opens the data file, if it is long enough for the entry.
StatusOr<File> OpenData(const std::string& path, const BundleReader::Entry& entry) {
  if (entry.dtype == DType::kInvalid) return Unimplemented("Runnel does not have its dtype");
  const int64_t count = entry.shape.num_elements();
  if (entry.dtype == DType::kString ? entry.size < count
                                    : entry.size != count * SizeOf(entry.dtype)) {
    return DataLoss(entry.size, " bytes cannot hold ", entry.dtype, entry.shape);
  }
  RUNNEL_ASSIGN_OR_RETURN(File file, File::OpenToRead(path));
  if (entry.offset > file.size() || entry.size > file.size() - entry.offset) {
    return DataLoss("the file is truncated: it has ", file.size(), " bytes");
  }
  return file;
}

StatusOr<Tensor> ReadTensor(const std::string& path, const BundleReader::Entry& entry) {
  RUNNEL_ASSIGN_OR_RETURN(const File file, OpenData(path, entry));
  RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(entry.dtype, entry.shape));
  RUNNEL_ASSIGN_OR_RETURN(const uint32_t checksum, ReadElements(file, entry, tensor));
  if (checksum != entry.checksum)
    return DataLoss("the file is corrupt: the checksum does not match");
  return tensor;
}

}  // namespace

bool BundleExists(const std::string& prefix) { return PathExists(IndexPath(prefix)); }

std::vector<std::string> BundleFiles(const std::string& prefix) {
  std::vector<std::string> files = {IndexPath(prefix)};
  const std::string folder = FolderOf(prefix);
  const std::string data = BaseName(prefix) + ".data-";
  const StatusOr<std::vector<std::string>> names = ListFolder(folder);
  if (!names.ok()) return files;
  for (const std::string& name : *names) {
    const std::string_view shard = absl::StripPrefix(name, data);
    if (shard.size() < name.size() && shard.find_first_not_of("0123456789-of") == std::string::npos)
      files.push_back(JoinPath(folder, name));
  }
  return files;
}

Status RemoveBundle(const std::string& prefix) {
  for (const std::string& file : BundleFiles(prefix)) RUNNEL_RETURN_IF_ERROR(RemoveFile(file));
  return OkStatus();
}

Status WriteBundle(const std::string& prefix, const NamedTensors& tensors) {
  Table table = {{"", EncodeHeader()}};
  std::vector<std::string_view> pieces;
  std::deque<EncodedStrings> encoded;
  int64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    if (name.empty() ||
        !(IsTriviallyCopyable(tensor.dtype()) || tensor.dtype() == DType::kString)) {
      return InvalidArgument("cannot save a tensor of ", tensor.dtype(), " named '", name, "'");
    }
    proto::BundleEntryProto entry;
    if (tensor.dtype() == DType::kString) {
      pieces.push_back(encoded.emplace_back(EncodeStrings(*tensor.values<std::string>())).bytes);
      entry.set_crc32c(encoded.back().checksum);
    } else {
      pieces.emplace_back(static_cast<const char*>(tensor.data()), ByteSize(tensor));
      entry.set_crc32c(Checksum().Add(pieces.back()).masked());
    }
    entry.set_dtype(static_cast<int>(tensor.dtype()));
    ShapeToProto(tensor.shape(), *entry.mutable_shape());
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
  const StatusOr<std::string> index = ReadFile(IndexPath(prefix), kMaxTableBytes);
  RUNNEL_RETURN_IF_ERROR(NameFormatOfFile(index.status(), prefix, "a checkpoint's prefix"));
  BundleReader reader;
  reader.prefix_ = prefix;
  const Status decoded = [&] {
    RUNNEL_ASSIGN_OR_RETURN(const Table table, DecodeTable(*index));
    RUNNEL_ASSIGN_OR_RETURN(reader.num_shards_, DecodeHeader(table));
    for (const auto& [name, bytes] : table) {
      if (name.empty()) continue;
      const StatusOr<Entry> entry = DecodeEntry(bytes, reader.num_shards_);
      if (!entry.ok()) return entry.status().WithContext("the entry '" + name + "'");
      auto& entries = name.starts_with('\0') ? reader.slice_entries_ : reader.entries_;
      entries.emplace(name, *entry);
    }
    return OkStatus();
  }();
  RUNNEL_RETURN_IF_ERROR(decoded.WithContext(IndexPath(prefix)));
  return reader;
}

StatusOr<const BundleReader::Entry*> BundleReader::Find(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return NotFound("the checkpoint ", prefix_, " has no '", name, "'");
  return &found->second;
}

std::string BundleReader::PathOf(const Entry& entry) const {
  return DataPath(prefix_, entry.shard, num_shards_);
}

StatusOr<Tensor> BundleReader::ReadStored(const std::string& name, const Entry& entry) const {
  StatusOr<Tensor> tensor = ReadTensor(PathOf(entry), entry);
  if (tensor.ok()) return tensor;
  return tensor.status().WithContext(absl::StrCat("reading '", name, "' from ", PathOf(entry)));
}

StatusOr<std::vector<BundleReader::Piece>> BundleReader::PiecesOf(const std::string& name,
                                                                  const Entry& whole,
                                                                  const Extents& block) const {
  if (whole.slices.empty()) return std::vector<Piece>{{&whole, WholeOf(whole.shape)}};
  // Each is compared with every other.
  constexpr size_t kMaxSlices = 1 << 14;
  if (whole.slices.size() > kMaxSlices)
    return ResourceExhausted("it has more than ", kMaxSlices, " slices");
  std::vector<Piece> pieces;
  int64_t covered = 0;
  for (const Extents& stored : whole.slices) {
    const StatusOr<Extents> resolved = ResolveExtents(stored, whole.shape);
    if (!resolved.ok()) return DataLoss(resolved.status().message());
    const Extents& extents = *resolved;
    const int64_t shared = OverlapSize(extents, block);
    if (shared == 0) continue;
    const auto entry = slice_entries_.find(SliceKey(name, stored));
    if (entry == slice_entries_.end() || entry->second.dtype != whole.dtype ||
        entry->second.shape != ShapeOf(extents)) {
      return DataLoss("one of its slices is missing, or does not fit");
    }
    for (const Piece& other : pieces) {
      if (OverlapSize(extents, other.block) > 0) return DataLoss("two of its slices overlap");
    }
    RUNNEL_RETURN_IF_ERROR(
        OpenData(PathOf(entry->second), entry->second).status().WithContext(PathOf(entry->second)));
    pieces.push_back({&entry->second, extents});
    covered += shared;
  }
  if (covered < ShapeOf(block).num_elements()) return DataLoss("its slices do not cover it");
  return pieces;
}

StatusOr<Tensor> BundleReader::Read(const std::string& name) const {
  RUNNEL_ASSIGN_OR_RETURN(const Entry* entry, Find(name));
  return entry->slices.empty() ? ReadStored(name, *entry)
                               : ReadSlice(name, entry->shape, WholeOf(entry->shape));
}

StatusOr<Tensor> BundleReader::ReadSlice(const std::string& name, const Shape& whole,
                                         const Extents& slice) const {
  RUNNEL_ASSIGN_OR_RETURN(const Entry* entry, Find(name));
  if (entry->shape != whole)
    return InvalidArgument("'", name, "' has shape ", entry->shape, " in ", prefix_, ", not ",
                           whole);
  RUNNEL_ASSIGN_OR_RETURN(const Extents block, ResolveExtents(slice, whole));
  const StatusOr<std::vector<Piece>> pieces = PiecesOf(name, *entry, block);
  RUNNEL_RETURN_IF_ERROR(
      pieces.status().WithContext(absl::StrCat("'", name, "' in ", IndexPath(prefix_))));
  RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(entry->dtype, ShapeOf(block)));
  for (const Piece& piece : *pieces) {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor stored, ReadStored(name, *piece.entry));
    CopyOverlap(stored, piece.block, tensor, block);
  }
  return tensor;
}

}  // namespace runnel
