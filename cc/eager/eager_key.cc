#include "runnel/cc/eager/eager_key.h"

#include <cstring>

#include "runnel/cc/graph/graph_access.h"

namespace runnel::internal {

EagerKey::EagerKey(std::string_view type, Arguments arguments, const Attrs& attrs) {
  Add(type);
  words_.push_back(std::ssize(arguments));
  for (const std::span<const Input> list : arguments) {
    words_.push_back(std::ssize(list));
    for (const Input& input : list) Add(input);
  }
  for (const auto& [name, value] : attrs) {
    Add(std::string_view(name));
    Add(value);
  }
}

void EagerKey::AddBytes(const void* data, size_t size) {
  words_.push_back(static_cast<int64_t>(size));
  const auto* bytes = static_cast<const unsigned char*>(data);
  for (size_t at = 0; at < size; at += sizeof(int64_t)) {
    int64_t word = 0;
    if (size - at >= sizeof(word)) {
      std::memcpy(&word, bytes + at, sizeof(word));
    } else {
      for (size_t i = at; i < size; ++i) word = word << 8 | bytes[i];
    }
    words_.push_back(word);
  }
}

void EagerKey::Add(const Shape& shape) {
  words_.push_back(shape.rank());
  for (const int64_t size : shape.dims()) words_.push_back(size);
}

void EagerKey::Add(const Input& input) {
  enum Kind : int64_t { kValue, kFlexible, kVariable };
  const auto add = [&](Kind kind, DType dtype, const Shape& shape) {
    words_.push_back(int64_t{shape.rank()} * 65536 + (kind << 8 | static_cast<int64_t>(dtype)));
    for (const int64_t size : shape.dims()) words_.push_back(size);
  };
  if (const Literal* literal = input.literal()) {
    return add(literal->is_flexible() ? kFlexible : kValue, literal->dtype(), literal->shape());
  }
  const ValueInfo& info = GraphAccess::EndpointOf(input.output()).info();
  add(input.is_variable() ? kVariable : kValue, info.dtype, info.shape);
  if (info.dtype == DType::kResource) add(kValue, info.handle.dtype, info.handle.shape);
}

// For a T, or a list of them.
template <typename T>
bool EagerKey::AddIf(const AttrValue& value) {
  std::span<const T> items;
  if (const T* one = value.As<T>()) {
    items = {one, 1};
  } else if (const auto* list = value.As<std::vector<T>>()) {
    items = *list;
  } else {
    return false;
  }
  words_.push_back(std::ssize(items));
  for (const T& item : items) {
    if constexpr (std::is_scalar_v<T>) {
      AddBytes(&item, sizeof(T));
    } else if constexpr (std::is_same_v<T, FunctionPtr>) {
      words_.push_back(reinterpret_cast<intptr_t>(item.get()));
    } else {
      Add(std::conditional_t<std::is_same_v<T, Shape>, const Shape&, std::string_view>(item));
    }
  }
  return true;
}

// A function or a tensor goes by its address, which the cached op keeps from being reused.
void EagerKey::Add(const AttrValue& value) {
  words_.push_back(static_cast<int64_t>(value.kind()));
  if (const bool* flag = value.As<bool>()) return words_.push_back(*flag);
  if (AddIf<int64_t>(value) || AddIf<DType>(value) || AddIf<std::string>(value) ||
      AddIf<float>(value) || AddIf<Shape>(value) || AddIf<FunctionPtr>(value))
    return;
  words_.push_back(reinterpret_cast<intptr_t>(value.As<Tensor>()));
}

}  // namespace runnel::internal
