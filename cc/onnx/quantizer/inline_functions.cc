#include <algorithm>

#include "runnel/cc/onnx/export/renamer.h"
#include "runnel/cc/onnx/node.h"
#include "runnel/cc/onnx/quantizer/rewrites.h"
#include "runnel/cc/onnx/survey.h"
#include "runnel/core/io/onnx/dependencies.h"

namespace runnel::onnx::quantizer {
namespace {

void ResolveReferences(StoredNode& node, const Attributes& given) {
  Attributes resolved;
  for (auto& [name, attribute] : node.attributes) {
    if (const auto* reference = std::get_if<AttributeReference>(&attribute)) {
      if (given.contains(reference->name)) resolved[name] = given.at(reference->name);
    } else if (const auto* graph = std::get_if<std::shared_ptr<const StoredGraph>>(&attribute)) {
      StoredGraph inner = **graph;
      for (StoredNode& each : inner.nodes) ResolveReferences(each, given);
      resolved[name] = std::make_shared<const StoredGraph>(std::move(inner));
    } else {
      resolved[name] = std::move(attribute);
    }
  }
  node.attributes = std::move(resolved);
}

class Inliner {
 public:
  explicit Inliner(StoredModel& model)
      : model_(model), functions_(model), names_(NamesBeside(model.graph)) {}

  // The import of the model has bounded the recursion.
  void Add(StoredNode node) {
    const StoredFunction* const function = functions_.Find(node);
    if (function == nullptr || !std::ranges::all_of(function->opsets, [&](const auto& opset) {
          return model_.opsets.insert(opset).first->second == opset.second;
        })) {
      model_.graph.nodes.push_back(std::move(node));
      return;
    }
    const StoredGraph& body = function->graph;
    const std::string prefix = (node.name.empty() ? node.outputs[0] : node.name) + "/";
    Renamer renamer = {
        .define = [&](const std::string& own) { return names_.Fresh(prefix + own); }};
    for (size_t i = 0; i < body.inputs.size(); ++i)
      renamer.values[body.inputs[i].name] = InputOf(node, i);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& result = body.outputs[i].name;
      if (!node.outputs[i].empty() && !renamer.values.emplace(result, node.outputs[i]).second)
        Add({"Identity", {renamer(result)}, {node.outputs[i]}});
    }
    for (const StoredNode& inner : body.nodes) {
      for (const std::string& own : inner.outputs) {
        if (!own.empty() && !renamer.values.contains(own))
          renamer.values[own] = renamer.define(own);
      }
    }
    node.attributes.insert(function->default_attributes.begin(),
                           function->default_attributes.end());
    Names results;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.outputs[i].empty()) results.push_back(body.outputs[i].name);
    }
    for (const StoredNode* inner : *NeededNodes(body, results)) {
      StoredNode copy = renamer(*inner);
      ResolveReferences(copy, node.attributes);
      copy.name = prefix + (inner->name.empty() ? inner->outputs[0] : inner->name);
      Add(std::move(copy));
    }
  }

 private:
  StoredModel& model_;
  const LocalFunctions functions_;
  ValueNames names_;
};

}  // namespace

void InlineFunctions(StoredModel& model) {
  StoredGraph& graph = model.graph;
  Tidy(graph);
  if (model.functions.empty()) return;
  Inliner inliner(model);
  for (StoredNode& node : std::exchange(graph.nodes, {})) inliner.Add(std::move(node));
  Tidy(graph);
  const Survey survey = *SurveyNodes(model, *NeededNodes(graph, NamesOf(graph.outputs)));
  if (std::ranges::none_of(model.functions, [&](const StoredFunction& function) {
        return survey.op_counts.contains(QualifiedName(function.domain, function.graph.name));
      }))
    model.functions.clear();
}

}  // namespace runnel::onnx::quantizer
