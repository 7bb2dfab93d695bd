// The kernels that the process knows, and the choice among them. Thread-safe.

#pragma once

#include <span>
#include <string_view>

#include "runnel/core/framework/kernel_call.h"

namespace runnel {

inline constexpr std::string_view kPortableProvider = "portable";
// The values of CompilerOptions::kernels that name no plugin.
inline constexpr std::string_view kAutoKernels = "auto";
inline constexpr std::string_view kBuiltinKernels = "builtin";

// Set on a node that a kernel of a user's plugin accepts, which fusion must then not hide.
inline constexpr std::string_view kPluginKernelAttr = "_plugin_kernel";

// In order of preference.
enum class KernelSource { kUserPlugin, kBundledPlugin, kPortable };

void RegisterKernel(std::string_view op, KernelSource source, std::string_view provider,
                    PrepareFunction prepare);

// Whether the op runs with no plugin and no lowering.
bool HasPortableKernel(const OpDef& op);
// Whether a plugin of the user's has any kernel.
bool HasUserKernels();
// Whether it has kPluginKernelAttr.
bool IsKeptForPlugin(const NodeDef& node);

// Offers the node to the op's kernels, in the order that `host.kernels` asks for, until one does
// not decline. The inputs' shapes must be fully defined.
StatusOr<PreparedKernel> PrepareKernel(const NodeDef& node,
                                       std::span<const ValueInfo* const> inputs,
                                       std::span<const ValueInfo> outputs, const KernelHost& host);

// The user's plugin at whose kernel PrepareKernel would stop, or nothing.
std::string_view UserPluginFor(const NodeDef& node, std::span<const ValueInfo* const> inputs,
                               std::span<const ValueInfo> outputs, const KernelHost& host);

}  // namespace runnel
