// Imports the nodes of one ONNX graph: the model's own, a subgraph, or a function's body. Failures
// are thrown as StatusError.

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "runnel/cc/onnx/folder.h"
#include "runnel/cc/onnx/node.h"
#include "runnel/cc/onnx/survey.h"

namespace runnel::onnx {

// What all the graphs of one import share.
struct ImportContext {
  explicit ImportContext(const StoredModel& stored) : model(stored), functions(stored) {}

  const StoredModel& model;
  const LocalFunctions functions;
  ConstantFolder folder;
  // A translator may import its subgraph more than once, which a survey does not count.
  int64_t nodes_left = kMaxNodes;
  // Whether a rank that depends on the run is taken to be the likeliest, which the run then checks.
  bool guesses_ranks = false;
};

class GraphImporter {
 public:
  // For the model's own graph.
  GraphImporter(const Scope& scope, ImportContext& context);

  // The name then stands for this, whatever else in the graph has it. It must outlive the importer.
  void Bind(std::string_view name, Value value);
  // Guesses only the ranks that a node cannot do without.
  void ImportMainNodes(std::span<const StoredNode* const> nodes);
  Value Find(std::string_view name);

  // For OnnxNode.
  std::vector<Value> ImportSubgraph(const Scope& scope, const StoredGraph& graph,
                                    const std::vector<Value>& arguments);
  int64_t OpsetOf(std::string_view domain) const;
  // Follows a reference to a function's attribute. Null if the caller left that out.
  const Attribute* Resolve(const Attribute& attribute) const;

 private:
  // What a function's body and its subgraphs take from the call.
  struct Call {
    const Opsets& opsets;
    Attributes attributes;
    // A graph among those reads the values around the node that holds it.
    std::unordered_map<const StoredGraph*, GraphImporter*> graph_owners = {};
  };

  GraphImporter(const Scope& scope, const StoredGraph& graph, ImportContext& context);

  void ImportNodes(std::span<const StoredNode* const> nodes);
  size_t MarkOpenRanks(std::span<const StoredNode* const> nodes, std::vector<bool>& marks) const;
  std::vector<Value> ImportNode(const Scope& scope, const StoredNode& node);
  std::vector<Value> Translate(const Scope& scope, const StoredNode& node,
                               std::vector<Value> inputs);
  std::vector<Value> Inline(const Scope& scope, const StoredNode& node,
                            const StoredFunction& function, const std::vector<Value>& inputs);
  // Those with empty names are left empty.
  std::vector<Value> ImportFor(const std::vector<std::string>& wanted, int outer_depth);
  Value WithDeclaredType(const Scope& scope, std::string_view name, Value value) const;
  GraphImporter* OwnerOf(const StoredGraph& graph);

  const Scope scope_;
  const StoredGraph& graph_;
  ImportContext& context_;
  // Null unless it is a subgraph.
  GraphImporter* outer_ = nullptr;
  // Null outside functions.
  const Call* call_ = nullptr;
  int depth_ = 0;
  // How many of the graphs around it, itself included, are the bodies of loops.
  int loops_ = 0;
  std::unordered_map<std::string_view, Value> values_;
  std::unordered_set<std::string_view> bound_;
  // Each is added when it is first used.
  std::unordered_map<std::string_view, const StoredTensor*> initializers_;
  std::unordered_map<std::string_view, const ValueType*> declared_;
};

// The nearest that Runnel allows as the name of a node.
std::string NodeNameFor(std::string_view name);

}  // namespace runnel::onnx
