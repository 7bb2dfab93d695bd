// Blocks of a tensor. A checkpoint may hold a large variable as several.

#pragma once

#include <string>
#include <vector>

#include "runnel/core/framework/tensor.h"

namespace runnel {

struct Extent {
  int64_t start;
  // In a checkpoint's index, -1 stands for the whole dimension.
  int64_t size;
};

// One for each dimension.
using Extents = std::vector<Extent>;

Extents WholeOf(const Shape& shape);
Shape ShapeOf(const Extents& block);

// The block with real sizes, or an error unless it lies within the shape.
StatusOr<Extents> ResolveExtents(Extents block, const Shape& shape);

// How many elements two blocks have in common.
int64_t OverlapSize(const Extents& a, const Extents& b);

// Copies what the blocks that two tensors hold have in common.
void CopyOverlap(const Tensor& from, const Extents& from_block, Tensor& to,
                 const Extents& to_block);

// The key in the index under which that block of the named tensor is stored. It begins with a NUL.
std::string SliceKey(std::string_view name, const Extents& block);

}  // namespace runnel
