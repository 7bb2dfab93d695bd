// Ops that read or write at indices.

#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/gather.h"

namespace runnel {
namespace {

RUNNEL_KERNEL("Gather", +[](KernelContext& ctx) { return GatherSlices(ctx, ctx.input(0), 0, 0); });
RUNNEL_KERNEL("GatherNd", +[](KernelContext& ctx) { return GatherNdSlices(ctx, ctx.input(0)); });

RUNNEL_KERNEL("GatherV2", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const int64_t batch_dims = ctx.attrs().Get<int64_t>("batch_dims");
  return [axis = *ResolveAxis(ConstantIntegers(ctx, 2)[0], ctx.input_shape(0).rank()),
          batch = static_cast<int>(batch_dims < 0 ? batch_dims + ctx.input_shape(1).rank()
                                                  : batch_dims)](KernelContext& run) {
    return GatherSlices(run, run.input(0), axis, batch);
  };
});

RUNNEL_KERNEL("ScatterNd", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  RUNNEL_ASSIGN_OR_RETURN(const Combiner add, Combiner::For("AddV2", ctx.output_dtype(0)));
  return [add](KernelContext& run) {
    ClearOutput(run, 0);
    return ScatterNdSlices(run, run.input(0), run.input(1), add, run.output(0));
  };
});

PrepareFunction TensorScatter(std::string_view loop) {
  return [loop](PrepareContext& ctx) -> StatusOr<Kernel> {
    RUNNEL_ASSIGN_OR_RETURN(const Combiner combine, Combiner::For(loop, ctx.output_dtype(0)));
    ctx.ProvideOutputs();
    return [combine](KernelContext& run) {
      Tensor target = run.TakeInput(0);
      if (!IsSoleOwner(target)) {
        RUNNEL_ASSIGN_OR_RETURN(target, CopyTensor(target, &run.call().host.buffers));
      }
      RUNNEL_RETURN_IF_ERROR(ScatterNdSlices(run, run.input(1), run.input(2), combine, target));
      return run.SetOutput(0, target);
    };
  };
}
RUNNEL_KERNEL("TensorScatterUpdate", TensorScatter(kReplace));
RUNNEL_KERNEL("TensorScatterAdd", TensorScatter("AddV2"));
RUNNEL_KERNEL("TensorScatterSub", TensorScatter("Sub"));
RUNNEL_KERNEL("TensorScatterMax", TensorScatter("Maximum"));
RUNNEL_KERNEL("TensorScatterMin", TensorScatter("Minimum"));

Status OneHot(KernelContext& ctx) {
  const Tensor& output = ctx.output(0);
  const AxisSplit split(output.shape(), ctx.attrs().Get<int64_t>("axis"));
  const Indices indices(ctx.input(0));
  FillElements(output.dtype(), ctx.input(3).data(), ctx.output_data(0), output.num_elements());
  for (int64_t i = 0; i < indices.size(); ++i) {
    if (indices[i] < 0 || indices[i] >= split.size) continue;
    const int64_t position =
        (i / split.inner * split.size + indices[i]) * split.inner + i % split.inner;
    CopyElements(output.dtype(), ctx.input(2).data(), OutputAt(ctx, 0, position), 1);
  }
  return OkStatus();
}
RUNNEL_KERNEL("OneHot", OneHot);

}  // namespace
}  // namespace runnel
