#include "runnel/cc/safetensors/safetensors.h"

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/mapped_file.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/io/safetensors/safetensors.h"
#include "runnel/core/runtime/eager_context.h"

namespace runnel::nn {
namespace {

using runnel::internal::GraphAccess;
using runnel::internal::ResourceStore;
using runnel::internal::ScopeState;
using runnel::internal::SessionAccess;

StatusOr<ResourceStore> StoreOf(const Scope& scope, const std::vector<Variable>& variables) {
  if (!scope.is_eager())
    return InvalidArgument("the Scope is not eager; for a graph, pass its Session");
  for (const Variable& variable : variables) {
    RUNNEL_RETURN_IF_ERROR(variable.handle().status());
    if (!GraphAccess::IsEager(variable.handle()))
      return InvalidArgument("'", variable.name(), "' is in a graph; pass its Session");
  }
  return ResourceStore(ScopeState::Of(scope).RootBuilder().eager()->host());
}

StatusOr<ResourceStore> StoreOf(const Session& session, const std::vector<Variable>& variables) {
  for (const Variable& variable : variables)
    RUNNEL_RETURN_IF_ERROR(SessionAccess::Resolve(session, ValueRef(variable.handle())).status());
  return SessionAccess::StoreOf(session);
}

using NamedVariables = std::map<std::string, Variable>;

StatusOr<NamedVariables> ByName(const std::vector<Variable>& variables, const Rename& rename) {
  NamedVariables named;
  for (const Variable& variable : variables) {
    const std::string name = rename ? rename(variable.name()) : variable.name();
    if (name.empty()) continue;
    const Variable& first = named.emplace(name, variable).first->second;
    if (!first.IsSameAs(variable))
      return InvalidArgument("two variables would have the name '", name, "' in the file");
  }
  if (named.empty())
    return InvalidArgument("there are no variables; a layer makes its own at its first call");
  return named;
}

std::vector<const Node*> HandlesOf(const NamedVariables& named) {
  std::vector<const Node*> handles;
  for (const auto& [name, variable] : named)
    handles.push_back(GraphAccess::NodeOf(variable.handle()));
  return handles;
}

Status Save(const StatusOr<ResourceStore>& store, const std::vector<Variable>& variables,
            const std::string& path, const SaveWeightsOptions& options) {
  RUNNEL_RETURN_IF_ERROR(store.status());
  RUNNEL_ASSIGN_OR_RETURN(const NamedVariables named, ByName(variables, options.rename));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> values, store->Read(HandlesOf(named)));
  std::map<std::string, Tensor> tensors;
  for (size_t i = 0; const auto& [name, variable] : named) tensors[name] = values[i++];
  return safetensors::Write(path, tensors, options.metadata);
}

// In memory of its own, so that the variable does not depend on the file.
StatusOr<Tensor> ValueFor(const Variable& variable, const onnx::StoredTensor& stored) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor tensor, onnx::Decode(stored));
  const bool is_same_type = tensor.dtype() == variable.dtype();
  if (!variable.shape().IsCompatibleWith(tensor.shape()) ||
      !(is_same_type || (IsFloating(tensor.dtype()) && IsFloating(variable.dtype())))) {
    return InvalidArgument("'", stored.name, "' is ", tensor.dtype(), tensor.shape(),
                           " in the file, but the variable '", variable.name(), "' is ",
                           variable.dtype(), variable.shape());
  }
  StatusOr<Tensor> value = is_same_type ? CopyTensor(tensor) : tensor.ConvertTo(variable.dtype());
  MappedFile::Evict(stored.data.data(), stored.data.num_elements());
  return value;
}

Status Load(const StatusOr<ResourceStore>& store, const std::vector<Variable>& variables,
            const std::string& path, const LoadWeightsOptions& options) {
  constexpr const char* kAdvice = "; to load only what matches, use {.partial = true}";
  RUNNEL_RETURN_IF_ERROR(store.status());
  RUNNEL_ASSIGN_OR_RETURN(NamedVariables named, ByName(variables, options.rename));
  RUNNEL_ASSIGN_OR_RETURN(const auto stored, safetensors::Map(path, options.readable_folders));
  if (options.partial) {
    std::erase_if(named, [&](const auto& each) { return !stored.contains(each.first); });
    if (named.empty()) return NotFound(path, " has none of the variables");
  }
  for (const auto& [name, variable] : named) {
    if (!stored.contains(name)) return NotFound("'", name, "' is missing from ", path, kAdvice);
  }
  for (const auto& [name, tensor] : stored) {
    if (!options.partial && !named.contains(name))
      return InvalidArgument("no variable takes '", name, "' of ", path, kAdvice);
  }
  std::vector<Tensor> values;
  for (const auto& [name, variable] : named) {
    RUNNEL_ASSIGN_OR_RETURN(values.emplace_back(), ValueFor(variable, stored.at(name)));
  }
  return store->Assign(HandlesOf(named), values);
}

}  // namespace

StatusOr<std::map<std::string, Tensor>> ReadSafetensors(
    const std::string& path, const std::vector<std::string>& readable_folders) {
  RUNNEL_ASSIGN_OR_RETURN(const auto stored, safetensors::Map(path, readable_folders));
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, tensor] : stored) {
    RUNNEL_ASSIGN_OR_RETURN(tensors[name], onnx::Decode(tensor));
  }
  return tensors;
}

Status WriteSafetensors(const std::string& path, const std::map<std::string, Tensor>& tensors,
                        const std::map<std::string, std::string>& metadata) {
  return safetensors::Write(path, tensors, metadata);
}

Status SaveWeights(const Scope& scope, const std::vector<Variable>& variables,
                   const std::string& path, const SaveWeightsOptions& options) {
  RUNNEL_RETURN_IF_ERROR(ScopeState::Of(scope).root_state->CheckNoStepFailed());
  return Save(StoreOf(scope, variables), variables, path, options);
}

Status SaveWeights(const Session& session, const std::vector<Variable>& variables,
                   const std::string& path, const SaveWeightsOptions& options) {
  return Save(StoreOf(session, variables), variables, path, options);
}

Status LoadWeights(const Scope& scope, const std::vector<Variable>& variables,
                   const std::string& path, const LoadWeightsOptions& options) {
  return Load(StoreOf(scope, variables), variables, path, options);
}

Status LoadWeights(const Session& session, const std::vector<Variable>& variables,
                   const std::string& path, const LoadWeightsOptions& options) {
  return Load(StoreOf(session, variables), variables, path, options);
}

}  // namespace runnel::nn
