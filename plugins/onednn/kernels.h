#pragma once

#include "runnel/plugins/api/plugin.h"

namespace runnel::onednn {

void RegisterConvolution(RunnelRegistrar* registrar);
void RegisterMatMul(RunnelRegistrar* registrar);
void RegisterPooling(RunnelRegistrar* registrar);

}  // namespace runnel::onednn
