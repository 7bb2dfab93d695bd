#include "runnel/core/io/graph_def/source_graph.h"

#include <queue>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/graph_def/source_ops.h"

namespace runnel {

int SourceFunction::Add(SourceNode node) {
  nodes.push_back(std::move(node));
  return static_cast<int>(nodes.size()) - 1;
}

std::set<std::string> SourceModule::Unsupported() const {
  std::set<std::string> all;
  const auto add = [&](const SourceFunction& function) {
    for (const SourceNode& node : function.nodes)
      all.insert(node.unsupported.begin(), node.unsupported.end());
  };
  add(main);
  for (const auto& [name, function] : library) add(function);
  return all;
}

std::string SourceModule::AddFunction(std::string name, SourceFunction function) {
  while (library.contains(name)) absl::StrAppend(&name, "_", library.size());
  library.emplace(name, std::move(function));
  return name;
}

void ExpandedSize::AddCall(std::string_view attr, const ExpandedSize& called) {
  // About how often the functions of a loop are inferred.
  constexpr int64_t kRoundsPerLoop = 3;
  nodes += (called.nodes + 1) * (attr == "body" ? kRoundsPerLoop : 1);
  depth = std::max(depth, called.depth + 1);
}

Status ExpandedSize::Check() const {
  constexpr int64_t kMaxNodes = 2'000'000;
  if (depth > kMaxNesting) return TooDeeplyNested();
  if (nodes <= kMaxNodes) return OkStatus();
  return ResourceExhausted("with its functions expanded, the graph is past the limit of ",
                           kMaxNodes, " nodes");
}

Status TooDeeplyNested() {
  return ResourceExhausted("functions, branches and loops are nested past the limit of ",
                           kMaxNesting);
}

StatusOr<std::vector<int>> TopologicalOrder(const SourceFunction& function, bool opens_loops) {
  const std::vector<SourceNode>& nodes = function.nodes;
  std::vector<std::vector<int>> users(nodes.size());
  std::vector<int> awaited(nodes.size());
  using Key = std::pair<int, int>;
  std::priority_queue<Key, std::vector<Key>, std::greater<>> ready;
  for (int id = 0; id < std::ssize(nodes); ++id) {
    if (nodes[id].op == kRemovedOp) continue;
    std::vector<int> earlier = nodes[id].controls;
    for (const SourceEdge input : nodes[id].inputs) earlier.push_back(input.node);
    for (const int other : earlier) {
      if (nodes[other].op == kRemovedOp) {
        return InvalidArgument("node '", nodes[id].name, "' uses '", nodes[other].name,
                               "', which is inside a branch or a loop");
      }
      if (opens_loops && FlowOpOf(nodes[other].op) == FlowOp::kNextIteration &&
          IsMergeOp(nodes[id].op))
        continue;
      users[other].push_back(id);
      ++awaited[id];
    }
    if (awaited[id] == 0) ready.emplace(nodes[id].position, id);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top().second);
    ready.pop();
    for (const int user : users[order.back()]) {
      if (--awaited[user] == 0) ready.emplace(nodes[user].position, user);
    }
  }
  for (size_t id = 0; id < nodes.size(); ++id) {
    if (awaited[id] > 0)
      return InvalidArgument("node '", nodes[id].name, "' is part of a cycle, or depends on one");
  }
  return order;
}

void PadArguments(SourceFunction& function, size_t count) {
  while (function.arguments.size() < count) {
    function.arguments.push_back(function.Add(
        {absl::StrCat("argument_", function.arguments.size()), std::string(kArgumentOp)}));
  }
}

StatusOr<SourceFunction> Extract(const SourceFunction& from, const Extraction& extraction,
                                 std::set<int>& outside_controls) {
  SourceFunction function;
  std::map<int, int> copies;
  std::vector<int> pending;
  const auto copy_of = [&](int node) {
    const auto [copy, is_new] = copies.emplace(node, function.nodes.size());
    if (is_new) pending.push_back(function.Add(from.nodes[node]));
    return copy->second;
  };
  const auto map_edges = [&](std::vector<SourceEdge>& edges) -> Status {
    for (SourceEdge& edge : edges) {
      if (extraction.is_inside(edge.node)) {
        edge.node = copy_of(edge.node);
        continue;
      }
      RUNNEL_ASSIGN_OR_RETURN(const int argument, extraction.argument_of(edge));
      PadArguments(function, argument + 1);
      edge = {function.arguments[argument], 0};
    }
    return OkStatus();
  };
  const auto map_controls = [&](const std::vector<int>& controls) {
    std::vector<int> inside;
    for (const int control : controls) {
      if (extraction.is_inside(control)) {
        inside.push_back(copy_of(control));
      } else {
        outside_controls.insert(control);
      }
    }
    return inside;
  };
  std::vector<SourceEdge> results = extraction.results;
  RUNNEL_RETURN_IF_ERROR(map_edges(results));
  function.results = std::move(results);
  function.targets = map_controls(extraction.targets);
  while (!pending.empty()) {
    const int id = pending.back();
    pending.pop_back();
    // Mapping adds nodes, which moves those that are there.
    std::vector<SourceEdge> inputs = function.nodes[id].inputs;
    RUNNEL_RETURN_IF_ERROR(map_edges(inputs));
    std::vector<int> controls = map_controls(std::vector(function.nodes[id].controls));
    function.nodes[id].inputs = std::move(inputs);
    function.nodes[id].controls = std::move(controls);
  }
  return function;
}

}  // namespace runnel
