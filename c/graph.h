// A C graph is the GraphDefs that were imported, as they are. So it can be inspected whatever ops
// it has, and a session reads from it only what a run needs.

#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "runnel/c/c_api.h"
#include "runnel/core/framework/op_def.h"
#include "runnel/core/io/graph_def/graph_reader.h"
#include "runnel/core/proto/graph.pb.h"

namespace runnel::c {
struct GraphState;
}

struct TF_Operation {
  struct Consumer {
    int output;
    TF_Input input;
  };

  const runnel::c::GraphState* graph = nullptr;
  const runnel::proto::NodeDef* node = nullptr;
  // Null for an op that Runnel lacks, and for a call to a function by its name.
  const runnel::OpDef* op = nullptr;
  // Set for such a call.
  const runnel::proto::FunctionDef* function = nullptr;
  int num_outputs = 0;
  std::vector<TF_Output> inputs;
  std::vector<Consumer> consumers;
  std::vector<TF_Operation*> control_inputs;
  std::vector<TF_Operation*> control_outputs;
};

struct TF_Graph {
  std::shared_ptr<runnel::c::GraphState> state;
};

namespace runnel::c {

struct GraphState {
  using Shapes = std::unordered_map<std::string, std::vector<Shape>>;

  // Adds all the nodes or none, and returns their operations by the names that they had.
  // `must_have` lists outputs, or with the index -1 nodes, without which it fails.
  StatusOr<std::map<std::string, TF_Operation*>> Import(
      proto::GraphDef added, const std::string& prefix = "",
      const std::vector<std::pair<std::string, int>>& must_have = {});

  // Of `message`, with the large constants shared. The caller holds the mutex.
  StatusOr<SourceModule> Read(Selection selection) const;

  std::mutex mutex;
  // Nodes and functions stay where they are as it grows.
  const std::shared_ptr<proto::GraphDef> message = std::make_shared<proto::GraphDef>();
  std::vector<std::unique_ptr<TF_Operation>> operations;
  std::unordered_map<std::string_view, TF_Operation*> by_name;
  // Over the bytes of `message`, so that all runs share one copy, and one packed form.
  std::map<std::string, Tensor> constants;
  // Of each node's outputs. They are inferred when one is first asked for.
  Shapes shapes;
  bool has_shapes = false;
};

// INVALID_ARGUMENT unless the operation is the graph's.
Status CheckOperation(const GraphState& graph, const TF_Operation* oper);
// OUT_OF_RANGE unless it also has that output.
Status CheckOutput(const GraphState& graph, TF_Output output);

// How many tensors an input or an output of the operation's op stands for.
int SizeOfArg(const TF_Operation& oper, const ArgDef& arg);

// The attribute that the node has, or else the op's default, which is put in `spare`. Null if there
// is neither.
const proto::AttrValue* AttrOrDefault(const TF_Operation& oper, std::string_view name,
                                      proto::NodeDef& spare);

}  // namespace runnel::c
