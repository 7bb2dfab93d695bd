#include "runnel/core/runtime/shared_stage.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/kernel_call.h"
#include "runnel/core/framework/op_registry.h"

namespace runnel {
namespace {

using Nodes = std::vector<const Node*>;

constexpr size_t kListsOfWeightsKept = 4;

std::shared_ptr<Weight> WeightOf(const Node& leaf, WeightCache& cache) {
  if (leaf.is_constant()) return cache.Constant(leaf.outputs[0].constant);
  return cache.Computed(leaf.def, {{cache.Constant(leaf.inputs[0].info().constant)}});
}

}  // namespace

// The nodes are inferred anew from their inputs' types alone, so that the function keeps nothing
// that holds only for the first stage.
SharedStage::SharedStage(std::span<const Stage* const> stages, const KernelHost& host)
    : host_(host), substitutes_(stages.size()), weights_(kListsOfWeightsKept) {
  const auto graph = std::make_shared<Graph>();
  function_.graph = graph;
  const Stage& first = *stages[0];
  absl::flat_hash_map<Endpoint, Endpoint> arguments;
  for (size_t i = 0; i < first.inputs.size(); ++i) {
    ValueInfo info = first.inputs[i].info().WithoutValue();
    for (const Stage* stage : stages) {
      const ValueInfo& other = stage->inputs[i].info();
      if (other.shape != info.shape || other.handle != info.handle) info = {.dtype = info.dtype};
    }
    function_.arguments.push_back(graph->AddArgument(first.inputs[i].name(), std::move(info)));
    arguments[first.inputs[i]] = function_.arguments.back();
  }
  absl::flat_hash_map<const Node*, const Node*> copies;
  absl::flat_hash_map<Nodes, Endpoint> leaves;
  size_t leaves_used = 0;
  const auto use = [&](Endpoint value) -> Endpoint {
    if (const auto copy = copies.find(value.node); copy != copies.end())
      return {copy->second, value.index};
    if (!IsLeaf(*value.node)) return arguments.at(value);
    Nodes in_each;
    for (const Stage* stage : stages) in_each.push_back(stage->leaves[leaves_used]);
    ++leaves_used;
    Endpoint& leaf = leaves[in_each];
    if (leaf.node == nullptr) leaf = AddLeaf(*graph, in_each);
    return leaf;
  };
  for (const Node* node : first.nodes) {
    std::vector<Endpoint> inputs;
    inputs.reserve(node->inputs.size());
    for (const Endpoint input : node->inputs) inputs.push_back(use(input));
    Nodes controls;
    for (const Node* control : node->control_inputs) {
      if (copies.contains(control)) controls.push_back(copies[control]);
    }
    const Node* copy = *graph->AddNode(node->def, std::move(inputs), std::move(controls));
    copies[node] = copy;
  }
  for (const Endpoint output : first.outputs) function_.results.push_back(use(output));
  for (const Node* target : first.targets) function_.targets.push_back(copies.at(target));
}

Endpoint SharedStage::AddLeaf(Graph& graph, std::span<const Node* const> leaves) {
  const Node& first = *leaves[0];
  if (std::ranges::count(leaves, &first) == std::ssize(leaves)) {
    std::vector<Endpoint> handle;
    if (!first.is_constant()) handle.push_back({graph.AddCopy(*first.inputs[0].node, {}, {})});
    return {graph.AddCopy(first, std::move(handle), {})};
  }
  auto params = std::make_shared<WeightParams>();
  params->outputs = {first.outputs[0].WithoutValue()};
  params->parts = {first.op().name};
  params->value = {WeightCache::Placeholder()};
  for (size_t i = 0; i < leaves.size(); ++i)
    substitutes_[i][params->value.weight.get()] = WeightOf(*leaves[i], host_.weights);
  const Attrs attrs = {{"Tin", std::vector<DType>()},
                       {"Tout", std::vector{first.outputs[0].dtype}}};
  return {*graph.AddNode(std::make_shared<NodeDef>(first.name(), *FindOp("_Weight"), attrs,
                                                   first.def->location, std::move(params)),
                         {})};
}

std::shared_ptr<const SharedStage::Weights> SharedStage::WeightsFor(
    const std::vector<WeightOutput>& planned) const {
  if (substitutes_[0].empty()) return nullptr;
  const auto matches = [&](const Weights& known) {
    return std::ranges::equal(known.planned, planned, [](const auto& a, const auto& b) {
      return a.weight == b.weight && a.index == b.index;
    });
  };
  return *weights_.GetOrCreate(matches, [&]() -> StatusOr<std::shared_ptr<const Weights>> {
    auto weights = std::make_shared<Weights>();
    weights->planned = planned;
    for (WeightCache::Substitutes substitutes : substitutes_) {
      std::vector<WeightOutput> own = planned;
      for (WeightOutput& each : own)
        each.weight = host_.weights.Substitute(each.weight, substitutes);
      weights->sets.emplace_back(std::move(own), host_);
    }
    return weights;
  });
}

}  // namespace runnel
