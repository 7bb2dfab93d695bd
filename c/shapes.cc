// The shapes of a graph's values, as far as they are known before a run.

#include <algorithm>
#include <set>

#include "runnel/c/graph.h"
#include "runnel/c/status.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/io/graph_def/attr_protos.h"
#include "runnel/core/io/graph_def/importer.h"
#include "runnel/core/io/graph_def/source_ops.h"
#include "runnel/core/io/tensor_proto.h"

namespace runnel::c {
namespace {

// Adds all that `next` leads to.
template <typename T>
void Spread(std::set<T>& marked, std::map<T, std::vector<T>> next) {
  for (std::vector<T> pending(marked.begin(), marked.end()); !pending.empty();) {
    const T from = std::move(pending.back());
    pending.pop_back();
    for (const T& to : next[from]) {
      if (marked.insert(to).second) pending.push_back(to);
    }
  }
}

std::vector<std::string> CalledBy(const SourceNode& node) {
  std::vector<std::string> called;
  for (const auto& [attr, names] : node.functions)
    called.insert(called.end(), names.begin(), names.end());
  return called;
}

// The nodes that neither have nor need anything that Runnel lacks.
std::vector<std::string> SupportedNodes(const SourceModule& module) {
  std::set<std::string> lacking_functions;
  std::map<std::string, std::vector<std::string>> callers;
  for (const auto& [name, function] : module.library) {
    for (const SourceNode& node : function.nodes) {
      if (!node.unsupported.empty()) lacking_functions.insert(name);
      for (const std::string& called : CalledBy(node)) callers[called].push_back(name);
    }
  }
  Spread(lacking_functions, std::move(callers));

  const std::vector<SourceNode>& nodes = module.main.nodes;
  std::set<int> lacking;
  std::map<int, std::vector<int>> users;
  for (int id = 0; id < std::ssize(nodes); ++id) {
    if (!nodes[id].unsupported.empty()) lacking.insert(id);
    for (const std::string& called : CalledBy(nodes[id])) {
      if (lacking_functions.contains(called)) lacking.insert(id);
    }
    for (const SourceEdge input : nodes[id].inputs) users[input.node].push_back(id);
    for (const int control : nodes[id].controls) users[control].push_back(id);
  }
  Spread(lacking, std::move(users));

  std::vector<std::string> names;
  for (int id = 0; id < std::ssize(nodes); ++id) {
    if (!lacking.contains(id)) names.push_back(nodes[id].name + ":0");
  }
  return names;
}

Status InferShapes(const GraphState& state, GraphState::Shapes& shapes) {
  RUNNEL_ASSIGN_OR_RETURN(SourceModule module, state.Read({}));
  if (!module.Unsupported().empty()) {
    RUNNEL_ASSIGN_OR_RETURN(module, state.Read({.wanted = SupportedNodes(module)}));
  }
  Graph graph;
  RUNNEL_ASSIGN_OR_RETURN(
      const ImportedNodes nodes,
      ImportModule(std::move(module), graph, [](const std::string& name) { return name; }));
  for (const auto& [name, node] : nodes) {
    for (const ValueInfo& output : node->outputs) shapes[name].push_back(output.shape);
  }
  return OkStatus();
}

StatusOr<Shape> ShapeOf(GraphState& state, TF_Output output) {
  RUNNEL_RETURN_IF_ERROR(CheckOutput(state, output));
  const proto::NodeDef& node = *output.oper->node;
  Shape shape = Shape::UnknownRank();
  const proto::AttrValue* const recorded = FindAttr(node, "_output_shapes");
  if (recorded != nullptr && output.index < recorded->list().shape_size()) {
    RUNNEL_ASSIGN_OR_RETURN(shape, ShapeFromProto(recorded->list().shape(output.index)));
  }
  const auto merged = [&](const Shape& other) {
    return shape.IsCompatibleWith(other) ? MergeShapes(shape, other) : other;
  };
  // Most programs ask only about these. What a scalar's shape means depends on the version.
  if (const proto::AttrValue* declared = FindAttr(node, "shape");
      IsPlaceholderOp(node.op()) && declared != nullptr && declared->shape().dim_size() > 0) {
    RUNNEL_ASSIGN_OR_RETURN(const Shape own, ShapeFromProto(declared->shape()));
    return merged(own);
  }
  const std::lock_guard lock(state.mutex);
  // A fault in one part of the graph leaves shapes unknown. A run that needs that part reports it.
  if (!std::exchange(state.has_shapes, true)) InferShapes(state, state.shapes).IgnoreError();
  const auto inferred = state.shapes.find(node.name());
  if (inferred == state.shapes.end() || output.index >= std::ssize(inferred->second)) return shape;
  return merged(inferred->second[output.index]);
}

}  // namespace
}  // namespace runnel::c

namespace c = runnel::c;

int TF_GraphGetTensorNumDims(TF_Graph* graph, TF_Output output, TF_Status* status) {
  return c::ReportOr(runnel::Shape::UnknownRank(), status,
                     [&] { return c::ShapeOf(*graph->state, output); })
      .rank();
}

void TF_GraphGetTensorShape(TF_Graph* graph, TF_Output output, int64_t* dims, int num_dims,
                            TF_Status* status) {
  c::Report(status, [&]() -> runnel::Status {
    RUNNEL_ASSIGN_OR_RETURN(const runnel::Shape shape, c::ShapeOf(*graph->state, output));
    if (shape.rank() != num_dims)
      return runnel::InvalidArgument("the shape ", shape, " does not have the rank ", num_dims);
    std::ranges::copy(shape.dims(), dims);
    return runnel::OkStatus();
  });
}
