// Byte-pair encoding: a word starts as characters, and the pair of the lowest rank merges, again
// and again.

#include <algorithm>
#include <functional>
#include <string>

#include <absl/container/inlined_vector.h>

#include "runnel/core/base/errors.h"
#include "runnel/text/tokenizers/model.h"
#include "runnel/text/tokenizers/pieces.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::tokenizers {
namespace {

// What SentencePiece writes for a space.
constexpr std::string_view kSpace = "▁";

uint64_t Packed(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }

class Bpe : public Model {
 public:
  Bpe(JsonView json, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        bytes_(json, vocabulary),
        prefix_(json["continuing_subword_prefix"].String("")),
        suffix_(json["end_of_word_suffix"].String("")),
        drops_unknown_(!json["unk_token"].exists()),
        fuses_unknown_(json["fuse_unk"].Bool(false)),
        ignores_merges_(json["ignore_merges"].Bool(false)) {
    if (prefix_.size() + suffix_.size() > kMaxTokenBytes)
      json.Fail(InvalidArgument("its prefix and suffix are longer than a token may be"));
    if (!drops_unknown_) unknown_ = vocabulary.IdOf(json["unk_token"].String());
    ReadMerges(json["merges"]);
    FindWordEnds();
  }

  size_t FirstPartOf(std::string_view word) const override {
    if (!has_word_ends_) return word.size();
    for (size_t at = 0; (at = word.find(kSpace, at + 1)) != word.npos;) {
      if (ends_word_[static_cast<unsigned char>(word[at - 1])]) return at;
    }
    return word.size();
  }

  Status Tokenize(std::string_view word, std::vector<Token>& tokens) const override {
    if (const auto id = ignores_merges_ ? vocabulary_.IdOf(word) : std::nullopt) {
      tokens.push_back({*id, RangeOf(0, word.size())});
      return OkStatus();
    }
    RUNNEL_RETURN_IF_ERROR(SplitIntoCharacters(word, tokens));
    MergeAll(tokens);
    return OkStatus();
  }

 private:
  struct Merge {
    uint32_t rank;
    int32_t id;
  };

  void ReadMerges(JsonView json) {
    const std::vector<JsonView> entries = json.Elements();
    merges_.reserve(entries.size());
    uint32_t rank = 0;
    for (const JsonView entry : entries) {
      std::string_view left, right;
      if (entry.is_string()) {
        const std::string_view line = entry.String();
        if (line.starts_with("#version")) continue;
        if (std::ranges::count(line, ' ') != 1)
          return entry.Fail(InvalidArgument("must be two tokens with a space between them"));
        left = line.substr(0, line.find(' '));
        right = line.substr(left.size() + 1);
      } else {
        left = entry.Pair().first.String();
        right = entry.Pair().second.String();
      }
      const int32_t left_id = vocabulary_.Require(left, entry);
      const int32_t right_id = vocabulary_.Require(right, entry);
      right.remove_prefix(std::min(prefix_.size(), right.size()));
      merges_[Packed(left_id, right_id)] = {rank++,
                                            vocabulary_.Require(absl::StrCat(left, right), entry)};
    }
  }

  // Tokenizers such as Llama 2's do not split a text into words. But no merge crosses from a letter
  // to a space unless a token has the two side by side, so the words can still be cached.
  void FindWordEnds() {
    has_word_ends_ =
        prefix_.empty() && suffix_.empty() && !ignores_merges_ && vocabulary_.IdOf(kSpace);
    if (!has_word_ends_) return;
    for (char c = '!'; c <= '~'; ++c) ends_word_[c] = vocabulary_.IdOf({&c, 1}).has_value();
    for (const auto& [token, id] : vocabulary_.ids()) {
      for (size_t at = 0; (at = token.find(kSpace, at + 1)) != token.npos;)
        ends_word_[static_cast<unsigned char>(token[at - 1])] = false;
    }
  }

  Status SplitIntoCharacters(std::string_view word, std::vector<Token>& tokens) const {
    std::string decorated;
    bool was_unknown = false;
    for (size_t at = 0; at < word.size(); at += CharacterSize(word[at])) {
      const Offsets range = RangeOf(at, at + CharacterSize(word[at]));
      std::string_view symbol = Slice(word, range);
      if (!prefix_.empty() || !suffix_.empty()) {
        decorated = absl::StrCat(at > 0 ? prefix_ : "", symbol,
                                 range.end == std::ssize(word) ? suffix_ : "");
        symbol = decorated;
      }
      const bool follows_unknown = std::exchange(was_unknown, false);
      if (const std::optional<int32_t> id = vocabulary_.IdOf(symbol)) {
        tokens.push_back({*id, range});
      } else if (bytes_.CanSpell(symbol)) {
        for (const char byte : symbol) tokens.push_back({bytes_.IdOf(byte), range});
      } else if (unknown_) {
        if (!follows_unknown || !fuses_unknown_) tokens.push_back({*unknown_, range});
        tokens.back().range.end = range.end;
        was_unknown = true;
      } else if (!drops_unknown_) {
        return NoTokenFor(symbol);
      }
    }
    return OkStatus();
  }

  // The tokens form a linked list, and a heap holds the pairs by rank and then by place. A pair
  // that another merge has spoiled stays in the heap until it comes up.
  void MergeAll(std::vector<Token>& tokens) const {
    struct Link {
      int32_t previous, next;
      // The merge with the next token, if there is one.
      const Merge* merge;
    };
    const auto count = static_cast<int32_t>(tokens.size());
    absl::InlinedVector<Link, 32> links(count);
    absl::InlinedVector<uint64_t, 64> heap;
    const auto offer = [&](int32_t at) {
      Link& link = links[at];
      link.merge = nullptr;
      if (link.next == count) return;
      const auto found = merges_.find(Packed(tokens[at].id, tokens[link.next].id));
      if (found == merges_.end()) return;
      link.merge = &found->second;
      heap.push_back(Packed(link.merge->rank, at));
      std::ranges::push_heap(heap, std::greater());
    };
    for (int32_t at = 0; at < count; ++at) {
      links[at] = {at - 1, at + 1, nullptr};
      offer(at);
    }
    while (!heap.empty()) {
      std::ranges::pop_heap(heap, std::greater());
      const uint64_t top = heap.back();
      heap.pop_back();
      const auto at = static_cast<int32_t>(top);
      Link& link = links[at];
      if (!link.merge || link.merge->rank != top >> 32) continue;
      tokens[at].id = link.merge->id;
      tokens[at].range.end = tokens[link.next].range.end;
      tokens[link.next].id = -1;
      links[link.next].merge = nullptr;
      link.next = links[link.next].next;
      if (link.next < count) links[link.next].previous = at;
      if (link.previous >= 0) offer(link.previous);
      offer(at);
    }
    std::erase_if(tokens, [](const Token& token) { return token.id < 0; });
  }

  const Vocabulary& vocabulary_;
  ByteTokens bytes_;
  std::string prefix_, suffix_;
  std::optional<int32_t> unknown_;
  bool drops_unknown_, fuses_unknown_, ignores_merges_;
  absl::flat_hash_map<uint64_t, Merge> merges_;
  bool has_word_ends_ = false;
  std::array<bool, 256> ends_word_ = {};
};

}  // namespace

std::unique_ptr<Model> ReadBpe(JsonView json, Vocabulary& vocabulary) {
  json.AllowOnly({"vocab", "merges", "dropout", "unk_token", "continuing_subword_prefix",
                  "end_of_word_suffix", "fuse_unk", "byte_fallback", "ignore_merges"});
  if (const JsonView dropout = json["dropout"]; dropout.exists() && dropout.Number() != 0)
    dropout.Fail(Unimplemented("skipping merges at random is not supported"));
  vocabulary.Read(json["vocab"]);
  return std::make_unique<Bpe>(json, vocabulary);
}

}  // namespace runnel::text::tokenizers
