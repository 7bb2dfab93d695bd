#include "runnel/core/framework/shape.h"

#include <algorithm>
#include <ostream>

namespace runnel {

Shape::Shape(std::span<const int64_t> dims) {
  for (const int64_t size : dims) Append(size);
}

Shape Shape::OfRank(int rank) {
  Shape shape = rank < 0 ? UnknownRank() : Shape();
  for (int axis = 0; axis < rank; ++axis) shape.Append(kUnknownDim);
  return shape;
}

int64_t Shape::num_elements() const {
  if (!has_rank()) return kUnknownDim;
  int64_t count = 1;
  for (const int64_t size : dims()) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count)) return kUnknownDim;
  }
  return count;
}

void Shape::Append(int64_t size) {
  if (!has_rank()) return;
  if (rank_ == kInlineRank) spilled_.assign(inline_.begin(), inline_.end());
  if (rank_ < kInlineRank) {
    inline_[rank_] = size;
  } else {
    spilled_.push_back(size);
  }
  ++rank_;
}

bool Shape::IsCompatibleWith(const Shape& other) const {
  if (!has_rank() || !other.has_rank()) return true;
  return std::ranges::equal(dims(), other.dims(), [](int64_t a, int64_t b) {
    return a == b || a == kUnknownDim || b == kUnknownDim;
  });
}

bool operator==(const Shape& a, const Shape& b) {
  return a.rank_ == b.rank_ && std::ranges::equal(a.dims(), b.dims());
}

std::string Shape::ToString() const {
  if (!has_rank()) return "<unknown>";
  std::string text = "[";
  for (const int64_t size : dims()) {
    if (text.size() > 1) text += ',';
    text += size == kUnknownDim ? "?" : std::to_string(size);
  }
  return text + ']';
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  return stream << shape.ToString();
}

}  // namespace runnel
