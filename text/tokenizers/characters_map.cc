#include "runnel/text/tokenizers/characters_map.h"

#include <cstring>

#include <absl/strings/escaping.h>
#include <utf8proc.h>

#include "runnel/core/base/errors.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::tokenizers {
namespace {

// The fields of a unit, in the layout of Darts-clone.
constexpr uint32_t kIsValue = 1U << 31;
bool HasValue(uint32_t unit) { return (unit >> 8) & 1; }
uint32_t LabelOf(uint32_t unit) { return unit & (kIsValue | 0xFF); }
uint32_t ChildrenOf(uint32_t unit) { return (unit >> 10) << (unit & (1 << 9) ? 8 : 0); }

size_t GraphemeEnd(std::string_view text, size_t at) {
  utf8proc_int32_t state = 0;
  char32_t previous = CharacterAt(text, at);
  for (at += CharacterSize(text[at]); at < text.size(); at += CharacterSize(text[at])) {
    const char32_t next = CharacterAt(text, at);
    if (utf8proc_grapheme_break_stateful(previous, next, &state)) break;
    previous = next;
  }
  return at;
}

}  // namespace

StatusOr<CharactersMap> CharactersMap::FromBase64(std::string_view encoded) {
  std::string bytes;
  if (!absl::Base64Unescape(encoded, &bytes)) return InvalidArgument("is not Base64");
  uint32_t trie_size = 0;
  if (bytes.size() >= 4) std::memcpy(&trie_size, bytes.data(), 4);
  if (trie_size == 0 || trie_size % 4 != 0 || trie_size > bytes.size() - 4)
    return InvalidArgument("has a trie of ", trie_size, " bytes in ", bytes.size());
  CharactersMap map;
  map.units_.resize(trie_size / 4);
  std::memcpy(map.units_.data(), bytes.data() + 4, trie_size);
  map.replacements_ = bytes.substr(4 + size_t{trie_size});
  RUNNEL_RETURN_IF_ERROR(CheckUtf8(map.replacements_));
  for (const uint32_t unit : map.units_) {
    const size_t at = unit & ~kIsValue;
    if (at != unit && (at >= map.replacements_.size() || IsContinuation(map.replacements_[at])))
      return InvalidArgument("has a rule whose replacement is missing");
  }
  for (int c = 0; c < 0x80; ++c)
    map.is_kept_[c] = c != '\r' && !map.Find(std::string(1, static_cast<char>(c)));
  return map;
}

std::optional<std::string_view> CharactersMap::Find(std::string_view text) const {
  size_t at = ChildrenOf(units_[0]);
  for (const unsigned char byte : text) {
    at ^= byte;
    if (byte == 0 || at >= units_.size() || LabelOf(units_[at]) != byte) break;
    const uint32_t unit = units_[at];
    at ^= ChildrenOf(unit);
    if (HasValue(unit) && at < units_.size() && (units_[at] & kIsValue))
      return replacements_.c_str() + (units_[at] & ~kIsValue);
  }
  return std::nullopt;
}

bool CharactersMap::ReplaceIfFound(std::string_view piece, size_t begin, size_t end,
                                   Rewriter& out) const {
  const std::optional<std::string_view> found = Find(piece.substr(begin, end - begin));
  if (!found) return false;
  // The new characters take the old ones' offsets in turn, and any more share the last.
  for (size_t at = 0; at < found->size(); at += CharacterSize((*found)[at])) {
    out.Put(found->substr(at, CharacterSize((*found)[at])), begin);
    if (begin + CharacterSize(piece[begin]) < end) begin += CharacterSize(piece[begin]);
  }
  return true;
}

Status CharactersMap::operator()(std::string_view piece, Rewriter& out) const {
  // Only a grapheme as short as this is looked up whole.
  constexpr size_t kMaxGraphemeBytes = 5;
  size_t done = 0;
  for (size_t at = 0; at < piece.size() && !out.is_full();) {
    if (is_kept_[static_cast<unsigned char>(piece[at])] &&
        (at + 1 == piece.size() || IsAscii(piece[at + 1]))) {
      ++at;
      continue;
    }
    out.Copy(done, at);
    done = GraphemeEnd(piece, at);
    if (done - at <= kMaxGraphemeBytes && ReplaceIfFound(piece, at, done, out)) at = done;
    while (at < done && !out.is_full()) {
      const size_t next = at + CharacterSize(piece[at]);
      if (!ReplaceIfFound(piece, at, next, out)) out.Copy(at, next);
      at = next;
    }
  }
  out.Copy(done, piece.size());
  return OkStatus();
}

}  // namespace runnel::text::tokenizers
