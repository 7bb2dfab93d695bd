// WordPiece takes the longest token at each place. WordLevel takes only whole words.

#include "runnel/text/tokenizers/model.h"
#include "runnel/text/tokenizers/pieces.h"
#include "runnel/text/tokenizers/trie.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::tokenizers {
namespace {

Status WholeWordAs(std::optional<int32_t> id, std::string_view word, std::vector<Token>& tokens) {
  if (!id) return NoTokenFor(word);
  tokens = {{*id, RangeOf(0, word.size())}};
  return OkStatus();
}

class WordPiece : public Model {
 public:
  WordPiece(JsonView json, const Vocabulary& vocabulary)
      : unknown_(vocabulary.IdOf(json["unk_token"].String())),
        max_characters_(json["max_input_chars_per_word"].Index()) {
    const std::string_view prefix = json["continuing_subword_prefix"].String();
    for (const auto& [token, id] : vocabulary.ids()) {
      starts_.Insert(token, id);
      if (token.starts_with(prefix)) continuations_.Insert(token.substr(prefix.size()), id);
    }
  }

  Status Tokenize(std::string_view word, std::vector<Token>& tokens) const override {
    if (CountCharacters(word) > max_characters_) return WholeWordAs(unknown_, word, tokens);
    for (size_t at = 0; at < word.size();) {
      const auto [size, id] = (at == 0 ? starts_ : continuations_).LongestPrefix(word.substr(at));
      if (size == 0) return WholeWordAs(unknown_, word, tokens);
      tokens.push_back({id, RangeOf(at, at + size)});
      at += size;
    }
    return OkStatus();
  }

 private:
  std::optional<int32_t> unknown_;
  size_t max_characters_;
  Trie starts_, continuations_;
};

class WordLevel : public Model {
 public:
  WordLevel(JsonView json, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), unknown_(vocabulary.IdOf(json["unk_token"].String())) {}

  Status Tokenize(std::string_view word, std::vector<Token>& tokens) const override {
    const std::optional<int32_t> id = vocabulary_.IdOf(word);
    return WholeWordAs(id ? id : unknown_, word, tokens);
  }

 private:
  const Vocabulary& vocabulary_;
  std::optional<int32_t> unknown_;
};

}  // namespace

std::unique_ptr<Model> ReadWordPiece(JsonView json, Vocabulary& vocabulary) {
  json.AllowOnly({"vocab", "unk_token", "continuing_subword_prefix", "max_input_chars_per_word"});
  vocabulary.Read(json["vocab"]);
  return std::make_unique<WordPiece>(json, vocabulary);
}

std::unique_ptr<Model> ReadWordLevel(JsonView json, Vocabulary& vocabulary) {
  json.AllowOnly({"vocab", "unk_token"});
  vocabulary.Read(json["vocab"]);
  return std::make_unique<WordLevel>(json, vocabulary);
}

}  // namespace runnel::text::tokenizers
