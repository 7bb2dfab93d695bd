#include "runnel/training/saver.h"

#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/scope_state.h"
#include "runnel/cc/session_access.h"
#include "runnel/cc/variables.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/warning.h"
#include "runnel/core/io/checkpoint_folder.h"

namespace runnel::training {
namespace {

struct Wanted {
  Variable variable;
  // In the checkpoint.
  std::string name;
};

bool Fits(const BundleReader::Entry& entry, const Variable& variable) {
  return entry.dtype == variable.dtype() && entry.shape.IsCompatibleWith(variable.shape());
}

// Lists every variable that is missing or does not fit.
Status CheckFit(const BundleReader& reader, const std::string& path,
                const std::vector<Wanted>& wanted) {
  StatusCode code = StatusCode::kOk;
  std::string problems;
  for (const auto& [variable, name] : wanted) {
    const auto found = reader.entries().find(name);
    const bool is_missing = found == reader.entries().end();
    if (!is_missing && Fits(found->second, variable)) continue;
    if (problems.empty()) code = is_missing ? StatusCode::kNotFound : StatusCode::kInvalidArgument;
    absl::StrAppend(&problems, problems.empty() ? "'" : "; '", name, "' is ");
    if (is_missing) {
      problems += "missing";
    } else {
      absl::StrAppend(&problems, found->second.dtype, found->second.shape, " there, but ",
                      variable.dtype(), variable.shape(), " in the graph");
    }
  }
  return Status(code, problems).WithContext("the checkpoint " + path + " does not fit");
}

// By the variables' own names.
StatusOr<NamedTensors> ReadValues(const BundleReader& reader, const std::vector<Wanted>& wanted) {
  NamedTensors values;
  for (const auto& [variable, name] : wanted) {
    RUNNEL_ASSIGN_OR_RETURN(values[variable.name()], reader.Read(name));
  }
  return values;
}

// Other errors, such as a lack of permission or of memory, say nothing about the checkpoint.
bool MeansDamage(const Status& status) {
  return status.code() == StatusCode::kDataLoss || status.code() == StatusCode::kNotFound;
}

}  // namespace

StatusOr<std::string> Snapshot::Save(const std::string& prefix, std::optional<int64_t> step) const {
  if (step && *step < 0) return InvalidArgument("a checkpoint's step must not be ", *step);
  std::string path = step ? absl::StrCat(prefix, "-", *step) : prefix;
  RUNNEL_RETURN_IF_ERROR(
      CatchExceptions([&] { return SaveCheckpoint(path, values_, max_to_keep_); }));
  return path;
}

Saver::Saver(const Scope& scope, const SaverOptions& options, Location location)
    : scope_(internal::ScopeState::Of(scope.At(location)).Root()),
      covers_all_(!options.variables),
      variables_(options.variables ? *options.variables : GlobalVariables(scope)),
      max_to_keep_(options.max_to_keep) {
  const Scope s = scope_.NewSubScope("save");
  std::vector<Operation> assignments;
  if (max_to_keep_ < 0)
    assignments.push_back(s.Fail(InvalidArgument("max_to_keep must not be negative")));
  std::map<std::string, Variable> by_name;
  for (const Variable& variable : variables_) {
    if (!by_name.emplace(variable.name(), variable).first->second.IsSameAs(variable)) {
      assignments.push_back(
          s.Fail(InvalidArgument("two variables are named '", variable.name(), "'")));
    }
    if (s.is_eager() && variable.ok()) continue;
    restored_values_.push_back(
        variable.ok() ? ops::Placeholder(s, variable.dtype(), {.shape = variable.shape()})
                      : variable.handle());
    assignments_.push_back(variable.Assign(s, restored_values_.back()));
  }
  assignments.insert(assignments.end(), assignments_.begin(), assignments_.end());
  restore_all_ = ops::NoOp(s.WithName("restore_all").WithControlDependencies(assignments));
}

StatusOr<std::vector<Variable>> Saver::VariablesFor(const Session* session) const {
  RUNNEL_RETURN_IF_ERROR(restore_all_.status());
  if ((session != nullptr) == scope_.is_eager()) {
    return InvalidArgument(scope_.is_eager() ? "an eager Scope's Saver takes no Session"
                                             : "a graph's Saver needs a Session");
  }
  return covers_all_ && scope_.is_eager() ? GlobalVariables(scope_) : variables_;
}

// One run fetches all the values. They share the variables' buffers, so nothing is copied unless
// training goes on while they are held.
StatusOr<Snapshot> Saver::Capture(const Session& session) const {
  RUNNEL_RETURN_IF_ERROR(VariablesFor(&session).status());
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> values,
                          session.Run({.fetches = {variables_.begin(), variables_.end()}}));
  Snapshot snapshot;
  snapshot.max_to_keep_ = max_to_keep_;
  for (size_t i = 0; i < values.size(); ++i) snapshot.values_[variables_[i].name()] = values[i];
  return snapshot;
}

StatusOr<Snapshot> Saver::Capture() const {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Variable> variables, VariablesFor(nullptr));
  Snapshot snapshot;
  snapshot.max_to_keep_ = max_to_keep_;
  if (covers_all_) snapshot.values_ = internal::ScopeState::Of(scope_).model->awaiting_values();
  for (const Variable& variable : variables) {
    RUNNEL_ASSIGN_OR_RETURN(snapshot.values_[variable.name()], variable.Read(scope_).tensor());
  }
  return snapshot;
}

StatusOr<std::string> Saver::Save(const Session& session, const std::string& prefix,
                                  std::optional<int64_t> step) const {
  RUNNEL_ASSIGN_OR_RETURN(const Snapshot snapshot, Capture(session));
  return snapshot.Save(prefix, step);
}

StatusOr<std::string> Saver::Save(const std::string& prefix, std::optional<int64_t> step) const {
  RUNNEL_ASSIGN_OR_RETURN(const Snapshot snapshot, Capture());
  return snapshot.Save(prefix, step);
}

Status Saver::Assign(const Session* session, const NamedTensors& values) const {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Variable> variables, VariablesFor(session));
  RunRequest request;
  for (size_t i = 0; i < variables.size(); ++i) {
    const auto value = values.find(variables[i].name());
    if (value == values.end()) continue;
    if (session == nullptr) {
      RUNNEL_RETURN_IF_ERROR(variables[i].Assign(scope_, value->second).status());
    } else {
      request.feeds.push_back({restored_values_[i], value->second});
      request.targets.emplace_back(assignments_[i]);
    }
  }
  return session == nullptr ? OkStatus() : internal::SessionAccess::Restore(*session, request);
}

Status Saver::RestoreInto(const Session* session, const std::string& path, bool* is_damaged) const {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Variable> variables, VariablesFor(session));
  std::vector<Wanted> wanted;
  wanted.reserve(variables.size());
  for (const Variable& variable : variables) wanted.push_back({variable, variable.name()});
  const bool keeps_the_rest = session == nullptr && covers_all_;
  NamedTensors values;
  NamedTensors rest;
  Status fit;
  const Status read = CatchExceptions([&] {
    RUNNEL_ASSIGN_OR_RETURN(const BundleReader reader, BundleReader::Open(path));
    fit = CheckFit(reader, path, wanted);
    RUNNEL_RETURN_IF_ERROR(fit);
    RUNNEL_ASSIGN_OR_RETURN(values, ReadValues(reader, wanted));
    for (const auto& [name, entry] : reader.entries()) {
      if (!keeps_the_rest || values.contains(name)) continue;
      RUNNEL_ASSIGN_OR_RETURN(rest[name], reader.Read(name));
    }
    return OkStatus();
  });
  if (is_damaged != nullptr) *is_damaged = fit.ok() && MeansDamage(read);
  RUNNEL_RETURN_IF_ERROR(read);
  RUNNEL_RETURN_IF_ERROR(Assign(session, values));
  if (keeps_the_rest) internal::ScopeState::Of(scope_).model->SetAwaitingValues(std::move(rest));
  return OkStatus();
}

Status Saver::Restore(const Session& session, const std::string& path) const {
  return RestoreInto(&session, path);
}

Status Saver::Restore(const std::string& path) const { return RestoreInto(nullptr, path); }

StatusOr<std::string> Saver::RestoreLatestInto(const Session* session,
                                               const std::string& folder) const {
  RUNNEL_ASSIGN_OR_RETURN(const RecoveryCandidates candidates, FindCheckpoints(folder));
  std::string damage(candidates.state_error.message());
  for (const std::string& path : candidates.prefixes) {
    bool is_damaged = false;
    const Status status = RestoreInto(session, path, &is_damaged);
    if (status.ok() && !damage.empty()) Warn(absl::StrCat(damage, "; restored ", path));
    if (status.ok()) return path;
    if (!is_damaged) return status;
    absl::StrAppend(&damage, damage.empty() ? "" : "; ", "the checkpoint ", path, " is damaged (",
                    status.message(), ")");
  }
  return DataLoss("no checkpoint in ", folder, " can be restored: ", damage);
}

StatusOr<std::string> Saver::RestoreLatest(const Session& session,
                                           const std::string& folder) const {
  return RestoreLatestInto(&session, folder);
}

StatusOr<std::string> Saver::RestoreLatest(const std::string& folder) const {
  return RestoreLatestInto(nullptr, folder);
}

StatusOr<std::vector<std::string>> Saver::WarmStartInto(const Session* session,
                                                        const std::string& path,
                                                        const WarmStartOptions& options) const {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Variable> variables, VariablesFor(session));
  RUNNEL_ASSIGN_OR_RETURN(const std::string prefix,
                          IsFolder(path) && !BundleExists(path) ? LatestCheckpoint(path) : path);
  return CatchExceptions([&]() -> StatusOr<std::vector<std::string>> {
    RUNNEL_ASSIGN_OR_RETURN(const BundleReader reader, BundleReader::Open(prefix));
    std::vector<Wanted> wanted;
    std::vector<std::string> names;
    for (const Variable& variable : variables) {
      const std::string name = options.rename ? options.rename(variable.name()) : variable.name();
      const auto found = reader.entries().find(name);
      if (found == reader.entries().end() ||
          (options.skip_mismatched && !Fits(found->second, variable)))
        continue;
      wanted.push_back({variable, name});
      names.push_back(variable.name());
    }
    if (wanted.empty()) return NotFound("the checkpoint ", prefix, " has none of the variables");
    RUNNEL_RETURN_IF_ERROR(CheckFit(reader, prefix, wanted));
    RUNNEL_ASSIGN_OR_RETURN(const NamedTensors values, ReadValues(reader, wanted));
    RUNNEL_RETURN_IF_ERROR(Assign(session, values));
    return names;
  });
}

StatusOr<std::vector<std::string>> Saver::WarmStart(const Session& session, const std::string& path,
                                                    const WarmStartOptions& options) const {
  return WarmStartInto(&session, path, options);
}

StatusOr<std::vector<std::string>> Saver::WarmStart(const std::string& path,
                                                    const WarmStartOptions& options) const {
  return WarmStartInto(nullptr, path, options);
}

StatusOr<std::string> LatestCheckpoint(const std::string& folder) {
  return FindLatestCheckpoint(folder);
}

}  // namespace runnel::training
