// Matches the names of columns, and makes them fit for an export's signature.

#pragma once

#include <span>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "runnel/core/base/status.h"

namespace runnel::trees {

// Finds names as they are spelled or, where that is not ambiguous, in another letter case. Last
// it tries underscores for their spaces, as LightGBM stores names.
class NameIndex {
 public:
  explicit NameIndex(std::vector<std::string> names);

  // Its place, or -1.
  int Find(std::string_view name) const;

  // For names of columns. The error names each that is absent, and suggests what was meant.
  StatusOr<std::vector<int>> FindColumns(std::span<const std::string> wanted) const;

 private:
  std::string Suggestion(const std::string& name) const;

  std::vector<std::string> names_;
  absl::flat_hash_map<std::string, int> exact_;
  // These have -1 for one that several names share.
  absl::flat_hash_map<std::string, int> in_lower_case_;
  absl::flat_hash_map<std::string, int> with_underscores_;
};

// A key of a signature for each name. TensorFlow makes a Python parameter of each key, and refuses
// the model if that is no identifier or two are alike. Only such names are changed.
std::vector<std::string> SignatureKeys(std::span<const std::string> names);

}  // namespace runnel::trees
