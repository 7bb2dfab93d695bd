// Adds an ONNX model, or a part of one, to a graph.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "runnel/cc/graph/scope.h"
#include "runnel/core/io/onnx/stored_model.h"

namespace runnel::onnx {

// As in LoadOptions.
struct Selection {
  std::vector<std::string> inputs = {};
  std::vector<std::string> outputs = {};
  std::vector<std::string> trainable = {};
};

struct ImportedModel {
  // By their names in the file. The inputs are placeholders.
  std::map<std::string, Output> inputs;
  std::map<std::string, Output> outputs;
  // A VarHandleOp for each trainable weight, with the value that it is yet to be given.
  std::vector<Output> variables;
  std::vector<Tensor> initial_values;
};

// The scope must be a graph's root. If Runnel lacks anything that the outputs need, the error is
// UNIMPLEMENTED and lists it all.
StatusOr<ImportedModel> ImportModel(const Scope& scope, const StoredModel& model,
                                    const Selection& selection = {});

}  // namespace runnel::onnx
