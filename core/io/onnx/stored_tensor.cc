#include "runnel/core/io/onnx/stored_tensor.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/mapped_file.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel::onnx {
namespace {

using enum ElementType;

// In the order of their numbers, from 1.
constexpr auto kElements = std::to_array<ElementTraits>({
    {kFloat, "float", 32, DType::kFloat},
    {kUInt8, "uint8", 8, DType::kUInt8},
    {kInt8, "int8", 8, DType::kInt8},
    {kUInt16, "uint16", 16, DType::kUInt16},
    {kInt16, "int16", 16, DType::kInt16},
    {kInt32, "int32", 32, DType::kInt32},
    {kInt64, "int64", 64, DType::kInt64},
    {kString, "string", 0, DType::kString},
    {kBool, "bool", 8, DType::kBool},
    {kFloat16, "half", 16, DType::kHalf},
    {kDouble, "double", 64, DType::kDouble},
    {kUInt32, "uint32", 32, DType::kUInt32},
    {kUInt64, "uint64", 64, DType::kUInt64},
    {kComplex64, "complex64", 64, DType::kComplex64},
    {kComplex128, "complex128", 128, DType::kComplex128},
    {kBFloat16, "bfloat16", 16, DType::kBFloat16},
    {kFloat8E4M3FN, "float8e4m3fn", 8, DType::kFloat, true},
    {kFloat8E4M3FNUZ, "float8e4m3fnuz", 8, DType::kFloat, true},
    {kFloat8E5M2, "float8e5m2", 8, DType::kFloat, true},
    {kFloat8E5M2FNUZ, "float8e5m2fnuz", 8, DType::kFloat, true},
    {kUInt4, "uint4", 4, DType::kUInt8, true},
    {kInt4, "int4", 4, DType::kInt8, true},
    {kFloat4E2M1, "float4e2m1", 4, DType::kFloat, true},
    {kFloat8E8M0, "float8e8m0", 8, DType::kFloat, true},
    {kUInt2, "uint2", 2, DType::kUInt8, true},
    {kInt2, "int2", 2, DType::kInt8, true},
});

// A sign bit, then the exponent, then the mantissa.
float Minifloat(int code, int exponent_bits, int mantissa_bits, int bias) {
  const int mantissa = code & ((1 << mantissa_bits) - 1);
  const int exponent = (code >> mantissa_bits) & ((1 << exponent_bits) - 1);
  const int significand = exponent == 0 ? mantissa : mantissa + (1 << mantissa_bits);
  const float size =
      std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - bias - mantissa_bits);
  return (code >> (exponent_bits + mantissa_bits)) != 0 ? -size : size;
}

float FloatOf(ElementType type, int code) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  const int magnitude = code & 0x7F;
  switch (type) {
    case kFloat8E4M3FN:
      return magnitude == 0x7F ? kNan : Minifloat(code, 4, 3, 7);
    case kFloat8E4M3FNUZ:
      return code == 0x80 ? kNan : Minifloat(code, 4, 3, 8);
    case kFloat8E5M2:
      if (magnitude > 0x7C) return kNan;
      return Minifloat(code, 5, 2, 15) *
             (magnitude == 0x7C ? std::numeric_limits<float>::infinity() : 1);
    case kFloat8E5M2FNUZ:
      return code == 0x80 ? kNan : Minifloat(code, 5, 2, 16);
    case kFloat8E8M0:
      return code == 0xFF ? kNan : std::ldexp(1.0F, code - 127);
    default:
      return Minifloat(code, 2, 1, 1);
  }
}

// Codes are packed from a byte's lowest bits up.
template <typename T, typename ValueOf>
void Unpack(const uint8_t* bytes, int bits, Tensor& to, const ValueOf& value_of) {
  std::array<T, 256> values = {};
  for (int code = 0; code < 1 << bits; ++code) values[code] = static_cast<T>(value_of(code));
  auto* const elements = static_cast<T*>(MutableData(to));
  for (int64_t i = 0; i < to.num_elements(); ++i)
    elements[i] = values[(bytes[i * bits / 8] >> (i * bits % 8)) & ((1 << bits) - 1)];
}

Tensor Retyped(const Tensor& tensor, DType dtype, const Shape& shape) {
  return AdoptTensor(dtype, shape, const_cast<void*>(tensor.data()),
                     std::make_shared<Tensor>(tensor));
}

}  // namespace

StatusOr<ElementTraits> TraitsOfElement(int64_t number) {
  if (number >= 1 && number <= std::ssize(kElements)) return kElements[number - 1];
  return Unimplemented("the element type ", number, " is not supported");
}

ElementType ElementTypeOf(DType dtype) {
  const auto found = std::ranges::find(kElements, dtype, &ElementTraits::dtype);
  return found == kElements.end() ? kUndefined : found->type;
}

bool DecodesInPlace(const StoredTensor& stored) {
  const ElementTraits traits = *TraitsOfElement(stored.type);
  // A file's bool may be any byte.
  if (traits.is_emulated || traits.bits == 0 || stored.type == kBool) return false;
  return stored.data.num_elements() > 0 &&
         reinterpret_cast<uintptr_t>(stored.data.data()) % (traits.bits / 8) == 0;
}

StatusOr<Tensor> Decode(const StoredTensor& stored) {
  RUNNEL_ASSIGN_OR_RETURN(const ElementTraits traits, TraitsOfElement(stored.type));
  if (stored.type == kString) return Reshaped(stored.data, stored.shape);
  if (DecodesInPlace(stored)) return Retyped(stored.data, traits.dtype, stored.shape);
  RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(traits.dtype, stored.shape));
  if (tensor.num_elements() == 0) return tensor;
  const auto* const bytes = static_cast<const uint8_t*>(stored.data.data());
  const int bits = traits.bits;
  if (stored.type == kBool) {
    Unpack<bool>(bytes, bits, tensor, [](int code) { return code != 0; });
  } else if (!traits.is_emulated) {
    std::memcpy(MutableData(tensor), bytes, ByteSize(tensor));
  } else if (traits.dtype == DType::kFloat) {
    Unpack<float>(bytes, bits, tensor, [&](int code) { return FloatOf(stored.type, code); });
  } else {
    const int sign = traits.dtype == DType::kInt8 ? 1 << (bits - 1) : 0;
    Unpack<uint8_t>(bytes, bits, tensor, [&](int code) { return (code ^ sign) - sign; });
  }
  MappedFile::Evict(bytes, stored.data.num_elements());
  return tensor;
}

StatusOr<StoredTensor> Encode(std::string name, const Tensor& tensor) {
  const ElementType type = ElementTypeOf(tensor.dtype());
  if (type == kUndefined) return InvalidArgument("ONNX has no tensors of ", tensor.dtype());
  RUNNEL_ASSIGN_OR_RETURN(const Tensor kept, Retain(tensor));
  return StoredTensor{std::move(name), type, tensor.shape(),
                      type == kString ? kept : Retyped(kept, DType::kUInt8, {ByteSize(kept)})};
}

}  // namespace runnel::onnx
