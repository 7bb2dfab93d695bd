// A dataflow graph that only grows. A node's inputs exist before it does, so the order of creation
// is a topological order, and a node never changes once it is added. Passes build new graphs.

#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runnel/core/base/shared_array.h"
#include "runnel/core/framework/inference.h"

namespace runnel {

class Graph;
struct Node;

// One output of a node.
struct Endpoint {
  const Node* node = nullptr;
  int index = 0;

  const ValueInfo& info() const;
  // "node", or "node:index" after the first output.
  std::string name() const;

  friend bool operator==(const Endpoint&, const Endpoint&) = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Endpoint& endpoint) {
    return H::combine(std::move(hash), endpoint.node, endpoint.index);
  }
};

// What a node does besides computing its outputs, in the functions that it calls too.
struct Effects {
  bool uses_resources = false;
  bool writes_resources = false;
  bool acts_outside = false;
  bool calls_functions = false;
  bool is_stateful = false;

  bool must_run() const { return writes_resources || acts_outside; }
  bool any() const { return uses_resources || acts_outside || calls_functions || is_stateful; }
};

struct Node {
  // Null for an op that ran eagerly, whose outputs all have their values.
  const Graph* graph;
  // Its position in the order of creation.
  int id;
  std::shared_ptr<const NodeDef> def;
  std::vector<Endpoint> inputs;
  std::vector<const Node*> control_inputs;
  SharedArray<ValueInfo> outputs;
  // Whether the shape function asked for a value that is not known yet.
  bool awaits_values;
  Effects effects;

  const OpDef& op() const { return *def->op; }
  const std::string& name() const { return def->name; }
  int num_outputs() const { return static_cast<int>(outputs.size()); }
  bool Is(OpRole role) const { return def->op->role == role; }
  bool is_argument() const { return Is(OpRole::kArgument); }
  bool is_constant() const { return Is(OpRole::kConstant); }
  std::vector<const ValueInfo*> InputInfos() const;
};

inline const ValueInfo& Endpoint::info() const { return node->outputs[index]; }

// Thread-safe.
class Graph {
 public:
  // Fails if the inputs do not suit the op. They must belong to this graph.
  StatusOr<const Node*> AddNode(std::shared_ptr<const NodeDef> def, std::vector<Endpoint> inputs,
                                std::vector<const Node*> control_inputs = {});

  // A node like `old`, whose inputs have the types and shapes that its own have. Nothing is
  // inferred.
  const Node* AddCopy(const Node& old, std::vector<Endpoint> inputs,
                      std::vector<const Node*> control_inputs);
  // An _Arg node: a value that each run of a function is given.
  Endpoint AddArgument(std::string name, ValueInfo info);

  Endpoint AddConstant(std::string name, const Tensor& value,
                       std::vector<const Node*> control_inputs = {});

  // Makes room for that many nodes in a graph that has none yet.
  void Reserve(size_t count);

  // The nodes so far, in order of creation.
  std::vector<const Node*> nodes() const;

  // The first node of that name, or null.
  const Node* FindNode(std::string_view name) const;

  // What the client API adds to this graph with. It is set once, before the graph is shared.
  const std::weak_ptr<void>& builder() const { return builder_; }
  void set_builder(std::weak_ptr<void> builder) { builder_ = std::move(builder); }

 private:
  const Node* Append(Node node);

  std::weak_ptr<void> builder_;

  mutable std::mutex mutex_;
  // Each block is twice the size of the last, and never grows, so nodes stay where they are.
  std::vector<std::vector<Node>> blocks_;
  std::vector<const Node*> nodes_;
  // Filled on demand, since the graphs that passes make are never searched.
  mutable std::unordered_map<std::string_view, const Node*> by_name_;
  mutable size_t indexed_ = 0;
};

// The part of a file that a function was imported from, for writers of that file's format.
struct FunctionOrigin {
  virtual ~FunctionOrigin() = default;
};

// A graph with a signature. It is the unit that passes rewrite and plans run, and what an
// attribute of kind `func` holds.
struct FunctionBody {
  std::shared_ptr<const Graph> graph;
  std::vector<Endpoint> arguments;
  std::vector<Endpoint> results;
  // Nodes to run although no result may need them. Nodes whose effects must run need not be listed.
  std::vector<const Node*> targets;
  // Usually null. What is rewritten from this function has none.
  std::shared_ptr<const FunctionOrigin> origin = {};
};

using FunctionPtr = std::shared_ptr<const FunctionBody>;

std::vector<Endpoint> OutputsOf(const Node& node);
std::vector<DType> DTypesOf(std::span<const Endpoint> values);

// The functions that the attributes hold.
std::vector<FunctionPtr> FunctionsIn(const Attrs& attrs);

}  // namespace runnel
