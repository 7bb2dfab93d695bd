// The first argument of every op: where it goes, what it is called, and who keeps its error.

#pragma once

#include <initializer_list>
#include <memory>
#include <source_location>
#include <span>
#include <string_view>
#include <vector>

#include "runnel/cc/graph/input.h"
#include "runnel/cc/graph/output.h"
#include "runnel/core/framework/compiler_options.h"

namespace runnel {

// A parameter of this type, left at its default, is the caller's file and line.
using Location = std::source_location;

namespace internal {
struct ScopeState;
}

struct GraphOptions {
  // Decides the first weights of layers, what dropout drops, and what random ops draw that have no
  // seed of their own.
  int64_t seed = 0;
};

struct EagerOptions {
  // As in GraphOptions. A layer of one name starts with the same weights in both modes.
  int64_t seed = 0;
  // As in SessionOptions.
  int threads = 0;
  bool use_plugins = true;
  std::vector<std::string> readable_folders = {};
  // It applies to Functions.
  CompilerOptions compiler = {};
};

// Where ops go: into a graph, or to run at once. It also has a prefix for names, and control
// dependencies. Scopes derived from one root share its variables and its first error, so a model
// is built without checks and then checked once. Cheap to copy, and thread-safe.
//
//   const Scope s = Scope::NewRootScope();
//   const Output y = ops::MatMul(s.WithName("y"), x, w);
//   if (!s.ok()) return s.status();
class Scope {
 public:
  // With a new, empty graph.
  static Scope NewRootScope(const GraphOptions& options = {});
  // Each op runs when it is called, and its Outputs hold the results. One that fails hinders only
  // the ops that use its results.
  static Scope NewEagerScope(const EagerOptions& options = {});

  Scope(const Scope&);
  Scope& operator=(const Scope&);
  ~Scope();

  bool is_eager() const;

  // Names begin with "name/". A name that is taken gets a number, as in "name_1".
  Scope NewSubScope(std::string_view name) const;

  // Ops are called `name` instead of after their type.
  Scope WithName(std::string_view name) const;

  // Ops and variables ask for a task of a cluster, as in "/job:ps/task:0". Empty is the task that
  // the session connects to. Only sessions with a grpc:// target heed it.
  Scope WithDevice(std::string_view device) const;

  // Ops run only after these have, and cause them to run.
  Scope WithControlDependencies(const std::vector<Operation>& dependencies) const;

  // Errors are blamed on `location`, unless this Scope already has one. A helper that adds ops for
  // its caller takes a Location and uses this.
  Scope At(Location location) const;

  // A Session refuses to run a graph while it has an error.
  bool ok() const;
  Status status() const;
  // Returns the first error and clears it. The graph holds only the ops that succeeded.
  Status TakeStatus() const;

  // Records an error, unless there is one already, and returns a failed Operation that carries it.
  Operation Fail(const Status& error, Location location = Location::current()) const;

  // Adds an op by name; each wrapper is one call to this. `arguments` has a list for each input
  // of the op. Attributes that follow from the inputs, or have a default, may be left out.
  Operation AddOp(std::string_view type, std::initializer_list<std::span<const Input>> arguments,
                  Attrs attrs = {}, Location location = Location::current()) const;
  // The same, for an op none of whose inputs is a list.
  Operation Call(std::string_view type, std::initializer_list<Input> inputs, Attrs attrs = {},
                 Location location = Location::current()) const;

  // The value as an Output: a Literal becomes a constant, of `dtype` if that is given, and a
  // Variable is read.
  Output AsOutput(const Input& input, DType dtype = DType::kInvalid,
                  Location location = Location::current()) const;

  // Named lists of values that belong to the graph.
  void AddToCollection(std::string_view key, const Output& value) const;
  std::vector<Output> GetCollection(std::string_view key) const;

 private:
  friend struct internal::ScopeState;

  explicit Scope(std::shared_ptr<const internal::ScopeState> state);

  std::shared_ptr<const internal::ScopeState> state_;
};

}  // namespace runnel
