#include "runnel/core/graph/layers.h"

#include <algorithm>
#include <map>

#include "runnel/core/framework/dtype_traits.h"

namespace runnel {
namespace {

using Nodes = std::vector<const Node*>;

// Guards on the time that the search takes.
constexpr size_t kMostBordersTried = 12;
constexpr size_t kMostTrials = 4;

// Values that are used in the same way, as the inputs of all layers are.
struct Borders {
  size_t num_users = 0;
  Nodes nodes;
};

bool MayBeBorder(const Node& node, const StageCutter& cutter) {
  if (node.num_outputs() != 1 || cutter.IsInvariant(node)) return false;
  const DType dtype = node.outputs[0].dtype;
  return IsTriviallyCopyable(dtype) && dtype != DType::kInt32 && dtype != DType::kInt64 &&
         dtype != DType::kBool;
}

// Nothing uses the last layer's result as the next layer would. It is told by its depth instead,
// since the borders come at intervals that repeat, one or two to a layer.
void AddLastBorder(Nodes& borders, const std::vector<int>& depths, const StageCutter& cutter) {
  for (size_t period = 1; period <= 2 && period < borders.size(); ++period) {
    const Node& like = *borders.end()[-period];
    const int depth =
        depths[borders.back()->id] + depths[like.id] - depths[borders.end()[-period - 1]->id];
    const auto found = std::ranges::find_if(cutter.nodes(), [&](const Node* node) {
      return node->id > borders.back()->id && depths[node->id] == depth &&
             cutter.KindOf(*node) == cutter.KindOf(like) && !cutter.IsInvariant(*node);
    });
    if (found == cutter.nodes().end()) continue;
    borders.push_back(*found);
    return;
  }
}

// A value with many users is stored in any case, so those come first.
std::vector<Borders> FindBorders(const StageCutter& cutter) {
  std::vector<std::vector<int>> kinds_of_users(cutter.num_ids());
  std::vector<int> depths(cutter.num_ids());
  for (const Node* node : cutter.nodes()) {
    if (cutter.IsInvariant(*node) || node->op().Has(OpTrait::kInferred)) continue;
    for (const Endpoint input : node->inputs) {
      kinds_of_users[input.node->id].push_back(cutter.KindOf(*node));
      depths[node->id] = std::max(depths[node->id], depths[input.node->id] + 1);
    }
  }
  std::map<std::vector<int>, Nodes> by_users;
  for (const Node* node : cutter.nodes()) {
    std::vector<int>& kinds = kinds_of_users[node->id];
    std::ranges::sort(kinds);
    if (!kinds.empty() && MayBeBorder(*node, cutter)) by_users[std::move(kinds)].push_back(node);
  }
  std::vector<Borders> all;
  for (auto& [kinds, nodes] : by_users) {
    if (nodes.size() > 1) all.push_back({kinds.size(), std::move(nodes)});
  }
  std::ranges::stable_sort(all, std::greater(), [](const Borders& borders) {
    return std::pair(borders.num_users, borders.nodes.size());
  });
  all.resize(std::min(all.size(), kMostBordersTried));
  for (Borders& borders : all) AddLastBorder(borders.nodes, depths, cutter);
  return all;
}

// How many nodes there are to plan. A stage and each of its inputs count for a little too.
size_t CostOf(const std::vector<Stage>& stages) {
  constexpr size_t kCostOfPlan = 8;
  size_t cost = 0;
  for (int i = 0; i < std::ssize(stages); ++i) {
    cost += stages[i].inputs.size();
    if (stages[i].first_alike == i) cost += kCostOfPlan + stages[i].nodes.size();
  }
  return cost;
}

struct Way {
  std::span<const Node* const> borders;
  std::vector<Stage> stages;
};

}  // namespace

void FindLayers(const FunctionBody& function, StageTrial trial) {
  const StageCutter cutter(function);
  const size_t whole =
      std::ranges::count_if(cutter.nodes(), [](const Node* node) { return !IsLeaf(*node); });
  const std::vector<Borders> all = FindBorders(cutter);
  std::vector<Way> ways;
  size_t least = whole;
  for (const Borders& borders : all) {
    ways.push_back({borders.nodes, cutter.Cut(borders.nodes, Broadcasts::kRepeated)});
    least = std::min(least, CostOf(ways.back().stages));
  }
  std::ranges::stable_partition(
      ways, [&](const Way& way) { return 4 * CostOf(way.stages) <= 5 * least; });
  const auto saves_much = [&](const std::vector<Stage>& stages) {
    return 3 * CostOf(stages) <= 2 * whole;
  };
  std::erase_if(ways, [&](const Way& way) { return !saves_much(way.stages); });
  ways.resize(std::min(ways.size(), kMostTrials));
  const bool has_broadcasts = std::ranges::any_of(
      cutter.nodes(), [](const Node* node) { return node->Is(OpRole::kBroadcast); });
  // Variants that may mend a fault. They come second, since they mostly save less.
  std::vector<std::vector<Stage>> mended;
  const auto mend = [&](std::span<const Node* const> borders, Broadcasts broadcasts) {
    mended.push_back(cutter.Cut(borders, broadcasts));
  };
  for (const Way& way : ways) {
    const int faults = trial(way.stages);
    if (faults == 0) return;
    // Faults that do not recur in every layer are probably at the first border or at the last.
    constexpr int kFaultsAtEnds = 6;
    if (const size_t size = way.borders.size(); faults <= kFaultsAtEnds && size > 3) {
      mend(way.borders.last(size - 1), Broadcasts::kRepeated);
      mend(way.borders.subspan(1, size - 2), Broadcasts::kRepeated);
    }
    if (has_broadcasts) {
      mend(way.borders, Broadcasts::kHandedOn);
      if (CostOf(mended.back()) == CostOf(way.stages)) mended.pop_back();
    }
  }
  mended.resize(std::min(mended.size(), kMostTrials));
  for (const std::vector<Stage>& stages : mended) {
    if (saves_much(stages) && trial(stages) == 0) return;
  }
}

}  // namespace runnel
