// Writes SavedModels and GraphDefs.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runnel/core/graph/graph.h"
#include "runnel/core/io/models/resource_names.h"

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

struct ModelToSave {
  std::map<std::string, NamedFunction> signatures;
  // Its targets run once, after the variables are restored.
  std::optional<FunctionBody> initializer;
  // One for each VarHandleOp in those. Several may be for one variable.
  std::vector<SavedVariable> variables;
};

// It has the form that TensorFlow 1 wrote, which every later version loads. The new files are
// complete before any of an earlier model in the folder is touched.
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
