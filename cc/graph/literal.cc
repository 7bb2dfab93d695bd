#include "runnel/cc/graph/literal.h"

#include <utility>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {
namespace {

bool IsNumber(DType dtype) { return IsFloating(dtype) || IsInteger(dtype); }

// A long double holds every 64-bit integer and every double exactly.
std::vector<long double> NumbersOf(const Tensor& tensor) {
  std::vector<long double> numbers;
  VisitDType(ArithmeticTypes(), tensor.dtype(), [&]<typename T> {
    const std::span<const T> values = *tensor.values<T>();
    numbers.assign(values.begin(), values.end());
  });
  return numbers;
}

StatusOr<Tensor> ConvertNumbers(const Tensor& source, DType dtype) {
  if (IsFloating(dtype)) return source.ConvertTo(dtype);
  RUNNEL_ASSIGN_OR_RETURN(Tensor result, AllocateTensor(dtype, source.shape()));
  Status status;
  VisitDType(ArithmeticTypes(), dtype, [&]<typename T> {
    T* out = static_cast<T*>(MutableData(result));
    for (const long double number : NumbersOf(source)) {
      if (number < std::numeric_limits<T>::lowest() || number > std::numeric_limits<T>::max()) {
        status = InvalidArgument(static_cast<double>(number), " does not fit in ", dtype);
        return;
      }
      *out++ = static_cast<T>(number);
    }
  });

  RUNNEL_RETURN_IF_ERROR(status);
  return result;
}

DType NaturalDTypeOf(DType storage) {
  if (IsFloating(storage)) return DType::kFloat;
  if (!IsInteger(storage)) return storage;
  return SizeOf(storage) < 8 ? DType::kInt32 : DType::kInt64;
}

// A type that holds the values of both, if there is one.
DType CommonStorage(DType a, DType b) {
  if (a == b || !IsNumber(a) || !IsNumber(b)) return a;
  return IsFloating(a) || IsFloating(b) ? DType::kDouble : DType::kInt64;
}

}  // namespace

Literal::Literal() : Literal(DType::kInt32, {0}, nullptr) {}
Literal::Literal(const std::string& text) : Literal(DType::kString, {}, &text) {}
Literal::Literal(const char* text) : Literal(std::string(text == nullptr ? "" : text)) {}
Literal::Literal(const Literal&) = default;
Literal& Literal::operator=(const Literal&) = default;
Literal::~Literal() = default;

Literal::Literal(const Tensor& tensor) : value_(tensor), natural_dtype_(tensor.dtype()) {
  if (!tensor.has_value()) status_ = InvalidArgument("the Tensor has no value");
}

Literal::Literal(const StatusOr<Tensor>& tensor) : Literal(tensor.ok() ? *tensor : Tensor()) {
  if (!tensor.ok()) status_ = tensor.status();
}

Literal::Literal(DType storage, const Shape& shape, const void* values)
    : Literal(AllocateTensor(storage, shape)) {
  if (!status_.ok()) return;
  CopyElements(storage, values, MutableData(value_), value_.num_elements());
  natural_dtype_ = NaturalDTypeOf(storage);
  flexible_ = true;
}

Literal::Literal(std::initializer_list<Literal> items) : Literal() {
  if (items.size() == 0) return;
  const Literal& first = *items.begin();
  DType storage = first.value_.dtype();
  for (const Literal& item : items) {
    storage = CommonStorage(storage, item.value_.dtype());
    flexible_ &= item.flexible_;
  }
  natural_dtype_ = flexible_ ? NaturalDTypeOf(storage) : storage;
  status_ = [&]() -> Status {
    for (const Literal& item : items) RUNNEL_RETURN_IF_ERROR(item.status_);
    const Shape& item_shape = first.value_.shape();
    RUNNEL_ASSIGN_OR_RETURN(value_,
                            AllocateTensor(storage, InsertDim(item_shape, 0, std::ssize(items))));
    char* out = static_cast<char*>(MutableData(value_));
    for (const Literal& item : items) {
      RUNNEL_ASSIGN_OR_RETURN(const Tensor part, item.ToTensor(storage));
      if (part.shape() != item_shape) {
        return InvalidArgument("the items of a literal must have one shape, but have ", item_shape,
                               " and ", part.shape());
      }
      CopyElements(storage, part.data(), out, part.num_elements());
      out += ByteSize(part);
    }
    return OkStatus();
  }();
  if (!status_.ok()) natural_dtype_ = DType::kInvalid;
}

StatusOr<Tensor> Literal::ToTensor(DType dtype) const {
  RUNNEL_RETURN_IF_ERROR(status_);
  const DType storage = value_.dtype();
  if (storage == dtype) return value_;
  if (flexible_ && value_.num_elements() == 0) return Tensor::Zeros(dtype, value_.shape());
  if (flexible_ && IsComplex(dtype) && (IsNumber(storage) || IsComplex(storage)))
    return value_.ConvertTo(dtype);
  if (flexible_ && IsNumber(storage) &&
      (IsFloating(dtype) || (IsInteger(dtype) && IsInteger(storage)))) {
    return ConvertNumbers(value_, dtype);
  }
  return InvalidArgument("expected ", dtype, ", but got ", natural_dtype_);
}

}  // namespace runnel
