// Writes ONNX files, straight from the tensors' memory.

#pragma once

#include <cstdint>
#include <string>

#include "runnel/core/io/onnx/stored_model.h"

namespace runnel::onnx {

// If the file would have more than `max_bytes`, by default protobuf's limit, the large tensors go
// to "PATH.data" beside it. While an earlier model has that name they go to "PATH.1.data", and so
// on, and the replaced model's is removed last. So at any moment, and after a kill, the path has a
// whole model with its own data, and one that is mapped from there stays valid.
Status WriteModel(const std::string& path, const StoredModel& model, int64_t max_bytes = INT32_MAX);

}  // namespace runnel::onnx
