// The ops that ranks run together.

#include "runnel/core/base/memory.h"
#include "runnel/core/distributed/ranks.h"
#include "runnel/kernels/simd/elementwise.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

void AppendInputs(const PrepareContext& ctx, std::string& purpose) {
  for (int i = 0; i < ctx.num_inputs(); ++i)
    absl::StrAppend(&purpose, " ", ctx.input_dtype(i), ctx.input_shape(i));
}

// Each byte is copied once: the inputs are packed into one block, which the outputs then share.
struct AllReduce {
  Status operator()(KernelContext& ctx) const {
    RUNNEL_ASSIGN_OR_RETURN(const std::shared_ptr<void> packed,
                            ctx.call().host.buffers.Allocate(count * SizeOf(dtype)));
    char* piece = static_cast<char*>(packed.get());
    for (int i = 0; i < ctx.num_inputs(); ++i) {
      const Tensor& own = ctx.input(i);
      Pack(own, piece);
      RUNNEL_RETURN_IF_ERROR(ctx.SetOutput(i, AdoptTensor(dtype, own.shape(), piece, packed)));
      piece += ByteSize(own);
    }
    return ranks->AllReduce(purpose, packed.get(), dtype, count, reduction, ctx.call().control);
  }

  void Pack(const Tensor& own, void* piece) const {
    if (share.has_value()) {
      multiply({.inputs = {own.data(), share.data()},
                .repeats = {false, true},
                .output = piece,
                .count = own.num_elements()});
    } else {
      CopyElements(dtype, own.data(), piece, own.num_elements());
    }
  }

  Ranks* ranks;
  std::string purpose;
  DType dtype;
  mpi_plugin::Reduction reduction;
  int64_t count = 0;
  // A mean is the sum of each rank's share.
  Tensor share = {};
  simd::Loop multiply = nullptr;
};

StatusOr<Kernel> PrepareAllReduce(PrepareContext& ctx) {
  using enum mpi_plugin::Reduction;
  RUNNEL_ASSIGN_OR_RETURN(Ranks* const ranks, Ranks::Joined());
  const auto& name = ctx.attrs().Get<std::string>("reduction");
  AllReduce kernel = {.ranks = ranks,
                      .purpose = absl::StrCat("the ", name, " of"),
                      .dtype = ctx.input_dtype(0),
                      .reduction = name == "min"   ? kMin
                                   : name == "max" ? kMax
                                                   : kSum};
  AppendInputs(ctx, kernel.purpose);
  for (int i = 0; i < ctx.num_inputs(); ++i) kernel.count += ctx.input_shape(i).num_elements();
  if (name == "mean") {
    RUNNEL_ASSIGN_OR_RETURN(kernel.share,
                            Tensor::Scalar(1.0 / ranks->size()).ConvertTo(kernel.dtype));
    kernel.multiply = simd::FindLoop("Mul", kernel.dtype)->loop;
  }
  ctx.ProvideOutputs();
  return Kernel(std::move(kernel));
}
RUNNEL_KERNEL("RunnelAllReduce", PrepareAllReduce);
RUNNEL_KERNEL("RunnelAllReduceN", PrepareAllReduce);

StatusOr<Kernel> PrepareBroadcast(PrepareContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(Ranks* const ranks, Ranks::Joined());
  const int64_t root = ctx.attrs().Get<int64_t>("root");
  if (root >= ranks->size())
    return InvalidArgument("the root is ", root, ", but the last rank is ", ranks->size() - 1);
  std::string purpose = absl::StrCat("the broadcast by rank ", root, " of");
  AppendInputs(ctx, purpose);
  return [=](KernelContext& run) {
    const Tensor& own = run.input(0);
    if (ranks->rank() == root)
      CopyElements(own.dtype(), own.data(), run.output_data(0), own.num_elements());
    return ranks->Broadcast(purpose, run.output_data(0), ByteSize(own), static_cast<int>(root),
                            run.call().control);
  };
}
RUNNEL_KERNEL("RunnelBroadcast", PrepareBroadcast);

StatusOr<Kernel> PrepareAllGather(PrepareContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(Ranks* const ranks, Ranks::Joined());
  const std::string purpose =
      absl::StrCat("the gathering of ", ctx.input_dtype(0), WithDim(ctx.input_shape(0), 0, -1));
  return [=](KernelContext& run) -> Status {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor all,
                            ranks->AllGather(purpose, run.input(0), run.call().control));
    return run.SetOutput(0, all);
  };
}
RUNNEL_KERNEL("RunnelAllGather", PrepareAllGather);

}  // namespace
}  // namespace runnel
