// Ops that pick or place slices by index.

#include "runnel/kernels/gather.h"

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/kernels/indices.h"
#include "runnel/kernels/simd/elementwise.h"
#include "runnel/kernels/typed_kernel.h"

namespace runnel {

Status GatherSlices(KernelContext& ctx, const Tensor& params, const AxisSplit& split) {
  RUNNEL_ASSIGN_OR_RETURN(const Indices indices, ReadIndices(ctx.input(1), split.size, "indices"));
  if (split.inner == 0) return OkStatus();
  const int64_t slice_bytes = split.inner * SizeOf(params.dtype());
  const auto* from = static_cast<const char*>(params.data());
  char* const to = static_cast<char*>(ctx.output_data(0));
  ctx.ParallelFor(split.outer * indices.size(), split.inner + 16, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t slice = i / indices.size() * split.size + indices[i % indices.size()];
      CopyElements(params.dtype(), from + slice * slice_bytes, to + i * slice_bytes, split.inner);
    }
  });
  return OkStatus();
}

namespace {

RUNNEL_KERNEL("GatherV2", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return [split = AxisSplit(ctx.input_shape(0), ctx, 2)](KernelContext& run) {
    return GatherSlices(run, run.input(0), split);
  };
});

template <typename T>
StatusOr<Kernel> PrepareSegmentSum(PrepareContext& ctx) {
  return [split = AxisSplit(ctx.output_shape(0), 0),
          add = simd::FindLoop("AddV2", kDTypeOf<T>)->loop](KernelContext& run) {
    const Indices ids(run.input(1));
    const T* data = run.input<T>(0).data();
    const std::span<T> sums = run.output<T>(0);
    std::ranges::fill(sums, 0);
    for (int64_t i = 0; i < ids.size(); ++i) {
      if (ids[i] < 0) continue;
      if (ids[i] >= split.size) {
        return InvalidArgument("segment_ids[", i, "] = ", ids[i], " is not below ", split.size);
      }
      T* row = sums.data() + ids[i] * split.inner;
      simd::Apply(add, row, data + i * split.inner, row, split.inner);
    }
    return OkStatus();
  };
}
RUNNEL_TYPED_KERNEL("UnsortedSegmentSum", PrepareSegmentSum, NumberTypes);

template <typename T>
Status Where(KernelContext& ctx) {
  const std::span<const T> input = ctx.input<T>(0);
  const Shape& shape = ctx.input(0).shape();
  const int64_t found = std::ssize(input) - std::ranges::count(input, T{0});
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, {found, shape.rank()}));
  int64_t* coordinates = ctx.output<int64_t>(0).data();
  for (int64_t i = 0; i < std::ssize(input); ++i) {
    if (input[i] == T{0}) continue;
    int64_t rest = i;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      coordinates[axis] = rest % shape.dim(axis);
      rest /= shape.dim(axis);
    }
    coordinates += shape.rank();
  }
  return OkStatus();
}
using WhereTypes = TypeList<bool, float, double, int32_t, int64_t, uint8_t>;
RUNNEL_TYPED_KERNEL("Where", Where, WhereTypes);

}  // namespace
}  // namespace runnel
