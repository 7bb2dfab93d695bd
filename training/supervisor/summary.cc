#include "runnel/training/supervisor/summary.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/events/event_writer.h"
#include "runnel/training/supervisor/graph_record.h"
#include "runnel/training/supervisor/number.h"

namespace runnel::training {

StatusOr<SummaryWriter> SummaryWriter::Create(const std::string& folder, int64_t first_step) {
  SummaryWriter writer;
  RUNNEL_ASSIGN_OR_RETURN(writer.file_, EventWriter::Create(folder, first_step));
  return writer;
}

Status SummaryWriter::Scalar(const std::string& tag, double value, int64_t step) const {
  return file_ ? file_->Scalar(tag, value, step) : OkStatus();
}

Status SummaryWriter::Histogram(const std::string& tag, const Tensor& values, int64_t step) const {
  return file_ ? file_->Histogram(tag, values, step) : OkStatus();
}

// TensorBoard reads text as Markdown, in which an indented block is taken literally.
Status SummaryWriter::Text(const std::string& tag, const std::string& text, int64_t step) const {
  if (!file_) return OkStatus();
  const std::string block =
      "    " + absl::StrReplaceAll(text, {{"\r\n", "\n    "}, {"\r", "\n    "}, {"\n", "\n    "}});
  return file_->Text(tag, Tensor::Scalar(block), step);
}

Status SummaryWriter::Image(const std::string& tag, const std::string& encoded, const Shape& shape,
                            int64_t step) const {
  if (shape.rank() != 3 || !shape.is_fully_defined())
    return InvalidArgument("an image's shape must be [height, width, channels], not ", shape);
  return file_ ? file_->Image(tag, encoded, shape, step) : OkStatus();
}

Status SummaryWriter::Graph(const Scope& scope) const {
  if (!file_) return OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const GraphBytes graph, RecordOfGraph(scope));
  return file_->Graph(graph.binary);
}

Summary ScalarSummary(const std::string& tag, const Output& value) {
  return {tag, value, [tag](const SummaryWriter& writer, const Tensor& tensor, int64_t step) {
            RUNNEL_ASSIGN_OR_RETURN(const double number, NumberIn(tensor));
            return writer.Scalar(tag, number, step);
          }};
}

Summary HistogramSummary(const std::string& tag, const Output& values) {
  return {tag, values, [tag](const SummaryWriter& writer, const Tensor& tensor, int64_t step) {
            return writer.Histogram(tag, tensor, step);
          }};
}

Summary TextSummary(const std::string& tag, const Output& strings) {
  return {tag, strings, [tag](const SummaryWriter& writer, const Tensor& tensor, int64_t step) {
            RUNNEL_ASSIGN_OR_RETURN(const std::span<const std::string> lines,
                                    tensor.values<std::string>());
            return writer.Text(tag, absl::StrJoin(lines, "\n"), step);
          }};
}

}  // namespace runnel::training
