// The oneDNN plugin: faster float kernels for ops that Runnel already has.

#include "runnel/plugins/api/plugin_cc.h"
#include "runnel/plugins/onednn/kernels.h"

namespace {

void Initialize(RunnelRegistrar* registrar) {
  runnel::onednn::RegisterConvolution(registrar);
  runnel::onednn::RegisterMatMul(registrar);
  runnel::onednn::RegisterPooling(registrar);
}

constexpr RunnelPlugin kPlugin = {sizeof(RunnelPlugin), RUNNEL_ABI_VERSION, "onednn", Initialize};

}  // namespace

const RunnelPlugin* RunnelPluginEntry(const RunnelHost* host) {
  runnel::plugin::host = host;
  return &kPlugin;
}
