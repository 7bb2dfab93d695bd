#include "runnel/text/tokenizers/pipeline.h"

#include "runnel/core/base/errors.h"
#include "runnel/text/tokenizers/normalizers.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text::tokenizers {
namespace {

constexpr size_t kMaxTextBytes = 1 << 30;
// Seven eighths of a power of two, at which the table is full.
constexpr size_t kMaxCachedWords = 28'000;
constexpr size_t kMaxCachedWordBytes = 64;

}  // namespace

Pipeline::Pipeline(JsonView json)
    : model(ReadModel(json["model"], vocabulary)),
      normalizer(ReadNormalizer(json["normalizer"])),
      pre_tokenizer(json["pre_tokenizer"]),
      added_tokens(json["added_tokens"], vocabulary, normalizer),
      post_processor(json["post_processor"]),
      decoder(ReadDecoder(json["decoder"])) {
  json.AllowOnly({"version", "truncation", "padding", "added_tokens", "normalizer", "pre_tokenizer",
                  "model", "post_processor", "decoder"});
  if (json["version"].String("1.0") != "1.0") json["version"].Refuse();
  if (const JsonView padding = json["padding"]; padding.exists()) {
    pad_token = {padding["pad_id"].Index(), padding["pad_type_id"].Index()};
  } else if (const auto id = IdOf(IdOf("[PAD]") ? "[PAD]" : "<pad>")) {
    pad_token = {*id, 0};
  }
}

std::optional<int32_t> Pipeline::IdOf(std::string_view token) const {
  const std::optional<int32_t> added = added_tokens.vocabulary().IdOf(token);
  return added ? added : vocabulary.IdOf(token);
}

std::optional<std::string_view> Pipeline::TokenOf(int32_t id) const {
  const std::optional<std::string_view> added = added_tokens.vocabulary().TokenOf(id);
  return added ? added : vocabulary.TokenOf(id);
}

StatusOr<Encoding> Encoder::Encode(std::span<const std::string_view> texts,
                                   const EncodeOptions& options) {
  for (size_t i = 0; i < texts.size(); ++i)
    RUNNEL_RETURN_IF_ERROR(EncodeText({texts[i], options, texts_[i]}));
  return pipeline_.post_processor.Join({texts_, texts.size()}, options);
}

Status Encoder::EncodeText(const Job& job) {
  if (job.text.size() > kMaxTextBytes)
    return InvalidArgument("the text has ", job.text.size(), " bytes, which is more than 1 GiB");
  RUNNEL_RETURN_IF_ERROR(CheckUtf8(job.text));
  job.out.ids.clear();
  job.out.offsets.clear();
  RUNNEL_RETURN_IF_ERROR(pipeline_.added_tokens.Split(
      job.text, /*is_normalized=*/false, job.options.match_special_tokens, raw_parts_));
  for (const auto [id, range] : raw_parts_) {
    if (id == AddedTokens::kText) {
      normalized_.Reset(job.text, range,
                        job.options.offsets || pipeline_.pre_tokenizer.needs_origins);
      RUNNEL_RETURN_IF_ERROR(pipeline_.normalizer.Run(normalized_));
      RUNNEL_RETURN_IF_ERROR(EncodeNormalized(job));
    } else {
      job.out.ids.push_back(id);
      if (job.options.offsets) AddOffsets(job, range, Slice(job.text, range));
    }
  }
  return OkStatus();
}

Status Encoder::EncodeNormalized(const Job& job) {
  const std::string_view text = normalized_.text();
  RUNNEL_RETURN_IF_ERROR(pipeline_.added_tokens.Split(
      text, /*is_normalized=*/true, job.options.match_special_tokens, normalized_parts_));
  for (const auto [id, range] : normalized_parts_) {
    if (id == AddedTokens::kText) {
      words_.Reset(normalized_, range);
      RUNNEL_RETURN_IF_ERROR(pipeline_.pre_tokenizer.Run(words_));
      RUNNEL_RETURN_IF_ERROR(EncodeWords(job));
    } else {
      job.out.ids.push_back(id);
      if (job.options.offsets) AddOffsets(job, normalized_.OriginOf(range), Slice(text, range));
    }
  }
  return OkStatus();
}

Status Encoder::EncodeWords(const Job& job) {
  for (Offsets rest : words_.ranges()) {
    while (rest.begin < rest.end) {
      std::string_view word = Slice(words_.text(), rest);
      if (!pipeline_.pre_tokenizer.leaves_bytes)
        word = word.substr(0, pipeline_.model->FirstPartOf(word));
      RUNNEL_ASSIGN_OR_RETURN(const std::span<const Token> tokens, TokensOf(word));
      for (const auto [id, range] : tokens) {
        job.out.ids.push_back(id);
        if (!job.options.offsets) continue;
        AddOffsets(job, words_.OriginOf({rest.begin + range.begin, rest.begin + range.end}),
                   pipeline_.vocabulary.TokenOf(id).value_or(""));
      }
      rest.begin += word.size();
    }
  }
  return OkStatus();
}

void Encoder::AddOffsets(const Job& job, Offsets offsets, std::string_view spelling) const {
  job.out.offsets.push_back(
      pipeline_.post_processor.Trim(job.text, offsets, spelling, job.out.offsets.empty()));
}

Status Encoder::TokenizeBytes(std::string_view word) {
  if (word.size() >= kMaxTextBytes) return GrewTooMuch();
  std::string characters;
  // For each byte of those characters, its place in the word.
  absl::InlinedVector<int32_t, 64> sources;
  for (int32_t at = 0; at < std::ssize(word); ++at) {
    characters += CharacterOfByte(word[at]);
    sources.resize(characters.size(), at);
  }
  RUNNEL_RETURN_IF_ERROR(pipeline_.model->Tokenize(characters, tokens_));
  for (auto& [id, range] : tokens_) range = {sources[range.begin], sources[range.end - 1] + 1};
  return OkStatus();
}

StatusOr<std::span<const Token>> Encoder::TokensOf(std::string_view word) {
  const bool is_short = word.size() <= kMaxCachedWordBytes;
  if (is_short) {
    if (const auto found = cache_.find(word); found != cache_.end())
      return std::span<const Token>(found->second);
  }
  tokens_.clear();
  RUNNEL_RETURN_IF_ERROR(pipeline_.pre_tokenizer.leaves_bytes
                             ? TokenizeBytes(word)
                             : pipeline_.model->Tokenize(word, tokens_));
  if (is_short) {
    if (cache_.size() == kMaxCachedWords) cache_.clear();
    cache_.try_emplace(word, tokens_.begin(), tokens_.end());
  }
  return std::span<const Token>(tokens_);
}

}  // namespace runnel::text::tokenizers
