// Predicts with a forest that is given as tensors. One walk down a tree waits for each load and
// mispredicts every other branch. So many go abreast and without branches: a block of rows down one
// tree, or a few rows down many trees.

#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include <absl/container/flat_hash_map.h>

#include "runnel/kernels/lookup/shared_table.h"

namespace runnel {
namespace {

constexpr int64_t kAbreast = 256;
// Walks that have reached a leaf stay there, and are taken out after this many levels.
constexpr int kLevelsAtOnce = 3;

template <typename T>
using Key = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

// An integer that orders as the number does, with NaN first and both zeros alike.
template <typename T>
Key<T> KeyOf(T value) {
  constexpr Key<T> kSign = Key<T>{1} << (8 * sizeof(T) - 1);
  const auto bits = std::bit_cast<Key<T>>(value);
  const Key<T> key = bits < kSign ? bits + kSign : -bits;
  return std::isnan(value) ? 0 : key;
}

// Takes away the splits that have no parent, until none is left or a cycle is.
bool HasCycle(std::span<const int64_t> children) {
  Integers parents(children.size() / 2);
  for (const int64_t child : children) {
    if (child >= 0) ++parents[child];
  }
  Integers taken;
  for (int64_t split = 0; split < std::ssize(parents); ++split) {
    if (parents[split] == 0) taken.push_back(split);
  }
  for (size_t i = 0; i < taken.size(); ++i) {
    for (const int64_t child : children.subspan(2 * taken[i], 2)) {
      if (child >= 0 && --parents[child] == 0) taken.push_back(child);
    }
  }
  return taken.size() < parents.size();
}

template <typename T>
class Forest {
 public:
  Status Fill(std::span<const Tensor> inputs);

  int64_t num_trees() const { return std::ssize(nodes_) - first_root_; }
  // The least that the input and the output must have.
  int64_t num_features() const { return num_features_; }
  int64_t num_targets() const { return num_targets_; }

  // Combines the votes for up to kAbreast rows with `scores`, in the order of the trees. `keys` has
  // room for as many elements as `x`, and one at least.
  template <typename Combine>
  void Predict(const T* x, int64_t rows, int64_t columns, Key<T>* keys, T* scores, int64_t targets,
               const Combine& combine) const;

 private:
  // A walk goes on to `next` if its key is in [low, low + range], or else to the node after that.
  // A leaf takes all keys and is its own `next`. Its `low` is the place of its first vote.
  struct Node {
    Key<T> low;
    Key<T> range;
    uint32_t key;
    uint32_t next;
  };

  struct Vote {
    T weight;
    uint32_t target : 31;
    uint32_t is_last : 1;
  };

  struct Walk {
    const Key<T>* keys;
    uint32_t node;
    uint32_t id;
  };

  static constexpr Key<T> kAll = std::numeric_limits<Key<T>>::max();
  static constexpr uint32_t kNoVotes = UINT32_MAX;

  Status FillVotes(const Indices& leaves, const Tensor& targets, std::span<const T> weights);
  // Gives the place of the first vote for each walk, by its id.
  void Descend(std::span<Walk> walks, uint32_t* first_votes) const;

  // The children of split i are at 2i and 2i + 1, so one that has two parents is there twice. The
  // roots follow.
  std::vector<Node> nodes_;
  int64_t first_root_ = 0;
  std::vector<Vote> votes_;
  // The feature that each of a row's keys is of. Only those that a split reads have one.
  Integers features_;
  int64_t num_features_ = 0;
  int64_t num_targets_ = 0;
};

template <typename T>
Status Forest<T>::Fill(std::span<const Tensor> inputs) {
  RUNNEL_ASSIGN_OR_RETURN(const Indices features, ReadIndices(inputs[1], kMaxElements, "features"));
  const std::span<const T> bounds = *inputs[2].values<T>();
  RUNNEL_ASSIGN_OR_RETURN(const Indices leaves, ReadSplits(inputs[4], inputs[5].num_elements()));
  RUNNEL_RETURN_IF_ERROR(FillVotes(leaves, inputs[5], *inputs[6].values<T>()));

  Integers ids = IntegersOf(inputs[3]);
  first_root_ = std::ssize(ids);
  std::ranges::copy(*inputs[0].values<int64_t>(), std::back_inserter(ids));
  if (ids.size() > INT32_MAX) return InvalidArgument("the forest has too many nodes");
  for (const int64_t id : ids) {
    if (id >= features.size()) return InvalidArgument("there is no split ", id);
    if (~id >= leaves.size() - 1) return InvalidArgument("there is no leaf ", ~id);
  }
  if (HasCycle(std::span(ids).first(first_root_))) return InvalidArgument("a tree has a cycle");

  absl::flat_hash_map<int64_t, uint32_t> key_of_feature;
  nodes_.reserve(ids.size());
  for (const int64_t id : ids) {
    if (id < 0) {
      const auto first =
          leaves[~id] < leaves[~id + 1] ? static_cast<Key<T>>(leaves[~id]) : kNoVotes;
      nodes_.push_back({first, kAll, 0, static_cast<uint32_t>(nodes_.size())});
      continue;
    }
    const auto [key, is_new] = key_of_feature.try_emplace(features[id], features_.size());
    if (is_new) features_.push_back(features[id]);
    num_features_ = std::max(num_features_, features[id] + 1);
    Key<T> low = KeyOf(bounds[2 * id]);
    Key<T> high = KeyOf(bounds[2 * id + 1]);
    // No number has that key.
    if (low > high) low = high = kAll;
    nodes_.push_back({low, high - low, key->second, static_cast<uint32_t>(2 * id)});
  }
  return OkStatus();
}

template <typename T>
Status Forest<T>::FillVotes(const Indices& leaves, const Tensor& targets,
                            std::span<const T> weights) {
  if (weights.size() > INT32_MAX) return InvalidArgument("the forest has too many weights");
  RUNNEL_ASSIGN_OR_RETURN(const Indices target_of, ReadIndices(targets, INT32_MAX, "targets"));
  votes_.reserve(weights.size());
  for (int64_t leaf = 0; leaf + 1 < leaves.size(); ++leaf) {
    for (int64_t i = leaves[leaf]; i < leaves[leaf + 1]; ++i) {
      votes_.push_back(
          {weights[i], static_cast<uint32_t>(target_of[i]), i + 1 == leaves[leaf + 1]});
      num_targets_ = std::max(num_targets_, target_of[i] + 1);
    }
  }
  return OkStatus();
}

template <typename T>
void Forest<T>::Descend(std::span<Walk> walks, uint32_t* first_votes) const {
  const Node* const nodes = nodes_.data();
  while (!walks.empty()) {
    for (int level = 0; level < kLevelsAtOnce; ++level) {
#pragma GCC unroll 4
      for (Walk& walk : walks) {
        const Node& node = nodes[walk.node];
        walk.node = node.next + (walk.keys[node.key] - node.low > node.range ? 1 : 0);
      }
    }
    size_t left = 0;
    for (const Walk walk : walks) {
      const Node& node = nodes[walk.node];
      first_votes[walk.id] = static_cast<uint32_t>(node.low);
      walks[left] = walk;
      left += node.range == kAll ? 0 : 1;
    }
    walks = walks.first(left);
  }
}

template <typename T>
template <typename Combine>
void Forest<T>::Predict(const T* x, int64_t rows, int64_t columns, Key<T>* keys, T* scores,
                        int64_t targets, const Combine& combine) const {
  // A leaf reads a key too, even if there is no split.
  keys[0] = 0;
  const int64_t stride = std::ssize(features_);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < stride; ++i)
      keys[row * stride + i] = KeyOf(x[row * columns + features_[i]]);
  }
  std::array<Walk, kAbreast> walks;
  std::array<uint32_t, kAbreast> first_votes;
  for (int64_t first = 0; first < num_trees(); first += kAbreast / rows) {
    const int64_t trees = std::min(kAbreast / rows, num_trees() - first);
    uint32_t count = 0;
    for (int64_t tree = first; tree < first + trees; ++tree) {
      for (int64_t row = 0; row < rows; ++row, ++count)
        walks[count] = {keys + row * stride, static_cast<uint32_t>(first_root_ + tree), count};
    }
    Descend(std::span(walks).first(count), first_votes.data());
    for (int64_t i = 0, row = 0; i < count; ++i, row = row + 1 == rows ? 0 : row + 1) {
      if (first_votes[i] == kNoVotes) continue;
      for (const Vote* vote = &votes_[first_votes[i]];; ++vote) {
        T& score = scores[row * targets + vote->target];
        score = combine(score, vote->weight);
        if (vote->is_last) break;
      }
    }
  }
}

struct Blocking {
  int tasks;
  int64_t rows;
  // Of one task.
  int64_t keys;
};

template <typename T>
Status PredictBlocks(KernelContext& ctx, const Forest<T>& forest, const Blocking& blocking) {
  const int64_t columns = ctx.input(0).shape().dim(1);
  const int64_t targets = ctx.output(0).shape().dim(1);
  if (forest.num_features() > columns) {
    return InvalidArgument("a tree reads feature ", forest.num_features() - 1,
                           ", but the input has only ", columns);
  }
  if (forest.num_targets() > targets)
    return InvalidArgument("target ", forest.num_targets() - 1, " is not in [0, ", targets, ")");
  const std::span<T> scores = ctx.output<T>(0);
  const auto predict = [&](T start, const auto& combine) {
    std::ranges::fill(scores, start);
    ctx.RunTasks(blocking.tasks, [&](int task) {
      const auto [begin, end] = SplitEvenly(ctx.input(0).shape().dim(0), blocking.tasks, task);
      Key<T>* const keys = static_cast<Key<T>*>(ctx.scratch()) + task * blocking.keys;
      for (int64_t row = begin; row < end && ctx.CheckInterrupted().ok(); row += blocking.rows) {
        forest.Predict(ctx.input<T>(0).data() + row * columns, std::min(blocking.rows, end - row),
                       columns, keys, &scores[row * targets], targets, combine);
      }
    });
  };
  const std::string& aggregate = ctx.attrs().Get<std::string>("aggregate");
  if (aggregate == "SUM") {
    predict(0, std::plus<T>());
  } else {
    predict(std::numeric_limits<T>::quiet_NaN(), [is_min = aggregate == "MIN"](T a, T b) {
      return is_min ? std::fmin(a, b) : std::fmax(a, b);
    });
    std::ranges::replace_if(scores, [](T score) { return std::isnan(score); }, T{0});
  }
  return ctx.CheckInterrupted();
}

template <typename T>
StatusOr<Kernel> PrepareForest(PrepareContext& ctx) {
  constexpr int64_t kCostOfTree = 100;
  // So that a block's keys stay in the second cache.
  constexpr int64_t kMostKeys = 1 << 16;
  const int64_t rows = ctx.input_shape(0).dim(0);
  const int64_t columns = ctx.input_shape(0).dim(1);
  Blocking blocking = {};
  blocking.tasks = ctx.TasksFor(rows, ctx.input_shape(1).dim(0) * kCostOfTree);
  blocking.rows = std::min(std::clamp<int64_t>(kMostKeys / (columns + 1), 16, kAbreast), rows);
  blocking.keys = RoundUp(blocking.rows * columns + 1, 16);
  ctx.RequestScratch(blocking.tasks * blocking.keys * int64_t{sizeof(T)});
  return SharedTable<Forest<T>>::Prepare(ctx, [blocking](KernelContext& run, const auto& forest) {
    return PredictBlocks(run, forest, blocking);
  });
}
RUNNEL_TYPED_KERNEL("RunnelTreeEnsemble", PrepareForest, FloatTypes);

}  // namespace
}  // namespace runnel
