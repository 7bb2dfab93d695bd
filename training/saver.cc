#include "runnel/training/saver.h"

#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/scope_state.h"
#include "runnel/cc/session_access.h"
#include "runnel/cc/variables.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/io/checkpoint_folder.h"

namespace runnel::training {
namespace {

// Lists every variable that is missing or does not fit.
Status CheckFit(const BundleReader& reader, const std::vector<Variable>& variables) {
  StatusCode code = StatusCode::kOk;
  std::string problems;
  for (const Variable& variable : variables) {
    const auto found = reader.entries().find(variable.name());
    const bool is_missing = found == reader.entries().end();
    if (!is_missing && found->second.dtype == variable.dtype() &&
        found->second.shape.IsCompatibleWith(variable.shape())) {
      continue;
    }
    if (problems.empty()) code = is_missing ? StatusCode::kNotFound : StatusCode::kInvalidArgument;
    absl::StrAppend(&problems, problems.empty() ? "'" : "; '", variable.name(), "' is ");
    if (is_missing) {
      problems += "missing";
    } else {
      absl::StrAppend(&problems, found->second.dtype, found->second.shape, " there, but ",
                      variable.dtype(), variable.shape(), " in the graph");
    }
  }
  return {code, problems};
}

// Nothing is returned unless all can be read.
StatusOr<NamedTensors> ReadValues(const std::string& path, const std::vector<Variable>& variables,
                                  bool with_the_rest) {
  return CatchExceptions([&]() -> StatusOr<NamedTensors> {
    RUNNEL_ASSIGN_OR_RETURN(const BundleReader reader, BundleReader::Open(path));
    RUNNEL_RETURN_IF_ERROR(
        CheckFit(reader, variables).WithContext("the checkpoint " + path + " does not fit"));
    NamedTensors values;
    for (const Variable& variable : variables) values[variable.name()] = {};
    for (const auto& [name, entry] : reader.entries()) {
      if (!with_the_rest && !values.contains(name)) continue;
      RUNNEL_ASSIGN_OR_RETURN(values[name], reader.Read(name));
    }
    return values;
  });
}

StatusOr<std::string> WriteValues(const std::string& prefix, std::optional<int64_t> step,
                                  const NamedTensors& tensors, int max_to_keep) {
  if (step && *step < 0) return InvalidArgument("a checkpoint's step must not be ", *step);
  std::string path = step ? absl::StrCat(prefix, "-", *step) : prefix;
  RUNNEL_RETURN_IF_ERROR(
      CatchExceptions([&] { return SaveCheckpoint(path, tensors, max_to_keep); }));
  return path;
}

}  // namespace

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
    assignments.push_back(variable.Assign(s, restored_values_.back()));
  }
  restore_all_ = ops::NoOp(s.WithName("restore_all").WithControlDependencies(assignments));
}

Status Saver::CheckUsable(bool has_session) const {
  RUNNEL_RETURN_IF_ERROR(restore_all_.status());
  if (has_session != scope_.is_eager()) return OkStatus();
  return InvalidArgument(has_session ? "an eager Scope's Saver takes no Session"
                                     : "a graph's Saver needs a Session");
}

// One run fetches all the values. They share the variables' buffers, so nothing is copied unless
// training goes on while they are written.
StatusOr<std::string> Saver::Save(const Session& session, const std::string& prefix,
                                  std::optional<int64_t> step) const {
  RUNNEL_RETURN_IF_ERROR(CheckUsable(/*has_session=*/true));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> values,
                          session.Run({.fetches = {variables_.begin(), variables_.end()}}));
  NamedTensors tensors;
  for (size_t i = 0; i < values.size(); ++i) tensors[variables_[i].name()] = values[i];
  return WriteValues(prefix, step, tensors, max_to_keep_);
}

Status Saver::Restore(const Session& session, const std::string& path) const {
  RUNNEL_RETURN_IF_ERROR(CheckUsable(/*has_session=*/true));
  RUNNEL_ASSIGN_OR_RETURN(const NamedTensors values,
                          ReadValues(path, variables_, /*with_the_rest=*/false));
  RunRequest request = {.targets = {restore_all_}};
  for (size_t i = 0; i < variables_.size(); ++i)
    request.feeds.push_back({restored_values_[i], values.at(variables_[i].name())});
  return internal::SessionAccess::Restore(session, request);
}

std::vector<Variable> Saver::EagerVariables() const {
  return covers_all_ ? GlobalVariables(scope_) : variables_;
}

StatusOr<std::string> Saver::Save(const std::string& prefix, std::optional<int64_t> step) const {
  RUNNEL_RETURN_IF_ERROR(CheckUsable(/*has_session=*/false));
  NamedTensors tensors =
      covers_all_ ? internal::ScopeState::Of(scope_).model->awaiting_values() : NamedTensors();
  for (const Variable& variable : EagerVariables()) {
    RUNNEL_ASSIGN_OR_RETURN(tensors[variable.name()], variable.Read(scope_).tensor());
  }
  return WriteValues(prefix, step, tensors, max_to_keep_);
}

Status Saver::Restore(const std::string& path) const {
  RUNNEL_RETURN_IF_ERROR(CheckUsable(/*has_session=*/false));
  const std::vector<Variable> variables = EagerVariables();
  RUNNEL_ASSIGN_OR_RETURN(NamedTensors values, ReadValues(path, variables, covers_all_));
  for (const Variable& variable : variables)
    RUNNEL_RETURN_IF_ERROR(variable.Assign(scope_, values.at(variable.name())).status());
  for (const Variable& variable : variables) values.erase(variable.name());
  if (covers_all_) internal::ScopeState::Of(scope_).model->SetAwaitingValues(std::move(values));
  return OkStatus();
}

StatusOr<std::string> LatestCheckpoint(const std::string& folder) {
  return FindLatestCheckpoint(folder);
}

}  // namespace runnel::training
