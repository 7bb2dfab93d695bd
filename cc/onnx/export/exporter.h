// Turns a function into an ONNX model. Calls of loaded ONNX models become their original nodes, and
// all other ops go through the rules.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "runnel/core/graph/graph.h"
#include "runnel/core/io/onnx/stored_model.h"

namespace runnel::onnx {

struct ExportedVariable {
  Tensor value;
  bool is_trainable;
};

struct ExportRequest {
  FunctionBody function;
  // The names of its arguments and results.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  // By their resource names.
  std::map<std::string, ExportedVariable> variables = {};
  // These two are as in OnnxExportOptions.
  int64_t opset = 0;
  std::map<std::string, std::string> metadata = {};
};

// If any op cannot be written, the error is UNIMPLEMENTED and lists them all.
StatusOr<StoredModel> ExportModel(const ExportRequest& request);

}  // namespace runnel::onnx
