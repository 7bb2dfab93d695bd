#include "runnel/cc/onnx/export/exporter.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include <absl/strings/str_join.h>

#include "runnel/cc/onnx/export/node_exporter.h"
#include "runnel/cc/onnx/survey.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/graph/inline.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/io/onnx/dependencies.h"

namespace runnel::onnx {
namespace {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kDefaultOpset = 18;

// The first that has the opset, and lets an initializer not be an input.
int64_t IrVersionFor(int64_t opset) {
  constexpr int64_t kFirstOpsets[] = {10, 11, 12, 15, 19, 21, 23, 24, 25};
  return 4 + (std::ranges::upper_bound(kFirstOpsets, opset) - kFirstOpsets);
}

// A loaded model's signature has its names sorted, but those who use its file go by their places.
void RestoreOrder(std::vector<NamedValue>& values, const std::vector<NamedValue>& original) {
  const auto place = [&](const NamedValue& value) {
    return std::ranges::find(original, value.name, &NamedValue::name);
  };
  if (std::ranges::is_sorted(values, {}, &NamedValue::name))
    std::ranges::stable_sort(values, {}, place);
}

class Exporter {
 public:
  explicit Exporter(const ExportRequest& request) : request_(request) {}

  StatusOr<StoredModel> Run() && {
    RUNNEL_ASSIGN_OR_RETURN(FunctionBody function, InlineCalls(request_.function, Origins::kKept));
    // This also gives it a graph of its own.
    RUNNEL_ASSIGN_OR_RETURN(function, RemoveDeadNodes(function));
    RUNNEL_RETURN_IF_ERROR(ChooseVersions(function));
    for (const Names* names : {&request_.inputs, &request_.outputs}) {
      for (const std::string& name : *names) {
        if (name.empty()) return InvalidArgument("an input or an output has no name");
        names_.Keep(name);
      }
    }
    NodeExporter nodes(request_, function, model_, names_, sources_);
    const Names results = nodes.ExportAll();
    RUNNEL_RETURN_IF_ERROR(Prune(results, nodes.refused_effects()));
    RUNNEL_RETURN_IF_ERROR(AddInputs(function));
    RUNNEL_RETURN_IF_ERROR(AddOutputs(function, results));
    Tidy();
    return std::move(model_);
  }

 private:
  Status ChooseVersions(const FunctionBody& function) {
    const int64_t newest = NewestOpsets().at("");
    if (request_.opset != 0) {
      if (request_.opset < kOldestOpset || request_.opset > newest) {
        return InvalidArgument("the opset must be from ", kOldestOpset, " to ", newest, ", not ",
                               request_.opset);
      }
      model_.opsets[""] = request_.opset;
    }
    for (const Node* node : function.graph->nodes()) {
      if (const OnnxOrigin* origin = OriginOf(*node))
        RUNNEL_RETURN_IF_ERROR(sources_.Admit(*origin->model));
    }
    const int64_t opset = model_.opsets.emplace("", kDefaultOpset).first->second;
    model_.ir_version = std::max(model_.ir_version, IrVersionFor(opset));
    return OkStatus();
  }

  // Keeps what the results need, and fails if any of that was refused.
  Status Prune(const Names& results, std::set<std::string> refused) {
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<const StoredNode*> needed,
                            NeededNodes(graph_, results));
    std::vector<StoredNode> nodes;
    std::unordered_set<std::string_view> read(results.begin(), results.end());
    for (const StoredNode* node : needed) {
      if (node->domain == kRefusedDomain) refused.insert(node->op);
      std::ranges::copy(ValuesReadBy(*node), std::inserter(read, read.end()));
      nodes.push_back(*node);
    }
    if (!refused.empty()) {
      return Unimplemented("these ops cannot be written as ONNX of opset ", model_.opsets.at(""),
                           ": ", absl::StrJoin(refused, ", "));
    }
    std::erase_if(graph_.initializers,
                  [&](const StoredTensor& tensor) { return !read.contains(tensor.name); });
    graph_.nodes = std::move(nodes);
    return OkStatus();
  }

  // All that Runnel and the loaded models know of the value, which is to be named `name`.
  StatusOr<NamedValue> Describe(const std::string& name, const std::string& value,
                                const ValueInfo& info) const {
    const ValueType* const declared = sources_.TypeOf(value);
    if (declared != nullptr && IsForeign(*declared)) return NamedValue{name, *declared};
    ValueType type = {.element = ElementTypeOf(info.dtype), .shape = info.shape};
    if (type.element == ElementType::kUndefined)
      return InvalidArgument("'", name, "' is ", info.dtype, ", which ONNX has no tensors of");
    if (declared != nullptr && declared->shape.IsCompatibleWith(info.shape)) {
      type.shape = MergeShapes(declared->shape, info.shape);
      type.dim_names = declared->dim_names;
    }
    return NamedValue{name, type};
  }

  Status AddInputs(const FunctionBody& function) {
    for (size_t i = 0; i < request_.inputs.size(); ++i) {
      const std::string& name = request_.inputs[i];
      RUNNEL_ASSIGN_OR_RETURN(NamedValue input, Describe(name, name, function.arguments[i].info()));
      // Tools fix an open dimension by its name.
      Names& dim_names = input.type.dim_names;
      dim_names.resize(input.type.shape.dims().size());
      for (size_t axis = 0; axis < dim_names.size(); ++axis) {
        if (dim_names[axis].empty()) dim_names[axis] = absl::StrCat(name, "_dim", axis);
      }
      graph_.inputs.push_back(std::move(input));
    }
    if (sources_.first() != nullptr) RestoreOrder(graph_.inputs, sources_.first()->graph.inputs);
    for (const StoredTensor& tensor : graph_.initializers) {
      if (sources_.IsOptionalInput(tensor.name))
        graph_.inputs.push_back({tensor.name, *sources_.TypeOf(tensor.name)});
    }
    return OkStatus();
  }

  // A value that a node gives takes its output's name. Any other goes through an Identity.
  Status AddOutputs(const FunctionBody& function, const Names& results) {
    std::unordered_set<std::string> computed;
    for (const StoredNode& node : graph_.nodes)
      computed.insert(node.outputs.begin(), node.outputs.end());
    Renamer renamer;
    for (size_t i = 0; i < results.size(); ++i) {
      const std::string& name = request_.outputs[i];
      RUNNEL_ASSIGN_OR_RETURN(graph_.outputs.emplace_back(),
                              Describe(name, results[i], function.results[i].info()));
      if (name == results[i]) continue;
      if (std::ranges::count(request_.inputs, name) > 0)
        return InvalidArgument("an input and an output are both named '", name, "'");
      if (!computed.contains(results[i]) || !renamer.values.emplace(results[i], name).second)
        graph_.nodes.push_back({"Identity", {results[i]}, {name}});
    }
    for (StoredNode& node : graph_.nodes) node = renamer(std::move(node));
    if (sources_.first() != nullptr) RestoreOrder(graph_.outputs, sources_.first()->graph.outputs);
    return OkStatus();
  }

  void Tidy() {
    ValueNames node_names;
    std::unordered_set<std::string> inner;
    for (const StoredTensor& tensor : graph_.initializers) inner.insert(tensor.name);
    for (StoredNode& node : graph_.nodes) {
      if (!node.name.empty()) node.name = node_names.Keep(node.name);
      inner.insert(node.outputs.begin(), node.outputs.end());
    }
    for (const auto* values : {&graph_.inputs, &graph_.outputs}) {
      for (const NamedValue& value : *values) inner.erase(value.name);
    }
    std::erase_if(graph_.declared,
                  [&](const NamedValue& value) { return !inner.contains(value.name); });
    std::erase_if(model_.metadata,
                  [&](const auto& entry) { return request_.metadata.contains(entry.first); });
    model_.metadata.insert(model_.metadata.end(), request_.metadata.begin(),
                           request_.metadata.end());
  }

  const ExportRequest& request_;
  StoredModel model_ = {.producer_name = "Runnel"};
  StoredGraph& graph_ = model_.graph;
  ValueNames names_;
  Sources sources_{model_, names_};
};

}  // namespace

StatusOr<StoredModel> ExportModel(const ExportRequest& request) {
  return CatchExceptions([&] { return Exporter(request).Run(); });
}

}  // namespace runnel::onnx
