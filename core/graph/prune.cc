#include "runnel/core/graph/prune.h"

#include <algorithm>
#include <set>
#include <utility>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel {
namespace {

using ValueKey = std::pair<int, int>;

ValueKey KeyOf(Endpoint value) { return {value.node->id, value.index}; }

enum class KeepEffects { kAll, kNeeded };

// Those of `nodes` that must run, in the same order. Users come after what they use, so one sweep
// backwards marks all that is needed. A value that is fed needs nothing, not even its own node.
std::vector<const Node*> LiveNodes(const FunctionBody& function, std::vector<const Node*> nodes,
                                   KeepEffects keep) {
  RUNNEL_DCHECK(std::ranges::is_sorted(nodes, {}, &Node::id));
  std::set<ValueKey> fed;
  for (const Endpoint argument : function.arguments) {
    if (!argument.node->is_argument()) fed.insert(KeyOf(argument));
  }
  std::vector<char> needed(nodes.empty() ? 0 : nodes.back()->id + 1);
  const auto need_node = [&](const Node* node) {
    if (static_cast<size_t>(node->id) < needed.size()) needed[node->id] = 1;
  };
  const auto need_value = [&](Endpoint value) {
    if (fed.empty() || !fed.contains(KeyOf(value))) need_node(value.node);
  };
  for (const Endpoint result : function.results) need_value(result);
  for (const Node* target : function.targets) need_node(target);

  auto first_live = nodes.end();
  for (size_t i = nodes.size(); i-- > 0;) {
    const Node* node = nodes[i];
    if (needed[node->id] == 0 && !(keep == KeepEffects::kAll && node->effects.must_run())) continue;
    *--first_live = node;
    for (const Endpoint input : node->inputs) need_value(input);
    for (const Node* control : node->control_inputs) need_node(control);
  }
  nodes.erase(nodes.begin(), first_live);
  return nodes;
}

StatusOr<FunctionBody> CopyNodes(Rewriter& rewriter, const std::vector<const Node*>& nodes) {
  for (const Node* node : nodes) RUNNEL_RETURN_IF_ERROR(rewriter.Copy(*node).status());
  return rewriter.Finish();
}

Status CheckAllFed(const std::vector<const Node*>& live) {
  std::string missing;
  for (const Node* node : live) {
    if (!node->op().Has(OpTrait::kFed)) continue;
    absl::StrAppend(&missing, missing.empty() ? "'" : ", '", node->name(), "'");
    for (const ValueInfo& output : node->outputs) {
      absl::StrAppend(&missing, " (", output.dtype, output.shape, ")");
    }
  }
  return missing.empty() ? OkStatus() : InvalidArgument("this run must feed a value for ", missing);
}

}  // namespace

StatusOr<FunctionBody> ExtractRun(const FunctionBody& request, size_t leading_targets) {
  std::set<ValueKey> fed;
  std::vector<ValueInfo> feeds;
  for (const Endpoint feed : request.arguments) {
    if (!fed.insert(KeyOf(feed)).second) return InvalidArgument("'", feed.name(), "' is fed twice");
    feeds.push_back({.dtype = feed.info().dtype, .shape = feed.info().shape});
  }
  Rewriter rewriter(request, feeds);
  std::vector<const Node*> live = LiveNodes(request, rewriter.nodes(), KeepEffects::kNeeded);
  RUNNEL_RETURN_IF_ERROR(CheckAllFed(live));
  RUNNEL_DCHECK(leading_targets <= request.targets.size());
  // What the leading targets need includes its own inputs, so the order stays topological.
  FunctionBody leading = request;
  leading.results.clear();
  leading.targets.resize(leading_targets);
  const std::vector<const Node*> first = LiveNodes(leading, live, KeepEffects::kNeeded);
  std::ranges::stable_partition(live, [&](const Node* node) {
    return std::ranges::binary_search(first, node->id, {}, &Node::id);
  });
  return CopyNodes(rewriter, live);
}

std::vector<const Node*> LiveNodes(const FunctionBody& function) {
  std::vector<const Node*> live = LiveNodes(function, function.graph->nodes(), KeepEffects::kAll);
  std::erase_if(live, [](const Node* node) { return node->is_argument(); });
  return live;
}

StatusOr<FunctionBody> RemoveDeadNodes(const FunctionBody& function) {
  Rewriter rewriter(function);
  for (const Node* node : LiveNodes(function, rewriter.nodes(), KeepEffects::kAll))
    rewriter.Keep(*node);
  return rewriter.Finish();
}

}  // namespace runnel
