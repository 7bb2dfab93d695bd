// The bucket that each number falls in.

#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

template <typename T>
Status Bucketize(KernelContext& ctx) {
  const auto& boundaries = ctx.attrs().Get<std::vector<float>>("boundaries");
  std::ranges::transform(ctx.input<T>(0), ctx.output<int32_t>(0).begin(), [&](T value) {
    return static_cast<int32_t>(std::upper_bound(boundaries.begin(), boundaries.end(), value) -
                                boundaries.begin());
  });
  return OkStatus();
}
RUNNEL_TYPED_KERNEL("Bucketize", Bucketize, NumberTypes);

}  // namespace
}  // namespace runnel
