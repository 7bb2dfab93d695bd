// Reads ONNX files. Their tensors are mapped, not copied.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/io/onnx/stored_model.h"

namespace runnel::onnx {

// Whether the path is a file whose name ends in ".onnx", or that begins as such a file does.
bool IsOnnxFile(const std::string& path);

// External data may be in the model's folder, or behind a link from there into `readable_folders`.
// Errors name the file.
StatusOr<StoredModel> ReadModel(const std::string& path,
                                const std::vector<std::string>& readable_folders = {});

// From bytes, which are copied. It can have no external data.
StatusOr<StoredModel> ParseModel(std::string_view bytes);

}  // namespace runnel::onnx
