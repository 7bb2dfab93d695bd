// Writes TensorBoard's event files.

#pragma once

#include <mutex>
#include <string>

#include "runnel/core/base/file.h"
#include "runnel/core/framework/tensor.h"

namespace runnel {

namespace proto {
class Event;
}

// Each event reaches the file at once. Thread-safe.
class EventWriter {
 public:
  // Starts a file whose name sorts after those in the folder, and tells readers to drop what those
  // hold from `first_step` on.
  static StatusOr<std::unique_ptr<EventWriter>> Create(const std::string& folder,
                                                       int64_t first_step);
  explicit EventWriter(File file) : file_(std::move(file)) {}

  Status Scalar(const std::string& tag, double value, int64_t step);
  // Values that are not finite are left out.
  Status Histogram(const std::string& tag, const Tensor& values, int64_t step);
  Status Text(const std::string& tag, const Tensor& strings, int64_t step);
  // `shape` is [height, width, channels].
  Status Image(const std::string& tag, const std::string& encoded, const Shape& shape,
               int64_t step);
  Status Graph(const std::string& graph_def);

 private:
  Status Write(proto::Event& event, int64_t step);

  std::mutex mutex_;
  File file_;
  // Nothing may follow half a record.
  Status failure_;
};

}  // namespace runnel
