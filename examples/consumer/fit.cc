// Finds the w for which (x * w)^3 is 8, through the generated wrapper of Cube.

#include <cstdio>

#include "my_ops.h"
#include "runnel/runnel.h"

namespace runnel {
namespace {

Status Fit() {
  const Scope s = Scope::NewRootScope();
  // Enough rows for the product to be worth a call to oneDNN.
  const Output x = ops::Fill(s, {20000, 1}, 1.0);
  const Variable w(s, "w", ops::Fill(s, {1, 1}, 1.0));
  const Output loss = nn::MeanSquaredError(s, ops::Cube(s, ops::MatMul(s, x, w)), 8 * x);
  const Operation step = training::Sgd({.learning_rate = 0.002}).Minimize(s, loss);

  RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(s));
  RUNNEL_RETURN_IF_ERROR(session.RunTarget(GlobalVariablesInitializer(s)));
  std::vector<KernelUse> kernels;
  for (int i = 0; i < 200; ++i) {
    RUNNEL_RETURN_IF_ERROR(session.Run({.targets = {step}, .kernels_used = &kernels}).status());
  }
  for (const KernelUse& use : kernels) {
    if (use.node == "MatMul") std::printf("MatMul ran on %s\n", use.provider.c_str());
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
