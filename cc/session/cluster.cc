#include "runnel/cc/session/cluster.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include <nlohmann/json.hpp>

#include "runnel/cc/graph/scope_state.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/graph/task_name.h"

namespace runnel {
namespace {

using Json = nlohmann::json;

// Failures are thrown.
ClusterTask ReadTask(const Json& config) {
  const Json& task = config.at("task");
  const Json index = task.value("index", Json(0));
  // Launchers that fill in a template often quote it.
  const Json number = index.is_string() ? Json::parse(index.get<std::string>()) : index;
  if (!number.is_number_integer() || number < 0 || number > INT32_MAX)
    throw StatusError(InvalidArgument("the task's index must be a whole number, from 0"));
  return {config.at("cluster").get<ClusterSpec>(), task.at("type").get<std::string>(),
          number.get<int>()};
}

}  // namespace

StatusOr<ClusterTask> ClusterTask::FromJson(std::string_view json) {
  constexpr int kMaxNesting = 32;
  const auto refuse_depth = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > kMaxNesting) throw StatusError(InvalidArgument("it is nested too deeply"));
    return true;
  };
  try {
    return ReadTask(Json::parse(json, refuse_depth));
  } catch (const StatusError& error) {
    return error.status();
  } catch (const Json::exception& error) {
    return InvalidArgument(R"(expected {"cluster": {JOB: [ADDRESS, ...]}, "task": {"type": JOB, )",
                           R"("index": N}}: )", error.what());
  }
}

StatusOr<ClusterTask> ClusterTask::FromEnvironment() {
  const char* const json = std::getenv("TF_CONFIG");
  if (json == nullptr || *json == '\0') return NotFound("TF_CONFIG is not set");
  StatusOr<ClusterTask> task = FromJson(json);
  return task.ok() ? task : task.status().WithContext("TF_CONFIG");
}

bool ClusterTask::is_chief() const {
  const char* const leader = cluster.contains("chief")    ? "chief"
                             : cluster.contains("master") ? "master"
                                                          : "worker";
  return job == leader && index == 0;
}

Scope SpreadVariables(const Scope& scope, const ClusterSpec& cluster, const std::string& job,
                      Location location) {
  const auto tasks = cluster.find(job);
  if (tasks == cluster.end() || tasks->second.empty()) {
    scope.Fail(InvalidArgument("the cluster has no job '", job, "' for the variables"), location);
    return scope;
  }
  struct Loads {
    std::mutex mutex;
    std::vector<double> bytes;
  };
  const auto loads = std::make_shared<Loads>();
  loads->bytes.resize(tasks->second.size());
  internal::ScopeState state = internal::ScopeState::Of(scope);
  state.variable_placer =
      std::make_shared<const std::function<std::string(double)>>([loads, job](double bytes) {
        const std::lock_guard lock(loads->mutex);
        const auto lightest = std::ranges::min_element(loads->bytes);
        *lightest += bytes;
        return TaskName{job, static_cast<int>(lightest - loads->bytes.begin())}.ToString();
      });
  return std::move(state).ToScope();
}

}  // namespace runnel
