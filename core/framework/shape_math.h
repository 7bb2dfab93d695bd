// Arithmetic on shapes that may be partly unknown.

#pragma once

#include "runnel/core/base/status.h"
#include "runnel/core/framework/shape.h"

namespace runnel {

inline constexpr int kMaxRank = 32;
// With this bound, sums of sizes and sizes in bytes cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 48;

// Refuses negative sizes, and shapes past the limits. Sizes of zero do not excuse the others.
Status ValidateShape(const Shape& shape);

// All that either shape knows. They must be compatible.
Shape MergeShapes(const Shape& a, const Shape& b);

// Only what both shapes agree on.
Shape RelaxShapes(const Shape& a, const Shape& b);

// The shape of an elementwise result, by NumPy's rule.
StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b);

// The dimensions in [begin, end), of a shape whose rank is known.
Shape SubShape(const Shape& shape, int begin, int end);

Shape ConcatShapes(const Shape& a, const Shape& b);

// `shape` with a new dimension before `axis`, which may equal the rank.
Shape InsertDim(const Shape& shape, int axis, int64_t size);

// `shape` with another size at `axis`, which may be negative. An unknown rank stays unknown.
Shape WithDim(const Shape& shape, int axis, int64_t size);

// Unknown if either size is. Past the limit, they give a size that ValidateShape refuses.
int64_t AddSizes(int64_t a, int64_t b);
int64_t MultiplySizes(int64_t a, int64_t b);

// Turns an axis in [-rank, rank) into one in [0, rank).
StatusOr<int> ResolveAxis(int64_t axis, int rank);

}  // namespace runnel
