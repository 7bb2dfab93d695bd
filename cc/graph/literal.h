// Constants that are written in C++, and the types that they can take.

#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "runnel/core/base/status.h"
#include "runnel/core/framework/tensor.h"

namespace runnel {

// A value written in the program: a Tensor, a number, a bool, a string, a std::vector of them, or
// nested braces such as {{1, 2}, {3, 4}}.
//
// Numbers take the type that their place asks for, if that loses nothing but floating-point
// precision: an integer can become any type that holds it, and a floating-point number any
// floating-point type. Where nothing asks, they are float, int32, or int64 if written as such.
// A Tensor keeps its type.
class Literal {
 public:
  // An empty vector.
  Literal();
  Literal(const Tensor& tensor);
  // Passes the error on.
  Literal(const StatusOr<Tensor>& tensor);
  Literal(const std::string& text);
  Literal(const char* text);
  Literal(std::initializer_list<Literal> items);

  template <typename T>
    requires std::is_arithmetic_v<T>
  Literal(T number) : Literal(StorageOf<T>(), Shape(), &number) {}

  template <Element T>
    requires(!std::same_as<T, bool>)
  Literal(const std::vector<T>& values)
      : Literal(kDTypeOf<T>, Shape({std::ssize(values)}), values.data()) {}

  Literal(const Literal&);
  Literal& operator=(const Literal&);
  ~Literal();

  // The type that it has if nothing asks for another; kInvalid if it holds an error.
  DType dtype() const { return natural_dtype_; }
  // Whether it can take another.
  bool is_flexible() const { return flexible_; }
  const Shape& shape() const { return value_.shape(); }

  // Fails if the value does not fit `dtype`, or if the braces were ragged.
  StatusOr<Tensor> ToTensor(DType dtype) const;

 private:
  template <typename T>
  static constexpr DType StorageOf() {
    if constexpr (std::is_integral_v<T> && !Element<T>) {  // char and long long.
      return sizeof(T) == 1 ? DType::kInt8 : std::is_signed_v<T> ? DType::kInt64 : DType::kUInt64;
    } else {
      return kDTypeOf<T>;
    }
  }

  Literal(DType storage, const Shape& shape, const void* values);

  Status status_;
  Tensor value_;
  DType natural_dtype_ = DType::kInvalid;
  bool flexible_ = false;
};

}  // namespace runnel
