// Searches among keys that are an input, and so need no table to be initialized.

#include <bit>
#include <cmath>

#include <absl/container/flat_hash_map.h>

#include "runnel/kernels/lookup/shared_table.h"

namespace runnel {
namespace {

constexpr int64_t kCostOfProbe = 40;

// What is hashed. All NaNs have one, and so have both zeros.
template <typename T>
auto KeyOf(const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return std::string_view(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return std::isnan(value) ? -1 : value == 0 ? 0 : std::bit_cast<int64_t>(double{value});
  } else {
    return int64_t{value};
  }
}

template <typename T>
using Key = decltype(KeyOf(std::declval<T>()));

template <typename T>
struct Positions {
  Status Fill(std::span<const Tensor> inputs) {
    const std::span<const T> keys = *inputs[0].values<T>();
    of_key.reserve(keys.size());
    for (int64_t i = 0; i < std::ssize(keys); ++i) of_key[KeyOf(keys[i])] = i;
    return OkStatus();
  }

  absl::flat_hash_map<Key<T>, int64_t> of_key;
};

template <typename T>
StatusOr<Kernel> IndexOf(PrepareContext& prepare) {
  return SharedTable<Positions<T>>::Prepare(prepare, [](KernelContext& ctx, const auto& positions) {
    const std::span<const T> input = ctx.input<T>(0);
    const std::span<int64_t> output = ctx.output<int64_t>(0);
    const int64_t absent = ctx.input(1).num_elements();
    ctx.ParallelFor(std::ssize(input), kCostOfProbe, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const auto found = positions.of_key.find(KeyOf(input[i]));
        output[i] = found == positions.of_key.end() ? absent : found->second;
      }
    });
    return OkStatus();
  });
}
using KeyTypes = TypeList<float, double, int64_t, std::string>;
RUNNEL_TYPED_KERNEL("RunnelIndexOf", IndexOf, KeyTypes);

// A trie, whose root is node 0.
template <typename T>
class NGrams {
 public:
  Status Fill(std::span<const Tensor> inputs) {
    const std::span<const T> pool = *inputs[0].values<T>();
    RUNNEL_ASSIGN_OR_RETURN(const Indices splits, ReadSplits(inputs[1], std::ssize(pool)));
    RUNNEL_ASSIGN_OR_RETURN(const Indices columns, ReadIndices(inputs[2], kMaxElements, "columns"));
    for (int64_t gram = 0; gram < columns.size(); ++gram) {
      int64_t node = 0;
      for (int64_t i = splits[gram]; i < splits[gram + 1]; ++i) {
        const auto [edge, is_new] = edges_.try_emplace({node, KeyOf(pool[i])}, columns_.size());
        if (is_new) columns_.push_back(kNone);
        node = edge->second;
      }
      if (node == 0 || columns_[node] != kNone)
        return InvalidArgument("n-gram ", gram, " is empty, or the same as an earlier one");
      columns_[node] = columns[gram];
      width_ = std::max(width_, columns[gram] + 1);
    }
    return OkStatus();
  }

  int64_t width() const { return width_; }

  // Counts those whose tokens are `step` apart. A single token counts only if that is 1.
  void Count(std::span<const T> tokens, size_t step, float* counts) const {
    for (size_t first = 0; first < tokens.size(); ++first) {
      int64_t node = 0;
      for (size_t i = first; i < tokens.size(); i += step) {
        const auto edge = edges_.find(std::pair(node, KeyOf(tokens[i])));
        if (edge == edges_.end()) break;
        node = edge->second;
        if (columns_[node] != kNone && (step == 1 || i > first)) ++counts[columns_[node]];
      }
    }
  }

 private:
  static constexpr int64_t kNone = -1;

  absl::flat_hash_map<std::pair<int64_t, Key<T>>, int64_t> edges_;
  // Of the n-gram that ends at each node.
  Integers columns_ = {kNone};
  int64_t width_ = 0;
};

template <typename T>
Status CountRows(KernelContext& ctx, const NGrams<T>& grams) {
  const std::span<float> counts = ctx.output<float>(0);
  const int64_t length = ctx.input(0).shape().dim(-1);
  const int64_t width = ctx.output(0).shape().dim(-1);
  if (grams.width() > width)
    return InvalidArgument("column ", grams.width() - 1, " is not in [0, ", width, ")");
  std::ranges::fill(counts, 0);
  if (counts.empty()) return OkStatus();
  const int64_t steps = std::min(ctx.attrs().Get<int64_t>("max_skip"), length - 1) + 1;
  const auto count = [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const std::span<const T> tokens = ctx.input<T>(0).subspan(row * length, length);
      for (int64_t step = 1; step <= steps && ctx.CheckInterrupted().ok(); ++step)
        grams.Count(tokens, step, &counts[row * width]);
    }
  };
  ctx.ParallelFor(std::ssize(counts) / width, length * kCostOfProbe, count);
  return ctx.CheckInterrupted();
}

template <typename T>
StatusOr<Kernel> CountNGrams(PrepareContext& ctx) {
  return SharedTable<NGrams<T>>::Prepare(ctx, CountRows<T>);
}
using TokenTypes = TypeList<int64_t, std::string>;
RUNNEL_TYPED_KERNEL("RunnelCountNGrams", CountNGrams, TokenTypes);

}  // namespace
}  // namespace runnel
