#include "runnel/core/io/graph_def/importer.h"

#include <algorithm>

#include <absl/strings/str_join.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/io/graph_def/graph_reader.h"
#include "runnel/core/io/graph_def/legacy.h"

namespace runnel {
namespace {

// Converts each function that is called, and measures it before anything is built.
class Preparer {
 public:
  explicit Preparer(SourceModule& module) : module_(module) {}

  using Size = ExpandedSize;

  StatusOr<Size> Prepare(SourceFunction& function, int depth) {
    if (depth > kMaxNesting) return TooDeeplyNested();
    RUNNEL_RETURN_IF_ERROR(ConvertAliases(function));
    RUNNEL_RETURN_IF_ERROR(ConvertReferences(function));
    RUNNEL_RETURN_IF_ERROR(ConvertLoops(function, module_));
    RUNNEL_RETURN_IF_ERROR(ConvertBranches(function, module_));
    Size size;
    for (const SourceNode& node : function.nodes) {
      if (node.op == kRemovedOp) continue;
      ++size.nodes;
      for (const auto& [attr, names] : node.functions) {
        for (const std::string& name : names) {
          RUNNEL_ASSIGN_OR_RETURN(const Size called, PrepareOnce(name, depth + 1));
          size.AddCall(attr, called);
        }
      }
      RUNNEL_RETURN_IF_ERROR(size.Check());
    }
    return depth + size.depth > kMaxNesting ? StatusOr<Size>(TooDeeplyNested()) : size;
  }

  // The sum of the expanded sizes of the functions that were called.
  int64_t NodesOfCalled() const {
    int64_t nodes = 0;
    for (const auto& [name, size] : sizes_) nodes += size.value_or(Size()).nodes;
    return nodes;
  }

 private:
  StatusOr<Size> PrepareOnce(const std::string& name, int depth) {
    const auto [known, is_new] = sizes_.try_emplace(name);
    std::optional<Size>& size = known->second;
    if (is_new) {
      RUNNEL_ASSIGN_OR_RETURN(size, Prepare(module_.library.at(name), depth));
    }
    if (size) return *size;
    return Unimplemented("the function '", name, "' calls itself");
  }

  SourceModule& module_;
  // Without a value while the function is being prepared.
  std::map<std::string, std::optional<Size>> sizes_;
};

// Sets the types and the lengths that are missing. A list of unknown length takes all it can.
void BindToInputs(const OpDef& op, std::span<const Endpoint> inputs, Attrs& attrs) {
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    const ArgDef& arg = op.inputs[i];
    const size_t most = inputs.size() - std::min(inputs.size(), op.inputs.size() - i - 1);
    if (!arg.number_attr.empty() && !attrs.Find(arg.number_attr))
      attrs.Set(arg.number_attr, static_cast<int64_t>(most));
    if (!arg.type_list_attr.empty() && !attrs.Find(arg.type_list_attr))
      attrs.Set(arg.type_list_attr, DTypesOf(inputs.first(most)));
    if (!arg.type_attr.empty() && !attrs.Find(arg.type_attr) && !inputs.empty())
      attrs.Set(arg.type_attr, inputs[0].info().dtype);
    inputs = inputs.subspan(std::min<size_t>(arg.Size(attrs), inputs.size()));
  }
}

class Builder {
 public:
  explicit Builder(const SourceModule& module) : module_(module) {}

  // `built` has a place for each node, and holds the arguments already.
  Status AddNodes(const SourceFunction& function, Graph& graph, std::vector<const Node*>& built,
                  FunctionRef<std::string(const std::string&)> claim_name) {
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> order, TopologicalOrder(function));
    for (const int id : order) {
      if (built[id] != nullptr) continue;
      const SourceNode& node = function.nodes[id];
      auto def = std::make_shared<NodeDef>();
      def->name = claim_name(node.lost_gradient.empty() ? node.name : node.name + "/_forward");
      RUNNEL_ASSIGN_OR_RETURN(def->op, FindOp(node.op));
      const StatusOr<std::vector<Endpoint>> inputs = Values(function, built, node.inputs);
      RUNNEL_RETURN_IF_ERROR(
          def->Blame(inputs.ok() ? SetAttrs(node, *inputs, *def) : inputs.status()));
      std::vector<const Node*> controls(node.controls.size());
      std::ranges::transform(node.controls, controls.begin(),
                             [&](int control) { return built[control]; });
      RUNNEL_ASSIGN_OR_RETURN(built[id],
                              graph.AddNode(std::move(def), *inputs, std::move(controls)));
      if (node.lost_gradient.empty() || built[id]->outputs.empty()) continue;
      RUNNEL_ASSIGN_OR_RETURN(built[id], PreventGradients(node, *built[id], graph, claim_name));
    }
    return OkStatus();
  }

  // `given` has the types of the values that the function is called with.
  StatusOr<FunctionPtr> Build(const SourceFunction& source, const std::vector<DType>& given) {
    if (source.arguments.size() != given.size())
      return InvalidArgument("it takes ", source.arguments.size(), " values, but is given ",
                             given.size());
    const auto graph = std::make_shared<Graph>();
    FunctionBody function = {.graph = graph, .arguments = {}, .results = {}, .targets = {}};
    std::vector<const Node*> built(source.nodes.size());
    for (size_t i = 0; i < given.size(); ++i) {
      const SourceNode& argument = source.nodes[source.arguments[i]];
      ValueInfo info = {.dtype = given[i]};
      if (argument.attrs.Find("T")) info.dtype = argument.attrs.Get<DType>("T");
      if (argument.attrs.Find("shape")) info.shape = argument.attrs.Get<Shape>("shape");
      function.arguments.push_back(graph->AddArgument(argument.name, std::move(info)));
      built[source.arguments[i]] = function.arguments.back().node;
    }
    RUNNEL_RETURN_IF_ERROR(
        AddNodes(source, *graph, built, [](const std::string& name) { return name; }));
    RUNNEL_ASSIGN_OR_RETURN(function.results, Values(source, built, source.results));
    for (const int target : source.targets) {
      if (built[target] != nullptr) function.targets.push_back(built[target]);
    }
    return std::make_shared<const FunctionBody>(std::move(function));
  }

 private:
  // A node with the same outputs, through which differentiating is an error.
  static StatusOr<const Node*> PreventGradients(
      const SourceNode& source, const Node& forward, Graph& graph,
      FunctionRef<std::string(const std::string&)> claim_name) {
    std::vector<Endpoint> outputs = OutputsOf(forward);
    for (Endpoint& output : outputs) {
      if (!IsFloating(output.info().dtype) && !IsComplex(output.info().dtype)) continue;
      const Attrs attrs = {{"T", output.info().dtype}, {"message", source.lost_gradient}};
      const std::string name = claim_name(absl::StrCat(source.name, "/_output_", output.index));
      RUNNEL_ASSIGN_OR_RETURN(
          const Node* barrier,
          graph.AddNode(std::make_shared<NodeDef>(name, *FindOp("PreventGradient"), attrs),
                        {output}));
      output = {barrier};
    }
    const Attrs attrs = {{"T", DTypesOf(outputs)}};
    return graph.AddNode(
        std::make_shared<NodeDef>(claim_name(source.name), *FindOp("IdentityN"), attrs), outputs);
  }

  static StatusOr<std::vector<Endpoint>> Values(const SourceFunction& function,
                                                const std::vector<const Node*>& built,
                                                std::span<const SourceEdge> edges) {
    std::vector<Endpoint> values;
    for (const auto [node, index] : edges) {
      if (built[node] == nullptr || index >= built[node]->num_outputs())
        return InvalidArgument("'", function.nodes[node].name, "' has no output ", index);
      values.push_back({built[node], index});
    }
    return values;
  }

  Status SetAttrs(const SourceNode& node, std::span<const Endpoint> inputs, NodeDef& def) {
    Attrs attrs = node.attrs;
    BindToInputs(*def.op, inputs, attrs);
    // A branch does not get the value that chooses it.
    const auto arguments = inputs.subspan(def.op->inputs.size() > 1 && !inputs.empty() ? 1 : 0);
    for (const auto& [attr, names] : node.functions) {
      std::vector<FunctionPtr> functions;
      for (const std::string& name : names) {
        RUNNEL_ASSIGN_OR_RETURN(functions.emplace_back(), FunctionNamed(name, DTypesOf(arguments)));
      }
      attrs.Set(attr, def.op->FindAttr(attr)->kind == AttrKind::kFunction
                          ? AttrValue(functions.at(0))
                          : AttrValue(functions));
      if (def.op->FindAttr("Tout") && !attrs.Find("Tout") && !functions.empty())
        attrs.Set("Tout", DTypesOf(functions[0]->results));
    }
    RUNNEL_ASSIGN_OR_RETURN(def.attrs, def.op->CompleteAttrs(std::move(attrs)));
    return OkStatus();
  }

  // An argument that does not declare its type takes that of the first call.
  StatusOr<FunctionPtr> FunctionNamed(const std::string& name, const std::vector<DType>& given) {
    if (const auto known = functions_.find(name); known != functions_.end()) return known->second;
    StatusOr<FunctionPtr> function = Build(module_.library.at(name), given);
    RUNNEL_RETURN_IF_ERROR(function.status().WithContext(absl::StrCat("function '", name, "'")));
    return functions_[name] = *function;
  }

  const SourceModule& module_;
  std::map<std::string, FunctionPtr> functions_;
};

}  // namespace

StatusOr<ImportedNodes> ImportModule(SourceModule module, Graph& graph,
                                     FunctionRef<std::string(const std::string&)> claim_name) {
  if (const std::set<std::string> lacking = module.Unsupported(); !lacking.empty())
    return Unimplemented("it needs what Runnel does not support: ", absl::StrJoin(lacking, ", "));
  RUNNEL_RETURN_IF_ERROR(Preparer(module).Prepare(module.main, 0).status());
  std::vector<const Node*> built(module.main.nodes.size());
  RUNNEL_RETURN_IF_ERROR(Builder(module).AddNodes(module.main, graph, built, claim_name));
  ImportedNodes nodes;
  for (size_t id = 0; id < built.size(); ++id) {
    if (built[id] != nullptr) nodes.emplace(module.main.nodes[id].name, built[id]);
  }
  return nodes;
}

StatusOr<FunctionBody> ParseFunction(std::string_view bytes) {
  RUNNEL_ASSIGN_OR_RETURN(SourceModule module, ParseVerbatimGraph(bytes));
  if (const std::set<std::string> lacking = module.Unsupported(); !lacking.empty())
    return Unimplemented("the server lacks ", absl::StrJoin(lacking, ", "));
  Preparer preparer(module);
  RUNNEL_ASSIGN_OR_RETURN(ExpandedSize size, preparer.Prepare(module.main, 0));
  // Building each function infers all that it calls, so this bounds the work for one request.
  size.nodes += preparer.NodesOfCalled();
  RUNNEL_RETURN_IF_ERROR(size.Check());

  std::vector<DType> dtypes;
  for (const int id : module.main.arguments) {
    const SourceNode& argument = module.main.nodes[id];
    if (!argument.attrs.Find("T"))
      return Unimplemented("the server lacks the type of '", argument.name, "'");
    dtypes.push_back(argument.attrs.Get<DType>("T"));
  }
  RUNNEL_ASSIGN_OR_RETURN(const FunctionPtr function, Builder(module).Build(module.main, dtypes));
  return *function;
}

StatusOr<const Node*> FindNode(const ImportedNodes& nodes, std::string_view name) {
  if (const auto found = nodes.find(std::string(SplitValueName(name).first)); found != nodes.end())
    return found->second;
  return InvalidArgument("'", name,
                         "' is inside a branch or a loop, where it cannot be fed or fetched");
}

StatusOr<Endpoint> FindValue(const ImportedNodes& nodes, std::string_view name) {
  RUNNEL_ASSIGN_OR_RETURN(const Node* node, FindNode(nodes, name));
  const int index = SplitValueName(name).second;
  if (index < node->num_outputs()) return Endpoint{node, index};
  return InvalidArgument("'", node->name(), "' has ", node->num_outputs(), " outputs, so '", name,
                         "' is not a value");
}

}  // namespace runnel
