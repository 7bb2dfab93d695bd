// The kernels that the process knows, and the choice among them. Thread-safe.

#pragma once

#include <span>
#include <string_view>

#include "runnel/core/framework/kernel_call.h"

namespace runnel {

inline constexpr std::string_view kPortableProvider = "portable";

// In order of preference.
enum class KernelSource { kUserPlugin, kBundledPlugin, kPortable };

void RegisterKernel(std::string_view op, KernelSource source, std::string_view provider,
                    PrepareFunction prepare);

// Whether the op runs with no plugin and no lowering.
bool HasPortableKernel(const OpDef& op);
// Whether a plugin of the user's has a kernel for it, which fusion must then not hide.
bool HasUserKernel(const OpDef& op);

// Offers the node to the op's kernels until one does not decline. The inputs' shapes must be fully
// defined.
StatusOr<PreparedKernel> PrepareKernel(const NodeDef& node,
                                       std::span<const ValueInfo* const> inputs,
                                       std::span<const ValueInfo> outputs, const KernelHost& host);

}  // namespace runnel
