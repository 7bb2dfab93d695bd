// A graph as a file has it: nodes in any order, with cycles and with TensorFlow 1's ops. It is
// rewritten in this form until it can become a Graph.

#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "runnel/core/framework/attrs.h"

namespace runnel {

struct SourceEdge {
  int node = 0;
  int index = 0;

  friend auto operator<=>(const SourceEdge&, const SourceEdge&) = default;
};

struct SourceNode {
  std::string name;
  std::string op;
  std::vector<SourceEdge> inputs = {};
  std::vector<int> controls = {};
  // Types that follow from the inputs may be missing.
  Attrs attrs = {};
  // The attributes that name functions of the library.
  std::map<std::string, std::vector<std::string>> functions = {};
  // Of two nodes that nothing else orders, the one with the lower position comes first.
  int position = 0;
  // Its op, or each of its types and attributes, that Runnel lacks, in words.
  std::set<std::string> unsupported = {};
  // The name of the resource whose handle it gives, if any. It is known for unsupported ops too.
  std::string resource = {};
  // If the file gives it a gradient of its own that Runnel cannot follow, why.
  std::string lost_gradient = {};
};

// The op of a function's arguments, and of a node that a rewrite has done away with.
inline constexpr std::string_view kArgumentOp = "_Arg";
inline constexpr std::string_view kRemovedOp = "_Removed";

struct SourceFunction {
  std::vector<SourceNode> nodes;
  std::vector<int> arguments;
  std::vector<SourceEdge> results;
  std::vector<int> targets;

  // Returns the node's index.
  int Add(SourceNode node);
};

struct SourceModule {
  SourceFunction main;
  std::map<std::string, SourceFunction> library;

  // That of all the nodes.
  std::set<std::string> Unsupported() const;
  // Returns the name that the function got, which is `name` unless that was taken.
  std::string AddFunction(std::string name, SourceFunction function);
};

// How deep functions, branches and loops may lie inside each other.
inline constexpr int kMaxNesting = 64;
Status TooDeeplyNested();

// Of a function with those that it calls. Each call is inlined, and inferred anew, so a small file
// can stand for a vast graph.
struct ExpandedSize {
  // For the function that an attribute of that name holds.
  void AddCall(std::string_view attr, const ExpandedSize& called);
  // Fails if it is past the limits.
  Status Check() const;

  int64_t nodes = 0;
  int depth = 0;
};

// The nodes that have not been removed, each after its inputs, and otherwise by position. With
// `opens_loops`, what comes from a NextIteration is not waited for. Fails on any other cycle.
StatusOr<std::vector<int>> TopologicalOrder(const SourceFunction& function,
                                            bool opens_loops = false);

// What to copy into a function of its own: all that `results` and `targets` need, as far as it
// `is_inside`. For any other value, `argument_of` gives the index of the argument that stands for
// it.
struct Extraction {
  std::vector<SourceEdge> results;
  std::vector<int> targets;
  std::function<bool(int node)> is_inside;
  std::function<StatusOr<int>(SourceEdge outside)> argument_of;
};

// The nodes outside that any inside waited for are added to `outside_controls`.
StatusOr<SourceFunction> Extract(const SourceFunction& from, const Extraction& extraction,
                                 std::set<int>& outside_controls);

// Gives the function that many arguments, of which the new ones are unused.
void PadArguments(SourceFunction& function, size_t count);

}  // namespace runnel
