// The gradient that WithGradient, or a model's tf.custom_gradient, left on a node: its function
// `backward` is replayed, with the gradients of the node's first `results` outputs in place of
// those inputs. `gradients_for` has the input that each of the function's results belongs to.

#include "runnel/cc/eager/replay.h"
#include "runnel/cc/gradients/ops/common.h"

namespace runnel::gradients {
namespace {

RUNNEL_GRADIENT("_WithGradient", [](S s, Op op, Dy dy) {
  Outputs arguments(op.num_inputs());
  for (int i = 0; i < op.num_inputs(); ++i)
    arguments[i] = i < op.attrs().Get<int64_t>("results") ? OrZeros(s, op, dy, i) : op.input(i);
  const StatusOr<Outputs> gradients =
      internal::Replay(s, *op.attrs().Get<FunctionPtr>("backward"), arguments);
  if (!gradients.ok()) return OrFailures(s, op, gradients);
  Outputs dx(op.num_inputs());
  for (size_t i = 0; i < gradients->size(); ++i)
    dx.at(op.attrs().Get<std::vector<int64_t>>("gradients_for").at(i)) = (*gradients)[i];
  return dx;
});

}  // namespace
}  // namespace runnel::gradients
