#include "runnel/kernels/gather.h"

#include <absl/strings/str_join.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/kernels/axis_split.h"
#include "runnel/kernels/indices.h"
#include "runnel/kernels/strided_copy.h"

namespace runnel {
namespace {

constexpr int64_t kSkipped = -1;

struct Slices {
  // Of their first elements, or kSkipped.
  std::vector<int64_t> offsets;
  // As one tensor.
  Shape shape;
  int64_t size;
};

// A variable's shape may not have been known to the shape function, so this checks it all.
StatusOr<Slices> FindSlices(const KernelContext& ctx, const Shape& whole, const Tensor& tensor) {
  const int64_t depth = tensor.shape().dim(-1);
  if (depth > whole.rank())
    return InvalidArgument("an index has too many coordinates for the shape ", whole);
  const Shape outer = SubShape(tensor.shape(), 0, tensor.shape().rank() - 1);
  const Shape inner = SubShape(whole, static_cast<int>(depth), whole.rank());
  Slices slices = {{}, ConcatShapes(outer, inner), inner.num_elements()};
  if (slices.size == 0 && depth == 0) return slices;
  const bool skips = ctx.attrs().Find("bad_indices_policy") &&
                     ctx.attrs().Get<std::string>("bad_indices_policy") == "IGNORE";
  const Indices indices(tensor);
  slices.offsets.resize(outer.num_elements());
  for (int64_t i = 0; i < std::ssize(slices.offsets); ++i) {
    int64_t& offset = slices.offsets[i];
    for (int axis = 0; axis < depth && offset != kSkipped; ++axis) {
      const int64_t index = indices[i * depth + axis];
      const bool inside = index >= 0 && index < whole.dim(axis);
      if (!inside && !skips) {
        return InvalidArgument("coordinate ", axis, " of index ", i, " is ", index,
                               ", outside the shape ", whole);
      }
      offset = inside ? offset * whole.dim(axis) + index : kSkipped;
    }
    if (offset != kSkipped) offset *= slices.size;
  }
  return slices;
}

}  // namespace

Status GatherSlices(const KernelContext& ctx, const Tensor& params, int axis, int batch_dims) {
  const Shape& whole = params.shape();
  const Shape& picks = ctx.input(1).shape();
  if (axis >= whole.rank() || batch_dims > picks.rank() ||
      SubShape(whole, 0, batch_dims) != SubShape(picks, 0, batch_dims)) {
    return InvalidArgument("cannot gather along axis ", axis, " of ", whole,
                           " with indices of shape ", picks);
  }
  const Shape own_picks = SubShape(picks, batch_dims, picks.rank());
  RUNNEL_RETURN_IF_ERROR(
      ctx.AllocateOutput(0, ConcatShapes(ConcatShapes(SubShape(whole, 0, axis), own_picks),
                                         SubShape(whole, axis + 1, whole.rank()))));
  const AxisSplit split(whole, axis);
  RUNNEL_ASSIGN_OR_RETURN(const Indices indices, ReadIndices(ctx.input(1), split.size, "indices"));
  if (ctx.output(0).num_elements() == 0) return OkStatus();
  const int64_t count = own_picks.num_elements();
  const int64_t per_batch = SubShape(whole, batch_dims, axis).num_elements();
  const int64_t slice_bytes = split.inner * SizeOf(params.dtype());
  const auto* from = static_cast<const char*>(params.data());
  char* const to = static_cast<char*>(ctx.output_data(0));
  ctx.ParallelFor(split.outer * count, split.inner + 16, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end;) {
      const int64_t outer = i / count;
      const int64_t shift = (outer / per_batch - outer) * count;
      for (const int64_t stop = std::min(end, (outer + 1) * count); i < stop; ++i) {
        const int64_t slice = outer * split.size + indices[i + shift];
        CopyElements(params.dtype(), from + slice * slice_bytes, to + i * slice_bytes, split.inner);
      }
    }
  });
  return OkStatus();
}

Status GatherNdSlices(const KernelContext& ctx, const Tensor& params) {
  RUNNEL_ASSIGN_OR_RETURN(const Slices slices, FindSlices(ctx, params.shape(), ctx.input(1)));
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, slices.shape));
  if (std::ranges::count(slices.offsets, kSkipped) > 0) ClearOutput(ctx, 0);
  ctx.ParallelFor(std::ssize(slices.offsets), slices.size + 16, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (slices.offsets[i] == kSkipped) continue;
      CopyElements(params.dtype(), ElementAt(params, slices.offsets[i]),
                   OutputAt(ctx, 0, i * slices.size), slices.size);
    }
  });
  return OkStatus();
}

Status ScatterNdSlices(const KernelContext& ctx, const Tensor& indices, const Tensor& updates,
                       const Combiner& combine, const Tensor& target) {
  RUNNEL_ASSIGN_OR_RETURN(const Slices slices, FindSlices(ctx, target.shape(), indices));
  if (updates.shape() != slices.shape) {
    return InvalidArgument("input 'updates' must have shape ", slices.shape, ", but has shape ",
                           updates.shape());
  }
  for (int64_t i = 0; i < std::ssize(slices.offsets); ++i) {
    if (slices.offsets[i] == kSkipped) continue;
    combine(const_cast<void*>(ElementAt(target, slices.offsets[i])),
            ElementAt(updates, i * slices.size), slices.size);
  }
  return OkStatus();
}

Status SetOutputToRows(const KernelContext& ctx, int output, const Tensor& source,
                       std::span<const int64_t> rows) {
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(output, WithDim(source.shape(), 0, std::ssize(rows))));
  const int64_t size = RowSize(source.shape());
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    CopyElements(source.dtype(), ElementAt(source, rows[i] * size), OutputAt(ctx, output, i * size),
                 size);
  }
  return OkStatus();
}

int64_t RowSize(const Shape& shape) { return SubShape(shape, 1, shape.rank()).num_elements(); }

}  // namespace runnel
