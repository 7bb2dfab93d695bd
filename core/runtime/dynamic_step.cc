#include "runnel/core/runtime/dynamic_step.h"

#include <numeric>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/kernel_registry.h"
#include "runnel/core/framework/run_control.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/runtime/invoke.h"

namespace runnel {
namespace {

constexpr size_t kSpecializationsKept = 8;

bool Admits(const ValueInfo& known, const Tensor& input) {
  if (known.shape != input.shape()) return false;
  if (known.constant.has_value()) return SameBits(known.constant, input);
  return known.dtype != DType::kResource || known.handle == ValueInfo::Of(input).handle;
}

// Later steps were prepared for the planned shapes, so the real ones must agree with them.
Status HoldToPlan(std::span<const ValueInfo> planned, std::span<ValueInfo> outputs) {
  for (size_t i = 0; i < planned.size(); ++i) {
    if (!outputs[i].shape.IsCompatibleWith(planned[i].shape)) {
      return InvalidArgument("output ", i, " was planned with shape ", planned[i].shape,
                             ", but has shape ", outputs[i].shape);
    }
    outputs[i].shape = MergeShapes(outputs[i].shape, planned[i].shape);
  }
  return OkStatus();
}

}  // namespace

struct DynamicStep::Specialization {
  // With values only for the inputs that the shape function asked for.
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  PreparedKernel kernel;

  bool Matches(const internal::KernelCall& call) const {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!Admits(inputs[i], call.slots[call.input_slots[i]])) return false;
    }
    return true;
  }

  static StatusOr<std::shared_ptr<const Specialization>> For(const internal::KernelCall& call) {
    auto made = std::make_shared<Specialization>();
    std::vector<const ValueInfo*> inputs;
    made->inputs.reserve(call.input_slots.size());
    for (const int slot : call.input_slots) {
      inputs.push_back(&made->inputs.emplace_back(ValueInfo::Of(call.slots[slot])));
    }
    RUNNEL_ASSIGN_OR_RETURN(Inference inference,
                            InferOutputs(call.node, inputs, /*values_vary=*/true));

    for (ValueInfo& input : made->inputs) input.constant = {};
    for (const int i : inference.consulted) {
      RUNNEL_ASSIGN_OR_RETURN(made->inputs[i].constant,
                              CopyTensor(call.slots[call.input_slots[i]]));
    }
    made->outputs = std::move(inference.outputs);
    if (!call.node.op->Has(OpTrait::kInferred)) {
      for (ValueInfo& output : made->outputs) output = output.WithoutValue();
    }
    RUNNEL_RETURN_IF_ERROR(call.node.Blame(HoldToPlan(call.expected_outputs, made->outputs)));
    RUNNEL_ASSIGN_OR_RETURN(made->kernel,
                            PrepareKernel(call.node, inputs, made->outputs, call.host));
    return made;
  }
};

DynamicStep::DynamicStep() : specializations_(kSpecializationsKept) {}
DynamicStep::~DynamicStep() = default;

Status DynamicStep::Run(internal::KernelCall call) {
  RUNNEL_ASSIGN_OR_RETURN(
      const auto specialization,
      specializations_.GetOrCreate([&](const Specialization& made) { return made.Matches(call); },
                                   [&] { return Specialization::For(call); }));
  call.expected_outputs = specialization->outputs;
  return Invoke(specialization->kernel, call);
}

StatusOr<std::vector<Tensor>> EvaluateNode(const NodeDef& node, std::span<const Tensor> inputs,
                                           const KernelHost& host) {
  std::vector<int> input_slots(inputs.size());
  std::iota(input_slots.begin(), input_slots.end(), 0);
  std::vector<Tensor> outputs;
  for (const ArgDef& arg : node.op->outputs) outputs.resize(outputs.size() + arg.Size(node.attrs));
  const RunControl unlimited;
  RUNNEL_RETURN_IF_ERROR(DynamicStep().Run({.node = node,
                                            .slots = inputs.data(),
                                            .input_slots = input_slots,
                                            .outputs = outputs,
                                            .expected_outputs = {},
                                            .scratch = nullptr,
                                            .host = host,
                                            .control = unlimited}));
  return outputs;
}

}  // namespace runnel
