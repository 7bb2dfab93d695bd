// A file may write a number or a date in either of two conventions. Some cells fit only one, and so
// tell how to read those that fit both.

#pragma once

#include <optional>
#include <string>

#include "runnel/core/base/status.h"
#include "runnel/training/tables/occurrence.h"

namespace runnel::trees {

struct Readings {
  // The occurrence that such a cell would be, or null if it tells nothing.
  Occurrence* For(std::optional<double> first, std::optional<double> second) {
    if (first == second) return nullptr;
    return first && second ? &either : &only[first ? 0 : 1];
  }

  void Merge(const Readings& other) {
    for (const int i : {0, 1}) {
      if (!only[i].exists()) only[i] = other.only[i];
    }
    if (!either.exists()) either = other.either;
  }

  bool is_told() const { return only[0].exists() || only[1].exists(); }

  // Whether the file follows the second convention. `remedy` ends an error.
  StatusOr<bool> IsSecond(const std::string& remedy) const {
    if (only[0].exists() && only[1].exists())
      return Status(StatusCode::kInvalidArgument,
                    only[0].ToString() + ", but " + only[1].ToString() + "; " + remedy);
    if (either.exists() && !is_told())
      return Status(StatusCode::kInvalidArgument,
                    either.ToString() + ", which can be read in two ways; " + remedy);
    return only[1].exists();
  }

  Occurrence only[2];
  Occurrence either;
};

}  // namespace runnel::trees
