#include "runnel/kernels/support/strided_copy.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/framework/resource.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/framework/variant.h"

namespace runnel {
namespace {

using Axis = StridedCopy::Axis;

// A tile of this side stays in the first-level cache whichever way it is walked.
constexpr int64_t kTile = 32;

// Threads share a longer row in pieces of this many elements.
constexpr int64_t kPiece = 1 << 14;

// `step` is -1, 0 or 1.
template <typename T>
void CopyRow(const T* __restrict from, int64_t step, T* __restrict to, int64_t count) {
  if (step == 1) {
    std::copy_n(from, count, to);
  } else if (step == 0) {
    std::fill_n(to, count, T(*from));
  } else {
    std::reverse_copy(from + 1 - count, from + 1, to);
  }
}

template <typename T>
void CopyPlane(const void* source, void* target, Axis rows, Axis columns) {
  const T* const from = static_cast<const T*>(source);
  T* const to = static_cast<T*>(target);
  if (columns.to == 1 && columns.size >= 8 && std::abs(columns.from) <= 1) {
    for (int64_t i = 0; i < rows.size; ++i)
      CopyRow(from + i * rows.from, columns.from, to + i * rows.to, columns.size);
    return;
  }
  // The inner loop should be the long one.
  if (columns.size <= 4 && rows.size > columns.size) std::swap(rows, columns);
  for (int64_t first = 0; first < columns.size; first += kTile) {
    const int64_t last = std::min(first + kTile, columns.size);
    for (int64_t i = 0; i < rows.size; ++i) {
      for (int64_t j = first; j < last; ++j)
        to[i * rows.to + j * columns.to] = from[i * rows.from + j * columns.from];
    }
  }
}

auto PlaneCopier(DType dtype) {
  if (dtype == DType::kString) return CopyPlane<std::string>;
  if (dtype == DType::kResource) return CopyPlane<ResourceHandle>;
  if (dtype == DType::kVariant) return CopyPlane<Variant>;
  if (SizeOf(dtype) == 16) return CopyPlane<std::array<uint64_t, 2>>;
  if (SizeOf(dtype) == 1) return CopyPlane<uint8_t>;
  if (SizeOf(dtype) == 2) return CopyPlane<uint16_t>;
  return SizeOf(dtype) == 4 ? CopyPlane<uint32_t> : CopyPlane<uint64_t>;
}

}  // namespace

StridedView StridedView::Dense(const Shape& shape) {
  StridedView view = {.offset = 0, .strides = std::vector<int64_t>(shape.rank(), 1)};
  for (int axis = shape.rank() - 1; axis > 0; --axis)
    view.strides[axis - 1] = view.strides[axis] * shape.dim(axis);
  return view;
}

StridedView StridedView::Broadcast(const Shape& shape, int rank) {
  StridedView view = Dense(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape.dim(axis) == 1) view.strides[axis] = 0;
  }
  view.strides.insert(view.strides.begin(), rank - shape.rank(), 0);
  return view;
}

StridedCopy::StridedCopy(DType dtype, const Shape& block, const StridedView& from,
                         const StridedView& to)
    : dtype_(dtype), from_offset_(from.offset), to_offset_(to.offset) {
  if (block.num_elements() == 0) return;
  for (int i = 0; i < block.rank(); ++i) {
    const Axis axis = {block.dim(i), from.strides[i], to.strides[i]};
    if (axis.size == 1) continue;
    if (!axes_.empty() && axes_.back().from == axis.from * axis.size &&
        axes_.back().to == axis.to * axis.size) {
      axes_.back() = {axes_.back().size * axis.size, axis.from, axis.to};
    } else {
      axes_.push_back(axis);
    }
  }
  while (axes_.size() < 2) axes_.insert(axes_.begin(), {1, 0, 0});
  // In a transpose, the plane is made of the axes that are contiguous on either side.
  const auto contiguous = std::ranges::find(axes_, 1, &Axis::from);
  if (contiguous < axes_.end() - 1) std::rotate(contiguous, contiguous + 1, axes_.end() - 1);
}

void StridedCopy::Run(const KernelContext& ctx, const void* from, void* to) const {
  if (axes_.empty()) return;
  const Axis rows = axes_[axes_.size() - 2];
  const Axis columns = axes_.back();
  const auto outer = std::span(axes_).first(axes_.size() - 2);
  const int64_t band_rows =
      std::min(rows.size, std::abs(columns.from) <= 1 && columns.size > 1024 ? 1 : kTile);
  const int64_t bands = CeilDiv(rows.size, band_rows);
  const int64_t piece = std::min(columns.size, kPiece);
  const int64_t pieces = CeilDiv(columns.size, piece);
  int64_t count = bands * pieces;
  for (const Axis& axis : outer) count *= axis.size;
  // Small planes follow each other along this axis, with no division to find each.
  const Axis next = bands * pieces == 1 && !outer.empty() ? outer.back() : Axis{1, 0, 0};
  const auto copy = PlaneCopier(dtype_);
  const int64_t bytes = SizeOf(dtype_);
  ctx.ParallelFor(count, band_rows * piece, [&](int64_t begin, int64_t end) {
    for (int64_t unit = begin; unit < end;) {
      const int64_t band = unit / pieces;
      const int64_t row = band % bands * band_rows;
      const int64_t column = unit % pieces * piece;
      int64_t source = from_offset_ + row * rows.from + column * columns.from;
      int64_t target = to_offset_ + row * rows.to + column * columns.to;
      for (int64_t i = std::ssize(outer) - 1, rest = band / bands; i >= 0;
           rest /= outer[i--].size) {
        source += rest % outer[i].size * outer[i].from;
        target += rest % outer[i].size * outer[i].to;
      }
      for (const int64_t last = std::min(end, (unit / next.size + 1) * next.size); unit < last;
           ++unit, source += next.from, target += next.to) {
        copy(static_cast<const char*>(from) + source * bytes,
             static_cast<char*>(to) + target * bytes,
             {std::min(band_rows, rows.size - row), rows.from, rows.to},
             {std::min(piece, columns.size - column), columns.from, columns.to});
      }
    }
  });
}

Status StridedCopy::operator()(KernelContext& ctx) const {
  Run(ctx, ctx.input(0).data(), ctx.output_data(0));
  return OkStatus();
}

void CopyByOffsets(const KernelContext& ctx, const AxisOffsets& offsets) {
  const Tensor& input = ctx.input(0);
  const Shape& shape = ctx.output(0).shape();
  const int64_t run =
      SubShape(shape, static_cast<int>(offsets.size()), shape.rank()).num_elements();
  const std::vector<int64_t>& last = offsets.back();
  const int64_t row_size = run * std::ssize(last);
  const auto copy = PlaneCopier(input.dtype());
  const int64_t bytes = SizeOf(input.dtype());
  ctx.ParallelFor(shape.num_elements() / row_size, row_size, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      int64_t source = 0;
      for (int64_t i = std::ssize(offsets) - 2, rest = row; i >= 0;
           rest /= std::ssize(offsets[i--])) {
        source += offsets[i][rest % std::ssize(offsets[i])];
      }
      const auto* from = static_cast<const char*>(ElementAt(input, source));
      auto* to = static_cast<char*>(OutputAt(ctx, 0, row * row_size));
      for (size_t j = 0; j < last.size(); ++j, to += run * bytes)
        copy(from + last[j] * bytes, to, {1, 0, 0}, {run, 1, 1});
    }
  });
}

void ClearOutput(const KernelContext& ctx, int output) {
  if (IsTriviallyCopyable(ctx.output(output).dtype()))
    std::memset(ctx.output_data(output), 0, ByteSize(ctx.output(output)));
}

const void* ElementAt(const Tensor& tensor, int64_t index) {
  return static_cast<const char*>(tensor.data()) + index * SizeOf(tensor.dtype());
}

void* OutputAt(const KernelContext& ctx, int output, int64_t index) {
  return const_cast<void*>(ElementAt(ctx.output(output), index));
}

}  // namespace runnel
