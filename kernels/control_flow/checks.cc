// Ops that check or show values, or do nothing at all.

#include <cmath>
#include <cstdio>

#include "runnel/core/framework/tensor_text.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

RUNNEL_KERNEL("NoOp", DoNothing);
RUNNEL_KERNEL("DisableCopyOnRead", DoNothing);

Status Assert(KernelContext& ctx) {
  if (ctx.input<bool>(0)[0]) return OkStatus();
  std::string message = "assertion failed:";
  for (int i = 1; i < ctx.num_inputs(); ++i) {
    const StatusOr<std::string> text = ctx.input(i).scalar<std::string>();
    absl::StrAppend(
        &message, " ",
        text.ok() ? *text : TensorText(ctx.input(i), ctx.attrs().Get<int64_t>("summarize")));
  }
  return InvalidArgument(message);
}
RUNNEL_KERNEL("Assert", Assert);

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

RUNNEL_KERNEL(
    "PrintV2", +[](KernelContext& ctx) {
      const std::string line = ctx.input<std::string>(0)[0] + ctx.attrs().Get<std::string>("end");
      std::fwrite(line.data(), 1, line.size(), stderr);
      return OkStatus();
    });

RUNNEL_KERNEL(
    "FakeParam", +[](KernelContext& ctx) -> Status {
      Shape shape;
      for (const int64_t size : ctx.attrs().Get<Shape>("shape").dims())
        shape.Append(std::max<int64_t>(size, 0));
      RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, shape));
      ClearOutput(ctx, 0);
      return OkStatus();
    });

}  // namespace
}  // namespace runnel
