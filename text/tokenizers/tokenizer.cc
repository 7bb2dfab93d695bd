#include "runnel/text/tokenizers/tokenizer.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/thread_pool.h"
#include "runnel/text/tokenizers/pipeline.h"

namespace runnel::text {
namespace {

using tokenizers::Decoding;
using tokenizers::Encoder;

constexpr int64_t kMaxFileBytes = 128 << 20;
constexpr int64_t kMaxPaddedLength = 1 << 24;
// An encoder's buffers are as large as its longest text, so one that met a longer is not kept.
constexpr size_t kMaxBytesForReuse = 1 << 20;
// A byte costs about as much as this many float additions.
constexpr int64_t kCostOfByte = 100;

// Views of one text, or of a pair.
struct Input {
  std::array<std::string_view, 2> texts;
  size_t count;

  size_t bytes() const { return texts[0].size() + texts[1].size(); }
};

Status Check(const EncodeOptions& options) {
  if (options.max_length < 0) return InvalidArgument("max_length is ", options.max_length);
  if (options.threads < 0) return InvalidArgument("threads is ", options.threads);
  if (options.pad_id.value_or(0) < 0) return InvalidArgument("pad_id is negative");
  if (options.padding == Padding::kMaxLength &&
      (options.max_length == 0 || options.max_length > kMaxPaddedLength)) {
    return InvalidArgument("padding to max_length needs one from 1 to ", kMaxPaddedLength);
  }
  return OkStatus();
}

StatusOr<Encoding> OnlyOne(StatusOr<std::vector<Encoding>> batch) {
  if (!batch.ok()) return batch.status();
  return std::move(batch->front());
}

}  // namespace

struct Tokenizer::Impl : tokenizers::Pipeline {
  using Pipeline::Pipeline;

  StatusOr<std::vector<Encoding>> Encode(std::span<const Input> inputs,
                                         const EncodeOptions& options) const {
    RUNNEL_RETURN_IF_ERROR(Check(options));
    return CatchExceptions([&]() -> StatusOr<std::vector<Encoding>> {
      std::vector<Encoding> encodings(inputs.size());
      RUNNEL_RETURN_IF_ERROR(inputs.size() > 1
                                 ? EncodeInParallel(inputs, options, encodings)
                                 : EncodeRange(inputs, 0, inputs.size(), options, encodings));
      RUNNEL_RETURN_IF_ERROR(PadAll(options, encodings));
      return encodings;
    });
  }

  Status Decode(int32_t id, const DecodeOptions& options, Decoding& decoding,
                std::string& text) const {
    if (id < 0) return InvalidArgument("the id ", id, " is negative");
    if (options.skip_special_tokens && added_tokens.IsSpecial(id)) return OkStatus();
    const std::optional<std::string_view> token = TokenOf(id);
    return token ? decoding.Push(added_tokens.SpellingOf(id, *token), text) : OkStatus();
  }

 private:
  // The error is that of the first text that has one, on any number of threads.
  Status EncodeInParallel(std::span<const Input> inputs, const EncodeOptions& options,
                          std::span<Encoding> encodings) const {
    size_t bytes = 0;
    for (const Input& input : inputs) bytes += input.bytes();
    ThreadShare threads(options.threads);
    const size_t count = inputs.size();
    std::vector<Status> results(threads.TasksFor(count, kCostOfByte * (bytes / count + 1)));
    threads.Run(results.size(), [&](int task) {
      results[task] = EncodeRange(inputs, count * task / results.size(),
                                  count * (task + 1) / results.size(), options, encodings);
    });
    for (const Status& result : results) RUNNEL_RETURN_IF_ERROR(result);
    return OkStatus();
  }

  Status EncodeRange(std::span<const Input> inputs, size_t begin, size_t end,
                     const EncodeOptions& options, std::span<Encoding> encodings) const {
    std::unique_ptr<Encoder> encoder = TakeEncoder();
    bool is_reusable = true;
    for (size_t i = begin; i < end; ++i) {
      const Input& input = inputs[i];
      StatusOr<Encoding> encoding = encoder->Encode({input.texts.data(), input.count}, options);
      if (!encoding.ok()) {
        return inputs.size() == 1 ? encoding.status()
                                  : encoding.status().WithContext(absl::StrCat("text ", i));
      }
      encodings[i] = std::move(*encoding);
      is_reusable &= input.bytes() <= kMaxBytesForReuse;
    }
    const std::lock_guard lock(mutex_);
    if (is_reusable) idle_.push_back(std::move(encoder));
    return OkStatus();
  }

  std::unique_ptr<Encoder> TakeEncoder() const {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return std::make_unique<Encoder>(*this);
    std::unique_ptr<Encoder> encoder = std::move(idle_.back());
    idle_.pop_back();
    return encoder;
  }

  Status PadAll(const EncodeOptions& options, std::span<Encoding> encodings) const {
    if (options.padding == Padding::kNone) return OkStatus();
    if (!options.pad_id && !pad_token)
      return InvalidArgument("the tokenizer has no padding token, so padding needs a pad_id");
    tokenizers::PadToken token = pad_token.value_or(tokenizers::PadToken());
    token.id = options.pad_id.value_or(token.id);
    size_t length = options.padding == Padding::kMaxLength ? options.max_length : 0;
    for (const Encoding& encoding : encodings) length = std::max(length, encoding.ids.size());
    for (Encoding& encoding : encodings) Pad(length, token, options, encoding);
    return OkStatus();
  }

  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Encoder>> idle_;
};

Tokenizer::Tokenizer(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

StatusOr<Tokenizer> Tokenizer::Load(const std::string& path) {
  const std::string file = IsFolder(path) ? JoinPath(path, "tokenizer.json") : path;
  RUNNEL_ASSIGN_OR_RETURN(const std::string json, ReadFile(file, kMaxFileBytes));
  StatusOr<Tokenizer> tokenizer = FromJson(json);
  if (!tokenizer.ok()) return tokenizer.status().WithContext(file);
  return tokenizer;
}

StatusOr<Tokenizer> Tokenizer::FromJson(std::string_view json) {
  if (std::ssize(json) > kMaxFileBytes) return InvalidArgument("the JSON is larger than 128 MiB");
  return CatchExceptions([&]() -> StatusOr<Tokenizer> {
    tokenizers::JsonDocument document(json);
    RUNNEL_RETURN_IF_ERROR(document.status());
    auto impl = std::make_shared<const Impl>(document.root());
    RUNNEL_RETURN_IF_ERROR(document.status());
    return Tokenizer(std::move(impl));
  });
}

StatusOr<Encoding> Tokenizer::Encode(std::string_view text, const EncodeOptions& options) const {
  const Input input = {{text}, 1};
  return OnlyOne(impl_->Encode({&input, 1}, options));
}

StatusOr<Encoding> Tokenizer::EncodePair(std::string_view first, std::string_view second,
                                         const EncodeOptions& options) const {
  const Input input = {{first, second}, 2};
  return OnlyOne(impl_->Encode({&input, 1}, options));
}

StatusOr<std::vector<Encoding>> Tokenizer::EncodeBatch(std::span<const std::string> texts,
                                                       const EncodeOptions& options) const {
  std::vector<Input> inputs;
  for (const std::string& text : texts) inputs.push_back({{text}, 1});
  return impl_->Encode(inputs, options);
}

StatusOr<std::vector<Encoding>> Tokenizer::EncodePairs(std::span<const std::string> firsts,
                                                       std::span<const std::string> seconds,
                                                       const EncodeOptions& options) const {
  if (firsts.size() != seconds.size())
    return InvalidArgument(firsts.size(), " first texts came with ", seconds.size(),
                           " second ones");
  std::vector<Input> inputs;
  inputs.reserve(firsts.size());
  for (size_t i = 0; i < firsts.size(); ++i) inputs.push_back({{firsts[i], seconds[i]}, 2});
  return impl_->Encode(inputs, options);
}

StatusOr<std::string> Tokenizer::Decode(std::span<const int32_t> ids,
                                        const DecodeOptions& options) const {
  Decoding decoding(impl_->decoder);
  std::string text;
  for (const int32_t id : ids) RUNNEL_RETURN_IF_ERROR(impl_->Decode(id, options, decoding, text));
  RUNNEL_RETURN_IF_ERROR(decoding.Finish(text));
  return text;
}

int32_t Tokenizer::vocabulary_size() const {
  return std::max(impl_->vocabulary.end(), impl_->added_tokens.vocabulary().end());
}

std::optional<int32_t> Tokenizer::IdOf(std::string_view token) const { return impl_->IdOf(token); }

std::optional<std::string_view> Tokenizer::TokenOf(int32_t id) const { return impl_->TokenOf(id); }

struct StreamDecoder::State {
  std::shared_ptr<const Tokenizer::Impl> tokenizer;
  DecodeOptions options;
  Decoding decoding;
};

StreamDecoder::StreamDecoder(const Tokenizer& tokenizer, const DecodeOptions& options)
    : state_(new State{tokenizer.impl_, options, Decoding(tokenizer.impl_->decoder)}) {}

StreamDecoder::StreamDecoder(StreamDecoder&&) noexcept = default;
StreamDecoder& StreamDecoder::operator=(StreamDecoder&&) noexcept = default;
StreamDecoder::~StreamDecoder() = default;

StatusOr<std::string> StreamDecoder::Next(int32_t id) {
  std::string text;
  RUNNEL_RETURN_IF_ERROR(state_->tokenizer->Decode(id, state_->options, state_->decoding, text));
  return text;
}

StatusOr<std::string> StreamDecoder::Finish() {
  std::string text;
  RUNNEL_RETURN_IF_ERROR(state_->decoding.Finish(text));
  return text;
}

}  // namespace runnel::text
