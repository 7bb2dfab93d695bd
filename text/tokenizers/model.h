// The "model" of a tokenizer.json, which cuts one word into tokens.

#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "runnel/core/base/status.h"
#include "runnel/text/tokenizers/json.h"
#include "runnel/text/tokenizers/tokenizer.h"

namespace runnel::text::tokenizers {

// It bounds the work at each byte of a text.
inline constexpr size_t kMaxTokenBytes = 4096;

class Vocabulary {
 public:
  Vocabulary() = default;
  Vocabulary(const Vocabulary&) = delete;
  Vocabulary& operator=(const Vocabulary&) = delete;

  // Reads an object from tokens to ids.
  void Read(JsonView json);
  // The later of two ids for a token wins. `source` is blamed for a token that is too long.
  void Add(std::string_view token, int32_t id, JsonView source);

  std::optional<int32_t> IdOf(std::string_view token) const;
  std::optional<std::string_view> TokenOf(int32_t id) const;
  // The id of a token that `source` needs.
  int32_t Require(std::string_view token, JsonView source) const;

  const absl::flat_hash_map<std::string_view, int32_t>& ids() const { return ids_; }
  int32_t count() const { return static_cast<int32_t>(storage_.size()); }
  // One more than the largest id.
  int32_t end() const { return end_; }

 private:
  std::deque<std::string> storage_;
  absl::flat_hash_map<std::string_view, int32_t> ids_;
  absl::flat_hash_map<int32_t, std::string_view> tokens_;
  int32_t end_ = 0;
};

// The tokens <0x00> to <0xFF>, which spell what a vocabulary lacks if "byte_fallback" is set.
class ByteTokens {
 public:
  ByteTokens(JsonView model, const Vocabulary& vocabulary);

  bool CanSpell(std::string_view bytes) const;
  int32_t IdOf(char byte) const { return ids_[static_cast<unsigned char>(byte)]; }

 private:
  std::array<int32_t, 256> ids_;
};

struct Token {
  int32_t id;
  // In the word, and never empty.
  Offsets range;
};

// Thread-safe.
class Model {
 public:
  virtual ~Model() = default;

  // The size of the first part of `word` that can be tokenized apart from the rest.
  virtual size_t FirstPartOf(std::string_view word) const { return word.size(); }

  // Fills `tokens`, which comes empty. The word is not empty.
  virtual Status Tokenize(std::string_view word, std::vector<Token>& tokens) const = 0;
};

// Each fills the vocabulary, which must outlive the model.
std::unique_ptr<Model> ReadModel(JsonView json, Vocabulary& vocabulary);
std::unique_ptr<Model> ReadBpe(JsonView json, Vocabulary& vocabulary);
std::unique_ptr<Model> ReadUnigram(JsonView json, Vocabulary& vocabulary);
std::unique_ptr<Model> ReadWordPiece(JsonView json, Vocabulary& vocabulary);
std::unique_ptr<Model> ReadWordLevel(JsonView json, Vocabulary& vocabulary);

// The error for text that needs an unknown token where the model has none.
Status NoTokenFor(std::string_view text);

}  // namespace runnel::text::tokenizers
