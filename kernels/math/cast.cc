// Conversion between element types.

#include <cmath>

#include "runnel/core/framework/convert.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

int MantissaBits(DType dtype) {
  if (dtype == DType::kBFloat16) return 7;
  if (dtype == DType::kHalf) return 10;
  return dtype == DType::kFloat ? 23 : 52;
}

// Clears the bits that the conversion would round.
template <typename Bits, typename Real>
void ClearLowBits(Tensor& tensor, int count) {
  for (Real& value : *tensor.mutable_values<Real>()) {
    if (!std::isnan(value))
      value = std::bit_cast<Real>(std::bit_cast<Bits>(value) >> count << count);
  }
}

StatusOr<Kernel> PrepareCast(PrepareContext& ctx) {
  const DType from = ctx.input_dtype(0);
  const DType to = ctx.output_dtype(0);
  if (from == to) {
    ctx.ProvideOutputs();
    return [](KernelContext& run) { return run.SetOutput(0, run.input(0)); };
  }
  const Converter convert = FindConverter(from, to);
  if (convert == nullptr) return NoKernelFor(IsTriviallyCopyable(from) ? to : from);
  const bool truncates = ctx.attrs().Get<bool>("Truncate") && IsFloating(from) && IsFloating(to) &&
                         SizeOf(from) > SizeOf(to);
  return [=](KernelContext& run) {
    Tensor input = run.input(0);
    const int lost = MantissaBits(from) - MantissaBits(to);
    if (truncates && from == DType::kFloat) {
      ClearLowBits<uint32_t, float>(input, lost);
    } else if (truncates) {
      ClearLowBits<uint64_t, double>(input, lost);
    }
    run.ParallelFor(input.num_elements(), /*cost=*/2, [&](int64_t begin, int64_t end) {
      convert(ElementAt(input, begin), OutputAt(run, 0, begin), end - begin);
    });
    return OkStatus();
  };
}
RUNNEL_KERNEL("Cast", PrepareCast);

}  // namespace
}  // namespace runnel
