// Small ONNX models with their inputs and answers, as tools/oracle/onnx/generate.py records them.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "runnel/core/io/onnx/stored_model.h"

namespace runnel::test {

struct OnnxCase {
  std::string name;
  // The bytes of its file.
  std::string model;
  std::map<std::string, Tensor> inputs;
  std::map<std::string, Tensor> outputs;
  double tolerance = 0;
  // If not empty, loading or running it must fail with this in the message.
  std::string error;
  // Whether to compare its gradients with finite differences.
  bool is_differentiable = false;
  // Whether it needs the sizes of its inputs when it is loaded, or that they are not constants.
  bool only_as_declared = false;
};

// Those of every file in the folder. Failures throw.
std::vector<OnnxCase> ReadOnnxCases(const std::string& folder);

}  // namespace runnel::test
