// Passes a tensor on, or fails if it holds NaN or an infinity.

#include <cmath>

#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

RUNNEL_KERNEL("CheckNumerics", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  ctx.ProvideOutputs();
  return [](KernelContext& run) -> Status {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor wide, run.input(0).ConvertTo(DType::kDouble));
    for (const double value : *wide.values<double>()) {
      if (!std::isfinite(value))
        return InvalidArgument(run.attrs().Get<std::string>("message"), ": the tensor holds ",
                               value);
    }
    return run.SetOutput(0, run.input(0));
  };
});

}  // namespace
}  // namespace runnel
