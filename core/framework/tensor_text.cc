#include "runnel/core/framework/tensor_text.h"

#include <array>
#include <charconv>
#include <limits>

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include "runnel/core/framework/convert.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel {
namespace {

template <typename T>
void AppendAs(DType dtype, const void* element, std::string& text) {
  T number;
  FindConverter(dtype, kDTypeOf<T>)(element, &number, 1);
  std::array<char, 32> digits;
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

void AppendElement(DType dtype, const void* element, std::string& text) {
  if (dtype == DType::kString) {
    const auto& value = *static_cast<const std::string*>(element);
    absl::StrAppend(&text, "\"", absl::Utf8SafeCHexEscape(value), "\"");
  } else if (dtype == DType::kBool) {
    text += *static_cast<const bool*>(element) ? "true" : "false";
  } else if (dtype == DType::kDouble) {
    AppendAs<double>(dtype, element, text);
  } else if (IsFloating(dtype)) {
    AppendAs<float>(dtype, element, text);
  } else if (IsComplex(dtype)) {
    const DType part = dtype == DType::kComplex64 ? DType::kFloat : DType::kDouble;
    AppendElement(part, element, text += '(');
    AppendElement(part, static_cast<const char*>(element) + SizeOf(part), text += ',');
    text += ')';
  } else if (dtype == DType::kUInt64) {
    AppendAs<uint64_t>(dtype, element, text);
  } else if (IsInteger(dtype)) {
    AppendAs<int64_t>(dtype, element, text);
  } else {
    absl::StrAppend(&text, "<", dtype, ">");
  }
}

// With the digits that T always keeps, or with all of them if those would lose the value.
template <typename T>
void AppendRoundedAs(DType dtype, const void* element, std::string& text) {
  T number;
  FindConverter(dtype, kDTypeOf<T>)(element, &number, 1);
  std::array<char, 32> digits;
  const auto write = [&](int precision) {
    return std::to_chars(digits.data(), digits.data() + digits.size(), number,
                         std::chars_format::general, precision)
        .ptr;
  };
  char* end = write(std::numeric_limits<T>::digits10);
  T read = 0;
  std::from_chars(digits.data(), end, read);
  if (read != number) end = write(std::numeric_limits<T>::max_digits10);
  text.append(digits.data(), end);
}

void AppendTensorFlowElement(DType dtype, const void* element, std::string& text) {
  if (dtype == DType::kString) {
    const auto& value = *static_cast<const std::string*>(element);
    absl::StrAppend(&text, "\"", absl::Utf8SafeCEscape(value), "\"");
  } else if (dtype == DType::kBool) {
    text += *static_cast<const bool*>(element) ? '1' : '0';
  } else if (dtype == DType::kDouble) {
    AppendRoundedAs<double>(dtype, element, text);
  } else if (IsFloating(dtype)) {
    AppendRoundedAs<float>(dtype, element, text);
  } else {
    AppendElement(dtype, element, text);
  }
}

struct Style {
  void (*append_element)(DType dtype, const void* element, std::string& text);
  bool has_row_on_each_line;
  int64_t edge;
};

// `depth` is the number of brackets that are open.
void AppendSlice(DType dtype, const Shape& shape, const char* data, const Style& style, int depth,
                 std::string& text) {
  if (shape.rank() == 0) return style.append_element(dtype, data, text);
  const int64_t edge = style.edge;
  const Shape inner = SubShape(shape, 1, shape.rank());
  const int64_t size = shape.dim(0);
  text += '[';
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0 && style.has_row_on_each_line && inner.rank() > 0) {
      text.append(inner.rank(), '\n').append(depth + 1, ' ');
    } else if (i > 0) {
      text += ' ';
    }
    if (i == edge && size > 2 * edge) {
      text += "...";
      i = size - edge - 1;
    } else {
      AppendSlice(dtype, inner, data + i * inner.num_elements() * SizeOf(dtype), style, depth + 1,
                  text);
    }
  }
  text += ']';
}

std::string TextIn(const Style& style, const Tensor& tensor) {
  if (tensor.num_elements() == 0) return "[]";
  std::string text;
  AppendSlice(tensor.dtype(), tensor.shape(), static_cast<const char*>(tensor.data()), style, 0,
              text);
  return text;
}

}  // namespace

std::string TensorText(const Tensor& tensor, int64_t edge) {
  return TextIn({AppendElement, false, edge}, tensor);
}

std::string TensorFlowText(const Tensor& tensor, int64_t edge) {
  return TextIn({AppendTensorFlowElement, true, edge}, tensor);
}

}  // namespace runnel
