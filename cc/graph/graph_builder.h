// Where the ops of a Scope go, and what a function captures from outside.

#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "runnel/cc/graph/root_state.h"
#include "runnel/core/graph/graph.h"

namespace runnel {

class EagerContext;

namespace internal {

// Where a Scope's ops go: into a root's graph, into a function's inside another builder, or, with
// no graph, to run at once. Thread-safe.
class GraphBuilder {
 public:
  // A value from outside, and the argument or constant that stands for it here.
  struct Capture {
    Output outer;
    Endpoint inner;
  };

  static std::shared_ptr<GraphBuilder> Create(std::shared_ptr<RootState> root_state,
                                              std::shared_ptr<Graph> graph,
                                              std::shared_ptr<GraphBuilder> parent = nullptr);
  GraphBuilder(std::shared_ptr<RootState> root_state, std::shared_ptr<EagerContext> eager)
      : root_state_(std::move(root_state)), eager_(std::move(eager)) {}

  const std::shared_ptr<RootState>& root_state() const { return root_state_; }
  // Exactly one of these two is null.
  const std::shared_ptr<Graph>& graph() const { return graph_; }
  const std::shared_ptr<EagerContext>& eager() const { return eager_; }
  const std::shared_ptr<GraphBuilder>& parent() const { return parent_; }
  int depth() const { return parent_ == nullptr ? 0 : parent_->depth() + 1; }
  // The names of the outermost sub-scopes.
  const std::shared_ptr<NameTable>& sub_scopes() const { return sub_scopes_; }

  // `value` as seen from here. One of an enclosing graph is captured, and so is an eager one.
  StatusOr<Output> Import(const Output& value);
  std::vector<Capture> captures() const;

  // Plans may now be made of the function, so it takes no more ops.
  void Close() { closed_ = true; }
  bool closed() const { return closed_; }

 private:
  const std::shared_ptr<RootState> root_state_;
  const std::shared_ptr<EagerContext> eager_;
  std::shared_ptr<Graph> graph_;
  std::shared_ptr<GraphBuilder> parent_;
  const std::shared_ptr<NameTable> sub_scopes_ = std::make_shared<NameTable>();
  std::atomic<bool> closed_ = false;
  mutable std::mutex mutex_;
  std::vector<Capture> captures_;
};

}  // namespace internal

}  // namespace runnel
