#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runnel/core/base/status.h"
#include "runnel/core/framework/dtype.h"
#include "runnel/core/framework/shape.h"

namespace runnel {

namespace internal {
struct TensorAccess;
}

// Where a tensor's memory is.
enum class Device : int { kCpu = 0 };

// A dense, row-major array. Copies are cheap: they share their elements until one is written, so a
// tensor that was fed or fetched can be changed without changing a variable. As with a standard
// container, threads may read one Tensor together, and may each write their own copy.
class Tensor {
 public:
  // No value: the dtype is kInvalid.
  Tensor() = default;

  Tensor(const Tensor& other);
  Tensor& operator=(const Tensor& other);
  // What was moved from has no value.
  Tensor(Tensor&& other) noexcept;
  Tensor& operator=(Tensor&& other) noexcept;
  ~Tensor();

  // Zeros, false or empty strings.
  static StatusOr<Tensor> Zeros(DType dtype, const Shape& shape);

  // A copy of `values`, of which there must be as many as the shape holds.
  template <Element T>
  static StatusOr<Tensor> FromValues(const Shape& shape, std::span<const T> values) {
    return CopyOf(kDTypeOf<T>, shape, values.data(), static_cast<int64_t>(values.size()));
  }
  template <Element T>
  static StatusOr<Tensor> FromValues(const Shape& shape, std::initializer_list<T> values) {
    return FromValues(shape, std::span<const T>(values.begin(), values.size()));
  }

  // A tensor over the caller's memory, to feed without a copy. The memory must stay as it is until
  // the run returns. Runnel never writes it, and copies whatever it keeps or returns.
  template <Element T>
  static StatusOr<Tensor> Borrow(const Shape& shape, std::span<const T> values) {
    return ViewOf(kDTypeOf<T>, shape, values.data(), static_cast<int64_t>(values.size()));
  }

  template <Element T>
  static Tensor Scalar(const T& value) {
    return *CopyOf(kDTypeOf<T>, {}, &value, 1);
  }

  bool has_value() const { return dtype_ != DType::kInvalid; }
  DType dtype() const { return dtype_; }
  Device device() const { return device_; }
  const Shape& shape() const { return shape_; }
  int64_t num_elements() const { return num_elements_; }

  // The elements, or INVALID_ARGUMENT if they are not of type T. The span lasts as long as this
  // Tensor is neither written nor destroyed.
  template <Element T>
  StatusOr<std::span<const T>> values() const {
    RUNNEL_RETURN_IF_ERROR(ExpectDType(kDTypeOf<T>));
    return std::span(static_cast<const T*>(data_), num_elements_);
  }

  // The same, to write, after a copy if they are shared. Ask again after copying the Tensor.
  template <Element T>
  StatusOr<std::span<T>> mutable_values() {
    RUNNEL_RETURN_IF_ERROR(ExpectDType(kDTypeOf<T>));
    RUNNEL_RETURN_IF_ERROR(Unshare());
    return std::span(static_cast<T*>(data_), num_elements_);
  }

  // The only element, or INVALID_ARGUMENT if there is not exactly one, of type T.
  template <Element T>
  StatusOr<T> scalar() const {
    RUNNEL_RETURN_IF_ERROR(ExpectDType(kDTypeOf<T>));
    RUNNEL_RETURN_IF_ERROR(ExpectOneElement());
    return *static_cast<const T*>(data_);
  }

  // The numbers or bools in another type, as the op Cast gives them. It is also the way to and from
  // half and bfloat16, which have no C++ type.
  StatusOr<Tensor> ConvertTo(DType dtype) const;

  // The first element, untyped.
  const void* data() const { return data_; }

  // "runnel.Tensor([1. 2.], shape=(2,), dtype=float32)", with the values as NumPy prints them.
  std::string ToString() const;
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Tensor& tensor) {
    sink.Append(tensor.ToString());
  }

 private:
  friend struct internal::TensorAccess;

  static StatusOr<Tensor> ViewOf(DType dtype, const Shape& shape, const void* values,
                                 int64_t count);
  static StatusOr<Tensor> CopyOf(DType dtype, const Shape& shape, const void* values,
                                 int64_t count);
  Status ExpectDType(DType wanted) const;
  Status ExpectOneElement() const;
  Status Unshare();

  DType dtype_ = DType::kInvalid;
  Device device_ = Device::kCpu;
  Shape shape_;
  int64_t num_elements_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<void> owner_;  // Null if the memory is borrowed, as from a run's arena.
};

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace runnel
