// The oneDNN plugin: a provider of fused matmuls, convolutions and attention, and kernels for ops.

#include "runnel/plugins/onednn/costs.h"
#include "runnel/plugins/onednn/kernels.h"

namespace runnel::onednn {
namespace {

bool Claim(const RunnelOffer& offer, RunnelClaim& claim) {
  const std::optional<Choice> choice = Choose(offer);
  if (!choice) return false;
  claim.cost = choice->cost;
  claim.preparation_cost = choice->preparation_cost;
  return true;
}

Kernel Prepare(const plugin::Context& context, const RunnelOffer& offer) {
  const std::optional<Choice> choice = Choose(offer);
  if (!choice) throw plugin::Decline("the offer was not claimed");
  if (choice->method == Method::kTiledMatMul)
    return PrepareTiledMatMul(context, offer, choice->arithmetic);
  if (choice->method == Method::kAttention)
    return PrepareAttention(context, offer, choice->arithmetic);
  return PrepareDirectConvolution(context, offer, choice->arithmetic);
}

void Initialize(RunnelRegistrar* registrar) {
  plugin::RegisterProvider<Claim, Prepare>(registrar);
  RegisterOpKernels(registrar);
  RegisterPooling(registrar);
}

constexpr RunnelPlugin kPlugin = {sizeof(RunnelPlugin), RUNNEL_ABI_VERSION, "onednn", Initialize};

}  // namespace
}  // namespace runnel::onednn

const RunnelPlugin* RunnelPluginEntry(const RunnelHost* host) {
  runnel::plugin::host = host;
  return &runnel::onednn::kPlugin;
}
