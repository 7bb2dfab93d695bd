// Typed access to an untrusted JSON document. A value that is missing or of the wrong type reads as
// empty, and the document keeps the first such error, with the path to it.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "runnel/core/base/status.h"

namespace runnel::text::tokenizers {

class JsonDocument;

// Valid while its document lives.
class JsonView {
 public:
  // False for null too.
  bool exists() const;
  bool is_array() const;
  bool is_string() const;

  JsonView operator[](std::string_view key) const;
  std::vector<JsonView> Elements() const;
  // The elements of an array of two.
  std::pair<JsonView, JsonView> Pair() const;
  std::vector<std::pair<std::string_view, JsonView>> Members() const;

  bool Bool() const;
  bool Bool(bool otherwise) const { return exists() ? Bool() : otherwise; }
  double Number() const;
  // An integer from 0 to 2^30.
  int32_t Index() const;
  std::string_view String() const;
  std::string_view String(std::string_view otherwise) const {
    return exists() ? String() : otherwise;
  }
  // A string of one character.
  std::string_view Character() const;
  // The position of this string among `names`.
  int OneOf(std::initializer_list<std::string_view> names) const;

  // Refuses any member but these and "type".
  void AllowOnly(std::initializer_list<std::string_view> keys) const;
  // Refuses this string, which names something that is not supported.
  void Refuse() const;
  void Fail(const Status& error) const;
  // Whether the whole document has no error so far.
  bool ok() const;

 private:
  friend class JsonDocument;

  JsonView(JsonDocument* document, const nlohmann::json* value, std::string_view missing_key = {})
      : document_(document), value_(value), missing_key_(missing_key) {}
  bool Expect(bool holds, std::string_view what) const;

  JsonDocument* document_;
  // If the key is not empty, `value_` is the object that lacks it.
  const nlohmann::json* value_;
  std::string_view missing_key_;
};

class JsonDocument {
 public:
  explicit JsonDocument(std::string_view text);
  ~JsonDocument();

  JsonView root() { return {this, root_.get()}; }
  const Status& status() const { return status_; }

 private:
  friend class JsonView;

  std::unique_ptr<nlohmann::json> root_;
  Status status_;
};

// Refuses deep nesting before a parser spends memory on it.
Status CheckJsonDepth(std::string_view text);

// The component, or those that it lists under `key` if its type is "Sequence". None if it is null.
std::vector<JsonView> FlattenSequence(JsonView component, std::string_view key);

}  // namespace runnel::text::tokenizers
