// The element of a variant tensor: a value that is not an array, such as a list of tensors.

#pragma once

#include <memory>

#include "runnel/core/framework/dtype.h"

namespace runnel {

class VariantValue {
 public:
  virtual ~VariantValue() = default;
};

// Tensors share the value, so only its last holder may change it. It is null until it is set.
struct Variant {
  std::shared_ptr<VariantValue> value;
};

template <>
inline constexpr DType kDTypeOf<Variant> = DType::kVariant;

}  // namespace runnel
