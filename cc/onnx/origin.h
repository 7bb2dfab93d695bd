// What lets a loaded ONNX model be written back as it was, with new weights.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runnel/core/graph/graph.h"
#include "runnel/core/io/onnx/stored_model.h"

namespace runnel::onnx {

// Of the function that Model::function() calls.
struct OnnxOrigin : FunctionOrigin {
  std::shared_ptr<const StoredModel> model;
  // The values of the model's graph that the function's arguments and results stand for. An
  // argument that is a variable's handle stands for an initializer.
  std::vector<std::string> arguments;
  std::vector<std::string> results;
};

}  // namespace runnel::onnx
