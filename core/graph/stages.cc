#include "runnel/core/graph/stages.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/graph/graph_text.h"
#include "runnel/core/graph/prune.h"

namespace runnel {
namespace {

// Whether a stage can be planned without its value. A few integers may spell a shape or an axis.
bool IsWeight(const ValueInfo& leaf) {
  constexpr int64_t kMostIndices = 16;
  const bool is_index = leaf.dtype == DType::kInt32 || leaf.dtype == DType::kInt64;
  return IsTriviallyCopyable(leaf.dtype) &&
         !(is_index && leaf.shape.num_elements() <= kMostIndices);
}

// Empty for a node that is like no other.
std::string KindText(const Node& node) {
  std::string text;
  if (IsLeaf(node)) {
    if (!IsWeight(node.outputs[0])) return "";
  } else {
    if (node.effects.any() || !node.control_inputs.empty()) return "";
    text = absl::StrCat(node.op().name, "{", SettingsText(*node.def), "}");
  }
  for (const ValueInfo& output : node.outputs) {
    if (!IsTriviallyCopyable(output.dtype)) return "";
    absl::StrAppend(&text, output.dtype, output.shape);
  }
  return text;
}

// Whether it is a broadcast, or a view of one.
bool IsSpread(const Node& node) {
  const Node* source = &node;
  for (int views = 0; views < 4 && source->op().Has(OpTrait::kView); ++views)
    source = source->inputs[0].node;
  return source->Is(OpRole::kBroadcast) && node.control_inputs.empty();
}

// Fills one stage at a time, and spells out its structure.
class StageWriter {
 public:
  StageWriter(const StageCutter& cutter, const std::vector<int>& places, Broadcasts broadcasts,
              int index, Stage& stage)
      : cutter_(cutter), places_(places), broadcasts_(broadcasts), index_(index), stage_(stage) {}

  // Adds the node, after those that it needs and that are repeated in each stage that does. A stack
  // stands in for recursion.
  void Add(const Node& last) {
    for (std::vector<const Node*> pending = {&last}; !pending.empty();) {
      const Node& node = *pending.back();
      const auto missing =
          std::ranges::find_if(node.inputs, [&](Endpoint input) { return IsMissing(*input.node); });
      if (missing != node.inputs.end()) {
        pending.push_back(missing->node);
        continue;
      }
      pending.pop_back();
      structure_.insert(structure_.end(), {cutter_.KindOf(node), std::ssize(node.inputs)});
      for (const Endpoint input : node.inputs) Use(input);
      positions_[&node] = std::ssize(stage_.nodes);
      stage_.nodes.push_back(&node);
    }
  }

  void AddOutput(Endpoint value) {
    if (IsMissing(*value.node)) Add(*value.node);
    stage_.outputs.push_back(value);
  }

  // Equal for stages that are alike.
  std::vector<int64_t> Finish() && {
    structure_.push_back(kOutputs);
    for (const Endpoint output : stage_.outputs) Use(output);
    for (const Node* target : stage_.targets)
      structure_.insert(structure_.end(), {kTarget, target->id});
    return std::move(structure_);
  }

 private:
  // No kind is negative.
  enum Tag : int64_t { kLeaf = -1, kOwn = -2, kInput = -3, kOutputs = -4, kTarget = -5 };

  bool IsMissing(const Node& node) const {
    const bool is_repeated =
        cutter_.IsInvariant(node) ||
        (broadcasts_ == Broadcasts::kRepeated && places_[node.id] != index_ && IsSpread(node));
    return is_repeated && !IsLeaf(node) && !positions_.contains(&node);
  }

  void Use(Endpoint value) {
    if (IsLeaf(*value.node)) {
      stage_.leaves.push_back(value.node);
      structure_.insert(structure_.end(), {kLeaf, cutter_.KindOf(*value.node)});
    } else if (const auto own = positions_.find(value.node); own != positions_.end()) {
      structure_.insert(structure_.end(), {kOwn, own->second, value.index});
    } else {
      const auto [input, is_new] = inputs_.emplace(value, std::ssize(stage_.inputs));
      if (is_new) stage_.inputs.push_back(value);
      structure_.insert(structure_.end(),
                        {kInput, input->second, static_cast<int64_t>(value.info().dtype)});
    }
  }

  const StageCutter& cutter_;
  const std::vector<int>& places_;
  const Broadcasts broadcasts_;
  const int index_;
  Stage& stage_;
  absl::flat_hash_map<const Node*, int64_t> positions_;
  absl::flat_hash_map<Endpoint, int64_t> inputs_;
  std::vector<int64_t> structure_;
};

}  // namespace

bool IsLeaf(const Node& node) {
  if (!node.control_inputs.empty()) return false;
  if (!node.Is(OpRole::kVariableRead)) return node.is_constant();
  const Node& handle = *node.inputs[0].node;
  return handle.is_constant() && handle.control_inputs.empty() &&
         node.outputs[0].shape.is_fully_defined();
}

StageCutter::StageCutter(const FunctionBody& function)
    : function_(function),
      nodes_(LiveNodes(function)),
      kinds_(function.graph->nodes().size()),
      is_invariant_(kinds_.size()) {
  absl::flat_hash_map<std::string, int> firsts;
  for (const Node* node : nodes_) {
    RUNNEL_DCHECK(!node->effects.writes_resources);
    std::string text = KindText(*node);
    kinds_[node->id] =
        text.empty() ? node->id : firsts.emplace(std::move(text), node->id).first->second;
    is_invariant_[node->id] =
        IsLeaf(*node) ||
        (!node->effects.any() && node->control_inputs.empty() && !node->inputs.empty() &&
         !node->outputs.empty() && std::ranges::all_of(node->inputs, [&](Endpoint input) {
           return IsInvariant(*input.node);
         }));
  }
}

// A node comes as early as the borders before it allow. One that needs only the shape of a border,
// as a mask may, and serves later stages too, comes before that border: the stage after it is then
// like the others.
std::vector<int> StageCutter::Place(std::span<const Node* const> borders) const {
  std::vector<bool> is_border(num_ids());
  for (const Node* border : borders) is_border[border->id] = true;
  std::vector<int> places(num_ids());
  std::vector<int> earliest(num_ids());
  int place_of_effects = 0;
  for (const Node* node : nodes_) {
    int& place = places[node->id];
    const auto follow = [&](const Node& before) {
      const int step = is_border[before.id] ? 1 : 0;
      place = std::max(place, places[before.id] + step);
      const int needed = node->op().Has(OpTrait::kInferred) ? 0 : step;
      earliest[node->id] = std::max(earliest[node->id], earliest[before.id] + needed);
    };
    for (const Endpoint input : node->inputs) follow(*input.node);
    for (const Node* control : node->control_inputs) follow(*control);
    // Effects keep their order.
    if (node->effects.any() && !IsLeaf(*node))
      earliest[node->id] = place = place_of_effects = std::max(place, place_of_effects);
  }
  std::vector<int> last_uses(num_ids());
  for (const Node* node : std::views::reverse(nodes_)) {
    int& place = places[node->id];
    if (last_uses[node->id] > place) place = earliest[node->id];
    const auto precede = [&](const Node& before) {
      places[before.id] = std::min(places[before.id], place);
      last_uses[before.id] = std::max(last_uses[before.id], place);
    };
    for (const Endpoint input : node->inputs) precede(*input.node);
    for (const Node* control : node->control_inputs) precede(*control);
  }
  return places;
}

std::vector<Stage> StageCutter::Cut(std::span<const Node* const> borders,
                                    Broadcasts broadcasts) const {
  const std::vector<int> places = Place(borders);
  std::vector<Stage> stages(std::ranges::max(places) + 1);
  std::vector<StageWriter> writers;
  writers.reserve(stages.size());
  for (Stage& stage : stages)
    writers.emplace_back(*this, places, broadcasts, static_cast<int>(writers.size()), stage);
  for (const Node* node : nodes_) {
    if (!IsInvariant(*node)) writers[places[node->id]].Add(*node);
  }
  // What a later stage waits for has run by then, provided that it runs at all.
  const auto must_run = [&](const Node& node) {
    if (node.is_argument()) return;
    if (IsInvariant(node)) {
      writers[0].AddOutput({&node});
    } else {
      stages[places[node.id]].targets.push_back(&node);
    }
  };
  for (const Node* target : function_.targets) must_run(*target);
  std::vector<Endpoint> wanted = function_.results;
  for (const Node* node : nodes_) {
    for (const Node* control : node->control_inputs) {
      if (IsInvariant(*control) || places[control->id] != places[node->id]) must_run(*control);
    }
  }
  for (const Stage& stage : stages)
    wanted.insert(wanted.end(), stage.inputs.begin(), stage.inputs.end());
  const auto key = [](Endpoint value) { return std::pair(value.node->id, value.index); };
  std::ranges::sort(wanted, {}, key);
  wanted.erase(std::ranges::unique(wanted).begin(), wanted.end());
  for (const Endpoint value : wanted) {
    if (!value.node->is_argument()) writers[places[value.node->id]].AddOutput(value);
  }
  absl::flat_hash_map<std::vector<int64_t>, int> firsts;
  for (int i = 0; i < std::ssize(stages); ++i)
    stages[i].first_alike = firsts.emplace(std::move(writers[i]).Finish(), i).first->second;
  return stages;
}

}  // namespace runnel
