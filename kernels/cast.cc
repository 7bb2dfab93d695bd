// Conversion between element types.

#include <cmath>
#include <limits>

#include "runnel/kernels/typed_kernel.h"

namespace runnel {
namespace {

// C++ leaves a float that an integer type cannot hold undefined.
template <typename To, typename From>
To Convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);
}

using CastLoop = void (*)(const void* from, void* to, int64_t begin, int64_t end);

template <typename From, typename To>
void ConvertRange(const void* from, void* to, int64_t begin, int64_t end) {
  const auto* in = static_cast<const From*>(from);
  auto* out = static_cast<To*>(to);
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number here.
  for (int64_t i = begin; i < end; ++i) out[i] = Convert<To>(in[i]);
}

StatusOr<Kernel> PrepareCast(PrepareContext& ctx) {
  CastLoop loop = nullptr;
  const bool known_source = VisitDType(ArithmeticTypes(), ctx.input_dtype(0), [&]<typename From> {
    VisitDType(ArithmeticTypes(), ctx.output_dtype(0),
               [&]<typename To> { loop = ConvertRange<From, To>; });
  });
  if (loop == nullptr) return NoKernelFor(known_source ? ctx.output_dtype(0) : ctx.input_dtype(0));
  return [loop](KernelContext& run) {
    run.ParallelFor(run.input(0).num_elements(), /*cost=*/2, [&](int64_t begin, int64_t end) {
      loop(run.input(0).data(), run.output_data(0), begin, end);
    });
    return OkStatus();
  };
}
RUNNEL_KERNEL("Cast", PrepareCast);

}  // namespace
}  // namespace runnel
