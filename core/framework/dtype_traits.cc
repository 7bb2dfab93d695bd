#include "runnel/core/framework/dtype_traits.h"

#include <array>
#include <ostream>

#include "runnel/core/framework/resource.h"
#include "runnel/core/framework/variant.h"

namespace runnel {
namespace {

constexpr DTypeTraits kInvalidTraits = {DType::kInvalid, "invalid", "kInvalid", DTypeKind::kInvalid,
                                        0};

constexpr auto kTraits = std::to_array<DTypeTraits>({
    {DType::kHalf, "half", "kHalf", DTypeKind::kFloating, 2},
    {DType::kBFloat16, "bfloat16", "kBFloat16", DTypeKind::kFloating, 2},
    {DType::kFloat, "float", "kFloat", DTypeKind::kFloating, 4},
    {DType::kDouble, "double", "kDouble", DTypeKind::kFloating, 8},
    {DType::kInt8, "int8", "kInt8", DTypeKind::kInteger, 1},
    {DType::kInt16, "int16", "kInt16", DTypeKind::kInteger, 2},
    {DType::kInt32, "int32", "kInt32", DTypeKind::kInteger, 4},
    {DType::kInt64, "int64", "kInt64", DTypeKind::kInteger, 8},
    {DType::kUInt8, "uint8", "kUInt8", DTypeKind::kInteger, 1},
    {DType::kUInt16, "uint16", "kUInt16", DTypeKind::kInteger, 2},
    {DType::kUInt32, "uint32", "kUInt32", DTypeKind::kInteger, 4},
    {DType::kUInt64, "uint64", "kUInt64", DTypeKind::kInteger, 8},
    {DType::kComplex64, "complex64", "kComplex64", DTypeKind::kComplex, 8},
    {DType::kComplex128, "complex128", "kComplex128", DTypeKind::kComplex, 16},
    {DType::kBool, "bool", "kBool", DTypeKind::kBool, 1},
    {DType::kString, "string", "kString", DTypeKind::kObject, sizeof(std::string)},
    {DType::kResource, "resource", "kResource", DTypeKind::kObject, sizeof(ResourceHandle)},
    {DType::kVariant, "variant", "kVariant", DTypeKind::kObject, sizeof(Variant)},
});

constexpr auto kTraitsByNumber = [] {
  std::array<const DTypeTraits*, 32> table;
  table.fill(&kInvalidTraits);
  for (const DTypeTraits& traits : kTraits) table.at(static_cast<size_t>(traits.dtype)) = &traits;
  return table;
}();

}  // namespace

std::span<const DTypeTraits> AllDTypes() { return kTraits; }

const DTypeTraits& TraitsOf(DType dtype) {
  const auto number = static_cast<size_t>(dtype);
  return number < kTraitsByNumber.size() ? *kTraitsByNumber[number] : kInvalidTraits;
}

DType DTypeNamed(std::string_view name) {
  for (const DTypeTraits& traits : kTraits) {
    if (traits.name == name) return traits.dtype;
  }
  return DType::kInvalid;
}

std::string_view DTypeName(DType dtype) { return TraitsOf(dtype).name; }

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << DTypeName(dtype); }

}  // namespace runnel
