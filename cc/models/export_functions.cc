// Exports Functions, with the eager variables and tables that they use.

#include <algorithm>
#include <set>

#include "runnel/cc/eager/function_state.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/models/export.h"
#include "runnel/cc/models/exported_model.h"
#include "runnel/cc/variables/resource_store.h"
#include "runnel/cc/variables/variable_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/graph/intermediates.h"
#include "runnel/core/io/saved_model/model_writer.h"
#include "runnel/core/runtime/eager_context.h"

namespace runnel {
namespace {

using internal::FunctionState;
using internal::GraphAccess;
using internal::ScopeState;

class FunctionExporter {
 public:
  explicit FunctionExporter(const Scope& scope) : scope_(scope) {}

  Status Add(const std::string& key, const Function& function) {
    FunctionState& state = FunctionState::Of(function);
    const FunctionOptions& options = state.options();
    if (!options.inputs)
      return InvalidArgument("the Function must declare its inputs in its options");
    RUNNEL_ASSIGN_OR_RETURN(const auto trace, state.TraceFor(scope_, nullptr));
    NamedFunction& named = model_.signatures[key];
    RUNNEL_ASSIGN_OR_RETURN(named.body, trace->Bind([&](Graph& graph, const Output& value) {
      return StandIn(graph, value);
    }));
    // A gradient taken since it was traced may have added nodes to its branches and loops.
    RUNNEL_ASSIGN_OR_RETURN(named.body, ExposeIntermediates(named.body));
    for (const InputSpec& input : *options.inputs) named.inputs.push_back(input.name);
    named.outputs = options.outputs;
    for (size_t i = 0; options.outputs.empty() && i < named.body.results.size(); ++i)
      named.outputs.push_back(absl::StrCat("output_", i));
    if (named.outputs.empty() || named.outputs.size() != named.body.results.size()) {
      return InvalidArgument("the Function has ", named.body.results.size(),
                             " results, and names for ", options.outputs.size());
    }
    for (const auto& names : {named.inputs, named.outputs}) {
      if (std::set(names.begin(), names.end()).size() != names.size())
        return InvalidArgument("two inputs or two outputs have one name");
    }
    for (const Node* node : named.body.graph->nodes()) {
      const Output handle = stand_ins_.HandleOf(*node);
      if (!handle.empty()) RUNNEL_RETURN_IF_ERROR(SaveContents(*node, handle));
    }
    return OkStatus();
  }

  const ModelToSave& model() const { return model_; }

 private:
  StatusOr<Endpoint> StandIn(Graph& graph, const Output& value) {
    if (value.dtype() == DType::kResource) return stand_ins_.Add(graph, value);
    return graph.AddConstant(value.name(), *value.tensor());
  }

  Status SaveContents(const Node& node, const Output& handle) {
    if (IsTableHandle(node) && !filled_.insert(node.def.get()).second) return OkStatus();
    if (!IsTableHandle(node) && !IsVariableHandle(node))
      return Unimplemented("the contents of '", handle.name(), "' cannot be exported");
    const internal::ResourceStore store(ScopeState::Of(scope_).builder->eager()->host());
    const std::array own = {GraphAccess::NodeOf(handle)};
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> parts, store.Read(own));
    if (IsVariableHandle(node)) {
      model_.variables.push_back({&node, parts[0], internal::IsTrainableHandle(handle)});
      return OkStatus();
    }
    // One that the signature fills itself must stay free to take its entries.
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<bool> is_filled, store.AreInitialized(own));
    if (is_filled[0] || IsMutableTable(node)) model_.tables.push_back({&node, parts[0], parts[1]});
    return OkStatus();
  }

  const Scope scope_;
  ModelToSave model_;
  internal::StandIns stand_ins_;
  std::set<const NodeDef*> filled_;
};

}  // namespace

StatusOr<ModelToSave> internal::ModelOf(const Scope& scope,
                                        const std::map<std::string, Function>& signatures) {
  if (!scope.is_eager())
    return InvalidArgument(
        "Functions are exported from an eager Scope, and a graph from its Session");
  if (signatures.empty()) return InvalidArgument("a model needs a signature");
  RUNNEL_RETURN_IF_ERROR(ScopeState::Of(scope).root_state->CheckNoStepFailed());
  return CatchExceptions([&]() -> StatusOr<ModelToSave> {
    FunctionExporter exporter(scope);
    for (const auto& [key, function] : signatures)
      RUNNEL_RETURN_IF_ERROR(
          exporter.Add(key, function).WithContext(absl::StrCat("signature '", key, "'")));
    return exporter.model();
  });
}

Status ExportSavedModel(const Scope& scope, const std::map<std::string, Function>& signatures,
                        const std::string& folder) {
  RUNNEL_ASSIGN_OR_RETURN(const ModelToSave model, internal::ModelOf(scope, signatures));
  return CatchExceptions([&] { return WriteSavedModel(folder, model); });
}

}  // namespace runnel
