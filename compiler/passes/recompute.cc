// Where an elementwise op comes long after a cheap value that it reads, and what that value was
// made from is kept until then anyway, computes the value again. Fused, that costs less than
// storing it. It is how the gradient of a normalization or an activation comes to keep one tensor,
// not three:
//
//   y = Mul(x, scale); ...matmuls...; Mul(g, y)   ends in   Mul(g, Mul(x, scale))
//
// Time is counted in stages. Each matmul or convolution starts one, as no loop spans it.

#include <algorithm>

#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/analysis/uses.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/kernels/simd/elementwise.h"

namespace runnel::passes {
namespace {

class Recomputer {
 public:
  explicit Recomputer(const FunctionBody& function)
      : function_(function),
        uses_(function),
        stages_(uses_.num_ids()),
        last_stages_(uses_.num_values()),
        copies_(uses_.num_ids()) {
    int stage = 0;
    for (const Node* node : uses_.nodes()) {
      if (FactorsOf(*node)) ++stage;
      stages_[node->id] = stage;
      for (const Endpoint input : node->inputs)
        last_stages_[uses_.IndexOf(BehindViews(input))] = stage;
    }
  }

  FunctionBody Run() {
    const auto reads_far = [&](const Node* node) {
      return IsFusible(*node) && std::ranges::any_of(node->inputs, [&](Endpoint input) {
               return IsWorthRepeating(input, *node);
             });
    };
    if (std::ranges::none_of(uses_.nodes(), reads_far)) return function_;
    Rewriter rewriter(function_);
    for (const Node* node : uses_.nodes()) {
      if (!reads_far(node)) {
        rewriter.Keep(*node);
        continue;
      }
      Values inputs;
      for (const Endpoint input : node->inputs) inputs.push_back(ValueFor(input, *node, rewriter));
      rewriter.Replace(*node, OutputsOf(*rewriter.graph()->AddCopy(*node, std::move(inputs), {})));
    }
    return rewriter.Finish();
  }

 private:
  // Heuristics: a smaller value costs little to keep, and a longer chain too much to repeat.
  static constexpr int64_t kFewestElements = 1 << 16;
  static constexpr int kMaxDepth = 3;

  bool IsFusible(const Node& node) const { return uses_.IsFree(node) && !LoopOf(node).empty(); }

  // Whether the value is large, from an earlier stage, and one cheap op away from a single large
  // tensor that lives until the user anyway.
  bool IsWorthRepeating(Endpoint value, const Node& user) const {
    const Node& node = *value.node;
    const int stage = stages_[user.id];
    RUNNEL_DCHECK(stages_[node.id] <= stage);
    const int64_t size = value.info().shape.num_elements();
    if (size < kFewestElements || stages_[node.id] == stage || !IsFusible(node)) return false;
    // An AddN runs its loop once for each term, so the loop's cost understates its own.
    if (node.Is(OpRole::kAddN)) return false;
    const simd::LoopEntry* loop = simd::FindLoop(LoopOf(node), value.info().dtype);
    const auto is_large = [&](Endpoint input) {
      return 8 * input.info().shape.num_elements() > size;
    };
    const auto is_kept = [&](Endpoint input) {
      return !is_large(input) || last_stages_[uses_.IndexOf(BehindViews(input))] >= stage;
    };
    // If anything else needs it later, it is stored all the same.
    const auto can_do_without = [&](Uses::Use use) {
      return use.node != nullptr &&
             (stages_[use.node->id] == stages_[node.id] || IsFusible(*use.node));
    };
    constexpr size_t kMostUses = 8;
    return loop != nullptr && loop->cost == 1 &&
           std::ranges::count_if(node.inputs, is_large) == 1 &&
           std::ranges::all_of(node.inputs, is_kept) && uses_.Of(value).size() <= kMostUses &&
           std::ranges::all_of(uses_.Of(value), can_do_without);
  }

  Endpoint ValueFor(Endpoint value, const Node& user, Rewriter& rewriter, int depth = 0) {
    if (depth == kMaxDepth || !IsWorthRepeating(value, user)) return rewriter.Map(value);
    auto& [stage, copy] = copies_[value.node->id];
    if (copy != nullptr && stage == stages_[user.id]) return {copy};
    Values inputs;
    for (const Endpoint input : value.node->inputs)
      inputs.push_back(ValueFor(input, user, rewriter, depth + 1));
    stage = stages_[user.id];
    copy = rewriter.graph()->AddCopy(*value.node, std::move(inputs), {});
    return {copy};
  }

  const FunctionBody& function_;
  const Uses uses_;
  // How many matmuls have come so far, by node id, and at the last use of each value.
  std::vector<int> stages_;
  std::vector<int> last_stages_;
  // By node id, the last copy and its stage.
  std::vector<std::pair<int, const Node*>> copies_;
};

}  // namespace

FunctionBody Recompute(const FunctionBody& function, const PassContext& /*context*/) {
  return Recomputer(function).Run();
}

}  // namespace runnel::passes
