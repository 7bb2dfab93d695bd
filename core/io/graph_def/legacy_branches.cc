// In TensorFlow 1, a Switch sends its value to one of two outputs, whatever depends on the other
// does not run, and a Merge takes the one input that arrives. Nothing says which belong together,
// so an If is made of each set of Merges that the nodes in their branches connect.

#include <algorithm>
#include <numeric>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/graph_def/legacy.h"
#include "runnel/core/io/graph_def/source_ops.h"

namespace runnel {
namespace {

// The conditions under which a node runs: its parent's, and one more.
struct Condition {
  int parent = -1;
  SourceEdge predicate = {};
  int side = 0;
  int depth = 0;

  friend auto operator<=>(const Condition&, const Condition&) = default;
};

constexpr int kAlways = 0;

bool IsBranching(const SourceNode& node) { return IsSwitchOp(node.op) || IsMergeOp(node.op); }

Status Unstructured(const SourceNode& node) {
  return Unimplemented("node '", node.name, "' (", node.op,
                       ") joins values from branches in a way that tf.cond does not");
}

class BranchConverter {
 public:
  explicit BranchConverter(SourceFunction& function)
      : function_(function),
        count_(static_cast<int>(function.nodes.size())),
        runs_under_(count_),
        origins_(count_),
        sets_(count_) {
    std::iota(sets_.begin(), sets_.end(), 0);
  }

  Status Convert(SourceModule& module) {
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> order, TopologicalOrder(function_));
    for (const int id : order) RUNNEL_RETURN_IF_ERROR(Place(id));
    for (const int id : order) Connect(id);
    std::map<int, std::vector<int>> merges;
    for (const int id : order) {
      if (IsOuter(id, FlowOp::kMerge)) merges[SetOf(id)].push_back(id);
    }
    for (const auto& [set, members] : merges) RUNNEL_RETURN_IF_ERROR(AddIf(members, module));
    for (const int id : order) {
      if (runs_under_[id] != kAlways || IsSwitchOp(At(id).op)) At(id).op = kRemovedOp;
    }
    return OkStatus();
  }

 private:
  SourceNode& At(int id) { return function_.nodes[id]; }
  bool IsOuter(int id, FlowOp op) {
    return FlowOpOf(At(id).op) == op && runs_under_[id] == kAlways;
  }
  bool IsInBranch(int id) const { return id < count_ && runs_under_[id] != kAlways; }

  // The value that this one is a copy of, so that two uses of one predicate are recognized.
  SourceEdge OriginOf(SourceEdge value) { return origins_[value.node].value_or(value); }

  int ConditionOf(SourceEdge value) {
    const int own = runs_under_[value.node];
    if (!IsSwitchOp(At(value.node).op)) return own;
    const Condition condition = {own, OriginOf(At(value.node).inputs[1]), value.index,
                                 conditions_[own].depth + 1};
    const auto [known, is_new] = numbers_.emplace(condition, conditions_.size());
    if (is_new) conditions_.push_back(condition);
    return known->second;
  }

  bool Implies(int inner, int outer) const {
    while (conditions_[inner].depth > conditions_[outer].depth) inner = conditions_[inner].parent;
    return inner == outer;
  }

  Status Place(int id) {
    SourceNode& node = At(id);
    if (IsMergeOp(node.op) && node.inputs.size() == 1)
      node = {node.name, "Identity", node.inputs, node.controls, {}, {}, node.position};
    if (IsBranching(node) && node.inputs.size() != 2) return Unstructured(node);
    if ((IsIdentityOp(node.op) || IsSwitchOp(node.op)) && !node.inputs.empty())
      origins_[id] = OriginOf(node.inputs[0]);
    std::vector<int> needs;
    needs.reserve(node.inputs.size() + node.controls.size());
    for (const SourceEdge input : node.inputs) needs.push_back(ConditionOf(input));
    if (IsMergeOp(node.op)) {
      Condition other = conditions_[needs[0]];
      other.side = 1 - other.side;
      if (needs[0] == kAlways || other != conditions_[needs[1]]) return Unstructured(node);
      runs_under_[id] = other.parent;
      return OkStatus();
    }
    for (const int control : node.controls) needs.push_back(runs_under_[control]);
    for (const int need : needs) {
      if (Implies(need, runs_under_[id])) runs_under_[id] = need;
      if (!Implies(runs_under_[id], need)) return Unstructured(node);
    }
    return conditions_[runs_under_[id]].depth > kMaxNesting ? TooDeeplyNested() : OkStatus();
  }

  int SetOf(int id) {
    while (sets_[id] != id) id = sets_[id] = sets_[sets_[id]];
    return id;
  }

  // An optimizer may have merged the constants and the copies of a predicate that two conds had, so
  // those connect nothing. Each If gets its own.
  void Connect(int id) {
    std::vector<int> earlier = At(id).controls;
    for (const SourceEdge input : At(id).inputs) earlier.push_back(input.node);
    for (const int other : earlier) {
      const SourceNode& node = At(other);
      const bool is_pivot = IsIdentityOp(node.op) && node.controls.empty() &&
                            node.inputs.size() == 1 &&
                            IsOuter(node.inputs[0].node, FlowOp::kSwitch);
      const bool is_plain_constant =
          IsConstOp(node.op) && node.controls.size() == 1 && pivots_.contains(node.controls[0]);
      if (is_pivot) pivots_.insert(other);
      if (IsInBranch(other) && !is_pivot && !is_plain_constant) sets_[SetOf(other)] = SetOf(id);
    }
  }

  // Which input of a Merge comes from that side.
  int InputOn(int merge, int side) {
    return conditions_[ConditionOf(At(merge).inputs[0])].side == side ? 0 : 1;
  }

  // Each Merge has two results: its value, and which of its inputs that was.
  StatusOr<SourceFunction> Cut(const std::vector<int>& merges, int side, SourceNode& choice,
                               std::set<int>& controls) {
    std::map<SourceEdge, int> arguments;
    for (int i = 1; i < std::ssize(choice.inputs); ++i) arguments[choice.inputs[i]] = i - 1;
    Extraction extraction = {.results = {},
                             .targets = {},
                             .is_inside = [&](int id) { return IsInBranch(id); },
                             .argument_of = [&](SourceEdge value) -> StatusOr<int> {
                               if (IsSwitchOp(At(value.node).op)) {
                                 controls.insert(value.node);
                                 value = At(value.node).inputs[0];
                               }
                               const auto [argument, is_new] =
                                   arguments.emplace(value, arguments.size());
                               if (is_new) choice.inputs.push_back(value);
                               return argument->second;
                             }};
    for (const int merge : merges) {
      extraction.results.push_back(At(merge).inputs[InputOn(merge, side)]);
      for (const int control : At(merge).controls) {
        if (!IsInBranch(control) ||
            Implies(runs_under_[control], ConditionOf(extraction.results.back())))
          extraction.targets.push_back(control);
      }
    }
    RUNNEL_ASSIGN_OR_RETURN(SourceFunction branch, Extract(function_, extraction, controls));
    for (const int merge : merges) {
      const Attrs attrs = {{"value", Tensor::Scalar<int32_t>(InputOn(merge, side))},
                           {"dtype", DType::kInt32}};
      branch.results.push_back(
          {branch.Add({.name = At(merge).name + "/_index", .op = "Const", .attrs = attrs}), 0});
    }
    return branch;
  }

  // Any Switch that leads into the Merge has the predicate as it is outside the branches.
  SourceEdge PredicateOf(int merge) {
    SourceEdge value = At(merge).inputs[0];
    while (!IsOuter(value.node, FlowOp::kSwitch)) {
      const SourceNode& node = At(value.node);
      const auto input = std::ranges::find_if(
          node.inputs, [&](SourceEdge edge) { return ConditionOf(edge) != kAlways; });
      value = input != node.inputs.end()
                  ? *input
                  : SourceEdge{*std::ranges::find_if(node.controls,
                                                     [&](int id) { return IsInBranch(id); }),
                               0};
    }
    return At(value.node).inputs[1];
  }

  Status AddIf(const std::vector<int>& merges, SourceModule& module) {
    const std::string name = At(merges[0]).name;
    SourceNode choice = {.name = name + "/_if",
                         .op = "If",
                         .inputs = {PredicateOf(merges[0])},
                         .position = At(merges[0]).position};
    std::set<int> controls;
    RUNNEL_ASSIGN_OR_RETURN(SourceFunction if_false, Cut(merges, 0, choice, controls));
    RUNNEL_ASSIGN_OR_RETURN(SourceFunction if_true, Cut(merges, 1, choice, controls));
    for (SourceFunction* branch : {&if_false, &if_true})
      PadArguments(*branch, choice.inputs.size() - 1);
    choice.functions = {
        {"then_branch", {module.AddFunction(name + "/_then", std::move(if_true))}},
        {"else_branch", {module.AddFunction(name + "/_else", std::move(if_false))}}};
    // The Switches go away, but not what they waited for.
    for (const int control : controls) {
      const SourceNode& node = At(control);
      if (IsSwitchOp(node.op)) {
        choice.controls.insert(choice.controls.end(), node.controls.begin(), node.controls.end());
        choice.controls.push_back(node.inputs[1].node);
      } else {
        choice.controls.push_back(control);
      }
    }
    const int added = function_.Add(std::move(choice));
    const auto count = static_cast<int>(merges.size());
    for (int i = 0; i < count; ++i) {
      SourceNode& merge = At(merges[i]);
      merge = {.name = merge.name,
               .op = "IdentityN",
               .inputs = {{added, i}, {added, count + i}},
               .position = merge.position};
    }
    return OkStatus();
  }

  SourceFunction& function_;
  const int count_;
  std::vector<Condition> conditions_ = {{}};
  std::map<Condition, int> numbers_;
  // By node.
  std::vector<int> runs_under_;
  std::vector<std::optional<SourceEdge>> origins_;
  std::vector<int> sets_;
  std::set<int> pivots_;
};

}  // namespace

Status ConvertBranches(SourceFunction& function, SourceModule& module) {
  if (std::ranges::none_of(function.nodes, IsBranching)) return OkStatus();
  return BranchConverter(function).Convert(module);
}

}  // namespace runnel
