#include "runnel/core/runtime/executor.h"

#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/memory.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/runtime/invoke.h"

namespace runnel {
namespace {

// A larger arena goes back to the session's pool between runs, where all its plans share it. One
// up to this size stays with its frame, which spares a tiny model the pool's lock. The size is a
// heuristic.
constexpr int64_t kMaxKeptArenaBytes = int64_t{16} << 10;

}  // namespace

// The state of one run, kept for the next so that fixed slots are filled once: constants when the
// frame is made, arena slots when the arena has moved, and weights when a variable has changed.
struct Executor::Frame {
  std::vector<Tensor> slots;
  BufferPool::Block arena;
  // Where the arena slots point.
  char* bound_arena = nullptr;
  const WeightSet* weight_set = nullptr;
  // Held only during a run. The weight slots borrow from the values of that serial number.
  std::shared_ptr<const WeightValues> weights;
  uint64_t bound_weights = 0;
};

Executor::Executor(Plan plan, const KernelHost& host)
    : plan_(std::move(plan)), host_(host), weights_(plan_.weights, host_) {}
Executor::~Executor() = default;

int64_t Executor::bytes() const {
  return EstimateBytes(plan_.function) +
         (plan_.arena_bytes > kMaxKeptArenaBytes ? 0 : plan_.arena_bytes);
}

std::unique_ptr<Executor::Frame> Executor::TakeFrame() const {
  if (const std::lock_guard lock(mutex_); !idle_frames_.empty()) {
    std::unique_ptr<Frame> frame = std::move(idle_frames_.back());
    idle_frames_.pop_back();
    frame->weight_set = &weights_;
    return frame;
  }
  auto frame = std::make_unique<Frame>();
  frame->weight_set = &weights_;
  frame->slots.resize(plan_.num_slots);
  for (const Plan::FixedSlot& fixed : plan_.constant_slots) {
    frame->slots[fixed.slot] = fixed.info->constant;
  }
  return frame;
}

Status Executor::BindArena(Frame& frame) const {
  if (frame.arena.memory == nullptr) {
    StatusOr<BufferPool::Block> arena =
        plan_.arena_bytes > kMaxKeptArenaBytes
            ? host_.buffers.Take(plan_.arena_bytes)
            : BufferPool::Block{*AllocateAligned(plan_.arena_bytes)};
    if (!arena.ok()) return arena.status().WithContext("the run's intermediate values");
    frame.arena = std::move(*arena);
  }
  if (frame.bound_arena == frame.arena.memory.get()) return OkStatus();
  frame.bound_arena = static_cast<char*>(frame.arena.memory.get());
  for (const Plan::FixedSlot& fixed : plan_.arena_slots) {
    frame.slots[fixed.slot] =
        BorrowTensor(fixed.info->dtype, fixed.info->shape, frame.bound_arena + fixed.arena_offset);
  }
  return OkStatus();
}

Status Executor::BindWeights(Frame& frame, const RunControl& control) const {
  if (plan_.weights.empty()) return OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(frame.weights, frame.weight_set->Get(control));
  if (std::exchange(frame.bound_weights, frame.weights->serial) == frame.weights->serial)
    return OkStatus();
  RUNNEL_DCHECK(frame.weights->tensors.size() == plan_.weight_slots.size());
  for (size_t i = 0; i < plan_.weight_slots.size(); ++i) {
    const Tensor& value = frame.weights->tensors[i];
    frame.slots[plan_.weight_slots[i]] =
        BorrowTensor(value.dtype(), value.shape(), const_cast<void*>(value.data()));
  }
  return OkStatus();
}

void Executor::BindDestinations(Frame& frame,
                                std::span<const std::span<std::byte>> destinations) const {
  RUNNEL_DCHECK(destinations.size() <= plan_.results.size());
  for (size_t i = 0; i < destinations.size(); ++i) {
    const auto& [slot, info, offset] = plan_.results[i].computed;
    if (slot < 0) continue;
    const int64_t bytes = info->shape.num_elements() * SizeOf(info->dtype);
    if (bytes > std::ssize(destinations[i])) continue;
    frame.slots[slot] = BorrowTensor(info->dtype, info->shape, destinations[i].data());
  }
}

Status Executor::WarmUp() const {
  std::unique_ptr<Frame> frame = TakeFrame();
  Status status = BindWeights(*frame, RunControl());
  if (status.ok()) status = BindArena(*frame);
  // The first touch of each page is a fault.
  if (status.ok()) std::fill_n(frame->bound_arena, plan_.arena_bytes, 0);
  ReturnFrame(std::move(frame));
  return status;
}

Status Executor::CollectResults(const Frame& frame, std::span<Tensor> results) const {
  RUNNEL_DCHECK(results.size() <= plan_.results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = frame.slots[plan_.results[i].slot];
    if (plan_.results[i].views_weight) RUNNEL_RETURN_IF_ERROR(RetainAll(results.subspan(i, 1)));
  }
  return OkStatus();
}

Status Executor::RunSteps(Frame& frame, const RunControl& control) const {
  RUNNEL_RETURN_IF_ERROR(control.Check());
  RUNNEL_RETURN_IF_ERROR(BindWeights(frame, control));
  RUNNEL_RETURN_IF_ERROR(BindArena(frame));
  for (const Step& step : plan_.steps) {
    RUNNEL_RETURN_IF_ERROR(control.Check());
    const internal::KernelCall call = {
        .node = *step.node->def,
        .slots = frame.slots.data(),
        .input_slots = step.input_slots,
        .expiring_slots = step.expiring_slots,
        .outputs = std::span(frame.slots).subspan(step.first_output_slot, step.node->num_outputs()),
        .expected_outputs = step.node->outputs,
        .scratch = step.scratch_offset < 0 ? nullptr : frame.bound_arena + step.scratch_offset,
        .host = host_,
        .control = control};
    RUNNEL_RETURN_IF_ERROR(step.dynamic ? step.dynamic->Run(call) : Invoke(step.kernel, call));
    for (const int slot : step.expiring_slots) frame.slots[slot] = {};
  }
  return OkStatus();
}

void Executor::ReturnFrame(std::unique_ptr<Frame> frame) const {
  for (const int slot : plan_.transient_slots) {
    if (frame->slots[slot].has_value()) frame->slots[slot] = {};
  }
  frame->weights = nullptr;
  if (plan_.arena_bytes > kMaxKeptArenaBytes && frame->arena.memory != nullptr)
    host_.buffers.GiveBack(std::exchange(frame->arena, {}));
  const std::lock_guard lock(mutex_);
  idle_frames_.push_back(std::move(frame));
}

Status Executor::Run(std::span<const Tensor> arguments, std::span<Tensor> results,
                     const RunControl& control,
                     std::span<const std::span<std::byte>> destinations) const {
  RUNNEL_DCHECK(arguments.size() == plan_.argument_slots.size());
  std::unique_ptr<Frame> frame = TakeFrame();
  BindDestinations(*frame, destinations);
  for (size_t i = 0; i < arguments.size(); ++i) {
    frame->slots[plan_.argument_slots[i]] = arguments[i];
  }
  return RunFrame(std::move(frame), results, control);
}

Status Executor::Consume(std::span<Tensor> arguments, std::span<Tensor> results,
                         const RunControl& control, const WeightSet* weights) const {
  RUNNEL_DCHECK(arguments.size() == plan_.argument_slots.size());
  std::unique_ptr<Frame> frame = TakeFrame();
  if (weights != nullptr) frame->weight_set = weights;
  for (size_t i = 0; i < arguments.size(); ++i) {
    frame->slots[plan_.argument_slots[i]] = std::move(arguments[i]);
  }
  return RunFrame(std::move(frame), results, control);
}

Status Executor::RunFrame(std::unique_ptr<Frame> frame, std::span<Tensor> results,
                          const RunControl& control) const {
  Status status = RunSteps(*frame, control);
  if (status.ok()) status = CollectResults(*frame, results);
  ReturnFrame(std::move(frame));
  return status;
}

}  // namespace runnel
