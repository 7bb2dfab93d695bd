// The "Precompiled" normalizer: SentencePiece's rules, as a double-array trie and its replacements.

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/base/status.h"
#include "runnel/text/tokenizers/pieces.h"

namespace runnel::text::tokenizers {

class CharactersMap {
 public:
  static StatusOr<CharactersMap> FromBase64(std::string_view encoded);

  Status operator()(std::string_view piece, Rewriter& out) const;

 private:
  // The replacement of the shortest key that starts `text`, which is the `tokenizers` library's
  // choice. SentencePiece itself takes the longest.
  std::optional<std::string_view> Find(std::string_view text) const;
  bool ReplaceIfFound(std::string_view piece, size_t begin, size_t end, Rewriter& out) const;

  std::vector<uint32_t> units_;
  // Each ends with a zero byte.
  std::string replacements_;
  // The ASCII characters that no rule changes.
  std::array<bool, 256> is_kept_ = {};
};

}  // namespace runnel::text::tokenizers
