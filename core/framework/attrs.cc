#include "runnel/core/framework/attrs.h"

#include <array>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel {

template <AttrType T>
std::shared_ptr<const void> AttrValue::Share(const T& value) {
  if constexpr (std::is_same_v<T, Tensor>) {
    if (value.has_value()) return std::make_shared<T>(*Retain(value));
  }
  if constexpr (std::is_same_v<T, bool>) {
    // An eager op sets its attributes on every call. These need no allocation and no count.
    static constexpr std::array kBools = {false, true};
    return {std::shared_ptr<const void>(), &kBools[value]};
  }
  return std::make_shared<T>(value);
}

template std::shared_ptr<const void> AttrValue::Share(const bool&);
template std::shared_ptr<const void> AttrValue::Share(const int64_t&);
template std::shared_ptr<const void> AttrValue::Share(const float&);
template std::shared_ptr<const void> AttrValue::Share(const std::string&);
template std::shared_ptr<const void> AttrValue::Share(const DType&);
template std::shared_ptr<const void> AttrValue::Share(const Shape&);
template std::shared_ptr<const void> AttrValue::Share(const Tensor&);
template std::shared_ptr<const void> AttrValue::Share(const std::shared_ptr<const FunctionBody>&);
template std::shared_ptr<const void> AttrValue::Share(const std::vector<int64_t>&);
template std::shared_ptr<const void> AttrValue::Share(const std::vector<float>&);
template std::shared_ptr<const void> AttrValue::Share(const std::vector<std::string>&);
template std::shared_ptr<const void> AttrValue::Share(const std::vector<DType>&);
template std::shared_ptr<const void> AttrValue::Share(const std::vector<Shape>&);
template std::shared_ptr<const void> AttrValue::Share(
    const std::vector<std::shared_ptr<const FunctionBody>>&);

Attrs::Attrs() = default;
Attrs::Attrs(const Attrs&) = default;
Attrs::Attrs(Attrs&&) noexcept = default;
Attrs& Attrs::operator=(const Attrs&) = default;
Attrs& Attrs::operator=(Attrs&&) noexcept = default;
Attrs::~Attrs() = default;

Attrs::Attrs(std::initializer_list<std::pair<std::string_view, AttrValue>> entries) {
  entries_.reserve(entries.size());
  for (const auto& [name, value] : entries) Set(name, value);
}

void Attrs::Set(std::string_view name, AttrValue value) {
  for (Entry& entry : entries_) {
    if (entry.first != name) continue;
    entry.second = std::move(value);
    return;
  }
  entries_.emplace_back(name, std::move(value));
}

const AttrValue* Attrs::Find(std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.first == name) return &entry.second;
  }
  return nullptr;
}

const AttrValue& Attrs::Require(std::string_view name, AttrKind kind) const {
  const AttrValue* value = Find(name);
  if (value == nullptr || value->kind() != kind) {
    throw StatusError(
        Internal("the op has no attribute '", name, "' of kind ", AttrKindName(kind)));
  }
  return *value;
}

std::string_view AttrKindName(AttrKind kind) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"bool", "int", "float", "string", "type", "shape", "tensor", "func", "list(int)",
       "list(float)", "list(string)", "list(type)", "list(shape)", "list(func)"});
  return kNames.at(static_cast<size_t>(kind));
}

}  // namespace runnel
