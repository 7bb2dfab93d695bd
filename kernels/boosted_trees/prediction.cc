#include "runnel/kernels/boosted_trees/ensemble.h"

namespace runnel {
namespace {

// About what a row's way through one tree costs.
constexpr int64_t kTreeCost = 200;

class Features {
 public:
  // They are the inputs from `first` on.
  static StatusOr<Features> Read(const KernelContext& ctx, int first, const Ensemble& ensemble) {
    RUNNEL_RETURN_IF_ERROR(ensemble.CheckLogits(ctx.attrs().Get<int64_t>("logits_dimension")));
    Features features;
    for (int i = first; i < ctx.num_inputs(); ++i) {
      const Shape& shape = ctx.input(i).shape();
      features.columns_.push_back(
          {ctx.input<int32_t>(i).data(), shape.rank() == 1 ? 1 : shape.dim(1)});
    }
    for (const auto& [feature, dimension] : ensemble.last_dimensions) {
      if (feature >= std::ssize(features.columns_) || dimension >= features.columns_[feature].width)
        return InvalidArgument("a tree reads dimension ", dimension, " of feature ", feature,
                               ", which is out of range");
    }
    return features;
  }

  int32_t Child(const EnsembleNode& node, int64_t row) const {
    const Column& column = columns_[node.feature];
    const int32_t value = column.values[row * column.width + node.dimension];
    const bool goes_left =
        node.kind == EnsembleNode::kCategorical ? value == node.threshold : value <= node.threshold;
    return goes_left ? node.left : node.right;
  }

  int32_t Leaf(const EnsembleTree& tree, int32_t id, int64_t row) const {
    while (tree.nodes[id].kind != EnsembleNode::kLeaf) id = Child(tree.nodes[id], row);
    return id;
  }

 private:
  struct Column {
    const int32_t* values;
    int64_t width;
  };

  std::vector<Column> columns_;
};

void AddTo(float* sums, float weight, const Logits& value) {
  for (size_t i = 0; i < value.size(); ++i) sums[i] += weight * value[i];
}

Status Predict(const KernelContext& ctx, const Ensemble& ensemble) {
  RUNNEL_ASSIGN_OR_RETURN(const Features features, Features::Read(ctx, 1, ensemble));
  const std::span<float> logits = ctx.output<float>(0);
  const Shape& shape = ctx.output(0).shape();
  std::ranges::fill(logits, 0);
  const std::vector<EnsembleTree>& trees = ensemble.content.trees;
  ctx.ParallelFor(shape.dim(0), kTreeCost * std::ssize(trees), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      for (const EnsembleTree& tree : trees)
        AddTo(&logits[row * shape.dim(1)], tree.weight,
              tree.nodes[features.Leaf(tree, 0, row)].value);
    }
  });
  return OkStatus();
}

// Takes back what was counted of the cached tree, and returns the node to go on from.
StatusOr<int32_t> Resume(const EnsembleTree& tree, int32_t cached, float* logits) {
  if (cached == -1) return 0;
  const bool was_pruned = tree.is_finalized && !tree.moves.empty();
  if (cached < 0 || cached >= (was_pruned ? std::ssize(tree.moves) : std::ssize(tree.nodes)))
    return InvalidArgument("the cached node ", cached, " is out of range");
  if (was_pruned) AddTo(logits, tree.weight, tree.moves[cached].change);
  const int32_t id = was_pruned ? tree.moves[cached].new_id : cached;
  AddTo(logits, -tree.weight, tree.nodes[id].value);
  return id;
}

Status PredictFromCache(const KernelContext& ctx, const Ensemble& ensemble) {
  RUNNEL_ASSIGN_OR_RETURN(const Features features, Features::Read(ctx, 3, ensemble));
  const std::vector<EnsembleTree>& trees = ensemble.content.trees;
  const std::span<const int32_t> cached_trees = ctx.input<int32_t>(1);
  const std::span<const int32_t> cached_nodes = ctx.input<int32_t>(2);
  const std::span<float> logits = ctx.output<float>(0);
  const std::span<int32_t> tree_ids = ctx.output<int32_t>(1);
  const std::span<int32_t> node_ids = ctx.output<int32_t>(2);
  std::ranges::fill(logits, 0);
  std::ranges::copy(cached_trees, tree_ids.begin());
  std::ranges::fill(node_ids, 0);
  for (int64_t row = 0; row < std::ssize(node_ids) && !trees.empty(); ++row) {
    if (cached_trees[row] < 0 || cached_trees[row] >= std::ssize(trees))
      return InvalidArgument("the cached tree ", cached_trees[row], " is out of range");
    float* const sums = &logits[row * ctx.output(0).shape().dim(1)];
    RUNNEL_ASSIGN_OR_RETURN(int32_t start,
                            Resume(trees[cached_trees[row]], cached_nodes[row], sums));
    for (const EnsembleTree& tree : std::span(trees).subspan(cached_trees[row])) {
      node_ids[row] = features.Leaf(tree, std::exchange(start, 0), row);
      AddTo(sums, tree.weight, tree.nodes[node_ids[row]].value);
    }
    tree_ids[row] = static_cast<int32_t>(trees.size()) - 1;
  }
  return OkStatus();
}

Status Trace(const KernelContext& ctx, const Ensemble& ensemble) {
  RUNNEL_ASSIGN_OR_RETURN(const Features features, Features::Read(ctx, 1, ensemble));
  const auto weighted = [](const EnsembleTree& tree, int32_t id) {
    return tree.nodes[id].value.empty() ? 0 : tree.weight * tree.nodes[id].value[0];
  };
  const std::vector<EnsembleTree>& trees = ensemble.content.trees;
  for (int64_t row = 0; std::string& output : ctx.output<std::string>(0)) {
    EnsemblePath path = {{}, {trees.empty() ? 0 : weighted(trees[0], 0)}, {}};
    float earlier_trees = 0;
    for (const EnsembleTree& tree : trees) {
      int32_t id = 0;
      while (tree.nodes[id].kind != EnsembleNode::kLeaf) {
        path.features.push_back(tree.nodes[id].feature);
        id = features.Child(tree.nodes[id], row);
        path.logits.push_back(earlier_trees + weighted(tree, id));
      }
      path.leaves.push_back(id);
      earlier_trees += weighted(tree, id);
    }
    output = SerializePath(path);
    ++row;
  }
  return OkStatus();
}

RUNNEL_KERNEL("BoostedTreesPredict", EnsembleResource::Read<Predict>);
RUNNEL_KERNEL("BoostedTreesTrainingPredict", EnsembleResource::Read<PredictFromCache>);
RUNNEL_KERNEL("BoostedTreesExampleDebugOutputs", EnsembleResource::Read<Trace>);

}  // namespace
}  // namespace runnel
