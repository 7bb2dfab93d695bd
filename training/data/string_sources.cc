// The datasets whose items are strings: lines of text and TFRecords.

#include <algorithm>
#include <optional>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/memory_budget.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/io/file_formats.h"
#include "runnel/core/io/tfrecord/records.h"
#include "runnel/training/data/sources.h"
#include "runnel/training/data/stage.h"

namespace runnel::data {
namespace {

using Paths = std::vector<std::string>;
using MaybeText = std::optional<std::string_view>;

constexpr int64_t kMaxLineBytes = 64 << 20;

class LineReader {
 public:
  static StatusOr<LineReader> Open(const std::string& path) {
    RUNNEL_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
    RUNNEL_ASSIGN_OR_RETURN(const std::string_view start, file.Peek(3));
    if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF"))
      return InvalidArgument(path, " is in UTF-16; save it as UTF-8");
    // Any bytes can be cut into lines, so only their format shows that they were not meant to be.
    if (!IsText(start.substr(0, 1024))) {
      const Status named = file.NameFormat(DataLoss("it is binary"), "text");
      if (named.code() != StatusCode::kDataLoss) return named;
    }
    if (start.starts_with("\xEF\xBB\xBF")) file.Consume(3);
    return LineReader(std::move(file));
  }

  StatusOr<MaybeText> Next() {
    for (int64_t length = 0; length <= kMaxLineBytes;) {
      // With one byte after the line's end, to tell CR from CRLF.
      const int64_t wanted = length + 2;
      RUNNEL_ASSIGN_OR_RETURN(const std::string_view bytes, file_.Peek(wanted));
      if (bytes.empty()) return std::nullopt;
      const auto is_end = [](char c) { return c == '\n' || c == '\r'; };
      length = std::find_if(bytes.begin() + length, bytes.end(), is_end) - bytes.begin();
      if (length + 2 > std::ssize(bytes) && std::ssize(bytes) >= wanted) continue;
      if (length > kMaxLineBytes) break;
      const std::string_view rest = bytes.substr(length);
      file_.Consume(length + (rest.starts_with("\r\n") ? 2 : rest.empty() ? 0 : 1));
      return bytes.substr(0, length);
    }
    return ResourceExhausted(file_.path(), ": the line at offset ", file_.offset(),
                             " is past the limit of 64 MiB");
  }

 private:
  explicit LineReader(InputFile file) : file_(std::move(file)) {}

  InputFile file_;
};

template <typename Reader>
class StringCursor : public internal::Cursor {
 public:
  StringCursor(const Paths& paths, uint64_t /*pass*/) : paths_(paths) {}

  // The item's memory is used again if nothing else holds it.
  StatusOr<bool> Next(Item& item) override {
    RUNNEL_ASSIGN_OR_RETURN(const MaybeText text, NextText());
    if (!text) return false;
    item.resize(1);
    if (item[0].dtype() != DType::kString || item[0].shape().rank() != 0 || !IsSoleOwner(item[0])) {
      RUNNEL_ASSIGN_OR_RETURN(item[0], AllocateTensor(DType::kString, {}));
    }
    std::string& kept = *static_cast<std::string*>(MutableData(item[0]));
    if (text->size() > kept.capacity())
      RUNNEL_RETURN_IF_ERROR(MemoryBudget::OfProcess().Claim(std::ssize(*text)));
    kept = *text;
    return true;
  }

 private:
  StatusOr<MaybeText> NextText() {
    while (reader_ != nullptr || next_path_ < paths_.size()) {
      if (reader_ == nullptr) {
        RUNNEL_ASSIGN_OR_RETURN(Reader reader, Reader::Open(paths_[next_path_++]));
        reader_ = std::make_unique<Reader>(std::move(reader));
      }
      RUNNEL_ASSIGN_OR_RETURN(const MaybeText text, reader_->Next());
      if (text) return text;
      reader_.reset();
    }
    return std::nullopt;
  }

  const Paths& paths_;
  size_t next_path_ = 0;
  std::unique_ptr<Reader> reader_;
};

// A file that is missing should fail now, not after hours of training.
template <typename Reader>
Dataset StringsOf(const Paths& paths) {
  if (paths.empty()) return Dataset(InvalidArgument("a dataset needs a file"));
  for (const std::string& path : paths) {
    if (const StatusOr<File> file = File::OpenToRead(path); !file.ok())
      return Dataset(file.status());
  }
  return Dataset(internal::StageOf<StringCursor<Reader>>(paths));
}

}  // namespace

Dataset FromTextLines(const Paths& paths) { return StringsOf<LineReader>(paths); }

Dataset FromTfRecords(const Paths& paths) { return StringsOf<RecordReader>(paths); }

}  // namespace runnel::data
