// A loop of TensorFlow 1 has, for each of its variables,
//
//   Enter -> Merge -> Switch -> the body -> NextIteration -> back to the Merge
//              |        | \-> Exit
//              \-> the condition -> LoopCond
//
// and an Enter marked `is_constant` for each other value that it uses. Pruning may have left a
// variable without its Exit or its Switch.

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/graph_def/legacy.h"
#include "runnel/core/io/graph_def/source_ops.h"

namespace runnel {
namespace {

Status Malformed(const SourceNode& node) {
  return InvalidArgument("node '", node.name, "' (", node.op,
                         ") is not part of a well-formed loop");
}

// Where a node runs.
struct Place {
  int depth = 0;
  // The name of the outermost frame around it.
  std::string frame;

  friend bool operator==(const Place&, const Place&) = default;
};

// For each outermost frame, the nodes in it, in order. It ends with its Exits.
StatusOr<std::map<std::string, std::vector<int>>> FindFrames(const SourceFunction& function,
                                                             std::vector<Place>& places) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> order,
                          TopologicalOrder(function, /*opens_loops=*/true));
  std::map<std::string, std::vector<int>> frames;
  for (const int id : order) {
    const SourceNode& node = function.nodes[id];
    std::vector<int> earlier = node.controls;
    for (const SourceEdge input : node.inputs) earlier.push_back(input.node);
    std::optional<Place> common;
    for (const int other : earlier) {
      const FlowOp source = FlowOpOf(function.nodes[other].op);
      if (source == FlowOp::kNextIteration) continue;
      Place place = places[other];
      if (source == FlowOp::kExit && --place.depth == 0) place = {};
      if (common.value_or(place) != place)
        return InvalidArgument("node '", node.name, "' has inputs from different loops");
      common = place;
    }
    Place& place = places[id] = common.value_or(Place());
    const FlowOp op = FlowOpOf(node.op);
    const bool takes_one = op != FlowOp::kNone && op != FlowOp::kSwitch && op != FlowOp::kMerge;
    if ((takes_one && node.inputs.size() != 1) ||
        (op == FlowOp::kEnter && !node.attrs.Find("frame_name")))
      return Malformed(node);
    if (op == FlowOp::kEnter && place.depth++ == 0)
      place.frame = node.attrs.Get<std::string>("frame_name");
    if (takes_one && place.depth == 0) return Malformed(node);
    if (place.depth > kMaxNesting) return TooDeeplyNested();
    if (place.depth > 0) frames[place.frame].push_back(id);
  }
  return frames;
}

class LoopConverter {
 public:
  LoopConverter(SourceFunction& function, const std::vector<Place>& places,
                const std::vector<int>& members)
      : function_(function), places_(places), members_(members), name_(places[members[0]].frame) {}

  Status Convert(SourceModule& module) {
    for (const int id : members_) {
      if (places_[id].depth == 1) RUNNEL_RETURN_IF_ERROR(Classify(id));
    }
    if (!condition_) return InvalidArgument("the loop '", name_, "' has no LoopCond");
    RUNNEL_ASSIGN_OR_RETURN(SourceFunction test,
                            Cut(At(*condition_).inputs, At(*condition_).controls));
    RUNNEL_ASSIGN_OR_RETURN(SourceFunction body, Cut(next_values_, body_targets_));
    loop_.name = name_ + "/_while";
    loop_.functions = {{"cond", {module.AddFunction(name_ + "/_cond", std::move(test))}},
                       {"body", {module.AddFunction(name_ + "/_body", std::move(body))}}};
    const int loop = function_.Add(std::move(loop_));
    for (const int id : members_) {
      SourceNode& node = function_.nodes[id];
      if (const auto exit = exits_.find(id); exit != exits_.end()) {
        node = {.name = node.name,
                .op = "Identity",
                .inputs = {{loop, exit->second}},
                .position = node.position};
      } else {
        node.op = kRemovedOp;
      }
    }
    return OkStatus();
  }

 private:
  const SourceNode& At(int id) const { return function_.nodes[id]; }

  // The variable that an input of the node comes straight from, if that is the node of an `op`.
  std::optional<int> VariableAt(const SourceNode& node, size_t input, FlowOp op) const {
    if (input >= node.inputs.size() || FlowOpOf(At(node.inputs[input].node).op) != op)
      return std::nullopt;
    const auto found = variables_.find(node.inputs[input].node);
    return found == variables_.end() ? std::nullopt : std::optional(found->second);
  }

  Status Classify(int id) {
    const SourceNode& node = At(id);
    const FlowOp op = FlowOpOf(node.op);
    if (op == FlowOp::kEnter) {
      variables_[id] = static_cast<int>(loop_.inputs.size());
      loop_.inputs.push_back(node.inputs[0]);
      loop_.controls.insert(loop_.controls.end(), node.controls.begin(), node.controls.end());
      loop_.position = std::max(loop_.position, node.position);
      next_values_.push_back({id, 0});
    } else if (op == FlowOp::kMerge) {
      return ClassifyMerge(id);
    } else if (op == FlowOp::kLoopCond) {
      if (condition_) return Malformed(node);
      condition_ = id;
    } else if (op == FlowOp::kSwitch && node.inputs.size() == 2 &&
               node.inputs[1].node == condition_) {
      const std::optional<int> variable = VariableAt(node, 0, FlowOp::kMerge);
      if (!variable) return Malformed(node);
      variables_[id] = *variable;
    } else if (op == FlowOp::kExit) {
      const std::optional<int> variable = VariableAt(node, 0, FlowOp::kSwitch);
      if (!variable || node.inputs[0].index != 0) return Malformed(node);
      exits_[id] = *variable;
    }
    return OkStatus();
  }

  // A Merge with no NextIteration belongs to a branch.
  Status ClassifyMerge(int id) {
    const SourceNode& node = At(id);
    for (size_t back = 0; back < node.inputs.size(); ++back) {
      const SourceNode& next = At(node.inputs[back].node);
      if (FlowOpOf(next.op) != FlowOp::kNextIteration) continue;
      const std::optional<int> variable =
          node.inputs.size() == 2 ? VariableAt(node, 1 - back, FlowOp::kEnter) : std::nullopt;
      if (!variable || places_[node.inputs[back].node] != places_[id]) return Malformed(node);
      variables_[id] = *variable;
      next_values_[*variable] = next.inputs[0];
      body_targets_.insert(body_targets_.end(), next.controls.begin(), next.controls.end());
    }
    return OkStatus();
  }

  StatusOr<SourceFunction> Cut(const std::vector<SourceEdge>& results,
                               const std::vector<int>& targets) const {
    std::set<int> only_keep_in_frame;
    const Extraction extraction = {
        .results = results,
        .targets = targets,
        .is_inside = [&](int id) { return !variables_.contains(id) && id != condition_; },
        .argument_of = [&](SourceEdge edge) -> StatusOr<int> {
          if (!variables_.contains(edge.node) ||
              edge.index != (IsSwitchOp(At(edge.node).op) ? 1 : 0))
            return Malformed(At(edge.node));
          return variables_.at(edge.node);
        }};
    RUNNEL_ASSIGN_OR_RETURN(SourceFunction cut, Extract(function_, extraction, only_keep_in_frame));
    PadArguments(cut, loop_.inputs.size());
    return cut;
  }

  SourceFunction& function_;
  const std::vector<Place>& places_;
  const std::vector<int>& members_;
  const std::string name_;
  SourceNode loop_ = {.name = "", .op = "While"};
  std::optional<int> condition_;
  // The variable of each of the frame's own Enters, Merges and Switches, and of each Exit.
  std::map<int, int> variables_;
  std::map<int, int> exits_;
  std::vector<SourceEdge> next_values_;
  std::vector<int> body_targets_;
};

}  // namespace

Status ConvertLoops(SourceFunction& function, SourceModule& module) {
  const auto enters = [](const SourceNode& node) { return FlowOpOf(node.op) == FlowOp::kEnter; };
  if (std::ranges::none_of(function.nodes, enters)) return OkStatus();
  std::vector<Place> places(function.nodes.size());
  RUNNEL_ASSIGN_OR_RETURN(const auto frames, FindFrames(function, places));
  for (const auto& [name, members] : frames)
    RUNNEL_RETURN_IF_ERROR(LoopConverter(function, places, members).Convert(module));
  return OkStatus();
}

}  // namespace runnel
