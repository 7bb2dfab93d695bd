#include "runnel/core/framework/shape_math.h"

#include <algorithm>

#include "runnel/core/base/errors.h"

namespace runnel {

Status ValidateShape(const Shape& shape) {
  if (shape.rank() > kMaxRank) {
    return InvalidArgument("a shape has ", shape.rank(), " dimensions; the limit is ", kMaxRank);
  }
  int64_t count = 1;
  for (const int64_t size : shape.dims()) {
    if (size < kUnknownDim) return InvalidArgument("the shape ", shape, " has a negative size");
    if (size > 0 && (__builtin_mul_overflow(count, size, &count) || count > kMaxElements)) {
      return InvalidArgument("the shape ", shape, " is past the limit of 2^48 elements");
    }
  }
  return OkStatus();
}

Shape MergeShapes(const Shape& a, const Shape& b) {
  if (!a.has_rank()) return b;
  Shape merged;
  for (int axis = 0; axis < a.rank(); ++axis) merged.Append(std::max(a.dim(axis), b.dim(axis)));
  return merged;
}

Shape RelaxShapes(const Shape& a, const Shape& b) {
  if (!a.has_rank() || a.rank() != b.rank()) return Shape::UnknownRank();
  Shape relaxed;
  for (int axis = 0; axis < a.rank(); ++axis) {
    relaxed.Append(a.dim(axis) == b.dim(axis) ? a.dim(axis) : kUnknownDim);
  }
  return relaxed;
}

StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::UnknownRank();
  Shape result;
  for (int axis = -std::max(a.rank(), b.rank()); axis < 0; ++axis) {
    const int64_t x = -axis <= a.rank() ? a.dim(axis) : 1;
    const int64_t y = -axis <= b.rank() ? b.dim(axis) : 1;
    if (x == 1 || y == 1) {
      result.Append(x == 1 ? y : x);
    } else if (x == y || x == kUnknownDim || y == kUnknownDim) {
      result.Append(std::max(x, y));
    } else {
      return InvalidArgument("the shapes ", a, " and ", b, " do not broadcast: ", x, " and ", y,
                             " must be equal, or one of them 1");
    }
  }
  return result;
}

Shape SubShape(const Shape& shape, int begin, int end) {
  return Shape(shape.dims().subspan(begin, end - begin));
}

Shape ConcatShapes(const Shape& a, const Shape& b) {
  if (!b.has_rank()) return b;
  Shape joined = a;
  for (const int64_t size : b.dims()) joined.Append(size);
  return joined;
}

Shape InsertDim(const Shape& shape, int axis, int64_t size) {
  Shape head = SubShape(shape, 0, axis);
  head.Append(size);
  return ConcatShapes(head, SubShape(shape, axis, shape.rank()));
}

Shape WithDim(const Shape& shape, int axis, int64_t size) {
  if (!shape.has_rank()) return shape;
  std::vector<int64_t> dims(shape.dims().begin(), shape.dims().end());
  dims.at(axis < 0 ? axis + shape.rank() : axis) = size;
  return Shape(dims);
}

int64_t AddSizes(int64_t a, int64_t b) {
  if (a < 0 || b < 0) return kUnknownDim;
  return std::min(std::min(a, kMaxElements + 1) + std::min(b, kMaxElements + 1), kMaxElements + 1);
}

int64_t MultiplySizes(int64_t a, int64_t b) {
  if (a < 0 || b < 0) return a == 0 || b == 0 ? 0 : kUnknownDim;
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? kMaxElements + 1
                                                : std::min(product, kMaxElements + 1);
}

StatusOr<int> ResolveAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return InvalidArgument("the axis must be in [", -rank, ", ", rank, "), but is ", axis);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace runnel
