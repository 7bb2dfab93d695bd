// Runs parts of a graph: values are fed, and others fetched.

#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "runnel/cc/graph/scope.h"
#include "runnel/cc/session/session_options.h"
#include "runnel/cc/session/step_profile.h"
#include "runnel/cc/variables/variable.h"
#include "runnel/core/base/duration.h"
#include "runnel/core/distributed/rendezvous.h"

namespace runnel {

namespace internal {
struct SessionState;
struct SessionAccess;
}  // namespace internal

// A value of the graph, given as such or by name: "node" or "node:index".
class ValueRef {
 public:
  ValueRef(const Output& output) : output_(output) {}
  // Its value(). A Variable can be fetched, but not fed.
  ValueRef(const Variable& variable) : output_(variable.value()), is_variable_(true) {}
  ValueRef(std::string name) : name_(std::move(name)) {}
  ValueRef(const char* name) : name_(name == nullptr ? "" : name) {}

 private:
  friend struct internal::SessionState;

  Output output_;
  bool is_variable_ = false;
  std::string name_;
};

// A node of the graph, given as such, by one of its values, or by name.
class NodeRef {
 public:
  NodeRef(const Operation& operation) : operation_(operation) {}
  NodeRef(const Output& output) : operation_(output.operation()) {}
  NodeRef(std::string name) : name_(std::move(name)) {}
  NodeRef(const char* name) : name_(name == nullptr ? "" : name) {}

 private:
  friend struct internal::SessionState;

  Operation operation_;
  std::string name_;
};

// Replaces a value for one run. It is usually a placeholder, but may be any.
struct Feed {
  ValueRef where;
  Literal value;
};

struct RunRequest {
  std::vector<Feed> feeds = {};
  // The values to return.
  std::vector<ValueRef> fetches = {};
  // Nodes to run for their effects.
  std::vector<NodeRef> targets = {};

  // Also runs every initializer of the graph, before anything else in the run uses a variable.
  bool initialize = false;
  // Both are checked between steps and between a loop's iterations. Effects so far are not undone.
  Duration timeout = kForever;
  std::stop_token cancellation = {};

  // If set, it is filled with each node that ran, once for each kernel that ran it, in order.
  // Nodes that were settled when the plan was made do not run, and fused ones run as one of them.
  std::vector<KernelUse>* kernels_used = nullptr;
  // If set, it is filled with each step, as it ends. Both tell only of this process.
  std::vector<StepProfile>* profile = nullptr;
  // For the graph's _Send and _Recv ops. Not with a grpc:// target.
  const Rendezvous* rendezvous = nullptr;
};

// Runs a graph, which may go on growing. The first run of each combination of feeds, fetches,
// targets and feed shapes makes a plan, which later runs reuse. Copies refer to the same session.
// Thread-safe.
class Session {
 public:
  // Fails with the scope's error if it has one.
  static StatusOr<Session> Create(const Scope& scope, const SessionOptions& options = {});

  Session(const Session&);
  Session& operator=(const Session&);
  ~Session();

  // Runs what the fetches and the targets need, and returns the fetches in order.
  StatusOr<std::vector<Tensor>> Run(const RunRequest& request) const;

  // Run, for one fetch.
  StatusOr<Tensor> Fetch(const ValueRef& value, std::vector<Feed> feeds = {}) const;
  // Run, for one target.
  Status RunTarget(const NodeRef& target, std::vector<Feed> feeds = {}) const;

  // Runs every initializer of the graph; see InitAdd. It adds no node.
  Status RunInit(std::vector<Feed> feeds = {}) const;

  class Runner;

 private:
  friend struct internal::SessionAccess;
  explicit Session(std::shared_ptr<internal::SessionState> state);

  std::shared_ptr<internal::SessionState> state_;
};

// Builds a RunRequest step by step.
//
//   Session::Runner(session).DoInitialization().Feed(x, 2).Fetch(y).Run();
class Session::Runner {
 public:
  explicit Runner(const Session& session) : session_(session) {}

  Runner& Feed(const ValueRef& where, const Literal& value);
  Runner& Fetch(const ValueRef& value);
  Runner& AddTarget(const NodeRef& target);
  // See RunRequest::initialize.
  Runner& DoInitialization();

  // The fetches, in order.
  StatusOr<std::vector<Tensor>> Run() const { return session_.Run(request_); }

 private:
  Session session_;
  RunRequest request_;
};

}  // namespace runnel
