// Collects several errors into one Status.

#pragma once

#include <optional>
#include <string>

#include <absl/strings/str_replace.h>

#include "runnel/core/base/status.h"

namespace runnel::trees {

// Gathers what is wrong with a table, so that one run tells all of it.
class Problems {
 public:
  // Success is none.
  void Add(const Status& problem) {
    if (problem.ok()) return;
    if (code_) lines_ += '\n';
    lines_ += absl::StrReplaceAll(problem.message(), {{"\n", "\\n"}});
    code_ = code_.value_or(problem.code());
  }

  // With the code of the first, and a line for each.
  Status status() const { return code_ ? Status(*code_, lines_) : OkStatus(); }

 private:
  std::optional<StatusCode> code_;
  std::string lines_;
};

}  // namespace runnel::trees
