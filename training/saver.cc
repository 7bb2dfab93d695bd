#include "runnel/training/saver.h"

#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/scope_state.h"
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

}  // namespace

Saver::Saver(const Scope& scope, const SaverOptions& options, Location location)
    : variables_(options.variables ? *options.variables : GlobalVariables(scope)),
      max_to_keep_(options.max_to_keep) {
  const Scope s = internal::ScopeState::Of(scope.At(location)).Root().NewSubScope("save");
  std::vector<Operation> assignments;
  if (max_to_keep_ < 0)
    assignments.push_back(s.Fail(InvalidArgument("max_to_keep must not be negative")));
  for (const Variable& variable : variables_) {
    restored_values_.push_back(
        variable.ok() ? ops::Placeholder(s, variable.dtype(), {.shape = variable.shape()})
                      : variable.handle());
    assignments.push_back(variable.Assign(s, restored_values_.back()));
  }
  restore_all_ = ops::NoOp(s.WithName("restore_all").WithControlDependencies(assignments));
}

// One run fetches all the values. They share the variables' buffers, so nothing is copied unless
// training goes on while they are written.
StatusOr<std::string> Saver::Save(const Session& session, const std::string& prefix,
                                  std::optional<int64_t> step) const {
  RUNNEL_RETURN_IF_ERROR(restore_all_.status());
  if (step && *step < 0) return InvalidArgument("a checkpoint's step must not be ", *step);
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> values,
                          session.Run({.fetches = {variables_.begin(), variables_.end()}}));
  NamedTensors tensors;
  for (size_t i = 0; i < values.size(); ++i) tensors[variables_[i].name()] = values[i];
  std::string path = step ? absl::StrCat(prefix, "-", *step) : prefix;
  RUNNEL_RETURN_IF_ERROR(
      CatchExceptions([&] { return SaveCheckpoint(path, tensors, max_to_keep_); }));
  return path;
}

Status Saver::Restore(const Session& session, const std::string& path) const {
  RUNNEL_RETURN_IF_ERROR(restore_all_.status());
  return CatchExceptions([&] {
    RUNNEL_ASSIGN_OR_RETURN(const BundleReader reader, BundleReader::Open(path));
    RUNNEL_RETURN_IF_ERROR(
        CheckFit(reader, variables_).WithContext("the checkpoint " + path + " does not fit"));
    std::vector<Feed> feeds;
    for (size_t i = 0; i < variables_.size(); ++i) {
      RUNNEL_ASSIGN_OR_RETURN(const Tensor value, reader.Read(variables_[i].name()));
      feeds.push_back({restored_values_[i], value});
    }
    return session.RunTarget(restore_all_, std::move(feeds));
  });
}

StatusOr<std::string> LatestCheckpoint(const std::string& folder) {
  return FindLatestCheckpoint(folder);
}

}  // namespace runnel::training
