// Decides which of a graph's initializers a session runs, and runs them.
//
// An initializer is an ordinary op. A variable creates its own with it, and under an eager Scope
// that has then run. In a graph it is registered with the root, as are the ops given to InitAdd.
//
// Initializers need no edges between them. Each is created before any read of its variable, and a
// run keeps the effects on a variable in their order of creation. So one run of any set of them
// gives each the values that it depends on.

#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "runnel/cc/graph/root_state.h"
#include "runnel/cc/variables/resource_store.h"
#include "runnel/core/base/function_ref.h"
#include "runnel/core/runtime/session_backend.h"

namespace runnel::internal {

enum class InitializerSet {
  kAll,
  // Those that write a global variable. Restoring a checkpoint takes their place.
  kGlobal,
  // The others, as of local variables and tables, which every session needs.
  kLocal,
};

// What an initializer must not overwrite, once it has a value.
enum class Preserve {
  kNothing,
  // An op that writes nothing but such tables is left out. The ops of a group are judged one by
  // one.
  kMutableTables,
  // An initializer that writes any such variable or mutable table is left out as a whole.
  kEverything,
};

// One op that runs them all. It is called "init", unless the scope gives a name.
Operation GroupInitializers(const Scope& scope, const std::vector<Operation>& initializers,
                            Location location = Location::current());
// The same, for those that are registered so far.
Operation GroupInitializers(const Scope& scope, InitializerSet set,
                            Location location = Location::current());

// The handles of the variables and tables that running the node may write. A call may write any
// that it is given.
std::vector<const Node*> ResourcesWritten(const Node& target);

// The ops that `init_op` groups, or else itself, less those that write only what has a value.
std::vector<const Node*> OpsStillNeeded(const Node& init_op,
                                        FunctionRef<bool(const Node& handle)> has_value);

// The backend must outlive it.
ResourceStore StoreOf(SessionBackend& backend, const RunControl& control);

// A run that has been asked of a session. Its feeds serve the initializers too.
struct PendingRun {
  SessionBackend& backend;
  RunSignature signature;
  std::span<const Tensor> feed_values;
  const RunControl& control;
};

// Runs the initializers that `preserve` leaves, and in the same run, after them, what `run` asks
// for. Returns the fetches of that.
StatusOr<std::vector<Tensor>> RunInitializers(std::vector<const Node*> initializers,
                                              Preserve preserve, const PendingRun& run);

// Runs a graph's registered initializers for one session, and remembers how far it has come.
// Thread-safe.
class RegisteredInitializers {
 public:
  explicit RegisteredInitializers(const RootState& root_state) : root_state_(root_state) {}

  // All of them, and then `run`.
  StatusOr<std::vector<Tensor>> RunAll(const PendingRun& run);
  // Those that it has not come to yet, preserving everything. Of `run`, it takes only the feeds.
  Status CatchUp(const PendingRun& run);

 private:
  void MarkDone(size_t count);

  const RootState& root_state_;
  // So many, from the first, have run or been left out.
  std::atomic<size_t> done_ = 0;
};

}  // namespace runnel::internal
