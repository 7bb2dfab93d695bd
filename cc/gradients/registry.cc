#include "runnel/cc/gradients/registry.h"

#include "runnel/core/framework/registry.h"

namespace runnel {
namespace {

Registry<GradientFunction>& GradientFunctions() {
  static auto* const kFunctions = new Registry<GradientFunction>;
  return *kFunctions;
}

}  // namespace

std::vector<Output> NoGradients(const Scope& /*scope*/, const Operation& op,
                                std::span<const Output> /*dy*/) {
  return std::vector<Output>(op.num_inputs());
}

GradientRegistration::GradientRegistration(std::string_view op, GradientFunction function) {
  GradientFunctions().Add(op, function);
}

GradientFunction internal::FindGradient(std::string_view op) {
  const GradientFunction* function = GradientFunctions().Find(op);
  return function == nullptr ? nullptr : *function;
}

}  // namespace runnel
