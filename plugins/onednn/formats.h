// How the factors of a matmul are held while oneDNN multiplies them.

#pragma once

#include <array>

#include "runnel/plugins/onednn/library.h"

namespace runnel::onednn {

enum class Arithmetic { kF32, kBf16x3, kBf16, kInt8 };

// Whether this CPU has instructions for it. kInt8 needs VNNI: without it, oneDNN adds pairs of
// products in 16 bits, which saturates.
bool CanRun(Arithmetic arithmetic);

// From `count` adjacent elements of a tensor to as many in a format.
using Convert = void (*)(const void* from, int64_t count, void* to);

// A product is a sum of terms, which lie side by side along the depth. Only bf16x3 has several.
// Integers are moved by 128 where needed, so that a is unsigned and b is signed.
struct Format {
  // The types are those of the tensors.
  Format(Arithmetic kind, RunnelDType a_dtype, RunnelDType b_dtype);

  bool is_integer() const { return arithmetic == Arithmetic::kInt8; }

  Arithmetic arithmetic;
  // Of an element of a tensor, and of a converted one.
  int64_t source_bytes = 4;
  int64_t bytes = 4;
  int terms = 1;
  std::array<Convert, 3> convert_a = {};
  std::array<Convert, 3> convert_b = {};
};

}  // namespace runnel::onednn
