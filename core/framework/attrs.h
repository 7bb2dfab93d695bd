// The attributes of a node: named values that are fixed when the graph is built.

#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runnel/core/framework/dtype.h"
#include "runnel/core/framework/shape.h"
#include "runnel/core/framework/tensor.h"

namespace runnel {

struct FunctionBody;

enum class AttrKind : int {
  kBool,
  kInt,
  kFloat,
  kString,
  kType,
  kShape,
  kTensor,
  kFunction,
  kIntList,
  kFloatList,
  kStringList,
  kTypeList,
  kShapeList,
  kFunctionList,
};

namespace internal {

template <typename T, typename... Types>
constexpr int IndexAmong() {
  int index = 0;
  return ((std::same_as<T, Types> || (++index, false)) || ...) ? index : -1;
}

// In the order of AttrKind.
template <typename T>
inline constexpr int kAttrIndex =
    IndexAmong<T, bool, int64_t, float, std::string, DType, Shape, Tensor,
               std::shared_ptr<const FunctionBody>, std::vector<int64_t>, std::vector<float>,
               std::vector<std::string>, std::vector<DType>, std::vector<Shape>,
               std::vector<std::shared_ptr<const FunctionBody>>>();

}  // namespace internal

// bool, int64_t, float, std::string, DType, Shape, Tensor, or a std::vector of int64_t, float,
// std::string, DType or Shape.
template <typename T>
concept AttrType = internal::kAttrIndex<T> >= 0;

// One immutable value of any AttrType. Cheap to copy.
class AttrValue {
 public:
  template <AttrType T>
  AttrValue(const T& value) : kind_(KindOf<T>()), value_(Share(value)) {}
  AttrValue(int value) : AttrValue(int64_t{value}) {}
  AttrValue(double value) : AttrValue(static_cast<float>(value)) {}
  AttrValue(const char* value) : AttrValue(std::string(value)) {}

  template <AttrType T>
  static constexpr AttrKind KindOf() {
    return static_cast<AttrKind>(internal::kAttrIndex<T>);
  }

  AttrKind kind() const { return kind_; }

  // Null if the value is of another type.
  template <AttrType T>
  const T* As() const {
    return kind_ == KindOf<T>() ? static_cast<const T*>(value_.get()) : nullptr;
  }

 private:
  // Compiled once for each type, instead of in every file that sets an attribute.
  template <AttrType T>
  static std::shared_ptr<const void> Share(const T& value);

  AttrKind kind_;
  std::shared_ptr<const void> value_;
};

class Attrs {
 public:
  using Entry = std::pair<std::string, AttrValue>;

  Attrs();
  Attrs(std::initializer_list<std::pair<std::string_view, AttrValue>> entries);
  Attrs(const Attrs&);
  Attrs(Attrs&&) noexcept;
  Attrs& operator=(const Attrs&);
  Attrs& operator=(Attrs&&) noexcept;
  ~Attrs();

  void Set(std::string_view name, AttrValue value);

  // Null if absent.
  const AttrValue* Find(std::string_view name) const;

  // For shape functions, kernels and gradients, which see every attribute that the op declares.
  // Asking for another, or for the wrong type, fails the node with an error that says so.
  template <AttrType T>
  const T& Get(std::string_view name) const {
    return *Require(name, AttrValue::KindOf<T>()).template As<T>();
  }

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  const AttrValue& Require(std::string_view name, AttrKind kind) const;

  std::vector<Entry> entries_;
};

// "int" or "list(type)", for example.
std::string_view AttrKindName(AttrKind kind);

}  // namespace runnel
