// The safetensors format: the length of a JSON header, the header, and each tensor's bytes.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "runnel/core/io/onnx/stored_tensor.h"

namespace runnel::safetensors {

// Elements are laid out as in ONNX's files, so onnx::Decode gives their values.
using StoredTensors = std::map<std::string, onnx::StoredTensor>;

// Maps the tensors of a file, or of all the shards of an index, whose name ends in ".json". A
// folder stands for its WeightsFileIn. Shards are found by PathBeside. Errors name the file.
StatusOr<StoredTensors> Map(const std::string& path,
                            const std::vector<std::string>& readable_folders = {});

// "model.safetensors" or "model.safetensors.index.json", whichever the folder has.
StatusOr<std::string> WeightsFileIn(const std::string& folder);

// Replaces the file in one step.
Status Write(const std::string& path, const std::map<std::string, Tensor>& tensors,
             const std::map<std::string, std::string>& metadata = {});

}  // namespace runnel::safetensors
