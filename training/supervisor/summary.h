// Event files, which TensorBoard and `runnel inspect` show.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "runnel/cc/graph/scope.h"

namespace runnel {
class EventWriter;
}

namespace runnel::training {

// Each event is in the file when the call returns. Cheap to copy, and thread-safe.
class SummaryWriter {
 public:
  // Discards everything.
  SummaryWriter() = default;

  // Starts a new file in the folder. What earlier files hold from `first_step` on is no longer
  // shown, so that the curves of a resumed job do not double back.
  static StatusOr<SummaryWriter> Create(const std::string& folder, int64_t first_step);

  Status Scalar(const std::string& tag, double value, int64_t step) const;
  // Values that are not finite are left out.
  Status Histogram(const std::string& tag, const Tensor& values, int64_t step) const;
  // It is shown as it is, not as Markdown.
  Status Text(const std::string& tag, const std::string& text, int64_t step) const;
  // A PNG or JPEG file's bytes, as from images::EncodePng. `shape` is [height, width, channels].
  Status Image(const std::string& tag, const std::string& encoded, const Shape& shape,
               int64_t step) const;
  Status Graph(const Scope& scope) const;

 private:
  std::shared_ptr<EventWriter> file_;
};

// A value of the graph to record from time to time, and the way to write it.
struct Summary {
  std::string tag;
  Output value;
  std::function<Status(const SummaryWriter&, const Tensor& value, int64_t step)> write;
};

// Of one number.
Summary ScalarSummary(const std::string& tag, const Output& value);
Summary HistogramSummary(const std::string& tag, const Output& values);
// Of strings, one to a line.
Summary TextSummary(const std::string& tag, const Output& strings);

}  // namespace runnel::training
