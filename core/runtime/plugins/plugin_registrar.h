// Turns what a plugin registers into a provider, and into ops and kernels like any others.

#pragma once

#include <string_view>

#include "runnel/core/framework/kernel_registry.h"
#include "runnel/plugins/api/plugin.h"

namespace runnel {

const RunnelHost& PluginHostTable();

// Calls the plugin's `initialize`. It adds everything, or after any mistake nothing.
Status RegisterPlugin(const RunnelPlugin& plugin, KernelSource source);

}  // namespace runnel
