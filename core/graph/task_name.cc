#include "runnel/core/graph/task_name.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "runnel/core/base/errors.h"

namespace runnel {

StatusOr<TaskName> TaskName::Parse(std::string_view device) {
  const auto is_letter = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; };
  TaskName name;
  bool is_valid = device.starts_with('/');
  for (std::string_view part : absl::StrSplit(device, '/', absl::SkipEmpty())) {
    if (absl::ConsumePrefix(&part, "job:")) {
      is_valid &= name.job.empty() && std::ranges::all_of(part, is_letter);
      name.job = part;
    } else if (absl::ConsumePrefix(&part, "task:")) {
      is_valid &= absl::SimpleAtoi(part, &name.index) && name.index >= 0;
    } else {
      absl::ConsumePrefix(&part, "device:");
      is_valid &= part == "replica:0" || absl::EqualsIgnoreCase(part, "cpu:0");
    }
  }
  if (is_valid && !name.job.empty()) return name;
  return InvalidArgument("'", device, "' is not a device such as /job:ps/task:0");
}

std::string TaskName::ToString() const { return absl::StrCat("/job:", job, "/task:", index); }

}  // namespace runnel
