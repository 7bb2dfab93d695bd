#include "runnel/core/framework/numpy_numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "runnel/core/framework/convert.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {
namespace {

using Texts = std::vector<std::string>;

// The most digits after the point.
constexpr int kPrecision = 8;

template <typename... Format>
std::string ToChars(auto number, Format... format) {
  std::array<char, 64> text;
  return {text.data(), std::to_chars(text.begin(), text.end(), number, format...).ptr};
}

double Parse(const std::string& text) {
  double number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

double RoundTo(DType dtype, double number) {
  double storage = 0;
  FindConverter(DType::kDouble, dtype)(&number, &storage, 1);
  FindConverter(dtype, DType::kDouble)(&storage, &number, 1);
  return number;
}

// The number with the fewest digits that is the same in that type.
double Shortest(DType dtype, double number) {
  if (dtype == DType::kDouble) return number;
  if (dtype == DType::kFloat)
    return Parse(ToChars(static_cast<float>(number), std::chars_format::scientific));
  for (int digits = 0; digits < kPrecision; ++digits) {
    const double shorter = Parse(ToChars(number, std::chars_format::scientific, digits));
    if (RoundTo(dtype, shorter) == number) return shorter;
  }
  return number;
}

// From here on, a type has no digits left for a fraction.
double LargestPositional(DType dtype, double for_double) {
  return dtype == DType::kDouble ? for_double : dtype == DType::kFloat ? 1e6 : 1e3;
}

struct Digits {
  explicit Digits(const std::string& text) {
    const size_t e = std::min(text.find('e'), text.size());
    const size_t point = std::min(text.find('.'), e);
    whole = text.substr(0, point);
    if (point < e) fraction = text.substr(point + 1, e - point - 1);
    exponent = text.substr(e);
  }

  std::string whole;
  std::string fraction;
  // As in "e+08", or empty.
  std::string exponent;
};

Digits FewestDigits(DType dtype, double number, std::chars_format format) {
  Digits digits(ToChars(Shortest(dtype, number), format));
  if (digits.fraction.size() <= kPrecision) return digits;
  digits = Digits(ToChars(number, format, kPrecision));
  digits.fraction.erase(digits.fraction.find_last_not_of('0') + 1);
  return digits;
}

std::string NotFinite(double number) {
  return std::isnan(number) ? "nan" : number < 0 ? "-inf" : "inf";
}

bool NeedsExponent(DType dtype, std::span<const double> numbers) {
  double smallest = INFINITY;
  double largest = 0;
  for (const double number : numbers) {
    if (number == 0 || !std::isfinite(number)) continue;
    smallest = std::min(smallest, std::abs(number));
    largest = std::max(largest, std::abs(number));
  }
  return largest >= LargestPositional(dtype, 1e8) || smallest < RoundTo(dtype, 1e-4) ||
         RoundTo(dtype, largest / smallest) > 1000;
}

// With their points aligned on the right; the caller aligns them on the left.
Texts Reals(DType dtype, std::span<const double> numbers) {
  const bool scientific = NeedsExponent(dtype, numbers);
  const auto format = scientific ? std::chars_format::scientific : std::chars_format::fixed;
  size_t fraction = 0;
  size_t exponent = 0;
  for (const double number : numbers) {
    if (!std::isfinite(number)) continue;
    const Digits digits = FewestDigits(dtype, number, format);
    fraction = std::max(fraction, digits.fraction.size());
    exponent = std::max(exponent, digits.exponent.size());
  }
  Texts texts;
  for (const double number : numbers) {
    if (!std::isfinite(number)) {
      texts.push_back(NotFinite(number));
      continue;
    }
    Digits digits = FewestDigits(dtype, number, format);
    if (scientific && digits.fraction.size() < fraction)
      digits = Digits(ToChars(number, format, static_cast<int>(fraction)));
    if (scientific)
      digits.exponent.insert(2, exponent - std::min(exponent, digits.exponent.size()), '0');
    digits.fraction.resize(fraction, ' ');
    texts.push_back(absl::StrCat(digits.whole, ".", digits.fraction, digits.exponent));
  }
  return texts;
}

template <typename T>
std::vector<T> ValuesAs(const Tensor& tensor) {
  std::vector<T> values(tensor.num_elements());
  FindConverter(tensor.dtype(), kDTypeOf<T>)(tensor.data(), values.data(), std::ssize(values));
  return values;
}

Texts Whole(const Tensor& numbers) {
  Texts texts;
  for (const int64_t number : ValuesAs<int64_t>(numbers)) {
    texts.push_back(numbers.dtype() == DType::kBool ? (number != 0 ? "True" : "False")
                    : numbers.dtype() == DType::kUInt64
                        ? absl::StrCat(static_cast<uint64_t>(number))
                        : absl::StrCat(number));
  }
  return texts;
}

Texts RightAligned(Texts texts, size_t width = 0) {
  for (const std::string& text : texts) width = std::max(width, text.size());
  for (std::string& text : texts) text.insert(0, width - text.size(), ' ');
  return texts;
}

// The real parts and the imaginary parts.
std::array<Tensor, 2> PartsOf(const Tensor& numbers) {
  const DType dtype = numbers.dtype() == DType::kComplex64 ? DType::kFloat : DType::kDouble;
  std::array<Tensor, 2> parts;
  for (Tensor& part : parts) part = *AllocateTensor(dtype, numbers.shape());
  const int64_t bytes = SizeOf(dtype);
  for (int64_t i = 0; i < 2 * numbers.num_elements(); ++i) {
    CopyElements(dtype, static_cast<const char*>(numbers.data()) + i * bytes,
                 static_cast<char*>(MutableData(parts[i % 2])) + i / 2 * bytes, 1);
  }
  return parts;
}

std::string Signed(const std::string& text) { return text.starts_with('-') ? text : "+" + text; }

Texts ComplexColumn(const Tensor& numbers) {
  const auto [real, imag] = PartsOf(numbers);
  Texts imaginary = Reals(imag.dtype(), ValuesAs<double>(imag));
  for (std::string& text : imaginary) {
    text = Signed(text);
    text.insert(text.find_last_not_of(' ') + 1, "j");
  }
  imaginary = RightAligned(std::move(imaginary));
  Texts texts = NumpyColumn(real);
  for (size_t i = 0; i < texts.size(); ++i) texts[i] += imaginary[i];
  return texts;
}

std::string ComplexScalar(const Tensor& number) {
  const auto text_of = [](const Tensor& part) {
    return std::string(absl::StripSuffix(NumpyScalar(part), ".0"));
  };
  const auto [real, imag] = PartsOf(number);
  if (text_of(real) == "0") return text_of(imag) + "j";
  return absl::StrCat("(", text_of(real), Signed(text_of(imag)), "j)");
}

}  // namespace

Texts NumpyColumn(const Tensor& numbers) {
  const DType dtype = numbers.dtype();
  if (IsComplex(dtype)) return ComplexColumn(numbers);
  return RightAligned(IsFloating(dtype) ? Reals(dtype, ValuesAs<double>(numbers)) : Whole(numbers),
                      dtype == DType::kBool ? std::string_view("False").size() : 0);
}

std::string NumpyScalar(const Tensor& number) {
  const DType dtype = number.dtype();
  if (IsComplex(dtype)) return ComplexScalar(number);
  if (!IsFloating(dtype)) return Whole(number)[0];
  const double value = ValuesAs<double>(number)[0];
  if (!std::isfinite(value)) return NotFinite(value);
  if (value != 0 && (std::abs(value) < 1e-4 || std::abs(value) >= LargestPositional(dtype, 1e16))) {
    return ToChars(Shortest(dtype, value), std::chars_format::scientific);
  }
  const Digits digits(ToChars(Shortest(dtype, value), std::chars_format::fixed));
  return absl::StrCat(digits.whole, ".", digits.fraction.empty() ? "0" : digits.fraction);
}

}  // namespace runnel
