#include "runnel/core/runtime/plan.h"

#include <algorithm>

#include <climits>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/kernel_registry.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/runtime/arena_layout.h"
#include "runnel/core/runtime/pipeline.h"
#include "runnel/core/runtime/schedule.h"

namespace runnel {
namespace {

// The last step of a value that is returned.
constexpr int kOutlivesRun = INT_MAX;

const WeightParams* WeightOf(const Node& node) { return ParamsOf<WeightParams>(*node.def); }

bool IsStatic(const Node& node) {
  return !node.awaits_values && std::ranges::all_of(node.inputs, [](Endpoint input) {
    return input.info().shape.is_fully_defined();
  });
}

// Gives each value a slot, orders the steps and prepares their kernels, finds the step at which
// each value is last used, and from those lifetimes decides where the value's memory comes from:
//
// - A constant or a weight has its own, which outlives the run.
// - Numbers of a known size that a static step computes, and that are no result, are in the arena.
// - Anything else is transient: it is allocated during the run, and dropped after its last step.
//
// A view has the memory of its input, and keeps that alive.
class PlanBuilder {
 public:
  PlanBuilder(FunctionBody function, const KernelHost& host) : host_(host) {
    plan_.function = std::move(function);
  }

  StatusOr<Plan> Build() && {
    NumberSlots();
    RUNNEL_RETURN_IF_ERROR(PrepareSteps());
    FindLifetimes();
    PlaceInArena();
    AssignSlots();
    DescribeResults();
    // A view of the arena is bound with the arena, and then has nothing left to do.
    std::erase_if(plan_.steps, [&](const Step& step) {
      return step.node->op().Has(OpTrait::kView) && values_[step.first_output_slot].in_arena() &&
             step.expiring_slots.empty();
    });
    return std::move(plan_);
  }

 private:
  struct Value {
    Endpoint endpoint;
    // The slot of the value whose memory this one views; its own if it is no view.
    int root;
    // The last step that computes or reads it, or -1.
    int last_step = -1;
    // For a root, the last step of any of its views.
    int last_step_of_memory = -1;
    // Which of the arena's buffers it is, or -1.
    int buffer = -1;
    int64_t arena_offset = -1;
    // Whether a static step writes it into memory that the step is given.
    bool is_computed = false;

    bool in_arena() const { return arena_offset >= 0; }
  };

  int SlotOf(Endpoint value) const { return first_slots_[value.node->id] + value.index; }

  std::vector<int> SlotsOf(const std::vector<Endpoint>& values) const {
    std::vector<int> slots;
    slots.reserve(values.size());
    for (const Endpoint value : values) slots.push_back(SlotOf(value));
    return slots;
  }

  void NumberSlots() {
    for (const Node* node : plan_.function.graph->nodes()) {
      first_slots_.push_back(plan_.num_slots);
      const bool is_view = node->op().Has(OpTrait::kView);
      for (int i = 0; i < node->num_outputs(); ++i) {
        const int slot = plan_.num_slots++;
        const int root = is_view ? values_[SlotOf(node->inputs[0])].root : slot;
        values_.push_back({.endpoint = {node, i}, .root = root});
      }
    }
    plan_.argument_slots = SlotsOf(plan_.function.arguments);
  }

  Status PrepareSteps() {
    for (const Node* node : Schedule(*plan_.function.graph)) {
      if (node->is_argument() || node->is_constant() || WeightOf(*node) != nullptr) continue;
      Step& step = plan_.steps.emplace_back();
      step.node = node;
      step.input_slots = SlotsOf(node->inputs);
      step.first_output_slot = first_slots_[node->id];
      if (host_.optimize && IsStatic(*node)) {
        RUNNEL_ASSIGN_OR_RETURN(
            step.kernel, PrepareKernel(*node->def, node->InputInfos(), node->outputs, host_));
      } else {
        step.dynamic = std::make_unique<DynamicStep>();
      }
    }
    return OkStatus();
  }

  void FindLifetimes() {
    const auto use = [&](int slot, int step) {
      values_[slot].last_step = step;
      values_[values_[slot].root].last_step_of_memory = step;
    };
    for (int index = 0; index < std::ssize(plan_.steps); ++index) {
      const Step& step = plan_.steps[index];
      for (const int slot : step.input_slots) use(slot, index);
      for (int i = 0; i < step.node->num_outputs(); ++i) use(step.first_output_slot + i, index);
    }
    for (const int slot : SlotsOf(plan_.function.results)) use(slot, kOutlivesRun);
  }

  // The buffer of an input that the step is the last to read and may compute the output over, or
  // -1.
  int BufferToReuse(int index, int output, const std::vector<BufferLifetime>& buffers) const {
    // A guard, since the search is quadratic in the number of inputs.
    constexpr size_t kMostInputs = 32;
    const Step& step = plan_.steps[index];
    const FusedOpParams* params = step.node->def->params.get();
    if (params == nullptr || step.input_slots.size() > kMostInputs) return -1;
    const ValueInfo& result = step.node->outputs[output];
    const auto root_of = [&](int slot) { return values_[slot].root; };
    for (int i = 0; i < std::ssize(step.input_slots); ++i) {
      const Value& input = values_[root_of(step.input_slots[i])];
      if (input.buffer < 0 || input.last_step_of_memory != index) continue;
      const bool is_taken_by_other_output = buffers[input.buffer].last_step != index;
      if (is_taken_by_other_output) continue;
      const bool is_alike =
          input.endpoint.info().dtype == result.dtype &&
          input.endpoint.info().shape.num_elements() == result.shape.num_elements();
      const bool is_read_once = std::ranges::count(step.input_slots, input.root, root_of) == 1;
      if (is_alike && is_read_once && params->MayOverwrite(output, i)) return input.buffer;
    }
    return -1;
  }

  void PlaceInArena() {
    std::vector<BufferLifetime> buffers;
    // A buffer, and where its offset is to be stored once it is known.
    std::vector<std::pair<int, int64_t*>> offsets;
    for (int index = 0; index < std::ssize(plan_.steps); ++index) {
      Step& step = plan_.steps[index];
      if (step.dynamic) continue;
      for (int i = 0; i < step.node->num_outputs() && !step.kernel.provides_outputs; ++i) {
        Value& value = values_[step.first_output_slot + i];
        const ValueInfo& info = value.endpoint.info();
        if (!IsTriviallyCopyable(info.dtype) || !info.shape.is_fully_defined()) continue;
        value.is_computed = true;
        RUNNEL_DCHECK(value.last_step_of_memory >= index);
        if (value.last_step_of_memory == kOutlivesRun) continue;
        // An output that nothing reads would leave the buffer looking free to the next.
        value.buffer = value.last_step_of_memory > index ? BufferToReuse(index, i, buffers) : -1;
        if (value.buffer < 0) {
          value.buffer = static_cast<int>(buffers.size());
          buffers.push_back({info.shape.num_elements() * SizeOf(info.dtype), index, index});
        }
        buffers[value.buffer].last_step = value.last_step_of_memory;
        offsets.emplace_back(value.buffer, &value.arena_offset);
      }
      if (step.kernel.scratch_bytes > 0) {
        offsets.emplace_back(buffers.size(), &step.scratch_offset);
        buffers.push_back({step.kernel.scratch_bytes, index, index});
      }
    }
    const ArenaLayout layout = LayOutArena(buffers);
    for (const auto& [buffer, offset] : offsets) *offset = layout.offsets[buffer];
    plan_.arena_bytes = layout.bytes;

    for (const Step& step : plan_.steps) {
      if (step.dynamic || !step.node->op().Has(OpTrait::kView)) continue;
      Value& view = values_[step.first_output_slot];
      view.arena_offset = values_[view.root].arena_offset;
    }
  }

  void AssignSlots() {
    for (int slot = 0; slot < plan_.num_slots; ++slot) {
      const Value& value = values_[slot];
      if (value.endpoint.node->is_constant()) {
        plan_.constant_slots.push_back({slot, &value.endpoint.info()});
      } else if (const WeightParams* weight = WeightOf(*value.endpoint.node)) {
        const ValueInfo& info = value.endpoint.info();
        if (weight->value.weight.use_count() == 1)
          plan_.own_weight_bytes += info.shape.num_elements() * SizeOf(info.dtype);
        plan_.weight_slots.push_back(slot);
        plan_.weights.push_back(weight->value);
      } else if (value.in_arena()) {
        // The next run overwrites the arena.
        RUNNEL_DCHECK(value.last_step != kOutlivesRun);
        plan_.arena_slots.push_back({slot, &value.endpoint.info(), value.arena_offset});
      } else {
        plan_.transient_slots.push_back(slot);
        if (value.last_step >= 0 && value.last_step != kOutlivesRun) {
          plan_.steps[value.last_step].expiring_slots.push_back(slot);
        }
      }
    }
  }

  void DescribeResults() {
    for (const int slot : SlotsOf(plan_.function.results)) {
      const int root = values_[slot].root;
      const Endpoint owner = values_[root].endpoint;
      plan_.results.push_back({.slot = slot,
                               .computed = {values_[root].is_computed ? root : -1, &owner.info()},
                               .views_weight = WeightOf(*owner.node) != nullptr});
    }
  }

  const KernelHost& host_;
  Plan plan_;
  std::vector<int> first_slots_;  // By node id.
  std::vector<Value> values_;     // By slot.
};

}  // namespace

int64_t EstimateBytes(const FunctionBody& function) {
  // For its definition, what is known of its outputs, and its step.
  constexpr int64_t kBytesOfNode = 1536;
  // A larger constant was not folded, and so belongs to the model.
  constexpr int64_t kMostFoldedBytes = int64_t{32} << 10;
  int64_t bytes = 0;
  for (const Node* node : function.graph->nodes()) {
    bytes += kBytesOfNode;
    if (node->is_constant() && ByteSize(node->outputs[0].constant) <= kMostFoldedBytes)
      bytes += ByteSize(node->outputs[0].constant);
    for (const FunctionPtr& inner : FunctionsIn(node->def->attrs))
      bytes += kBytesOfNode * std::ssize(inner->graph->nodes());
  }
  return bytes;
}

StatusOr<Plan> BuildPlan(const FunctionBody& function, std::span<const ValueInfo> arguments,
                         const KernelHost& host) {
  if (!host.optimize) return PlanBuilder(function, host).Build();
  RUNNEL_ASSIGN_OR_RETURN(FunctionBody optimized,
                          host.pipeline.Optimize(function, arguments, host));
  return PlanBuilder(std::move(optimized), host).Build();
}

}  // namespace runnel
