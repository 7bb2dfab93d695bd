#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

namespace runnel {

// The size of a dimension that is not known yet.
inline constexpr int64_t kUnknownDim = -1;

// The dimensions of a tensor, outermost first. While a graph is built, some of them or even their
// number may be unknown. A Tensor's shape is always fully defined.
class Shape {
 public:
  // A scalar's.
  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  explicit Shape(std::span<const int64_t> dims);

  // Copies only: a moved-from Shape would disagree with its rank.
  Shape(const Shape&) = default;
  Shape& operator=(const Shape& other) {
    rank_ = other.rank_;
    inline_ = other.inline_;
    if (rank_ > kInlineRank) spilled_ = other.spilled_;
    return *this;
  }

  static Shape UnknownRank() {
    Shape shape;
    shape.rank_ = -1;
    return shape;
  }
  // `rank` unknown dimensions.
  static Shape OfRank(int rank);

  bool has_rank() const { return rank_ >= 0; }
  // -1 if unknown.
  int rank() const { return rank_; }

  // Empty if the rank is unknown.
  std::span<const int64_t> dims() const {
    if (rank_ > kInlineRank) return spilled_;
    return {inline_.data(), static_cast<size_t>(has_rank() ? rank_ : 0)};
  }

  // A negative axis counts from the end. An axis that the shape lacks gives kUnknownDim.
  int64_t dim(int axis) const {
    if (axis < 0) axis += rank_;
    return axis >= 0 && axis < rank_ ? dims()[axis] : kUnknownDim;
  }

  bool is_fully_defined() const { return num_elements() >= 0; }
  // kUnknownDim unless the shape is fully defined and the count fits.
  int64_t num_elements() const;

  // Adds an innermost dimension. An unknown rank stays unknown.
  void Append(int64_t size);

  // Whether one tensor could have both shapes.
  bool IsCompatibleWith(const Shape& other) const;

  friend bool operator==(const Shape& a, const Shape& b);

  // "[?,28,28]", or "<unknown>" for an unknown rank.
  std::string ToString() const;

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Shape& shape) {
    sink.Append(shape.ToString());
  }

 private:
  static constexpr int kInlineRank = 6;

  int rank_ = 0;
  std::array<int64_t, kInlineRank> inline_ = {};
  std::vector<int64_t> spilled_;
};

std::ostream& operator<<(std::ostream& stream, const Shape& shape);

}  // namespace runnel
