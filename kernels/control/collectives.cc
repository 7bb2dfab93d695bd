// The ops that ranks run together.

#include <cstring>

#include "runnel/core/runtime/ranks.h"
#include "runnel/kernels/common.h"

namespace runnel {
namespace {

void AppendInputs(const PrepareContext& ctx, std::string& purpose) {
  for (int i = 0; i < ctx.num_inputs(); ++i)
    absl::StrAppend(&purpose, " ", ctx.input_dtype(i), ctx.input_shape(i));
}

template <typename T>
void CopyScaled(const void* from, void* to, int64_t count, int divisor) {
  const T factor = T{1} / static_cast<T>(divisor);
  const T* const source = static_cast<const T*>(from);
  T* const target = static_cast<T*>(to);
  if (from == to) {
    for (int64_t i = 0; i < count; ++i) target[i] *= factor;
  } else {
    for (int64_t i = 0; i < count; ++i) target[i] = source[i] * factor;
  }
}

// One input goes straight to its output. Several are packed into the scratch, and out again.
struct AllReduce {
  Status operator()(KernelContext& ctx) const {
    const bool packs = ctx.num_inputs() > 1;
    char* const packed = static_cast<char*>(packs ? ctx.scratch() : ctx.output_data(0));
    int64_t offset = 0;
    for (int i = 0; packs && i < ctx.num_inputs(); offset += ByteSize(ctx.input(i++)))
      CopyElements(dtype, ctx.input(i).data(), packed + offset, ctx.input(i).num_elements());
    RUNNEL_RETURN_IF_ERROR(ranks->AllReduce(purpose, packs ? packed : ctx.input(0).data(), packed,
                                            dtype, count, reduction, ctx.call().control));
    offset = 0;
    for (int i = 0; i < ctx.num_inputs(); offset += ByteSize(ctx.input(i++))) {
      const int64_t own = ctx.input(i).num_elements();
      if (averages) {
        (dtype == DType::kFloat ? CopyScaled<float> : CopyScaled<double>)(packed + offset,
                                                                          ctx.output_data(i), own,
                                                                          ranks->size());
      } else if (packs) {
        CopyElements(dtype, packed + offset, ctx.output_data(i), own);
      }
    }
    return OkStatus();
  }

  Ranks* ranks;
  std::string purpose;
  DType dtype;
  mpi_plugin::Reduction reduction;
  bool averages;
  int64_t count = 0;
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
                                                   : kSum,
                      .averages = name == "mean"};
  AppendInputs(ctx, kernel.purpose);
  for (int i = 0; i < ctx.num_inputs(); ++i) kernel.count += ctx.input_shape(i).num_elements();
  if (ctx.num_inputs() > 1) ctx.RequestScratch(kernel.count * SizeOf(kernel.dtype));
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
