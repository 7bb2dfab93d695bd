#include "runnel/cc/onnx/export/sources.h"

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/onnx/dependencies.h"

namespace runnel::onnx {

const OnnxOrigin* OriginOf(const Node& node) {
  if (!node.op().Has(OpTrait::kCall)) return nullptr;
  return dynamic_cast<const OnnxOrigin*>(node.def->attrs.Get<FunctionPtr>("f")->origin.get());
}

Status Sources::Admit(const StoredModel& source) {
  const auto [entry, is_new] = admitted_.try_emplace(&source);
  if (!is_new) return OkStatus();
  for (const auto& [domain, version] : source.opsets) {
    const int64_t agreed = written_.opsets.emplace(domain, version).first->second;
    if (agreed == version) continue;
    return InvalidArgument("a file has one opset of ", domain.empty() ? "ai.onnx" : domain,
                           ", but this one would need both ", agreed, " and ", version,
                           "; a loaded model is written in the opset that it came with");
  }
  written_.ir_version = std::max(written_.ir_version, source.ir_version);
  if (first_ == nullptr) {
    first_ = &source;
    written_.description = source.description;
    written_.metadata = source.metadata;
    written_.graph.name = source.graph.name;
  }
  ForEachName(source.graph, [&](const std::string& name) { names_.Reserve(name); });
  AddFunctions(source, entry->second.renamer);
  return OkStatus();
}

// Two models may mean different things by one name.
void Sources::AddFunctions(const StoredModel& source, Renamer& renamer) {
  for (const StoredFunction& function : source.functions)
    function_names_.Reserve(function.domain + " " + function.graph.name);
  for (const StoredFunction& function : source.functions) {
    const auto [entry, is_new] = renamer.ops.try_emplace({function.domain, function.graph.name});
    const std::string prefix = function.domain + " ";
    if (is_new)
      entry->second = function_names_.Keep(prefix + function.graph.name).substr(prefix.size());
  }
  for (StoredFunction function : source.functions) {
    function.graph = renamer(std::move(function.graph));
    function.graph.name = renamer.ops.at({function.domain, function.graph.name});
    written_.functions.push_back(std::move(function));
  }
  std::erase_if(renamer.ops, [](const auto& each) { return each.first.second == each.second; });
}

// All that are not given. Those that nothing reads are dropped in the end.
void Sources::AddWeights(const StoredModel& source, Renamer& renamer) {
  std::map<std::string, std::string>& weights = admitted_.at(&source).weights;
  for (const StoredTensor& tensor : source.graph.initializers) {
    if (renamer.values.contains(tensor.name)) continue;
    const auto [entry, is_new] = weights.try_emplace(tensor.name);
    if (is_new) {
      entry->second = names_.Keep(tensor.name);
      written_.graph.initializers.emplace_back(tensor).name = entry->second;
    }
    renamer.values[tensor.name] = entry->second;
  }
  // Before this version, every initializer had to be listed as an input.
  if (source.ir_version < 4) return;
  for (const NamedValue& input : source.graph.inputs) {
    if (std::ranges::count(source.graph.initializers, input.name, &StoredTensor::name) > 0)
      optional_inputs_.insert(renamer(input.name));
  }
}

std::vector<std::string> Sources::AddCall(const OnnxOrigin& origin,
                                          const std::vector<std::string>& arguments) {
  const StoredGraph& graph = origin.model->graph;
  Renamer renamer = admitted_.at(origin.model.get()).renamer;
  renamer.define = [&](const std::string& name) { return names_.Keep(name); };
  // A runtime takes dimensions of one name to be equal, which holds only within one call.
  renamer.drops_dim_names = std::exchange(has_calls_, true);
  std::vector<std::string> given;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].empty())
      renamer.values[given.emplace_back(origin.arguments[i])] = arguments[i];
  }
  AddWeights(*origin.model, renamer);

  std::vector<StoredNode> nodes;
  const std::vector<const StoredNode*> needed = *NeededNodes(graph, origin.results, given);
  for (const StoredNode* node : needed) {
    for (std::string& output : nodes.emplace_back(*node).outputs) {
      if (output.empty()) continue;
      // The model was cut at this output, but needs another of the same node.
      if (renamer.values.contains(output)) {
        names_.Reserve(output);
        output = names_.Fresh(output);
      } else {
        renamer.values[output] = names_.Keep(output);
      }
    }
  }
  for (StoredNode& node : nodes) written_.graph.nodes.push_back(renamer(std::move(node)));

  for (const auto* values : {&graph.inputs, &graph.outputs, &graph.declared}) {
    for (const NamedValue& value : *values) {
      if (!renamer.values.contains(value.name)) continue;
      const NamedValue renamed = renamer(value);
      if (types_.emplace(renamed.name, renamed.type).second)
        written_.graph.declared.push_back(renamed);
    }
  }
  std::vector<std::string> results = origin.results;
  for (std::string& result : results) result = renamer(result);
  return results;
}

const ValueType* Sources::TypeOf(const std::string& name) const {
  const auto found = types_.find(name);
  return found == types_.end() ? nullptr : &found->second;
}

}  // namespace runnel::onnx
