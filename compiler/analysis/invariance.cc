#include "runnel/compiler/analysis/invariance.h"

#include <algorithm>

#include "runnel/compiler/analysis/write_log.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/graph/widen.h"
#include "runnel/core/runtime/weights.h"

namespace runnel::passes {
namespace {

// Weights are computed, and freed, recursively.
constexpr int kMaxDepth = 64;
// Outputs of up to this many elements are kept whatever they come from. It is a heuristic.
constexpr int64_t kSmall = 8192;

// Whether it has its value before a run: a constant, or the weight of a layer that is planned once.
bool IsGiven(const Node& node) {
  return node.is_constant() ||
         (node.inputs.empty() && ParamsOf<WeightParams>(*node.def) != nullptr);
}

bool MayBeInvariant(const Node& node, const WriteLog& writes) {
  if (IsGiven(node)) return node.control_inputs.empty();
  if (IsRead(node))
    return node.control_inputs.empty() && node.inputs[0].info().resource() != nullptr &&
           writes.LastWriteOf(node.inputs[0]) < 0 && node.outputs[0].shape.is_fully_defined() &&
           IsTriviallyCopyable(node.outputs[0].dtype);
  if (node.def->params != nullptr && ParamsOf<PiecewiseParams>(*node.def) == nullptr)
    return ParamsOf<Packing>(*node.def) != nullptr;
  return IsPureAndStatic(node) &&
         std::ranges::all_of(node.outputs, IsTriviallyCopyable, &ValueInfo::dtype);
}

int64_t SizeOfOutputs(const Node& node) {
  int64_t size = 0;
  for (const ValueInfo& output : node.outputs) size += output.shape.num_elements();
  return size;
}

// Keeping a large variable's own value would make the next write copy it. A value that is larger
// than what it comes from, as a broadcast is, is cheaper to compute again than to store.
bool IsWorthKeeping(const Node& node, int64_t largest_source) {
  if (ParamsOf<Packing>(*node.def) != nullptr || SizeOfOutputs(node) <= kSmall) return true;
  const Node& owner = *BehindViews({&node}).node;
  return !IsRead(owner) && !IsGiven(owner) && SizeOfOutputs(node) <= largest_source;
}

}  // namespace

Invariance::Invariance(const Uses& uses)
    : depths_(uses.num_ids()), is_kept_(uses.num_ids()), is_hoisted_(uses.num_ids()) {
  WriteLog writes;
  for (const Node* node : uses.nodes()) writes.Note(*node);
  // Forwards: a node is invariant if it may be, and all its inputs are.
  std::vector<int64_t> largest_sources(uses.num_ids());
  for (const Node* node : uses.nodes()) {
    int depth = 0;
    int64_t largest = IsGiven(*node) || IsRead(*node) ? SizeOfOutputs(*node) : 0;
    for (const Endpoint input : node->inputs) {
      depth = std::max(depth, IsInvariant(*input.node) ? depths_[input.node->id] : kMaxDepth);
      largest = std::max(largest, largest_sources[input.node->id]);
    }
    if (depth == kMaxDepth || !MayBeInvariant(*node, writes)) continue;
    depths_[node->id] = depth + 1;
    largest_sources[node->id] = largest;
  }
  // Backwards: a varying node wants its inputs, and the first on each path that is worth keeping is
  // kept. What only goes into a variable or a result, as an initial value does, is not kept.
  std::vector<bool> is_wanted(uses.num_ids());
  for (size_t i = uses.nodes().size(); i-- > 0;) {
    const Node& node = *uses.nodes()[i];
    if (is_wanted[node.id] && IsInvariant(node) && !IsGiven(node) &&
        IsWorthKeeping(node, largest_sources[node.id]))
      is_kept_[node.id] = is_hoisted_[node.id] = true;
    const bool wants =
        IsInvariant(node) ? is_wanted[node.id] && !IsKept(node) : !node.effects.must_run();
    for (const Endpoint input : node.inputs) {
      if (wants) is_wanted[input.node->id] = true;
      if (IsHoisted(node)) is_hoisted_[input.node->id] = true;
    }
  }
}

}  // namespace runnel::passes
