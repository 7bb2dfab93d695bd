// file:    data blocks, an empty meta block, an index block, and a footer
// block:   entries, the offsets of its restart points, their count; then a type and a checksum
// entry:   the sizes of the key's shared part, of its own part and of the value; then those two
// index:   for each data block, its last key and its location
// footer:  the locations of the meta and the index block, padding, and a magic number

#include "runnel/core/io/checkpoint/table.h"

#include <vector>

#include <snappy.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/function_ref.h"
#include "runnel/core/io/coding.h"

namespace runnel {
namespace {

constexpr std::string_view kMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
constexpr size_t kFooterBytes = 48;
constexpr size_t kTrailerBytes = 5;
constexpr char kUncompressed = 0;
constexpr char kSnappy = 1;
constexpr size_t kBlockBytes = 256 << 10;

// Shares no prefixes, so every entry is a restart point.
class BlockBuilder {
 public:
  size_t size() const { return bytes_.size(); }

  void Add(std::string_view key, std::string_view value) {
    restarts_.push_back(static_cast<uint32_t>(bytes_.size()));
    for (const size_t size : {size_t{0}, key.size(), value.size()}) AppendVarint(bytes_, size);
    absl::StrAppend(&bytes_, key, value);
  }

  // Appends the block to `file`, starts a new one, and returns the encoded location.
  std::string FlushTo(std::string& file) {
    if (restarts_.empty()) restarts_.push_back(0);
    for (const uint32_t restart : restarts_) AppendFixed32(bytes_, restart);
    AppendFixed32(bytes_, static_cast<uint32_t>(restarts_.size()));
    std::string location;
    AppendVarint(location, file.size());
    AppendVarint(location, bytes_.size());
    bytes_ += kUncompressed;
    file += bytes_;
    AppendFixed32(file, Checksum().Add(bytes_).masked());
    *this = {};
    return location;
  }

 private:
  std::string bytes_;
  std::vector<uint32_t> restarts_;
};

Status Corrupt(std::string_view what) { return DataLoss("the file is corrupt: ", what); }

StatusOr<std::string> Uncompress(std::string_view stored, char type) {
  if (type == kUncompressed) return std::string(stored);
  if (type != kSnappy) return Unimplemented("its blocks are compressed in an unknown way");
  size_t size = 0;
  std::string block;
  if (snappy::GetUncompressedLength(stored.data(), stored.size(), &size) && size > kMaxTableBytes) {
    return ResourceExhausted("it decodes to more than ", kMaxTableBytes, " bytes");
  }
  if (!snappy::Uncompress(stored.data(), stored.size(), &block))
    return Corrupt("a block cannot be uncompressed");
  return block;
}

// Takes a location from `location`, and returns that block's entries.
StatusOr<std::string> ReadBlock(std::string_view file, std::string_view& location) {
  const std::optional<uint64_t> offset = TakeVarint(location);
  const std::optional<uint64_t> size = TakeVarint(location);
  if (!offset || !size || *size < 4 || *offset > file.size() || *size > file.size() - *offset ||
      file.size() - *offset - *size < kTrailerBytes) {
    return Corrupt("a block lies outside it");
  }
  std::string_view checksum = file.substr(*offset + *size + 1);
  if (TakeFixed32(checksum) != Checksum().Add(file.substr(*offset, *size + 1)).masked()) {
    return Corrupt("a block's checksum does not match");
  }
  RUNNEL_ASSIGN_OR_RETURN(std::string block,
                          Uncompress(file.substr(*offset, *size), file[*offset + *size]));
  std::string_view count =
      std::string_view(block).substr(block.size() - std::min<size_t>(block.size(), 4));
  const uint64_t restart_bytes = 4 * (uint64_t{TakeFixed32(count).value_or(0)} + 1);
  if (restart_bytes > block.size()) return Corrupt("a block has too many restart points");
  block.resize(block.size() - restart_bytes);
  return block;
}

Status ForEachEntry(std::string_view entries,
                    FunctionRef<Status(const std::string& key, std::string_view value)> visit) {
  for (std::string key; !entries.empty();) {
    const std::optional<uint64_t> shared = TakeVarint(entries);
    const std::optional<uint64_t> own = TakeVarint(entries);
    const std::optional<uint64_t> value = TakeVarint(entries);
    if (!shared || !own || !value || *shared > key.size() || *own > entries.size() ||
        *value > entries.size() - *own) {
      return Corrupt("an entry lies outside its block");
    }
    key.resize(*shared);
    key += entries.substr(0, *own);
    RUNNEL_RETURN_IF_ERROR(visit(key, entries.substr(*own, *value)));
    entries.remove_prefix(*own + *value);
  }
  return OkStatus();
}

}  // namespace

std::string EncodeTable(const Table& table) {
  std::string file;
  BlockBuilder data;
  BlockBuilder index;
  size_t remaining = table.size();
  for (const auto& [key, value] : table) {
    data.Add(key, value);
    if (--remaining == 0 || data.size() >= kBlockBytes) index.Add(key, data.FlushTo(file));
  }
  std::string footer = BlockBuilder().FlushTo(file);
  footer += index.FlushTo(file);
  footer.resize(kFooterBytes - kMagic.size());
  return absl::StrCat(file, footer, kMagic);
}

StatusOr<Table> DecodeTable(std::string_view file) {
  if (file.size() < kFooterBytes || !file.ends_with(kMagic)) {
    return DataLoss("the file is truncated, or is not a checkpoint's index");
  }
  std::string_view footer = file.substr(file.size() - kFooterBytes);
  RUNNEL_RETURN_IF_ERROR(ReadBlock(file, footer).status());
  RUNNEL_ASSIGN_OR_RETURN(const std::string index, ReadBlock(file, footer));

  // Shared prefixes could make a small file decode to a huge table.
  constexpr int64_t kBytesPerEntry = 128;
  int64_t budget = kMaxTableBytes;
  Table table;
  const auto add_entry = [&](const std::string& key, std::string_view value) {
    if (!table.empty() && key <= table.rbegin()->first) return Corrupt("its keys are out of order");
    budget -= std::ssize(key) + std::ssize(value) + kBytesPerEntry;
    if (budget < 0) return ResourceExhausted("it decodes to more than ", kMaxTableBytes, " bytes");
    table.emplace_hint(table.end(), key, value);
    return OkStatus();
  };
  RUNNEL_RETURN_IF_ERROR(ForEachEntry(index, [&](const std::string&, std::string_view location) {
    RUNNEL_ASSIGN_OR_RETURN(const std::string entries, ReadBlock(file, location));
    return entries.empty() ? Corrupt("a block is empty") : ForEachEntry(entries, add_entry);
  }));
  return table;
}

}  // namespace runnel
