// The steps that a plugin's provider runs. A claimed node's scratch is the provider's, and then the
// finisher's.

#include "runnel/core/base/memory.h"
#include "runnel/kernels/fused/block_finisher.h"
#include "runnel/kernels/support/common.h"

namespace runnel::fused {
namespace {

StatusOr<Kernel> PrepareClaimed(PrepareContext& ctx) {
  const ClaimedParams& params = *ParamsOf<ClaimedParams>(ctx.call().node);
  const PreparedClaim& claim = *params.claim;
  BlockFinisher finisher(params, ctx.call().host.threads.limit());
  const int64_t own_scratch = RoundUp(claim.scratch_bytes(), kAlignment);
  ctx.RequestScratch(own_scratch + finisher.scratch_bytes());
  ctx.call().prepared.provider = claim.provider().name;
  return [&claim, finisher = std::move(finisher), own_scratch](KernelContext& running) {
    BlockFinisher::Run run(finisher, running, static_cast<char*>(running.scratch()) + own_scratch);
    RUNNEL_RETURN_IF_ERROR(claim.Run(
        running, [&](int worker, const RunnelBlock& block) { run.Finish(worker, block); }));
    return run.Check();
  };
}
RUNNEL_KERNEL("_ClaimedMatMul", PrepareClaimed);
RUNNEL_KERNEL("_ClaimedConvolution", PrepareClaimed);
RUNNEL_KERNEL("_ClaimedAttention", PrepareClaimed);

Status PackForProvider(KernelContext& ctx) {
  const ClaimedPacking& params = *ParamsOf<ClaimedPacking>(ctx.call().node);
  const Tensor& source = ctx.input(0);
  const char* const b =
      static_cast<const char*>(source.data()) + params.offer->b().offset * SizeOf(source.dtype());
  return params.claim->Pack(ctx, b, ctx.output_data(0));
}
RUNNEL_KERNEL("_ClaimedPack", PackForProvider);

}  // namespace
}  // namespace runnel::fused
