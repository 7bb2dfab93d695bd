// Facts about each DType, and the way from a DType to its C++ type.

#pragma once

#include <span>
#include <string_view>

#include "runnel/core/framework/dtype.h"

namespace runnel {

enum class DTypeKind { kInvalid, kFloating, kInteger, kComplex, kBool, kObject };

struct DTypeTraits {
  DType dtype;
  std::string_view name;
  std::string_view enumerator;
  DTypeKind kind;
  int size;
};

std::span<const DTypeTraits> AllDTypes();

// Those of kInvalid for a number that is no DType.
const DTypeTraits& TraitsOf(DType dtype);

// kInvalid for an unknown name.
DType DTypeNamed(std::string_view name);

inline int SizeOf(DType dtype) { return TraitsOf(dtype).size; }
inline bool IsValid(DType dtype) { return TraitsOf(dtype).kind != DTypeKind::kInvalid; }
inline bool IsFloating(DType dtype) { return TraitsOf(dtype).kind == DTypeKind::kFloating; }
inline bool IsInteger(DType dtype) { return TraitsOf(dtype).kind == DTypeKind::kInteger; }
inline bool IsComplex(DType dtype) { return TraitsOf(dtype).kind == DTypeKind::kComplex; }

// Whether elements are plain bytes, which need no constructor and can live in an arena.
inline bool IsTriviallyCopyable(DType dtype) {
  return IsValid(dtype) && TraitsOf(dtype).kind != DTypeKind::kObject;
}

template <typename... Ts>
struct TypeList {};

using FloatTypes = TypeList<float, double>;
using IndexTypes = TypeList<int32_t, int64_t>;
using NumberTypes = TypeList<float, double, int32_t, int64_t>;
using ArithmeticTypes = TypeList<float, double, int8_t, int16_t, int32_t, int64_t, uint8_t,
                                 uint16_t, uint32_t, uint64_t, bool>;

// Calls `visitor.operator()<T>()` for the T in the list that `dtype` names. False if there is none.
template <typename... Ts, typename Visitor>
bool VisitDType(TypeList<Ts...> /*types*/, DType dtype, const Visitor& visitor) {
  return ((dtype == kDTypeOf<Ts> && (visitor.template operator()<Ts>(), true)) || ...);
}

}  // namespace runnel
