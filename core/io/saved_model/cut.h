// Cuts a signature at inner layers or tensors.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "runnel/core/io/saved_model/saved_model_reader.h"

namespace runnel {

// Inlines the calls that the signature makes, and returns the one that goes from the choice's
// `inputs` to its `outputs`. What only the rest needs is removed, but for the nodes named in
// `kept`. `variable_names` is as in StoredModel.
StatusOr<StoredSignature> CutSignature(SourceModule& module, const StoredSignature& whole,
                                       const ModelChoice& choice, std::vector<std::string> kept,
                                       const std::map<std::string, std::string>& variable_names);

}  // namespace runnel
