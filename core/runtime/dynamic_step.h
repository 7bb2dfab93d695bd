// Runs a node with no plan of its shapes.

#pragma once

#include <span>
#include <vector>

#include "runnel/core/base/recent_cache.h"
#include "runnel/core/framework/kernel_call.h"

namespace runnel {

// Runs a node whose shapes only its inputs can tell. For each new set of shapes it infers the
// outputs and prepares a kernel, and it remembers the last few. Thread-safe.
class DynamicStep {
 public:
  DynamicStep();
  ~DynamicStep();

  // Every call must be for the same node and host. `call.expected_outputs` may be empty.
  Status Run(internal::KernelCall call);

 private:
  struct Specialization;

  RecentCache<Specialization> specializations_;
};

// Runs a node once, outside any plan.
StatusOr<std::vector<Tensor>> EvaluateNode(const NodeDef& node, std::span<const Tensor> inputs,
                                           const KernelHost& host);

}  // namespace runnel
