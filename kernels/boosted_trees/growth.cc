// Adds layers to an ensemble's last tree.

#include <cmath>

#include "runnel/kernels/boosted_trees/ensemble.h"
#include "runnel/kernels/boosted_trees/newton_step.h"

namespace runnel {
namespace {

enum Pruning { kNoPruning, kPruneBefore, kPruneAfter };

struct Candidate {
  // Without its value and children.
  EnsembleNode split;
  std::span<const float> left;
  std::span<const float> right;
};

struct Layer {
  // By node id.
  std::map<int32_t, Candidate> best = {};
  int32_t max_depth;
  float learning_rate;
  int64_t pruning;
  int64_t logits;
};

// Where the lists of candidates are among the inputs.
struct Lists {
  int node_ids;
  int groups;

  int Input(int list, int group) const { return node_ids + list * groups + group; }
};

// `describe` fills in a candidate's feature, dimension and kind.
Status ChooseCandidates(const KernelContext& ctx, Lists lists, Layer& layer,
                        FunctionRef<Status(int group, size_t index, EnsembleNode&)> describe) {
  for (int group = 0; group < lists.groups; ++group) {
    const std::span<const int32_t> nodes = ctx.input<int32_t>(lists.Input(0, group));
    for (size_t i = 0; i < nodes.size(); ++i) {
      const auto contribution = [&](int list) {
        return ctx.input<float>(lists.Input(list, group)).subspan(i * layer.logits, layer.logits);
      };
      Candidate candidate = {{.kind = EnsembleNode::kBucketized,
                              .threshold = ctx.input<int32_t>(lists.Input(2, group))[i],
                              .gain = ctx.input<float>(lists.Input(1, group))[i]},
                             contribution(3),
                             contribution(4)};
      const EnsembleNode& split = candidate.split;
      RUNNEL_RETURN_IF_ERROR(describe(group, i, candidate.split));
      if (split.feature < 0 || split.feature >= kMaxEnsembleFeatures || split.dimension < 0)
        return InvalidArgument("the feature ", split.feature, " or dimension ", split.dimension,
                               " is out of range");
      if (layer.pruning == kPruneBefore && split.gain < 0) continue;
      Candidate& known = layer.best.try_emplace(nodes[i], candidate).first->second;
      if (std::pair(split.gain, -split.feature) > std::pair(known.split.gain, -known.split.feature))
        known = candidate;
    }
  }
  return OkStatus();
}

// a + factor * b, where either may be empty.
Logits Combined(Logits a, float factor, std::span<const float> b) {
  a.resize(std::max(a.size(), b.size()));
  for (size_t i = 0; i < b.size(); ++i) a[i] += factor * b[i];
  return a;
}

void PruneFromTheBottom(EnsembleTree& tree, int64_t logits) {
  std::vector<EnsembleNode>& nodes = tree.nodes;
  std::vector<int32_t> top_down = {0};
  for (size_t i = 0; i < top_down.size(); ++i) {
    const EnsembleNode& node = nodes[top_down[i]];
    if (node.kind != EnsembleNode::kLeaf) top_down.insert(top_down.end(), {node.left, node.right});
  }
  // For a node that goes, its parent, and later the ancestor that stays.
  std::vector<int32_t> absorber(nodes.size(), -1);
  for (size_t i = top_down.size(); i-- > 0;) {
    EnsembleNode& node = nodes[top_down[i]];
    if (node.kind == EnsembleNode::kLeaf || !(node.gain < 0) ||
        nodes[node.left].kind != EnsembleNode::kLeaf ||
        nodes[node.right].kind != EnsembleNode::kLeaf)
      continue;
    absorber[node.left] = absorber[node.right] = top_down[i];
    node = {.value = node.value};
  }
  if (std::ranges::max(absorber) < 0) return;
  for (const int32_t id : top_down) {
    if (absorber[id] >= 0 && absorber[absorber[id]] >= 0) absorber[id] = absorber[absorber[id]];
  }

  std::vector<int32_t> new_ids(nodes.size());
  std::vector<EnsembleNode> kept;
  for (size_t id = 0; id < nodes.size(); ++id) {
    new_ids[id] = static_cast<int32_t>(kept.size());
    if (absorber[id] < 0) kept.push_back(nodes[id]);
  }
  tree.moves.clear();
  for (int32_t id = 0; id < std::ssize(nodes); ++id) {
    const int32_t home = absorber[id] < 0 ? id : absorber[id];
    Logits change = Combined(nodes[home].value, -1, nodes[id].value);
    change.resize(logits);
    tree.moves.push_back({new_ids[home], std::move(change)});
  }
  for (EnsembleNode& node : kept) {
    node.left = new_ids[node.left];
    node.right = new_ids[node.right];
  }
  nodes = std::move(kept);
}

// Nothing changes unless all of it can be added.
Status AddLayer(const Layer& layer, Ensemble& ensemble) {
  if (layer.pruning < kNoPruning || layer.pruning > kPruneAfter)
    return InvalidArgument("pruning_mode must be 0, 1 or 2, not ", layer.pruning);
  RUNNEL_RETURN_IF_ERROR(ensemble.CheckLogits(layer.logits));
  TreeEnsemble& content = ensemble.content;
  EnsembleTree tree = content.trees.empty() ? EnsembleTree() : content.trees.back();
  const auto old_size = static_cast<int32_t>(tree.nodes.size());
  for (const auto& [id, candidate] : layer.best) {
    const auto is_parent = [id](const EnsembleNode& node) {
      return node.kind != EnsembleNode::kLeaf && (node.left == id || node.right == id);
    };
    if (id < 0 || id >= old_size || tree.nodes[id].kind != EnsembleNode::kLeaf ||
        (id > 0 && std::ranges::none_of(tree.nodes, is_parent)))
      return InvalidArgument("node ", id, " is not a leaf of the last tree");
    EnsembleNode split = candidate.split;
    split.value = tree.nodes[id].value;
    split.left = static_cast<int32_t>(tree.nodes.size());
    split.right = split.left + 1;
    for (const std::span<const float> side : {candidate.left, candidate.right})
      tree.nodes.push_back({.value = Combined(split.value, layer.learning_rate, side)});
    tree.nodes[id] = std::move(split);
  }

  ++ensemble.stamp;
  ++content.layers_attempted;
  if (old_size == 1) ++content.trees_attempted;
  if (content.trees.empty()) content.trees.emplace_back();
  if (layer.best.empty()) return OkStatus();
  content.last_layer_begin = old_size;
  content.last_layer_end = static_cast<int32_t>(tree.nodes.size());
  const bool is_complete = ++tree.layers_grown >= layer.max_depth;
  tree.is_finalized |= is_complete;
  if (is_complete && layer.pruning == kPruneAfter) PruneFromTheBottom(tree, layer.logits);
  RUNNEL_RETURN_IF_ERROR(ensemble.Admit(tree));
  content.trees.back() = std::move(tree);
  if (!is_complete) return OkStatus();
  content.trees.push_back({.nodes = {{.value = Logits(layer.logits)}}});
  content.last_layer_begin = 0;
  content.last_layer_end = 1;
  return ensemble.Admit(content.trees.back());
}

int GroupsOf(const KernelContext& ctx) {
  return static_cast<int>(ctx.attrs().Get<int64_t>("num_features"));
}

Status Update(const KernelContext& ctx, Ensemble& ensemble) {
  const int last = ctx.num_inputs() - 1;
  Layer layer = {.max_depth = ctx.input<int32_t>(last - 1)[0],
                 .learning_rate = ctx.input<float>(last)[0],
                 .pruning = ctx.attrs().Get<int64_t>("pruning_mode"),
                 .logits = 1};
  const auto describe = [&](int group, size_t /*index*/, EnsembleNode& split) {
    split.feature = ctx.input<int32_t>(1)[group];
    return OkStatus();
  };
  RUNNEL_RETURN_IF_ERROR(ChooseCandidates(ctx, {2, GroupsOf(ctx)}, layer, describe));
  return AddLayer(layer, ensemble);
}

Status UpdateV2(const KernelContext& ctx, Ensemble& ensemble) {
  const int last = ctx.num_inputs() - 1;
  Layer layer = {.max_depth = ctx.input<int32_t>(last - 2)[0],
                 .learning_rate = ctx.input<float>(last - 1)[0],
                 .pruning = ctx.input<int32_t>(last)[0],
                 .logits = ctx.attrs().Get<int64_t>("logits_dimension")};
  const Lists lists = {1 + 2 * GroupsOf(ctx), GroupsOf(ctx)};
  const auto describe = [&](int group, size_t index, EnsembleNode& split) {
    split.feature = ctx.input<int32_t>(lists.Input(-2, group))[index];
    split.dimension = ctx.input<int32_t>(lists.Input(-1, group))[index];
    const std::string& type = ctx.input<std::string>(lists.Input(5, group))[index];
    if (type == "EQUALITY_DEFAULT_RIGHT") {
      split.kind = EnsembleNode::kCategorical;
    } else if (type == "INEQUALITY_DEFAULT_RIGHT") {
      split.default_right = true;
    } else if (type != "INEQUALITY_DEFAULT_LEFT") {
      return InvalidArgument("'", type, "' is not a type of split");
    }
    return OkStatus();
  };
  RUNNEL_RETURN_IF_ERROR(ChooseCandidates(ctx, lists, layer, describe));
  return AddLayer(layer, ensemble);
}

Status CenterBias(const KernelContext& ctx, Ensemble& ensemble) {
  constexpr double kSettled = 0.01;
  RUNNEL_RETURN_IF_ERROR(ensemble.CheckLogits(1));
  std::vector<EnsembleTree>& trees = ensemble.content.trees;
  if (!trees.empty() && trees[0].nodes.size() > 1)
    return FailedPrecondition("the first tree has been split already");
  const double sums[] = {ctx.input<float>(1)[0], ctx.input<float>(2)[0]};
  const double step =
      NewtonStep::Of(sums, 1, ctx.input<float>(3)[0], ctx.input<float>(4)[0]).weights[0];
  const bool is_first = trees.empty();
  if (is_first) trees.emplace_back();
  Logits& bias = trees[0].nodes[0].value;
  bias.resize(1);
  ctx.output<bool>(0)[0] = is_first || std::abs(step / bias[0]) > kSettled;
  bias[0] += static_cast<float>(step);
  ++ensemble.stamp;
  return ensemble.Admit(trees[0]);
}

RUNNEL_KERNEL("BoostedTreesUpdateEnsemble", EnsembleResource::Change<Update>);
RUNNEL_KERNEL("BoostedTreesUpdateEnsembleV2", EnsembleResource::Change<UpdateV2>);
RUNNEL_KERNEL("BoostedTreesCenterBias", EnsembleResource::Change<CenterBias>);

}  // namespace
}  // namespace runnel
