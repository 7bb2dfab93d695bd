// Reads the cases that tools/oracle/ops generates: graphs, with TensorFlow's answers.

#pragma once

#include <string>
#include <vector>

#include "runnel/core/framework/tensor.h"

namespace runnel::test {

struct OpCase {
  struct Fetch {
    std::string name;
    // Without a value if the run must fail.
    Tensor expected;
    double relative_tolerance;
    double absolute_tolerance;
    // What TensorFlow infers without running.
    Shape static_shape;
  };

  std::string name;
  std::string graph_def;
  std::vector<std::pair<std::string, Tensor>> feeds;
  std::vector<Fetch> fetches;
  std::vector<std::string> targets;
  // As in "INVALID_ARGUMENT". Empty if the run must succeed.
  std::string error_code;
};

std::vector<OpCase> ReadOpCases(const std::string& path);

}  // namespace runnel::test
