// The key under which an eager Scope caches a prepared op.

#pragma once

#include <string_view>

#include "absl/container/inlined_vector.h"
#include "runnel/cc/graph/bind_attrs.h"

namespace runnel::internal {

// Everything about an eager call that decides which kernel runs it: the op, the attributes that
// were given, and the kinds, types and shapes of the inputs, which must be ok.
class EagerKey {
 public:
  EagerKey(std::string_view type, Arguments arguments, const Attrs& attrs);

  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(int64_t)};
  }

 private:
  void AddBytes(const void* data, size_t size);
  void Add(std::string_view text) { AddBytes(text.data(), text.size()); }
  void Add(const Shape& shape);
  void Add(const Input& input);
  void Add(const AttrValue& value);

  template <typename T>
  bool AddIf(const AttrValue& value);

  absl::InlinedVector<int64_t, 64> words_;
};

}  // namespace runnel::internal
