#include "runnel/core/io/checkpoint/tensor_slices.h"

#include <algorithm>
#include <bit>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {
namespace {

// The keys are in an encoding that sorts as their parts do.

void AppendCount(std::string& key, size_t count) {
  if (count > 0) key += '\1';
  key += static_cast<char>(count);
}

// Big-endian, after as many set bits as it has bytes; all flipped if it is negative.
void AppendSigned(std::string& key, int64_t number) {
  const auto size = static_cast<uint64_t>(number < 0 ? ~number : number);
  const int bytes = std::bit_width(size) / 7 + 1;
  unsigned __int128 bits = ((static_cast<unsigned __int128>(1) << bytes) - 1) << (7 * bytes) | size;
  if (number < 0) bits = ~bits;
  for (int i = bytes; i-- > 0;) key += static_cast<char>(bits >> (8 * i));
}

Extents Intersection(const Extents& a, const Extents& b) {
  Extents common(a.size());
  for (size_t axis = 0; axis < a.size(); ++axis) {
    const int64_t start = std::max(a[axis].start, b[axis].start);
    const int64_t end = std::min(a[axis].start + a[axis].size, b[axis].start + b[axis].size);
    common[axis] = {start, std::max<int64_t>(end - start, 0)};
  }
  return common;
}

}  // namespace

Extents WholeOf(const Shape& shape) {
  Extents block;
  for (const int64_t size : shape.dims()) block.push_back({0, size});
  return block;
}

Shape ShapeOf(const Extents& block) {
  Shape shape;
  for (const Extent& extent : block) shape.Append(extent.size);
  return shape;
}

StatusOr<Extents> ResolveExtents(Extents block, const Shape& shape) {
  bool fits = std::ssize(block) == shape.rank();
  for (int axis = 0; fits && axis < shape.rank(); ++axis) {
    auto& [start, size] = block[axis];
    if (size == -1) size = shape.dim(axis);
    fits = start >= 0 && size >= 0 && start <= shape.dim(axis) && size <= shape.dim(axis) - start;
  }
  if (fits) return block;
  return InvalidArgument("a slice does not lie within the shape ", shape);
}

int64_t OverlapSize(const Extents& a, const Extents& b) {
  return ShapeOf(Intersection(a, b)).num_elements();
}

void CopyOverlap(const Tensor& from, const Extents& from_block, Tensor& to,
                 const Extents& to_block) {
  const Extents common = Intersection(from_block, to_block);
  const int64_t count = ShapeOf(common).num_elements();
  const int64_t row = common.empty() ? 1 : common.back().size;
  // Where an element of the common block is in a tensor that holds `block`, in bytes.
  const auto offset = [&](const Extents& block, int64_t index) {
    int64_t bytes = 0;
    for (int64_t axis = std::ssize(block) - 1, stride = SizeOf(from.dtype()); axis >= 0; --axis) {
      bytes += (common[axis].start - block[axis].start + index % common[axis].size) * stride;
      index /= common[axis].size;
      stride *= block[axis].size;
    }
    return bytes;
  };
  for (int64_t i = 0; i < count; i += row) {
    CopyElements(from.dtype(), static_cast<const char*>(from.data()) + offset(from_block, i),
                 static_cast<char*>(MutableData(to)) + offset(to_block, i), row);
  }
}

std::string SliceKey(std::string_view name, const Extents& block) {
  std::string key;
  AppendCount(key, 0);
  for (const char byte : name) {
    key += byte;
    if (byte == '\0' || byte == '\xFF') key += static_cast<char>(~byte);
  }
  key += std::string_view("\0\1", 2);
  AppendCount(key, block.size());
  for (const Extent& extent : block) {
    AppendSigned(key, extent.start);
    AppendSigned(key, extent.size);
  }
  return key;
}

}  // namespace runnel
