// Reads the model files of XGBoost and LightGBM.

#pragma once

#include <cstdint>
#include <string_view>

#include "runnel/trees/stored_forest.h"

namespace runnel::trees {

inline constexpr int64_t kMaxImportedBytes = 1 << 30;

// The first bytes tell the format. A model whose predictions Runnel cannot give is UNIMPLEMENTED, a
// damaged one DATA_LOSS, and a file of another kind INVALID_ARGUMENT.
StatusOr<StoredForest> ImportForest(std::string_view bytes);

}  // namespace runnel::trees
