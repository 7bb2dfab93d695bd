// The tasks of a job that runs on several machines, and where its variables go.

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/cc/graph/scope.h"

namespace runnel {

// For each job, the addresses of its tasks, as HOST:PORT.
//
//   const ClusterSpec cluster = {{"ps", {"a:2222"}}, {"worker", {"b:2222", "c:2222"}}};
using ClusterSpec = std::map<std::string, std::vector<std::string>>;

// One task, and the cluster that it belongs to.
struct ClusterTask {
  // Reads the JSON of TensorFlow's TF_CONFIG:
  //   {"cluster": {"ps": ["a:2222"], "worker": ["b:2222"]}, "task": {"type": "ps", "index": 0}}
  static StatusOr<ClusterTask> FromJson(std::string_view json);
  // From that environment variable. NOT_FOUND if it is not set.
  static StatusOr<ClusterTask> FromEnvironment();

  // The task of the job "chief" or "master", or if there is neither, the first "worker".
  bool is_chief() const;

  ClusterSpec cluster = {};
  std::string job = {};
  int index = 0;
};

// Each new variable of the returned Scope goes to the task of `job` that has been given the fewest
// bytes so far. Local variables stay with the worker. Every process must create its variables in
// the same order. If the cluster has no such job, the Scope fails.
Scope SpreadVariables(const Scope& scope, const ClusterSpec& cluster, const std::string& job = "ps",
                      Location location = Location::current());

}  // namespace runnel
