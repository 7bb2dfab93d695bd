#include "runnel/cc/variables/job_state.h"

#include <algorithm>

#include <absl/strings/str_join.h>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/core/base/errors.h"

namespace runnel::internal {
namespace {

// By kind and then by serial number, whether each is still to be used.
thread_local std::array<std::vector<bool>, 3> is_unused;

std::vector<bool>& UnusedOf(OwnerKind kind) { return is_unused.at(static_cast<size_t>(kind)); }

constexpr int kCertain = 4;

bool AreAlike(const Owner& a, const Owner& b) {
  return a.kind == b.kind && a.algorithm == b.algorithm;
}

bool ShareVariables(const Owner& a, const Owner& b) {
  return std::ranges::any_of(a.variables,
                             [&](const StateKey& key) { return b.variables.contains(key); });
}

bool HasPrefixAmong(const std::string& name, const std::set<std::string>& prefixes) {
  for (size_t end = name.find('/'); end != std::string::npos; end = name.find('/', end + 1)) {
    if (prefixes.contains(name.substr(0, end + 1))) return true;
  }
  return false;
}

// A key whose owners have other numbers. That of an owner that is not listed stays.
StateKey Renumbered(StateKey key, const std::map<int, int>& numbers) {
  for (int* owner : {&key.owner, &key.variable_owner}) {
    if (const auto found = numbers.find(*owner); found != numbers.end()) *owner = found->second;
  }
  return key;
}

}  // namespace

int64_t NextSerial(OwnerKind kind) {
  UnusedOf(kind).push_back(kind != OwnerKind::kModel);
  return std::ssize(UnusedOf(kind)) - 1;
}

void MarkUsed(OwnerKind kind, int64_t serial) {
  if (serial < std::ssize(UnusedOf(kind))) UnusedOf(kind)[serial] = false;
}

JobState::JobState()
    : first_serials_{std::ssize(is_unused[0]), std::ssize(is_unused[1]), std::ssize(is_unused[2])} {
}

int64_t JobState::OrdinalOf(OwnerKind kind, int64_t serial) const {
  return serial - first_serials_.at(static_cast<size_t>(kind));
}

// How sure it is that `stored` is what `owner` was, from 0 for not at all. In the program that
// saved it, the ordinals agree. In one that has changed, the variables may still tell, unless
// another stands by in the stored one's place.
int JobState::Likeness(const Owner& owner, const Owner& stored) const {
  if (!AreAlike(owner, stored)) return 0;
  if (owner.ordinal == stored.ordinal) return ShareVariables(owner, stored) ? kCertain : 1;
  const std::vector<bool>& unused = UnusedOf(stored.kind);
  const uint64_t serial = static_cast<uint64_t>(stored.ordinal) - OrdinalOf(stored.kind, 0);
  if ((serial < unused.size() && unused[serial]) || !ShareVariables(owner, stored)) return 0;
  return owner.variables == stored.variables ? 3 : 2;
}

std::vector<int> JobState::Likeliest(const Owner& owner) const {
  std::vector<int> best;
  int most = 1;
  for (const auto& [number, member] : members_) {
    const int likeness = member.has_joined ? 0 : Likeness(owner, member);
    if (likeness > most) best.clear();
    most = std::max(most, likeness);
    if (likeness == most) best.push_back(number);
  }
  return best;
}

StatusOr<int> JobState::Join(const Owner& owner) {
  const std::lock_guard lock(mutex_);
  const std::vector<int> likeliest = Likeliest(owner);
  const bool was_taken = likeliest.empty() && std::ranges::any_of(members_, [&](const auto& each) {
                           const std::optional<Owner>& guess = each.second.guess;
                           return guess && Likeness(owner, *guess) > Likeness(each.second, *guess);
                         });
  if (likeliest.size() > 1 || was_taken) {
    constexpr std::array kKinds = {"loaded models", "Functions", "optimizers"};
    return FailedPrecondition(
        "two ", kKinds.at(static_cast<size_t>(owner.kind)),
        " have the same variables, and it is not clear which is which in the checkpoint ",
        restored_.path, "; make them in the same order as the program that saved it, and use each ",
        "before restoring");
  }
  const int number = likeliest.empty() ? ++last_owner_ : likeliest[0];
  Member& member = members_[number];
  if (!likeliest.empty() && Likeness(owner, member) != kCertain) member.guess = Owner(member);
  member.kind = owner.kind;
  member.ordinal = owner.ordinal;
  member.algorithm = owner.algorithm;
  member.has_joined = true;
  AddVariables(number, owner.variables);
  return number;
}

void JobState::AddVariables(int owner, const std::set<StateKey>& variables) {
  const std::lock_guard lock(mutex_);
  members_.at(owner).variables.insert(variables.begin(), variables.end());
}

std::optional<Owner> JobState::Awaited(const Owner& owner) const {
  const std::lock_guard lock(mutex_);
  const std::vector<int> likeliest = Likeliest(owner);
  if (likeliest.empty() || !ShareVariables(owner, members_.at(likeliest[0]))) return std::nullopt;
  return members_.at(likeliest[0]);
}

bool JobState::Awaits(OwnerKind kind) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(members_, [&](const auto& each) {
    return each.second.kind == kind && !each.second.has_joined;
  });
}

void JobState::Hold(const StateKey& key, const Output& handle) {
  const std::lock_guard lock(mutex_);
  held_[key] = handle;
  keys_[GraphAccess::NodeOf(handle)] = key;
}

std::optional<StateKey> JobState::FindKey(const Output& handle) const {
  const std::lock_guard lock(mutex_);
  const auto found = keys_.find(GraphAccess::NodeOf(handle));
  return found == keys_.end() ? std::nullopt : std::optional(found->second);
}

std::map<StateKey, Output> JobState::held() const {
  const std::lock_guard lock(mutex_);
  return held_;
}

void JobState::AddLayer(const std::string& prefix) {
  const std::lock_guard lock(mutex_);
  layers_.insert(prefix);
}

bool JobState::IsInLayer(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return HasPrefixAmong(name, layers_);
}

Manifest JobState::Match(const Manifest& stored) {
  const std::lock_guard lock(mutex_);
  Manifest matched = {{}, {}, stored.unbuilt_layers};
  std::map<int, int> numbers;
  // Optimizers come last, since they are known by the variables of the others.
  for (const OwnerKind kind : {OwnerKind::kModel, OwnerKind::kFunction, OwnerKind::kOptimizer}) {
    std::map<int, Owner> owners;
    // The surest pairs are made first. Of equal ones, owners pair off in their order of creation.
    std::set<std::tuple<int, int64_t, int64_t, int, int>> pairs;
    for (const auto& [number, owner] : stored.owners) {
      if (owner.kind != kind) continue;
      Owner& own = owners[number] = {kind, owner.ordinal, {}, owner.algorithm};
      for (const StateKey& key : owner.variables) own.variables.insert(Renumbered(key, numbers));
      for (const auto& [joined, member] : members_) {
        const int likeness = member.has_joined ? Likeness(member, own) : 0;
        if (likeness > 0) pairs.emplace(-likeness, member.ordinal, own.ordinal, joined, number);
      }
    }
    for (const auto& [likeness, first, second, joined, number] : pairs) {
      if (!numbers.contains(number) && matched.owners.emplace(joined, owners.at(number)).second)
        numbers[number] = joined;
    }
    for (const auto& [number, owner] : owners) {
      if (!numbers.contains(number)) matched.owners[numbers[number] = ++last_owner_] = owner;
    }
  }
  for (const auto& [key, entry] : stored.entries) matched.entries[Renumbered(key, numbers)] = entry;
  return matched;
}

bool JobState::HasJoined(int owner) const {
  const std::lock_guard lock(mutex_);
  return members_.contains(owner) && members_.at(owner).has_joined;
}

OwnerKind JobState::KindOf(int owner) const {
  const std::lock_guard lock(mutex_);
  return members_.at(owner).kind;
}

void JobState::SetRestored(Restored restored) {
  const std::lock_guard lock(mutex_);
  std::erase_if(members_, [](const auto& each) { return !each.second.has_joined; });
  for (auto& [number, member] : members_) member.guess.reset();
  for (const auto& [number, owner] : restored.manifest.owners) {
    members_.try_emplace(number, Member{owner});
    AddVariables(number, owner.variables);
  }
  restored_ = std::move(restored);
}

std::map<StateKey, Tensor> JobState::waiting_values() const {
  const std::lock_guard lock(mutex_);
  return restored_.values;
}

Manifest JobState::Describe(const std::set<std::string>& names) const {
  const std::lock_guard lock(mutex_);
  Manifest manifest;
  for (const auto& [number, member] : members_) manifest.owners[number] = member;
  // A layer that a restore left unfilled must not pass for one that was never built.
  for (const std::string& prefix :
       restored_.is_partial ? layers_ : restored_.manifest.unbuilt_layers) {
    const auto first = names.lower_bound(prefix);
    if (first == names.end() || !first->starts_with(prefix)) manifest.unbuilt_layers.insert(prefix);
  }
  return manifest;
}

Tensor JobState::TakeValue(const StateKey& key, const std::string& name) {
  const std::lock_guard lock(mutex_);
  auto entry = restored_.values.extract(key);
  if (!entry && !name.empty()) entry = restored_.values.extract({kScopeOwner, name});
  return entry ? entry.mapped() : Tensor();
}

StatusOr<Tensor> JobState::TakeWeight(const StateKey& key, const std::string& name) {
  const std::lock_guard lock(mutex_);
  Tensor value = TakeValue(key, name);
  if (value.has_value() || restored_.is_partial ||
      HasPrefixAmong(key.name, restored_.manifest.unbuilt_layers))
    return value;
  // The program that saved it may have made it inside a Function.
  for (const auto& [number, member] : members_) {
    const StateKey theirs = {number, name};
    if (key.owner == kScopeOwner && !member.has_joined && member.kind == OwnerKind::kFunction &&
        restored_.values.contains(theirs))
      return TakeValue(theirs, "");
  }
  return Unfilled(key.name);
}

StatusOr<Tensor> JobState::TakeTableKeys(const StateKey& key, const std::string& name) {
  const std::lock_guard lock(mutex_);
  const Tensor value = TakeValue(key, name);
  const bool is_missed =
      !value.has_value() && !restored_.is_partial &&
      std::ranges::any_of(restored_.values, [&](const auto& each) {
        return each.first.owner == key.owner && each.first.name.ends_with("-keys");
      });
  return is_missed ? StatusOr<Tensor>(Unfilled(key.name)) : value;
}

Status JobState::Unfilled(const std::string& name) const {
  constexpr size_t kMaxListed = 5;
  std::vector<std::string> unused;
  for (const auto& [key, value] : restored_.values) {
    if (unused.size() <= kMaxListed)
      unused.push_back(unused.size() < kMaxListed ? "'" + key.name + "'" : "...");
  }
  return NotFound("'", name, "' is missing from the checkpoint ", restored_.path,
                  unused.empty() ? "" : ", of which nothing has yet taken ",
                  absl::StrJoin(unused, ", "),
                  "; for it to start afresh, restore with {.partial = true}");
}

void JobState::NoteStep() {
  const std::lock_guard lock(mutex_);
  if (restored_.values.empty()) restored_.is_partial = true;
}

}  // namespace runnel::internal
