// The components of a tokenizer.json, and the way of a text through them.

#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include "runnel/text/tokenizers/added_tokens.h"
#include "runnel/text/tokenizers/decoders.h"
#include "runnel/text/tokenizers/json.h"
#include "runnel/text/tokenizers/model.h"
#include "runnel/text/tokenizers/pieces.h"
#include "runnel/text/tokenizers/post_processor.h"
#include "runnel/text/tokenizers/pre_tokenizers.h"

namespace runnel::text::tokenizers {

// Usable only if the document has no error afterwards.
struct Pipeline {
  explicit Pipeline(JsonView json);

  std::optional<int32_t> IdOf(std::string_view token) const;
  std::optional<std::string_view> TokenOf(int32_t id) const;

  Vocabulary vocabulary;
  std::unique_ptr<Model> model;
  Steps normalizer;
  PreTokenizer pre_tokenizer;
  AddedTokens added_tokens;
  PostProcessor post_processor;
  std::vector<Stage> decoder;
  std::optional<PadToken> pad_token;
};

// One thread's buffers, and the tokens of the words that it has met.
class Encoder {
 public:
  explicit Encoder(const Pipeline& pipeline) : pipeline_(pipeline) {}

  // One text or a pair, without padding.
  StatusOr<Encoding> Encode(std::span<const std::string_view> texts, const EncodeOptions& options);

 private:
  // The text in hand.
  struct Job {
    std::string_view text;
    const EncodeOptions& options;
    Tokens& out;
  };

  Status EncodeText(const Job& job);
  Status EncodeNormalized(const Job& job);
  Status EncodeWords(const Job& job);
  void AddOffsets(const Job& job, Offsets offsets, std::string_view spelling) const;
  // Valid until the next call.
  StatusOr<std::span<const Token>> TokensOf(std::string_view word);
  Status TokenizeBytes(std::string_view word);

  const Pipeline& pipeline_;
  std::vector<Token> raw_parts_, normalized_parts_, tokens_;
  Pieces normalized_, words_;
  Tokens texts_[2];
  absl::flat_hash_map<std::string, absl::InlinedVector<Token, 2>> cache_;
};

}  // namespace runnel::text::tokenizers
