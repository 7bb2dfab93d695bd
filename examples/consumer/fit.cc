// Finds the w for which (x * w)^3 is 8, through the generated wrapper of Cube.

#include <algorithm>
#include <cstdio>

#include "my_ops.h"
#include "runnel/runnel.h"

namespace runnel {
namespace {

Status Fit() {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Fill(s, {1, 8, 8, 1}, 1.0);
  const Variable w(s, "w", ops::Fill(s, {1, 1, 1, 1}, 1.0));
  const Output product = ops::Conv2D(s, x, w, {1, 1, 1, 1}, "VALID");
  const Output loss = nn::MeanSquaredError(s, ops::Cube(s, product), 8 * x);
  const Operation step = training::Sgd({.learning_rate = 0.002}).Minimize(s, loss);

  RUNNEL_ASSIGN_OR_RETURN(const Session session,
                          Session::Create(s, {.compiler = {.kernels = "onednn"}}));
  RUNNEL_RETURN_IF_ERROR(session.RunTarget(GlobalVariablesInitializer(s)));
  std::vector<StepProfile> steps;
  for (int i = 0; i < 200; ++i) {
    RUNNEL_RETURN_IF_ERROR(session.Run({.targets = {step}, .profile = &steps}).status());
  }
  for (const StepProfile& each : steps) {
    if (std::ranges::count(each.fused_ops, "Conv2DBackpropFilter") > 0)
      std::printf("The gradient ran on %s\n", each.kernel.provider.c_str());
  }
  RUNNEL_ASSIGN_OR_RETURN(const Tensor fitted, session.Fetch(w));
  std::printf("w = %.2f\n", *fitted.scalar<float>());
  return OkStatus();
}

}  // namespace
}  // namespace runnel

int main() {
  const runnel::Status status = runnel::Fit();
  if (!status.ok()) std::fprintf(stderr, "error: %s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
