// The values of a template, which behave as Python's do. Errors here are thrown as StatusError, and
// ChatTemplate catches them.

#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "runnel/core/base/errors.h"

namespace runnel::text::jinja {

// Of values, and of the syntax that makes them.
inline constexpr int kMaxNesting = 100;

[[noreturn]] void Fail(const Status& error);

template <typename... Pieces>
[[noreturn]] void Refuse(const Pieces&... what) {
  Fail(Unimplemented(what..., " is not supported"));
}

struct List;
class Dict;
struct Node;

struct Undefined {};
struct None {};

struct String {
  std::shared_ptr<const std::string> text;
  // What the filter `safe` gives. Jinja would escape HTML in whatever is added to it.
  bool is_markup = false;
};

// A macro, or else something built in.
struct Function {
  const Node* macro = nullptr;
};

struct Value
    : std::variant<Undefined, None, bool, int64_t, double, String, const List*, Dict*, Function> {
  using variant::variant;

  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(*this);
  }
  bool is_integer() const { return is<int64_t>() || is<bool>(); }
  bool is_number() const { return is_integer() || is<double>(); }
  // Null unless it is a dictionary that came from JSON or from braces.
  const Dict* mapping() const;
  std::string_view type_name() const;

  // Each fails for another type.
  int64_t integer() const;
  double number() const;
  std::string_view text() const;

  bool IsTrue() const;
};

struct List {
  // A view is a range, or a dictionary's keys, values or items. A generator is what the filters
  // that select or map give.
  enum Kind { kList, kTuple, kView, kGenerator };

  std::vector<Value> items;
  Kind kind = kList;
};

// Its keys are strings, in the order of their first insertion.
class Dict {
 public:
  enum Kind { kMapping, kNamespace, kLoop };

  explicit Dict(Kind kind = kMapping) : kind_(kind) {}

  const Value* Find(std::string_view key) const;
  // Whether the key is new.
  bool Set(std::string_view key, Value value);

  Kind kind() const { return kind_; }
  const std::vector<std::pair<std::string, Value>>& items() const { return items_; }

 private:
  Kind kind_;
  std::vector<std::pair<std::string, Value>> items_;
  absl::flat_hash_map<std::string, size_t> places_;
};

// Owns the lists and dictionaries of one rendering, so that neither cycles nor depth hinder freeing
// them. One budget bounds time and memory: each byte made or scanned costs 1, and a step costs 32.
class Heap {
 public:
  static constexpr size_t kStep = 32;

  explicit Heap(size_t budget) : budget_(budget) {}

  void Spend(size_t count, size_t each = 1);
  void Append(std::string_view piece, std::string& text);

  Value NewString(std::string text);
  Value NewString(std::string_view text) { return NewString(std::string(text)); }
  Value NewList(std::vector<Value> items, List::Kind kind = List::kList);
  Dict* NewDict(Dict::Kind kind = Dict::kMapping);
  void Set(Dict& dict, std::string_view key, Value value);

  // What a loop over it visits: items, keys or characters.
  const std::vector<Value>& ItemsOf(const Value& value);

 private:
  size_t budget_;
  std::deque<List> lists_;
  std::deque<Dict> dicts_;
};

}  // namespace runnel::text::jinja
