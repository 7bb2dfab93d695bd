// Unigram: the tokens whose scores have the largest sum, by Viterbi's algorithm.

#include <algorithm>
#include <charconv>
#include <cmath>

#include <absl/container/inlined_vector.h>

#include "runnel/core/base/errors.h"
#include "runnel/text/tokenizers/model.h"
#include "runnel/text/tokenizers/pieces.h"
#include "runnel/text/tokenizers/trie.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::tokenizers {
namespace {

// How much less than the rarest token an unknown character scores.
constexpr double kUnknownPenalty = 10;

// A score as the `tokenizers` library reads it: its digits as an integer, divided by a power of
// ten. That can be off in the last bit, which decides between the ways to cut a run such as
// "-------".
double RoundedAsInRust(double score) {
  char buffer[32];
  const char* end =
      std::to_chars(buffer, std::end(buffer), std::abs(score), std::chars_format::scientific).ptr;
  const char* at = buffer;
  uint64_t digits = 0;
  int decimals = -1, exponent = 0;
  for (; *at != 'e'; ++at) {
    if (*at == '.') continue;
    digits = 10 * digits + (*at - '0');
    ++decimals;
  }
  std::from_chars(at + (at[1] == '+' ? 2 : 1), end, exponent);
  if (exponent >= decimals) return score;
  return std::copysign(static_cast<double>(digits) / std::pow(10.0, decimals - exponent), score);
}

class Unigram : public Model {
 public:
  Unigram(JsonView json, const Vocabulary& vocabulary, std::vector<double> scores)
      : vocabulary_(vocabulary), bytes_(json, vocabulary), scores_(std::move(scores)) {
    for (const auto& [token, id] : vocabulary.ids()) trie_.Insert(token, id);
    if (!scores_.empty()) unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
    if (const JsonView id = json["unk_id"]; id.exists()) {
      unknown_ = id.Index();
      if (unknown_ >= vocabulary.end()) id.Fail(InvalidArgument("is not in the vocabulary"));
    }
  }

  Status Tokenize(std::string_view word, std::vector<Token>& tokens) const override {
    // The best path to each place, by its last token.
    struct Path {
      double score = 0;
      int32_t begin = -1;
      int32_t id = -1;
    };
    absl::InlinedVector<Path, 64> best(word.size() + 1);
    for (size_t at = 0; at < word.size(); at += CharacterSize(word[at])) {
      const auto offer = [&](size_t size, int32_t id, double score) {
        Path& path = best[at + size];
        score += best[at].score;
        if (path.begin < 0 || score > path.score) path = {score, static_cast<int32_t>(at), id};
      };
      bool is_known = false;
      trie_.ForEachPrefix(word.substr(at), [&](size_t size, int32_t id) {
        is_known |= size == CharacterSize(word[at]);
        offer(size, id, scores_[id]);
      });
      if (!is_known) offer(CharacterSize(word[at]), unknown_, unknown_score_);
    }
    for (auto end = static_cast<int32_t>(word.size()); end > 0;) {
      Token token = {best[end].id, {best[end].begin, end}};
      if (token.id == unknown_) {
        int32_t& begin = token.range.begin;
        while (begin > 0 && best[begin].id == unknown_) begin = best[begin].begin;
        RUNNEL_RETURN_IF_ERROR(AddUnknownBackwards(word, token.range, tokens));
      } else {
        tokens.push_back(token);
      }
      end = token.range.begin;
    }
    std::ranges::reverse(tokens);
    return OkStatus();
  }

 private:
  Status AddUnknownBackwards(std::string_view word, Offsets range,
                             std::vector<Token>& tokens) const {
    const std::string_view text = Slice(word, range);
    if (const std::optional<int32_t> id = vocabulary_.IdOf(text)) {
      tokens.push_back({*id, range});
    } else if (bytes_.CanSpell(text)) {
      for (size_t i = text.size(); i-- > 0;) tokens.push_back({bytes_.IdOf(text[i]), range});
    } else if (unknown_ >= 0) {
      tokens.push_back({unknown_, range});
    } else {
      return NoTokenFor(text);
    }
    return OkStatus();
  }

  const Vocabulary& vocabulary_;
  ByteTokens bytes_;
  std::vector<double> scores_;
  Trie trie_;
  int32_t unknown_ = -1;
  double unknown_score_ = 0;
};

}  // namespace

std::unique_ptr<Model> ReadUnigram(JsonView json, Vocabulary& vocabulary) {
  json.AllowOnly({"vocab", "unk_id", "byte_fallback"});
  std::vector<double> scores;
  for (const JsonView entry : json["vocab"].Elements()) {
    const auto [token, score] = entry.Pair();
    vocabulary.Add(token.String(), static_cast<int32_t>(scores.size()), entry);
    scores.push_back(RoundedAsInRust(score.Number()));
  }
  return std::make_unique<Unigram>(json, vocabulary, std::move(scores));
}

}  // namespace runnel::text::tokenizers
