// The ONNX model that ExportOnnx writes.

#pragma once

#include "runnel/cc/models/export.h"
#include "runnel/cc/models/exported_model.h"
#include "runnel/core/io/onnx/stored_model.h"

namespace runnel::internal {

// Of the model's default signature.
StatusOr<onnx::StoredModel> OnnxModelOf(const ModelToSave& model, const OnnxExportOptions& options);

}  // namespace runnel::internal
