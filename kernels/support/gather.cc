#include "runnel/kernels/support/gather.h"

#include <atomic>
#include <cstring>

#include <absl/strings/str_join.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/kernels/support/axis_split.h"
#include "runnel/kernels/support/indices.h"
#include "runnel/kernels/support/strided_copy.h"

namespace runnel {
namespace {

constexpr int64_t kOutside = -1;

// The slices of a tensor that indices with several coordinates pick.
class Slices {
 public:
  // A variable's shape may not have been known to the shape function, so this checks it all.
  static StatusOr<Slices> Find(const KernelContext& ctx, const Shape& whole,
                               const Tensor& indices) {
    if (indices.shape().dim(-1) > whole.rank())
      return InvalidArgument("an index has too many coordinates for the shape ", whole);
    return Slices(ctx, whole, indices);
  }

  // As one tensor.
  const Shape& shape() const { return shape_; }
  int64_t count() const { return count_; }
  int64_t size() const { return size_; }

  // Of the slice's first element, or kOutside.
  int64_t Offset(int64_t slice) const {
    int64_t offset = 0;
    for (int64_t axis = 0; axis < depth_; ++axis) {
      const int64_t index = indices_[slice * depth_ + axis];
      if (index < 0 || index >= dims_[axis]) return kOutside;
      offset = offset * dims_[axis] + index;
    }
    return offset * size_;
  }

  // The same for consecutive slices, with an axis at a time so that the loops are simple.
  void Offsets(int64_t first, std::span<int64_t> offsets) const {
    const Indices indices = indices_;
    const int64_t depth = depth_;
    std::fill(offsets.begin(), offsets.end(), 0);
    for (int64_t axis = 0; axis < depth; ++axis) {
      const int64_t size = dims_[axis];
      const int64_t scale = axis + 1 == depth ? size_ : 1;
      for (int64_t at = first * depth + axis; int64_t& offset : offsets) {
        const int64_t index = indices[at];
        offset = offset == kOutside || index < 0 || index >= size ? kOutside
                                                                  : (offset * size + index) * scale;
        at += depth;
      }
    }
  }

  // Fails if a slice is outside, unless the op ignores those.
  Status Check() const {
    for (int64_t i = 0; !ignores_outside_ && i < count_; ++i) {
      if (Offset(i) != kOutside) continue;
      std::vector<int64_t> index(depth_);
      for (int64_t axis = 0; axis < depth_; ++axis) index[axis] = indices_[i * depth_ + axis];
      return InvalidArgument("index ", i, " is [", absl::StrJoin(index, ", "),
                             "], outside the shape ", whole_);
    }
    return OkStatus();
  }

 private:
  Slices(const KernelContext& ctx, const Shape& whole, const Tensor& indices)
      : whole_(whole),
        dims_(whole.dims().data()),
        indices_(indices),
        depth_(indices.shape().dim(-1)),
        ignores_outside_(ctx.attrs().Find("bad_indices_policy") &&
                         ctx.attrs().Get<std::string>("bad_indices_policy") == "IGNORE") {
    const Shape outer = SubShape(indices.shape(), 0, indices.shape().rank() - 1);
    const Shape inner = SubShape(whole, static_cast<int>(depth_), whole.rank());
    shape_ = ConcatShapes(outer, inner);
    size_ = inner.num_elements();
    count_ = size_ == 0 && depth_ == 0 ? 0 : outer.num_elements();
  }

  const Shape& whole_;
  const int64_t* dims_;
  Indices indices_;
  int64_t depth_;
  bool ignores_outside_;
  Shape shape_;
  int64_t size_;
  int64_t count_;
};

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
  const bool is_word = slice_bytes == sizeof(int32_t);
  ctx.ParallelFor(split.outer * count, split.inner + 16, [=, &params](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end;) {
      const int64_t outer = i / count;
      const int64_t shift = (outer / per_batch - outer) * count;
      for (const int64_t stop = std::min(end, (outer + 1) * count); i < stop; ++i) {
        const int64_t slice = outer * split.size + indices[i + shift];
        if (is_word) {
          std::memcpy(to + i * sizeof(int32_t), from + slice * sizeof(int32_t), sizeof(int32_t));
        } else {
          CopyElements(params.dtype(), from + slice * slice_bytes, to + i * slice_bytes,
                       split.inner);
        }
      }
    }
  });
  return OkStatus();
}

Status GatherNdSlices(const KernelContext& ctx, const Tensor& params) {
  RUNNEL_ASSIGN_OR_RETURN(const Slices slices, Slices::Find(ctx, params.shape(), ctx.input(1)));
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, slices.shape()));
  const DType dtype = params.dtype();
  const int64_t element_bytes = SizeOf(dtype);
  const int64_t slice_bytes = slices.size() * element_bytes;
  const auto* from = static_cast<const char*>(params.data());
  char* const to = static_cast<char*>(ctx.output_data(0));
  std::atomic<bool> any_outside = false;
  // Offsets come first, a batch at a time, so that the loads from them overlap.
  static constexpr int64_t kBatch = 256;
  ctx.ParallelFor(slices.count(), slices.size() + 16, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += kBatch) {
      int64_t offsets[kBatch];
      const std::span<int64_t> batch(offsets, std::min(kBatch, end - first));
      slices.Offsets(first, batch);
      const int64_t bytes = slice_bytes;
      const int64_t step = element_bytes;
      const char* const source = from;
      for (char* next = to + first * bytes; const int64_t offset : batch) {
        if (offset == kOutside) {
          any_outside.store(true, std::memory_order_relaxed);
          if (IsTriviallyCopyable(dtype)) std::fill_n(next, bytes, 0);
        } else if (bytes == sizeof(int32_t)) {
          std::memcpy(next, source + offset * step, sizeof(int32_t));
        } else {
          CopyElements(dtype, source + offset * step, next, slices.size());
        }
        next += bytes;
      }
    }
  });
  return any_outside ? slices.Check() : OkStatus();
}

Status ScatterNdSlices(const KernelContext& ctx, const Tensor& indices, const Tensor& updates,
                       const Combiner& combine, const Tensor& target) {
  RUNNEL_ASSIGN_OR_RETURN(const Slices slices, Slices::Find(ctx, target.shape(), indices));
  RUNNEL_RETURN_IF_ERROR(slices.Check());
  if (updates.shape() != slices.shape()) {
    return InvalidArgument("input 'updates' must have shape ", slices.shape(), ", but has shape ",
                           updates.shape());
  }
  for (int64_t i = 0; i < slices.count(); ++i) {
    const int64_t offset = slices.Offset(i);
    if (offset == kOutside) continue;
    combine(const_cast<void*>(ElementAt(target, offset)), ElementAt(updates, i * slices.size()),
            slices.size());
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
