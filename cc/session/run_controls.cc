#include "runnel/cc/session/run_controls.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/fused_op_params.h"
#include "runnel/core/framework/kernel_call.h"

namespace runnel::internal {
namespace {

double Seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Those of matmuls and convolutions, however few the kernel really does.
double FlopsOf(const KernelCall& call) {
  if (call.node.params != nullptr) return call.node.params->flops;
  const std::string& op = call.node.op->name;
  const auto input = [&](int index) -> const Shape& {
    return call.slots[call.input_slots[index]].shape();
  };
  const auto size = [](const Shape& shape) { return static_cast<double>(shape.num_elements()); };
  if (op.find("MatMul") != std::string::npos && !op.starts_with("Sparse")) {
    const Shape& result = call.outputs[0].shape();
    return 2 * size(result) *
           static_cast<double>(input(0).dim(input(0).dim(-2) == result.dim(-2) ? -1 : -2));
  }
  if (!op.starts_with("Conv") && !op.starts_with("DepthwiseConv")) return 0;
  const Shape& filter = op.find("Filter") != std::string::npos ? call.outputs[0].shape() : input(1);
  const Shape& pixels = call.input_slots.size() > 2 ? input(2) : call.outputs[0].shape();
  return 2 * size(filter) * size(pixels) /
         static_cast<double>(std::max<int64_t>(pixels.dim(-1), 1));
}

}  // namespace

Status SetControls(Duration timeout, const std::stop_token& cancellation,
                   const Rendezvous* rendezvous, RunControl& control) {
  constexpr double kLongestNanoseconds = 1e18;
  if (std::isnan(timeout.seconds())) return InvalidArgument("the timeout is not a number");
  const double nanoseconds = timeout.seconds() * 1e9;
  if (nanoseconds < kLongestNanoseconds)
    control.set_timeout(static_cast<int64_t>(std::max(nanoseconds, 0.0)));
  control.set_cancellation(cancellation);
  control.set_rendezvous(rendezvous);
  return OkStatus();
}

StepRecorder::StepRecorder(std::vector<KernelUse>* uses, std::vector<StepProfile>* profile)
    : uses_(uses), profile_(profile), start_(Seconds()) {
  if (uses_ != nullptr) uses_->clear();
  if (profile_ != nullptr) profile_->clear();
}

double StepRecorder::Now() const { return Seconds() - start_; }

void StepRecorder::StepBegins() { open_.push_back({Now()}); }

void StepRecorder::StepRan(const KernelCall& call, std::string_view provider) {
  RUNNEL_DCHECK(!open_.empty());
  const auto [start, inside] = open_.back();
  const double seconds = Now() - start;
  open_.pop_back();
  const KernelUse use = {call.node.name, call.node.op->name, std::string(provider)};
  if (uses_ != nullptr && seen_.emplace(use.node, provider).second) uses_->push_back(use);
  if (profile_ != nullptr) {
    StepProfile& step = profile_->emplace_back(StepProfile{.kernel = use,
                                                           .start = start,
                                                           .seconds = seconds,
                                                           .own_seconds = seconds - inside,
                                                           .flops = FlopsOf(call)});
    if (const FusedOpParams* params = call.node.params.get())
      step.fused_ops.assign(params->parts.begin(), params->parts.end());
    for (const Tensor& output : call.outputs) step.shapes.push_back(output.shape());
  }
  if (!open_.empty()) open_.back().inside += Now() - start;
}

}  // namespace runnel::internal
