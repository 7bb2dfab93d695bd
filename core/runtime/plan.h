// A function made ready for arguments of certain shapes: a flat list of steps over numbered slots,
// one slot for each value. Everything is decided here, so that a run only walks the list.

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runnel/core/framework/kernel_call.h"
#include "runnel/core/graph/graph.h"
#include "runnel/core/runtime/dynamic_step.h"
#include "runnel/core/runtime/weights.h"

namespace runnel {

// One call of a kernel.
struct Step {
  const Node* node = nullptr;
  std::vector<int> input_slots;
  // The outputs have consecutive slots.
  int first_output_slot = 0;
  // Slots to empty afterwards, which frees their memory or lets go of a variable's.
  std::vector<int> expiring_slots;

  // A static step has its kernel, and its scratch in the arena.
  PreparedKernel kernel;
  int64_t scratch_offset = -1;
  // Set instead if the shapes are not known yet.
  std::unique_ptr<DynamicStep> dynamic;
};

struct Plan {
  // A value that lives in a fixed place.
  struct FixedSlot {
    int slot;
    const ValueInfo* info;
    int64_t arena_offset = 0;
  };

  struct Result {
    int slot;
    // The slot that owns the memory, if a static step computes into it. Otherwise its slot is -1.
    FixedSlot computed;
    // Whether the memory is a weight's, which a run only borrows.
    bool views_weight;
  };

  // Owns the nodes and the infos that the rest points to.
  FunctionBody function;
  std::vector<Step> steps;
  int num_slots = 0;
  std::vector<int> argument_slots;
  std::vector<Result> results;
  // One for each of the weights.
  std::vector<int> weight_slots;
  std::vector<WeightOutput> weights;
  std::vector<FixedSlot> constant_slots;
  std::vector<FixedSlot> arena_slots;
  // The other slots, which own their tensors and are empty between runs.
  std::vector<int> transient_slots;
  int64_t arena_bytes = 0;
  // Of the weights that no other plan had when this one was made.
  int64_t own_weight_bytes = 0;
};

// An estimate of the memory that a function's nodes and small constants hold.
int64_t EstimateBytes(const FunctionBody& function);

// `function` must be lowered. Arguments may have partial shapes; what depends on those is dynamic.
StatusOr<Plan> BuildPlan(const FunctionBody& function, std::span<const ValueInfo> arguments,
                         const KernelHost& host);

}  // namespace runnel
