#include "runnel/core/framework/tensor_text.h"

#include <array>
#include <charconv>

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
  } else if (dtype == DType::kUInt64) {
    AppendAs<uint64_t>(dtype, element, text);
  } else if (IsInteger(dtype)) {
    AppendAs<int64_t>(dtype, element, text);
  } else {
    absl::StrAppend(&text, "<", dtype, ">");
  }
}

void AppendSlice(DType dtype, const Shape& shape, const char* data, int64_t edge,
                 std::string& text) {
  if (shape.rank() == 0) return AppendElement(dtype, data, text);
  const Shape inner = SubShape(shape, 1, shape.rank());
  const int64_t size = shape.dim(0);
  text += '[';
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0) text += ' ';
    if (i == edge && size > 2 * edge) {
      text += "...";
      i = size - edge - 1;
    } else {
      AppendSlice(dtype, inner, data + i * inner.num_elements() * SizeOf(dtype), edge, text);
    }
  }
  text += ']';
}

}  // namespace

std::string TensorText(const Tensor& tensor, int64_t edge) {
  if (tensor.num_elements() == 0) return "[]";
  std::string text;
  AppendSlice(tensor.dtype(), tensor.shape(), static_cast<const char*>(tensor.data()), edge, text);
  return text;
}

}  // namespace runnel
