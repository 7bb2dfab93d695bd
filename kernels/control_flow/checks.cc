// Ops that check a condition, or do nothing at all.

#include "runnel/core/framework/tensor_text.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

RUNNEL_KERNEL("NoOp", DoNothing);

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
