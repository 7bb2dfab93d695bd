#include <iostream>

#include "runnel/runnel.h"

namespace ops = runnel::ops;

runnel::Status FitLine() {
  const runnel::Scope s = runnel::Scope::NewRootScope();
  const runnel::Variable slope(s, "slope", 0.0);
  const runnel::Output errors = ops::Sub(s, ops::Mul(s, slope, {1, 2, 3}), {2, 4, 6});
  const runnel::Operation step = runnel::training::Sgd().Minimize(s, ops::L2Loss(s, errors));

  runnel::training::Supervisor supervisor(s);
  RUNNEL_ASSIGN_OR_RETURN(const runnel::Session session, supervisor.PrepareOrWaitForSession());
  for (int i = 0; i < 100; ++i) RUNNEL_RETURN_IF_ERROR(session.RunTarget(step));
  RUNNEL_ASSIGN_OR_RETURN(const runnel::Tensor fitted, session.Fetch(slope));
  std::cout << *fitted.scalar<float>() << '\n';  // 2
  return runnel::OkStatus();
}

int main() {
  const runnel::Status status = FitLine();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
