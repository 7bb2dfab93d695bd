#include "runnel/core/framework/inference.h"

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel {
namespace {

using Inputs = std::span<const ValueInfo* const>;

Status CheckInputTypes(const NodeDef& node, Inputs inputs) {
  size_t expected_count = 0;
  for (const ArgDef& arg : node.op->inputs) expected_count += arg.Size(node.attrs);
  if (inputs.size() != expected_count) {
    return InvalidArgument("expected ", expected_count, " inputs, but got ", inputs.size());
  }
  auto input = inputs.begin();
  for (const ArgDef& arg : node.op->inputs) {
    for (int position = 0, size = arg.Size(node.attrs); position < size; ++position, ++input) {
      const DType expected = arg.TypeAt(node.attrs, position);
      if ((*input)->dtype == expected) continue;
      return InvalidArgument("input '", arg.name, "' must be ", expected, ", but is ",
                             (*input)->dtype);
    }
  }
  return OkStatus();
}

Status RunShapeFunction(internal::InferenceCall& call) {
  const NodeDef& node = call.node;
  RUNNEL_RETURN_IF_ERROR(CheckInputTypes(node, call.inputs));
  for (const ArgDef& arg : node.op->outputs) {
    for (int position = 0, size = arg.Size(node.attrs); position < size; ++position) {
      call.result.outputs.push_back({.dtype = arg.TypeAt(node.attrs, position)});
    }
  }
  ShapeContext context(call);
  RUNNEL_RETURN_IF_ERROR(node.op->shape_function(context));
  for (const ValueInfo& output : call.result.outputs) {
    RUNNEL_RETURN_IF_ERROR(ValidateShape(output.shape));
  }
  return OkStatus();
}

Status WithInputs(const Status& error, Inputs inputs) {
  constexpr size_t kMaxShown = 8;
  if (inputs.empty()) return error;
  std::string message = absl::StrCat(error.message(), " (inputs: ");
  for (size_t i = 0; i < std::min(inputs.size(), kMaxShown); ++i) {
    absl::StrAppend(&message, i > 0 ? ", " : "", inputs[i]->dtype, inputs[i]->shape);
  }
  return {error.code(), absl::StrCat(message, inputs.size() > kMaxShown ? ", ...)" : ")")};
}

}  // namespace

ValueInfo ValueInfo::Of(const Tensor& tensor) {
  ValueInfo info = {.dtype = tensor.dtype(), .shape = tensor.shape(), .constant = tensor};
  if (tensor.dtype() == DType::kResource && tensor.num_elements() == 1) {
    info.handle = static_cast<const ResourceHandle*>(tensor.data())->type;
  }
  return info;
}

const Resource* ValueInfo::resource() const {
  if (constant.dtype() != DType::kResource || constant.num_elements() != 1) return nullptr;
  return static_cast<const ResourceHandle*>(constant.data())->resource.get();
}

const ValueInfo& internal::InferenceCall::input(int index) const {
  if (static_cast<size_t>(index) >= inputs.size()) {
    throw StatusError(Internal("the shape function asked for input ", index));
  }
  return *inputs[index];
}

ValueInfo& internal::InferenceCall::output(int index) {
  if (static_cast<size_t>(index) >= result.outputs.size()) {
    throw StatusError(Internal("the shape function set output ", index));
  }
  return result.outputs[index];
}

std::vector<ValueInfo> internal::InferenceCall::SettledInputs(int first) const {
  std::vector<ValueInfo> settled;
  for (const ValueInfo* value : inputs.subspan(first)) {
    settled.push_back(values_vary ? value->WithoutValue() : *value);
  }
  return settled;
}

StatusOr<Inference> InferOutputs(const NodeDef& node, Inputs inputs, bool values_vary) {
  internal::InferenceCall call = {
      .node = node, .inputs = inputs, .result = {}, .values_vary = values_vary};
  const Status status = CatchExceptions([&] { return RunShapeFunction(call); });
  if (!status.ok()) return node.Blame(WithInputs(status, inputs));
  return std::move(call.result);
}

}  // namespace runnel
