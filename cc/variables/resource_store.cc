#include "runnel/cc/variables/resource_store.h"

#include <array>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/graph/resource_nodes.h"
#include "runnel/core/runtime/compiled_function.h"

namespace runnel::internal {

std::span<const std::string_view> PartsOf(const Node& handle) {
  static constexpr std::array<std::string_view, 3> kSuffixes = {"", "-keys", "-values"};
  const std::span<const std::string_view> suffixes = kSuffixes;
  return IsTableHandle(handle) ? suffixes.subspan(1) : suffixes.first(1);
}

// A small graph that is run once. Its results are the outputs of all its ops.
class ResourceStore::Request {
 public:
  Status Add(NodeDef def, std::string_view type, std::vector<Endpoint> inputs,
             std::span<const Tensor> values = {}) {
    for (const Tensor& value : values) {
      inputs.push_back(graph_->AddArgument("value", {value.dtype(), value.shape()}));
      function_.arguments.push_back(inputs.back());
      values_.push_back(value);
    }
    RUNNEL_ASSIGN_OR_RETURN(def.op, FindOp(type));
    RUNNEL_ASSIGN_OR_RETURN(def.attrs, def.op->CompleteAttrs(std::move(def.attrs)));
    RUNNEL_ASSIGN_OR_RETURN(const Node* node,
                            graph_->AddNode(std::make_shared<NodeDef>(def), std::move(inputs)));
    std::ranges::copy(OutputsOf(*node), std::back_inserter(function_.results));
    return OkStatus();
  }

  Status AddOn(const Node& handle, std::string_view type, Attrs attrs = {},
               std::span<const Tensor> values = {}) {
    const Endpoint own = handle.graph == nullptr
                             ? graph_->AddConstant(handle.name(), handle.outputs[0].constant)
                             : Endpoint{graph_->AddCopy(handle, {}, {})};
    return Add({handle.name(), nullptr, std::move(attrs), {}}, type, {own}, values);
  }

  StatusOr<std::vector<Tensor>> Run(const ResourceStore& store) && {
    std::vector<Tensor> results(function_.results.size());
    if (results.empty() && graph_->nodes().empty()) return results;
    RUNNEL_ASSIGN_OR_RETURN(const auto compiled, store.compile_(std::move(function_)));
    RUNNEL_RETURN_IF_ERROR(compiled->Run(values_, results, store.control_));
    return results;
  }

 private:
  const std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  FunctionBody function_ = {graph_, {}, {}, {}};
  std::vector<Tensor> values_;
};

namespace {

// The attributes that give a table's types to an op, under the names that the op has for them.
Attrs TableTypes(const Node& table, const char* keys, const char* values) {
  const Attrs& attrs = table.def->attrs;
  return {{keys, attrs.Get<DType>("key_dtype")}, {values, attrs.Get<DType>("value_dtype")}};
}

Attrs VariableType(const Node& variable) { return {{"dtype", variable.outputs[0].handle.dtype}}; }

NodeDef OnTask(const std::string& device) {
  NodeDef def;
  def.name = "random_positions";
  def.device = device;
  return def;
}

}  // namespace

ResourceStore::ResourceStore(const KernelHost& host)
    : compile_([&host](FunctionBody body) { return LowerAndCompile(std::move(body), host); }) {}

StatusOr<std::vector<bool>> ResourceStore::AreInitialized(Handles handles) const {
  Request request;
  for (const Node* handle : handles) {
    RUNNEL_RETURN_IF_ERROR(request.AddOn(
        *handle, IsTableHandle(*handle) ? "_LookupTableIsFilled" : "VarIsInitializedOp"));
  }
  RUNNEL_ASSIGN_OR_RETURN(const auto answers, std::move(request).Run(*this));
  std::vector<bool> flags(answers.size());
  for (size_t i = 0; i < answers.size(); ++i) flags[i] = *answers[i].scalar<bool>();
  return flags;
}

StatusOr<std::vector<Tensor>> ResourceStore::Read(Handles handles) const {
  Request request;
  for (const Node* handle : handles) {
    RUNNEL_RETURN_IF_ERROR(
        IsTableHandle(*handle)
            ? request.AddOn(*handle, "LookupTableExportV2", TableTypes(*handle, "Tkeys", "Tvalues"))
            : request.AddOn(*handle, "ReadVariableOp", VariableType(*handle)));
  }
  return std::move(request).Run(*this);
}

Status ResourceStore::Assign(Handles handles, std::span<const Tensor> parts) const {
  Request request;
  for (const Node* handle : handles) {
    const std::span<const Tensor> own = parts.first(PartsOf(*handle).size());
    parts = parts.subspan(own.size());
    RUNNEL_RETURN_IF_ERROR(
        IsTableHandle(*handle)
            ? request.AddOn(*handle, "LookupTableImportV2", TableTypes(*handle, "Tin", "Tout"), own)
            : request.AddOn(*handle, "AssignVariableOp", VariableType(*handle), own));
  }
  return std::move(request).Run(*this).status();
}

Status ResourceStore::Destroy(Handles handles) const {
  Request request;
  for (const Node* handle : handles)
    RUNNEL_RETURN_IF_ERROR(request.AddOn(*handle, "DestroyResourceOp"));
  return std::move(request).Run(*this).status();
}

StatusOr<Tensor> ResourceStore::ReadRandomPositions(const std::set<std::string>& devices) const {
  Request request;
  for (const std::string& device : devices)
    RUNNEL_RETURN_IF_ERROR(request.Add(OnTask(device), "_RandomPositions", {}));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> lists, std::move(request).Run(*this));
  std::vector<int64_t> rows;
  for (const Tensor& list : lists)
    std::ranges::copy(*list.values<int64_t>(), std::back_inserter(rows));
  return Tensor::FromValues<int64_t>({std::ssize(rows) / 2, 2}, rows);
}

Status ResourceStore::SetRandomPositions(const std::set<std::string>& devices,
                                         const Tensor& positions) const {
  Request request;
  for (const std::string& device : devices)
    RUNNEL_RETURN_IF_ERROR(request.Add(OnTask(device), "_SetRandomPositions", {}, {&positions, 1}));
  return std::move(request).Run(*this).status();
}

}  // namespace runnel::internal
