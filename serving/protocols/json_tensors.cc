#include "runnel/serving/protocols/json_tensors.h"

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <charconv>
#include <cmath>
#include <limits>

#include <absl/strings/escaping.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel::serving::internal {
namespace {

Shape ShapeOfFirsts(const json::value* value, Shape shape) {
  while (value != nullptr && value->is_array()) {
    shape.Append(std::ssize(value->get_array()));
    value = value->get_array().if_contains(0);
  }
  return shape;
}

bool Collect(const json::value& value, std::span<const int64_t> dims,
             std::vector<const json::value*>& elements) {
  if (dims.empty()) {
    elements.push_back(&value);
    return !value.is_array();
  }
  const json::array* const items = value.if_array();
  return items != nullptr && std::ssize(*items) == dims[0] &&
         std::ranges::all_of(*items, [&](const json::value& item) {
           return Collect(item, dims.subspan(1), elements);
         });
}

StatusOr<NestedLists> Flatten(std::span<const json::value* const> rows, const Shape& outer) {
  NestedLists lists = {ShapeOfFirsts(rows.empty() ? nullptr : rows[0], outer), {}};
  RUNNEL_RETURN_IF_ERROR(ValidateShape(lists.shape));
  // Only a hint: the lists may yet turn out ragged.
  lists.elements.reserve(std::min<int64_t>(lists.shape.num_elements(), 4096));
  for (const json::value* row : rows) {
    if (Collect(*row, lists.shape.dims().subspan(outer.rank()), lists.elements)) continue;
    return InvalidArgument("its lists are ragged: the first ones give the shape ", lists.shape);
  }
  return lists;
}

template <typename T>
bool ReadElement(const json::value& value, bool is_cell, T& element) {
  if constexpr (std::is_same_v<T, bool>) {
    element = value.is_bool() && value.get_bool();
    return value.is_bool();
  } else if constexpr (std::is_floating_point_v<T>) {
    if (!value.is_number()) {
      element = value.is_bool() ? static_cast<T>(value.get_bool()) : NAN;
      return is_cell && (value.is_bool() || value.is_null());
    }
    const double number = value.is_double() ? value.get_double() : value.to_number<double>();
    element = static_cast<T>(number);
    return std::isinf(number) || !std::isinf(element);
  } else {
    if (value.is_uint64() && std::in_range<T>(value.get_uint64())) {
      element = static_cast<T>(value.get_uint64());
      return true;
    }
    // Beyond that, a double may not be the integer that was written.
    const bool is_whole = value.is_double() && std::abs(value.get_double()) < 0x1p53 &&
                          value.get_double() == std::trunc(value.get_double());
    if (!value.is_int64() && !is_whole) return false;
    const auto integer = is_whole ? static_cast<int64_t>(value.get_double()) : value.get_int64();
    element = static_cast<T>(integer);
    return std::in_range<T>(integer);
  }
}

template <typename T>
void AppendNumber(T number, std::string& out) {
  if constexpr (std::is_floating_point_v<T>) {
    if (!std::isfinite(number)) {
      out += std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
      return;
    }
  }
  char digits[32];
  const std::string_view text(digits, std::to_chars(digits, std::end(digits), number).ptr);
  out += text;
  // Or a client would make integers of them.
  if (std::is_floating_point_v<T> && text.find_first_of(".e") == std::string_view::npos)
    out += ".0";
}

StatusOr<std::string> CellText(const json::value& value) {
  if (value.is_null()) return "";
  if (!value.is_double())
    return value.is_number() || value.is_bool() ? Dump(value) : BytesOf(value);
  if (std::isnan(value.get_double())) return "";
  char digits[400];
  return std::string(
      digits,
      std::to_chars(digits, std::end(digits), value.get_double(), std::chars_format::fixed).ptr);
}

bool IsNarrowFloat(DType dtype) { return dtype == DType::kHalf || dtype == DType::kBFloat16; }

}  // namespace

StatusOr<NestedLists> NestedLists::Of(const json::value& value) {
  return Flatten(std::array{&value}, {});
}

StatusOr<NestedLists> NestedLists::OfRows(std::span<const json::value* const> rows) {
  return Flatten(rows, {std::ssize(rows)});
}

bool IsBase64(const json::value& value) {
  const json::object* const object = value.if_object();
  return object != nullptr && object->size() == 1 && object->begin()->key() == "b64" &&
         object->begin()->value().is_string();
}

StatusOr<std::string> BytesOf(const json::value& value) {
  if (value.is_string()) return std::string(value.get_string());
  if (!IsBase64(value)) return InvalidArgument(Describe(value), " is not a string");
  std::string bytes;
  if (absl::Base64Unescape(value.get_object().begin()->value().get_string(), &bytes)) return bytes;
  return InvalidArgument("a 'b64' string is not Base64");
}

StatusOr<Tensor> NestedLists::ToTensor(DType dtype, bool is_cell) const {
  if (IsNarrowFloat(dtype)) {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor wide, ToTensor(DType::kFloat, is_cell));
    return wide.ConvertTo(dtype);
  }
  if (dtype == DType::kString) {
    RUNNEL_ASSIGN_OR_RETURN(Tensor texts, Tensor::Zeros(dtype, shape));
    for (auto* next = static_cast<std::string*>(MutableData(texts)); const auto* each : elements) {
      RUNNEL_ASSIGN_OR_RETURN(*next++, is_cell ? CellText(*each) : BytesOf(*each));
    }
    return texts;
  }
  StatusOr<Tensor> result = Tensor();
  const bool is_known = VisitDType(ArithmeticTypes(), dtype, [&]<typename T>() {
    result = AllocateTensor(dtype, shape);
    for (size_t i = 0; result.ok() && i < elements.size(); ++i) {
      if (!ReadElement(*elements[i], is_cell, static_cast<T*>(MutableData(*result))[i]))
        result = InvalidArgument("element ", i, ", ", Describe(*elements[i]), ", is no ", dtype);
    }
  });
  return is_known ? result : InvalidArgument("JSON cannot hold ", dtype);
}

StatusOr<ElementWriter> ElementWriter::For(const Tensor& tensor, Strings strings) {
  if (IsNarrowFloat(tensor.dtype())) {
    RUNNEL_ASSIGN_OR_RETURN(Tensor wide, tensor.ConvertTo(DType::kFloat));
    return ElementWriter(std::move(wide), strings);
  }
  // With no element, a shape could still ask for any number of empty lists.
  int64_t lists = 1;
  for (const int64_t size : tensor.shape().dims()) lists *= std::max<int64_t>(size, 1);
  if (tensor.num_elements() == 0 && lists > (1 << 24))
    return InvalidArgument("JSON cannot hold the shape ", tensor.shape());
  if (tensor.dtype() != DType::kString) {
    if (!VisitDType(ArithmeticTypes(), tensor.dtype(), []<typename>() {}))
      return InvalidArgument("JSON cannot hold ", tensor.dtype());
  } else if (strings == Strings::kText &&
             !std::ranges::all_of(*tensor.values<std::string>(), IsUtf8)) {
    return InvalidArgument("JSON cannot hold bytes that are not UTF-8; ask for binary_data");
  }
  return ElementWriter(tensor, strings);
}

void ElementWriter::WriteElement(int64_t index, std::string& out) const {
  if (tensor_.dtype() == DType::kString) {
    const std::string& text = static_cast<const std::string*>(tensor_.data())[index];
    if (strings_ == Strings::kText || (strings_ != Strings::kBase64 && IsUtf8(text))) {
      out += json::serialize(json::string_view(text));
    } else {
      absl::StrAppend(&out, R"({"b64":")", absl::Base64Escape(text), R"("})");
    }
    return;
  }
  VisitDType(ArithmeticTypes(), tensor_.dtype(), [&]<typename T>() {
    const T element = static_cast<const T*>(tensor_.data())[index];
    if constexpr (std::is_same_v<T, bool>) {
      out += element ? "true" : "false";
    } else {
      AppendNumber(element, out);
    }
  });
}

void ElementWriter::Write(std::span<const int64_t> dims, int64_t first, std::string& out) const {
  if (dims.empty()) return WriteElement(first, out);
  int64_t stride = 1;
  for (const int64_t size : dims.subspan(1)) stride *= size;
  out += '[';
  for (int64_t i = 0; i < dims[0]; ++i) {
    if (i > 0) out += ',';
    Write(dims.subspan(1), first + i * stride, out);
  }
  out += ']';
}

void AppendFloat(float number, std::string& out) { AppendNumber(number, out); }

}  // namespace runnel::serving::internal
