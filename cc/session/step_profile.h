// What a run can tell about its steps: which kernels ran, and for how long.

#pragma once

#include <string>
#include <vector>

#include "runnel/core/framework/shape.h"

namespace runnel {

// Which kernel ran a node.
struct KernelUse {
  std::string node;
  std::string op;
  // "portable" for a built-in kernel, or the name of a plugin such as "onednn".
  std::string provider;
};

// One step of one run.
struct StepProfile {
  KernelUse kernel = {};
  // If the compiler made the step of several ops, those.
  std::vector<std::string> fused_ops = {};
  // Of its outputs.
  std::vector<Shape> shapes = {};
  // In seconds, from the start of the run.
  double start = 0;
  double seconds = 0;
  // Less the steps inside, for a loop or a branch.
  double own_seconds = 0;
  // Of its matmuls and convolutions, as their definitions count them.
  double flops = 0;
};

}  // namespace runnel
