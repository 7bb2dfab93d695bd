#include "runnel/core/framework/convert.h"

#include <bit>
#include <cmath>
#include <complex>
#include <limits>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {
namespace {

struct Half {
  _Float16 value;

  static Half From(float number) { return {static_cast<_Float16>(number)}; }
  float ToFloat() const { return value; }
};

// The upper half of a float.
struct BFloat16 {
  uint16_t bits;

  // Rounds to the nearest, and ties to even. That could carry a NaN over to infinity.
  static BFloat16 From(float number) {
    const auto wide = std::bit_cast<uint32_t>(number);
    const uint32_t rounded =
        std::isnan(number) ? wide | 0x400000 : wide + 0x7FFF + (wide >> 16 & 1);
    return {static_cast<uint16_t>(rounded >> 16)};
  }
  float ToFloat() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

template <typename T>
concept Complex = requires(T value) { value.imag(); };

template <typename To, typename From>
To Convert(From value) {
  if constexpr (Complex<From> && Complex<To>) {
    return static_cast<To>(value);
  } else if constexpr (Complex<From>) {
    return Convert<To>(value.real());
  } else if constexpr (Complex<To>) {
    return To(Convert<typename To::value_type>(value));
  } else if constexpr (std::is_class_v<From>) {
    return Convert<To>(value.ToFloat());
  } else if constexpr (std::is_class_v<To>) {
    return To::From(static_cast<float>(value));
  } else {
    // C++ leaves a float that an integer type cannot hold undefined.
    if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                  !std::is_same_v<To, bool>) {
      using Limits = std::numeric_limits<To>;
      if (std::isnan(value)) return 0;
      if (value <= static_cast<From>(Limits::min())) return Limits::min();
      if (value >= static_cast<From>(Limits::max())) return Limits::max();
    }
    return static_cast<To>(value);
  }
}

template <typename From, typename To>
void ConvertRange(const void* from, void* to, int64_t count) {
  const auto* __restrict in = static_cast<const From*>(from);
  auto* __restrict out = static_cast<To*>(to);
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number here.
  for (int64_t i = 0; i < count; ++i) out[i] = Convert<To>(in[i]);
}

template <typename Visitor>
void VisitPlain(DType dtype, const Visitor& visitor) {
  if (dtype == DType::kHalf) visitor.template operator()<Half>();
  if (dtype == DType::kBFloat16) visitor.template operator()<BFloat16>();
  if (dtype == DType::kComplex64) visitor.template operator()<std::complex<float>>();
  if (dtype == DType::kComplex128) visitor.template operator()<std::complex<double>>();
  VisitDType(ArithmeticTypes(), dtype, visitor);
}

}  // namespace

Converter FindConverter(DType from, DType to) {
  Converter found = nullptr;
  VisitPlain(from, [&]<typename From> {
    VisitPlain(to, [&]<typename To> { found = ConvertRange<From, To>; });
  });
  return found;
}

StatusOr<Tensor> ConvertTensor(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  const Converter convert = FindConverter(tensor.dtype(), dtype);
  if (convert == nullptr) return InvalidArgument("cannot convert ", tensor.dtype(), " to ", dtype);
  RUNNEL_ASSIGN_OR_RETURN(Tensor converted, AllocateTensor(dtype, tensor.shape()));
  convert(tensor.data(), MutableData(converted), tensor.num_elements());
  return converted;
}

StatusOr<Tensor> Tensor::ConvertTo(DType dtype) const { return ConvertTensor(*this, dtype); }

std::vector<int64_t> IntegersOf(const Tensor& tensor) {
  if (!IsInteger(tensor.dtype())) throw StatusError(Internal(tensor.dtype(), " is no integer"));
  std::vector<int64_t> integers(tensor.num_elements());
  FindConverter(tensor.dtype(), DType::kInt64)(tensor.data(), integers.data(),
                                               std::ssize(integers));
  return integers;
}

}  // namespace runnel
