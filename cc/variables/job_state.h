// Whose each variable and table of a root Scope is, and the restored values that still wait for
// theirs.
//
// A name alone cannot tell. Optimizers and Functions make their variables at their first call, so
// which of two gets "beta1_power" and which "beta1_power_1" depends on what ran first. And a loaded
// model brings names that the Scope may use too. Such state belongs to an owner, and goes by the
// name that it has within that. A checkpoint describes its owners in a manifest, and each owner of
// a resumed job is matched with one of those.

#pragma once

#include <array>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "runnel/cc/graph/output.h"

namespace runnel::internal {

enum class OwnerKind { kModel, kFunction, kOptimizer };

// Counts the objects of that kind that this thread has made.
int64_t NextSerial(OwnerKind kind);
// Says that one has been called, or copied, so that it no longer stands by for a restored state.
void MarkUsed(OwnerKind kind, int64_t serial);

// Owners have numbers. This one stands for the Scope itself.
inline constexpr int kScopeOwner = 0;

struct StateKey {
  int owner = kScopeOwner;
  std::string name = {};
  // For what an optimizer keeps for a variable, the owner of that variable.
  int variable_owner = kScopeOwner;

  StateKey WithSuffix(std::string_view suffix) const {
    return {owner, name + std::string(suffix), variable_owner};
  }
  friend auto operator<=>(const StateKey&, const StateKey&) = default;
};

struct Owner {
  OwnerKind kind = OwnerKind::kModel;
  // Its serial number, less the count when the Scope was made. So it is the same in each run of a
  // program, whatever the process did before.
  int64_t ordinal = 0;
  // The variables that an optimizer has trained. For the others, the names of their own.
  std::set<StateKey> variables = {};
  // Tells the algorithms of optimizers apart.
  std::string algorithm = {};
};

// What a checkpoint says besides its values.
struct Manifest {
  std::map<int, Owner> owners;
  // The checkpoint's entry for each value of those. All other entries are the Scope's.
  std::map<StateKey, std::string> entries;
  // The prefixes of the layers that had made no weights yet.
  std::set<std::string> unbuilt_layers;
};

// Thread-safe.
class JobState {
 public:
  JobState();

  int64_t OrdinalOf(OwnerKind kind, int64_t serial) const;

  // Returns the owner's number, which is that of the restored one that it turns out to be.
  StatusOr<int> Join(const Owner& owner);
  void AddVariables(int owner, const std::set<StateKey>& variables);
  // The restored owner that Join would take it for, if any.
  std::optional<Owner> Awaited(const Owner& owner) const;
  bool Awaits(OwnerKind kind) const;

  // Says that a variable or a table is an owner's.
  void Hold(const StateKey& key, const Output& handle);
  // Nothing if it is the Scope's, or is not known.
  std::optional<StateKey> FindKey(const Output& handle) const;
  std::map<StateKey, Output> held() const;

  void AddLayer(const std::string& prefix);
  bool IsInLayer(const std::string& name) const;

  // A checkpoint's manifest, with the numbers of this job's owners. Those that have not joined get
  // new ones.
  Manifest Match(const Manifest& stored);
  bool HasJoined(int owner) const;
  OwnerKind KindOf(int owner) const;

  struct Restored {
    std::string path;
    // From Match.
    Manifest manifest;
    // Those for what does not exist yet.
    std::map<StateKey, Tensor> values;
    // Whether a weight that is made later may be missing.
    bool is_partial = true;
  };
  void SetRestored(Restored restored);
  std::map<StateKey, Tensor> waiting_values() const;
  // All owners, with those that have not joined, and the layers that none of `names` is in.
  Manifest Describe(const std::set<std::string>& names) const;

  // The value that waits under the key, or failing that under the Scope's `name`. Without a value
  // if there is none.
  Tensor TakeValue(const StateKey& key, const std::string& name);
  // The same, but it is an error that a restore should leave this one unfilled.
  StatusOr<Tensor> TakeWeight(const StateKey& key, const std::string& name);
  // The same for a table's keys, which are missed only if those of another are left over.
  StatusOr<Tensor> TakeTableKeys(const StateKey& key, const std::string& name);

  // Once training goes on with all restored values in place, new weights are the job's own doing.
  void NoteStep();

 private:
  struct Member : Owner {
    bool has_joined = false;
    // The restored owner that it was taken for, if only its ordinal or only its variables agreed.
    std::optional<Owner> guess = {};
  };

  int Likeness(const Owner& owner, const Owner& stored) const;
  // Those of the members that have not joined which are most like `owner`.
  std::vector<int> Likeliest(const Owner& owner) const;
  Status Unfilled(const std::string& name) const;

  const std::array<int64_t, 3> first_serials_;
  mutable std::recursive_mutex mutex_;
  int last_owner_ = kScopeOwner;
  std::map<int, Member> members_;
  std::map<StateKey, Output> held_;
  std::unordered_map<const Node*, StateKey> keys_;
  std::set<std::string> layers_;
  Restored restored_;
};

}  // namespace runnel::internal
