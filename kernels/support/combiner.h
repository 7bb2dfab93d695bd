// Folds rows into others by an elementwise op, for scatters, segments and updates of variables.

#pragma once

#include <string_view>

#include "runnel/core/framework/attrs.h"
#include "runnel/core/framework/convert.h"
#include "runnel/kernels/simd/elementwise.h"

namespace runnel {

// In place of a loop's name: the new values replace the old.
inline constexpr std::string_view kReplace = "";

class Combiner {
 public:
  // UNIMPLEMENTED if the type has no such arithmetic.
  static StatusOr<Combiner> For(std::string_view loop, DType dtype);

  // into[i] = op(into[i], values[i]), or values[0] if that repeats.
  void operator()(void* into, const void* values, int64_t count, bool repeats = false) const;

 private:
  DType dtype_ = DType::kInvalid;
  simd::Loop loop_ = nullptr;
  // Set for the narrow types, which the compiler cannot widen inside a variable.
  Converter widen_ = nullptr;
  Converter narrow_ = nullptr;
};

// The scalar that leaves any other as it is under "AddV2", "Mul", "Maximum", "Minimum",
// "LogicalAnd" or "LogicalOr". If the node was widened, it is that of the type that T was. Unless
// `may_be_infinite`, the extremes are finite.
Tensor NeutralElement(std::string_view loop, DType dtype, const Attrs& attrs,
                      bool may_be_infinite = true);

}  // namespace runnel
