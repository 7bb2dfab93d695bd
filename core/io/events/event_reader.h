// Reads the event files that Runnel and TensorFlow write, as TensorBoard would show them.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel {

struct ScalarPoint {
  int64_t step;
  double value;
};

struct EventLog {
  // By tag. The steps rise: what a resumed run did again replaces what was there.
  std::map<std::string, std::vector<ScalarPoint>> scalars;
  // The kind of each other tag, such as "histograms".
  std::map<std::string, std::string> others;
  bool has_graph = false;
};

bool IsEventFile(const std::string& path);

// The paths of those directly in the folder, oldest first.
StatusOr<std::vector<std::string>> EventFilesIn(const std::string& folder);

// A file may end inside a record, as when its writer was killed or is still at work.
StatusOr<EventLog> ReadEvents(const std::vector<std::string>& paths);

}  // namespace runnel
