// What is behind a Scope.

#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "runnel/cc/scope.h"
#include "runnel/cc/variable.h"
#include "runnel/core/graph/graph.h"

namespace runnel::internal {

// What all the scopes of one root share, those of its functions included. Thread-safe.
class Model {
 public:
  bool ok() const { return !failed_; }
  Status status() const;
  Status TakeStatus();
  void KeepFirstError(const Status& error);

  // Nodes and sub-scopes take their names apart, so a node may be called like its scope.
  std::string UniqueNodeName(const std::string& wanted);
  std::string UniqueScopeName(const std::string& wanted);

  void AddToCollection(std::string_view key, const Output& value);
  std::vector<Output> GetCollection(std::string_view key) const;

  void AddVariable(const Variable& variable);
  std::vector<Variable> variables() const;

 private:
  // For each name that is taken, the last number that was put after it.
  using Names = std::unordered_map<std::string, int>;

  std::string Claim(Names& names, const std::string& wanted);

  mutable std::mutex mutex_;
  std::atomic<bool> failed_ = false;
  Status status_;
  Names node_names_;
  Names scope_names_;
  std::map<std::string, std::vector<Output>, std::less<>> collections_;
  std::vector<Variable> variables_;
};

// A graph that ops are being added to: a root's, or a function's inside another.
class GraphBuilder {
 public:
  struct Capture {
    // A value of the parent's graph, and the argument that stands for it here.
    Endpoint outer;
    Endpoint argument;
  };

  explicit GraphBuilder(std::shared_ptr<Graph> graph,
                        std::shared_ptr<GraphBuilder> parent = nullptr)
      : graph_(std::move(graph)), parent_(std::move(parent)) {}

  const std::shared_ptr<Graph>& graph() const { return graph_; }
  const std::shared_ptr<GraphBuilder>& parent() const { return parent_; }

  // `value` as seen from this graph. A value of an enclosing graph is captured.
  StatusOr<Endpoint> Import(Endpoint value);

  std::vector<Capture> captures() const;

  // Plans may now be made of the function, so it takes no more ops.
  void Close() { closed_ = true; }
  bool closed() const { return closed_; }

 private:
  const std::shared_ptr<Graph> graph_;
  const std::shared_ptr<GraphBuilder> parent_;
  std::atomic<bool> closed_ = false;
  mutable std::mutex mutex_;
  std::vector<Capture> captures_;
};

struct ScopeState {
  std::shared_ptr<Model> model;
  std::shared_ptr<GraphBuilder> builder;
  // Empty, or ends with a slash.
  std::string prefix = {};
  std::string op_name = {};
  // Whether the prefix and the op name have been claimed together, for the next op to use.
  bool name_is_claimed = false;
  std::vector<Operation> control_dependencies = {};
  // Its line is 0 if unset.
  Location location = {};

  static const ScopeState& Of(const Scope& scope) { return *scope.state_; }
  Scope ToScope() && { return Scope(std::make_shared<ScopeState>(std::move(*this))); }

  // For the outermost graph, with no prefix and no control dependencies.
  Scope Root() const;

  Location Blamed(Location caller) const { return location.line() != 0 ? location : caller; }
};

}  // namespace runnel::internal
