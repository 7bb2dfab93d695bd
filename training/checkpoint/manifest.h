// The entries of a checkpoint that are Runnel's own. No variable's name begins as theirs do.

#pragma once

#include <string>
#include <string_view>

#include "runnel/cc/variables/job_state.h"

namespace runnel::training {

// A string of JSON. A checkpoint whose names say it all has none.
inline constexpr const char* kManifestEntry = "_runnel/manifest";
// An int64 matrix, with a stream's number and its position in each row.
inline constexpr const char* kRandomPositionsEntry = "_runnel/random_positions";

// Owners are numbered afresh, so that the text does not depend on which came first.
std::string EncodeManifest(const internal::Manifest& manifest);
// DATA_LOSS if it is not what that wrote.
StatusOr<internal::Manifest> DecodeManifest(std::string_view text);

// The owners' numbers, by kind and then in order of creation.
std::vector<int> InOrderOfCreation(const internal::Manifest& manifest);

}  // namespace runnel::training
