// Splits a function among the tasks of a cluster.

#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "runnel/core/graph/graph.h"

namespace runnel::cluster {

// What one task runs.
struct Part {
  std::string task;
  FunctionBody function;
  // For each of its arguments and results, which of the whole function's that is.
  std::vector<size_t> arguments = {};
  std::vector<size_t> results = {};
};

struct Partition {
  std::vector<Part> parts;
  // Which part receives what a _Send of that name gives.
  std::map<std::string, size_t> receivers;
};

// Numbers, bools and strings. Handles and lists point into the memory of their task.
bool CanCrossNetwork(DType dtype);

// For a function with no calls. A node runs where its handles and lists are, or else on the task
// that it asks for, or else at `home`. The sends and receives of all parts follow the order of the
// function's nodes, so parts that run together cannot wait for each other in a circle.
StatusOr<Partition> PartitionFunction(const FunctionBody& function, const std::string& home,
                                      const std::set<std::string>& tasks);

}  // namespace runnel::cluster
