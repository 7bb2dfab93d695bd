#include "runnel/core/io/events/event_reader.h"

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/io/tensor_proto.h"
#include "runnel/core/io/tfrecord/records.h"
#include "runnel/core/proto/event.pb.h"

namespace runnel {
namespace {

void DropFrom(int64_t step, std::vector<ScalarPoint>& curve) {
  while (!curve.empty() && curve.back().step >= step) curve.pop_back();
}

StatusOr<double> NumberIn(const proto::Summary::Value& value) {
  if (value.has_simple_value()) return value.simple_value();
  int64_t spare_bytes = sizeof(double);
  RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, TensorFromProto(value.tensor(), spare_bytes));
  RUNNEL_ASSIGN_OR_RETURN(tensor, tensor.ConvertTo(DType::kDouble));
  return tensor.scalar<double>();
}

Status AddValue(const proto::Summary::Value& value, int64_t step, EventLog& log) {
  std::string kind = value.has_simple_value() ? "scalars"
                     : value.has_histo()      ? "histograms"
                     : value.has_image()      ? "images"
                                              : value.metadata().plugin_data().plugin_name();
  // Only a tag's first event need say what it is.
  if (kind.empty() && log.scalars.contains(value.tag())) kind = "scalars";
  if (kind != "scalars") {
    log.others.emplace(value.tag(), kind);
    return OkStatus();
  }
  RUNNEL_ASSIGN_OR_RETURN(const double number, NumberIn(value));
  std::vector<ScalarPoint>& curve = log.scalars[value.tag()];
  DropFrom(step, curve);
  curve.push_back({step, number});
  return OkStatus();
}

Status AddFile(const std::string& path, EventLog& log) {
  RUNNEL_ASSIGN_OR_RETURN(RecordReader reader, RecordReader::Open(path));
  proto::Event event;
  while (true) {
    const StatusOr<std::optional<std::string_view>> next = reader.Next();
    if (!next.ok()) return reader.ends_early() ? OkStatus() : next.status();
    const std::optional<std::string_view>& record = *next;
    if (!record) return OkStatus();
    RUNNEL_RETURN_IF_ERROR(ParseBinaryMessage(*record, event).WithContext(path));
    log.has_graph |= event.has_graph_def();
    if (event.session_log().status() == proto::SessionLog::START) {
      for (auto& [tag, curve] : log.scalars) DropFrom(event.step(), curve);
    }
    for (const proto::Summary::Value& value : event.summary().value())
      RUNNEL_RETURN_IF_ERROR(AddValue(value, event.step(), log).WithContext(path));
  }
}

}  // namespace

bool IsEventFile(const std::string& path) {
  return BaseName(path).find("tfevents") != std::string::npos && !IsFolder(path);
}

StatusOr<std::vector<std::string>> EventFilesIn(const std::string& folder) {
  RUNNEL_ASSIGN_OR_RETURN(std::vector<std::string> paths, ListFolder(folder));
  std::erase_if(paths, [](const std::string& name) { return name.starts_with('.'); });
  for (std::string& path : paths) path = JoinPath(folder, path);
  std::erase_if(paths, [](const std::string& path) { return !IsEventFile(path); });
  std::ranges::sort(paths);
  return paths;
}

StatusOr<EventLog> ReadEvents(const std::vector<std::string>& paths) {
  EventLog log;
  for (const std::string& path : paths) RUNNEL_RETURN_IF_ERROR(AddFile(path, log));
  std::erase_if(log.scalars, [](const auto& entry) { return entry.second.empty(); });
  return log;
}

}  // namespace runnel
