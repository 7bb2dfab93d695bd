#include "runnel/core/io/events/event_writer.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_format.h>
#include <absl/time/clock.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/tensor_proto.h"
#include "runnel/core/io/tfrecord/records.h"
#include "runnel/core/proto/event.pb.h"

namespace runnel {
namespace {

constexpr std::string_view kNameStart = "events.out.tfevents.";
constexpr int64_t kBuckets = 64;

StatusOr<std::string> NewName(const std::string& folder) {
  const int64_t now = absl::ToUnixMicros(absl::Now());
  std::string name =
      absl::StrFormat("%s%010d.%06d.runnel", kNameStart, now / 1000000, now % 1000000);
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<std::string> others, ListFolder(folder));
  for (const std::string& other : others) {
    if (other.starts_with(kNameStart) && other >= name) name = other + "_";  // The clock went back.
  }
  return name;
}

proto::Summary::Value& AddValue(proto::Event& event, const std::string& tag) {
  proto::Summary::Value& value = *event.mutable_summary()->add_value();
  value.set_tag(tag);
  return value;
}

// The buckets have one width, from the least value to the greatest.
void Count(std::span<const float> values, proto::HistogramProto& histogram) {
  double least = INFINITY;
  double greatest = -INFINITY;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
  if (least > greatest) return;
  const int64_t buckets = least < greatest ? kBuckets : 1;
  const double width = (greatest - least) / static_cast<double>(buckets);
  for (int64_t i = 1; i <= buckets; ++i) {
    histogram.add_bucket_limit(i == buckets ? greatest : least + width * static_cast<double>(i));
    histogram.add_bucket(0);
  }
  histogram.set_min(least);
  histogram.set_max(greatest);
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    const int64_t bucket = buckets == 1 ? 0 : static_cast<int64_t>((value - least) / width);
    histogram.mutable_bucket()->mutable_data()[std::min(bucket, buckets - 1)] += 1;
    histogram.set_num(histogram.num() + 1);
    histogram.set_sum(histogram.sum() + value);
    histogram.set_sum_squares(histogram.sum_squares() + value * value);
  }
}

}  // namespace

StatusOr<std::unique_ptr<EventWriter>> EventWriter::Create(const std::string& folder,
                                                           int64_t first_step) {
  RUNNEL_RETURN_IF_ERROR(CreateFolder(folder));
  RUNNEL_ASSIGN_OR_RETURN(const File lock, File::LockFolder(folder));
  RUNNEL_ASSIGN_OR_RETURN(const std::string name, NewName(folder));
  RUNNEL_ASSIGN_OR_RETURN(File file, File::Create(JoinPath(folder, name)));
  auto writer = std::make_unique<EventWriter>(std::move(file));
  proto::Event event;
  event.set_file_version("brain.Event:2");
  RUNNEL_RETURN_IF_ERROR(writer->Write(event, 0));
  event.mutable_session_log()->set_status(proto::SessionLog::START);
  RUNNEL_RETURN_IF_ERROR(writer->Write(event, first_step));
  return writer;
}

Status EventWriter::Scalar(const std::string& tag, double value, int64_t step) {
  proto::Event event;
  AddValue(event, tag).set_simple_value(static_cast<float>(value));
  return Write(event, step);
}

Status EventWriter::Histogram(const std::string& tag, const Tensor& values, int64_t step) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor floats, values.ConvertTo(DType::kFloat));
  proto::Event event;
  Count(*floats.values<float>(), *AddValue(event, tag).mutable_histo());
  return Write(event, step);
}

Status EventWriter::Text(const std::string& tag, const Tensor& strings, int64_t step) {
  RUNNEL_ASSIGN_OR_RETURN(const std::span<const std::string> texts, strings.values<std::string>());
  proto::Event event;
  proto::Summary::Value& value = AddValue(event, tag);
  value.mutable_metadata()->mutable_plugin_data()->set_plugin_name("text");
  proto::TensorProto& tensor = *value.mutable_tensor();
  tensor.set_dtype(proto::DT_STRING);
  ShapeToProto(strings.shape(), *tensor.mutable_tensor_shape());
  tensor.mutable_string_val()->Assign(texts.begin(), texts.end());
  return Write(event, step);
}

Status EventWriter::Image(const std::string& tag, const std::string& encoded, const Shape& shape,
                          int64_t step) {
  proto::Event event;
  proto::Summary::Image& image = *AddValue(event, tag).mutable_image();
  image.set_height(static_cast<int>(shape.dim(0)));
  image.set_width(static_cast<int>(shape.dim(1)));
  image.set_colorspace(static_cast<int>(shape.dim(2)));
  image.set_encoded_image_string(encoded);
  return Write(event, step);
}

Status EventWriter::Graph(const std::string& graph_def) {
  proto::Event event;
  event.set_graph_def(graph_def);
  return Write(event, 0);
}

Status EventWriter::Write(proto::Event& event, int64_t step) {
  event.set_wall_time(absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch()));
  event.set_step(step);
  if (event.ByteSizeLong() > INT32_MAX) return ResourceExhausted("a summary may have 2 GiB");
  std::string record;
  AppendRecord(record, event.SerializeAsString());
  const std::lock_guard lock(mutex_);
  if (failure_.ok()) failure_ = file_.Append(record);
  return failure_;
}

}  // namespace runnel
