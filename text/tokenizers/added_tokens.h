// The "added_tokens" of a tokenizer.json, which are found in a text before the model sees it.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "runnel/text/tokenizers/json.h"
#include "runnel/text/tokenizers/model.h"
#include "runnel/text/tokenizers/pattern.h"
#include "runnel/text/tokenizers/pieces.h"
#include "runnel/text/tokenizers/trie.h"

namespace runnel::text::tokenizers {

class AddedTokens {
 public:
  // The id of the text between added tokens.
  static constexpr int32_t kText = -1;

  AddedTokens(JsonView json, const Vocabulary& of_model, const Steps& normalizer);

  // Fills `parts`. Each token is looked for either before or after the text is normalized.
  Status Split(std::string_view text, bool is_normalized, bool match_special,
               std::vector<Token>& parts) const;

  const Vocabulary& vocabulary() const { return vocabulary_; }
  bool IsSpecial(int32_t id) const { return special_.contains(id); }
  // What the decoder gets for a token: an added one as it was looked for, and any other as it is.
  std::string_view SpellingOf(int32_t id, std::string_view token) const;

 private:
  struct Entry {
    int32_t id;
    bool single_word, lstrip, rstrip;
  };

  StatusOr<bool> TouchesWord(std::string_view text, size_t begin, size_t end) const;

  Vocabulary vocabulary_;
  absl::flat_hash_set<int32_t> special_;
  absl::flat_hash_map<int32_t, std::string> normalized_spellings_;
  std::vector<Entry> entries_;
  // Their values index `entries_`.
  Trie raw_, normalized_;
  Pattern word_character_;
};

}  // namespace runnel::text::tokenizers
