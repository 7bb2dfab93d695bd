#include "runnel/text/tokenizers/added_tokens.h"

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::tokenizers {

AddedTokens::AddedTokens(JsonView json, const Vocabulary& of_model, const Steps& normalizer)
    : word_character_(*Pattern::Regex(absl::StrCat("[", kWordCharacters, "]"))) {
  if (!json.exists()) return;
  Pieces pieces;
  int32_t next_id = of_model.count();
  for (const JsonView each : json.Elements()) {
    each.AllowOnly({"id", "content", "single_word", "lstrip", "rstrip", "normalized", "special"});
    const std::string_view content = each["content"].String();
    if (content.empty()) continue;
    // The `tokenizers` library numbers new tokens in order, whatever ids the file gives them.
    std::optional<int32_t> id = vocabulary_.IdOf(content);
    if (!id) id = of_model.IdOf(content);
    if (!id) id = next_id++;
    vocabulary_.Add(content, *id, each);
    const bool is_special = each["special"].Bool(false);
    if (is_special) special_.insert(*id);
    const auto index = static_cast<int32_t>(entries_.size());
    entries_.push_back({*id, each["single_word"].Bool(false), each["lstrip"].Bool(false),
                        each["rstrip"].Bool(false)});
    if (!json.ok()) return;
    if (each["normalized"].Bool(!is_special)) {
      pieces.Reset(content, RangeOf(0, content.size()), /*with_origins=*/false);
      each.Fail(normalizer.Run(pieces));
      normalized_.Insert(pieces.text(), index);
      if (pieces.text() != content) normalized_spellings_[*id] = pieces.text();
    } else {
      raw_.Insert(content, index);
    }
  }
}

std::string_view AddedTokens::SpellingOf(int32_t id, std::string_view token) const {
  const auto found = normalized_spellings_.find(id);
  return found == normalized_spellings_.end() ? token : found->second;
}

StatusOr<bool> AddedTokens::TouchesWord(std::string_view text, size_t begin, size_t end) const {
  std::string neighbours;
  if (begin > 0) AppendCharacter(CharacterAt(text, PreviousCharacter(text, begin)), neighbours);
  if (end < text.size()) AppendCharacter(CharacterAt(text, end), neighbours);
  std::vector<Offsets> found;
  RUNNEL_RETURN_IF_ERROR(word_character_.FindAll(neighbours, found));
  return !found.empty();
}

Status AddedTokens::Split(std::string_view text, bool is_normalized, bool match_special,
                          std::vector<Token>& parts) const {
  const Trie& trie = is_normalized ? normalized_ : raw_;
  parts.clear();
  size_t done = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (!trie.MayStartWith(text[at])) continue;
    const auto [size, index] = trie.LongestPrefix(text.substr(at));
    if (size == 0) continue;
    const Entry& entry = entries_[index];
    size_t begin = at, end = at + size;
    at = end - 1;
    if (!match_special && IsSpecial(entry.id)) continue;
    if (entry.single_word) {
      RUNNEL_ASSIGN_OR_RETURN(const bool touches, TouchesWord(text, begin, end));
      if (touches) continue;
    }
    // A token of whitespace can lie in what the one before it stripped.
    if (entry.lstrip)
      begin = done + SkipWhitespaceBack(text.substr(done), std::max(begin, done) - done);
    if (entry.rstrip) end = SkipWhitespace(text, std::max(end, done));
    if (done < begin) parts.push_back({kText, RangeOf(done, begin)});
    if (begin < end) parts.push_back({entry.id, RangeOf(begin, end)});
    done = end;
  }
  if (done < text.size()) parts.push_back({kText, RangeOf(done, text.size())});
  return OkStatus();
}

}  // namespace runnel::text::tokenizers
