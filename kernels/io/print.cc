// Writing a string to standard error.

#include <cstdio>

#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

RUNNEL_KERNEL(
    "PrintV2", +[](KernelContext& ctx) {
      const std::string line = ctx.input<std::string>(0)[0] + ctx.attrs().Get<std::string>("end");
      std::fwrite(line.data(), 1, line.size(), stderr);
      return OkStatus();
    });

}  // namespace
}  // namespace runnel
