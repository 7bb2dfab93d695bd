// Reads the float model, and guards the place of the new one.

#pragma once

#include <string>

#include "runnel/cc/models/model.h"
#include "runnel/core/io/onnx/stored_model.h"

namespace runnel::onnx::quantizer {

// Of any format. It fails unless Runnel can run the model, and nothing in it is quantized.
StoredModel ReadFloatModel(const std::string& path, const LoadOptions& options);

// Fails if `out` cannot be written, or holds something that must not be lost.
void CheckDestination(const std::string& out, const std::string& path, const StoredModel& model);

// Of a SavedModel's folder, or of a file and the model's external data. 0 for a pipe or a device.
int64_t BytesOnDisk(const std::string& path, const std::vector<std::string>& data_files);

}  // namespace runnel::onnx::quantizer
