#pragma once

#include <string>
#include <string_view>

#include "runnel/core/base/status.h"

namespace runnel {

// One process of a cluster.
struct TaskName {
  // Takes "/job:NAME/task:INDEX". The task may be left out for 0, and TensorFlow's "/replica:0"
  // and "/device:CPU:0" may be there.
  static StatusOr<TaskName> Parse(std::string_view device);

  std::string ToString() const;

  friend auto operator<=>(const TaskName&, const TaskName&) = default;

  std::string job;
  int index = 0;
};

}  // namespace runnel
