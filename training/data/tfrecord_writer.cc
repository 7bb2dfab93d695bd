#include "runnel/training/data/tfrecord_writer.h"

#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/tfrecord/example.h"
#include "runnel/core/io/tfrecord/records.h"

namespace runnel::data {
namespace {

namespace io = google::protobuf::io;

class FileSink : public io::CopyingOutputStream {
 public:
  explicit FileSink(ReplacingFile opened) : file(std::move(opened)) {}

  bool Write(const void* bytes, int count) override {
    if (status.ok())
      status = file.Append({static_cast<const char*>(bytes), static_cast<size_t>(count)});
    return status.ok();
  }

  ReplacingFile file;
  Status status;
};

}  // namespace

struct TfRecordWriter::State {
  State(ReplacingFile file, bool compressed)
      : sink(std::move(file)),
        gzip(compressed ? std::make_unique<io::GzipOutputStream>(&buffer) : nullptr) {}

  FileSink sink;
  io::CopyingOutputStreamAdaptor buffer{&sink, /*block_size=*/1 << 16};
  std::unique_ptr<io::GzipOutputStream> gzip;
  std::string framed;
};

TfRecordWriter::TfRecordWriter(std::unique_ptr<State> state) : state_(std::move(state)) {}
TfRecordWriter::TfRecordWriter(TfRecordWriter&&) noexcept = default;
TfRecordWriter& TfRecordWriter::operator=(TfRecordWriter&&) noexcept = default;
TfRecordWriter::~TfRecordWriter() = default;

StatusOr<TfRecordWriter> TfRecordWriter::Create(const std::string& path,
                                                const TfRecordOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(ReplacingFile file, ReplacingFile::Create(path));
  return TfRecordWriter(std::make_unique<State>(std::move(file), options.gzip));
}

Status TfRecordWriter::Write(std::string_view record) {
  if (state_ == nullptr) return FailedPrecondition("the TFRecord file is closed");
  if (std::ssize(record) > kMaxRecordBytes) return ResourceExhausted("a record may have 2 GiB");
  state_->framed.clear();
  AppendRecord(state_->framed, record);
  io::ZeroCopyOutputStream& stream =
      state_->gzip ? static_cast<io::ZeroCopyOutputStream&>(*state_->gzip) : state_->buffer;
  for (std::string_view rest = state_->framed; !rest.empty() && state_->sink.status.ok();) {
    void* space = nullptr;
    int room = 0;
    if (!stream.Next(&space, &room)) break;
    const size_t count = rest.copy(static_cast<char*>(space), room);
    stream.BackUp(room - static_cast<int>(count));
    rest.remove_prefix(count);
  }
  return state_->sink.status;
}

Status TfRecordWriter::WriteExample(const std::map<std::string, Literal>& features) {
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, value] : features) {
    RUNNEL_ASSIGN_OR_RETURN(tensors[name], value.ToTensor(value.dtype()));
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::string record, EncodeExample(tensors));
  return Write(record);
}

Status TfRecordWriter::Close() {
  if (state_ == nullptr) return FailedPrecondition("the TFRecord file is closed");
  const std::unique_ptr<State> state = std::move(state_);
  const bool flushed = (state->gzip == nullptr || state->gzip->Close()) && state->buffer.Flush();
  RUNNEL_RETURN_IF_ERROR(state->sink.status);
  return flushed ? state->sink.file.Commit() : Internal("cannot compress the records");
}

}  // namespace runnel::data
