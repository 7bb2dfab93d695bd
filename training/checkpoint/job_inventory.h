// What a Saver covers at one moment, and the way to it.

#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/session/session.h"
#include "runnel/cc/variables/resource_store.h"

namespace runnel::training {

// A variable or a table.
struct StateItem {
  internal::StateKey key;
  // What the user knows it by, and what a checkpoint without a manifest has it under.
  std::string name;
  Output handle;
  // Whether a save fails if it has no value. Otherwise it is then left out.
  bool needs_value = false;
  // Whether a restore fails if the checkpoint lacks it.
  bool needs_entry = false;
  // Whether it is a Variable of a graph that was made after the Saver.
  bool is_later = false;

  const Node& node() const;
};

struct JobInventory {
  // Everything that the job under `root` has. Of its variables, `expected` are those that it had
  // when the Saver was made. The session is null for an eager Scope.
  static JobInventory OfAll(const Scope& root, const Session* session,
                            const std::vector<Variable>& expected);
  // The list must have passed the check, which also makes guests of the models in it.
  static JobInventory OfListed(const Scope& root, const Session* session,
                               const std::vector<Variable>& variables);
  static Status CheckListed(const Scope& root, const std::vector<Variable>& variables);

  std::vector<const Node*> Handles() const;

  internal::ResourceStore store;
  std::vector<StateItem> items = {};
  // The tasks where random ops may run. Empty if there are none, or if they are not covered.
  std::set<std::string> random_devices = {};
  // The streams of those that only initializers use. They start over in each session, so that a
  // local variable gets the same first value in a resumed job.
  std::set<int64_t> initializer_streams = {};
};

}  // namespace runnel::training
