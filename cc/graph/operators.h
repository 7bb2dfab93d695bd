// Arithmetic, comparisons and slicing for Outputs and Variables, in graphs and eagerly.
//
//   const Output y = (2 * x + bias)[{Slice{.begin = 1}, kEllipsis, 0}];
//
// Inside a Function, a branch, a loop, a layer or a gradient, the ops go to the Scope that it was
// given. Elsewhere they go to the root Scope of the operands, which must still exist.

#pragma once

#include <optional>
#include <vector>

#include "runnel/cc/graph/scope.h"
#include "runnel/cc/variables/variable.h"

namespace runnel {

// An Output or a Variable, with the place where an operator uses it.
class Operand {
 public:
  Operand(const Output& output, Location location = Location::current())
      : input_(output), location_(location) {}
  Operand(const Variable& variable, Location location = Location::current())
      : input_(variable), location_(location) {}

  const Input& input() const { return input_; }
  Location location() const { return location_; }

 private:
  Input input_;
  Location location_;
};

Output operator-(const Operand& x);

// They work element by element, and broadcast. Integers divide as in C++.
// clang-format off
Output operator+(const Operand& x, const Input& y);   Output operator+(const Literal& x, const Operand& y);
Output operator-(const Operand& x, const Input& y);   Output operator-(const Literal& x, const Operand& y);
Output operator*(const Operand& x, const Input& y);   Output operator*(const Literal& x, const Operand& y);
Output operator/(const Operand& x, const Input& y);   Output operator/(const Literal& x, const Operand& y);
Output operator<(const Operand& x, const Input& y);   Output operator<(const Literal& x, const Operand& y);
Output operator<=(const Operand& x, const Input& y);  Output operator<=(const Literal& x, const Operand& y);
Output operator>(const Operand& x, const Input& y);   Output operator>(const Literal& x, const Operand& y);
Output operator>=(const Operand& x, const Input& y);  Output operator>=(const Literal& x, const Operand& y);
Output operator==(const Operand& x, const Input& y);  Output operator==(const Literal& x, const Operand& y);
Output operator!=(const Operand& x, const Input& y);  Output operator!=(const Literal& x, const Operand& y);
// clang-format on

// Python's `begin:end:step`. Negative positions count from the end, and `Slice{}` is the whole
// axis.
struct Slice {
  std::optional<int64_t> begin = {};
  std::optional<int64_t> end = {};
  int64_t step = 1;
};

enum class AxisMark { kEllipsis, kNewAxis };
// As many whole axes as are left over, and a new axis of size 1.
inline constexpr AxisMark kEllipsis = AxisMark::kEllipsis;
inline constexpr AxisMark kNewAxis = AxisMark::kNewAxis;

// What stands between the brackets: a position, which removes its axis, a Slice or a mark, or one
// of those for each of several axes in braces. A position may be an integer scalar Output.
class Subscript {
 public:
  Subscript(int64_t position, Location location = Location::current());
  Subscript(const Output& position, Location location = Location::current());
  Subscript(const Slice& slice, Location location = Location::current());
  Subscript(AxisMark mark, Location location = Location::current());
  Subscript(std::initializer_list<Subscript> axes, Location location = Location::current());

  Subscript(const Subscript&);
  Subscript& operator=(const Subscript&);
  ~Subscript();

 private:
  friend class Output;
  friend class Variable;
  struct Axis;

  Output Apply(const Input& value) const;

  std::vector<Axis> axes_;
  Location location_;
};

}  // namespace runnel
