// Writes SavedModels and GraphDefs.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runnel/core/graph/graph.h"
#include "runnel/core/graph/resource_nodes.h"

namespace runnel {

// A function whose arguments and results have names.
struct NamedFunction {
  FunctionBody body;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

struct SavedVariable {
  // Its VarHandleOp, in any of the functions.
  const Node* handle;
  Tensor value;
  bool trainable;
};

struct SavedTable {
  // The node of its handle, in any of the functions.
  const Node* handle;
  Tensor keys;
  Tensor values;
};

struct ModelToSave {
  std::map<std::string, NamedFunction> signatures;
  // Its targets run once, after the variables are restored and the tables filled.
  std::optional<FunctionBody> initializer;
  // One for each VarHandleOp in those. Several may be for one variable.
  std::vector<SavedVariable> variables;
  // Each table once. Its contents become constants of the op that runs when the model is loaded.
  std::vector<SavedTable> tables;
};

// It has the form that TensorFlow 1 wrote, which every later version loads. It replaces any
// earlier model in the folder in one step.
Status WriteSavedModel(const std::string& folder, const ModelToSave& model);

// As text if the path ends in ".pbtxt". The inputs and the outputs are nodes of their names.
Status WriteGraphDef(const std::string& path, const NamedFunction& function);

struct GraphBytes {
  std::string binary;
  std::string text;
};

// Every node of a graph as a GraphDef, for people and for TensorBoard. Large constants are left
// empty.
StatusOr<GraphBytes> WriteWholeGraph(const std::shared_ptr<const Graph>& graph);

}  // namespace runnel
