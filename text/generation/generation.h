// Writes text with a language model, a token at a time.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "runnel/cc/session/session_options.h"
#include "runnel/text/chat/chat_template.h"
#include "runnel/text/models/pretrained.h"
#include "runnel/text/tokenizers/tokenizer.h"

namespace runnel::text {

namespace internal {
struct LoadedModel;
}

struct LanguageModelOptions {
  WeightFormat weights = WeightFormat::kStored;
  // Such as one from LoadAdapter.
  Adapter adapter = {};
  // The folder's symbolic links may lead into its `readable_folders`.
  SessionOptions session = {};
};

// A causal model with its tokenizer, chat template and generation_config.json. Thread-safe, and
// cheap to copy.
class LanguageModel {
 public:
  // UNIMPLEMENTED names a setting that is not supported.
  static StatusOr<LanguageModel> Load(const std::string& folder,
                                      const LanguageModelOptions& options = {});

  const Tokenizer& tokenizer() const;
  // The most tokens that it reads: those of a prompt, and those that it has added.
  int64_t context() const;

 private:
  friend class Generation;
  explicit LanguageModel(std::shared_ptr<const internal::LoadedModel> loaded)
      : loaded_(std::move(loaded)) {}

  std::shared_ptr<const internal::LoadedModel> loaded_;
};

// What is unset is as generation_config.json says, or else has no effect.
struct GenerationOptions {
  // New ones.
  std::optional<int64_t> max_tokens = {};
  // It divides the logits. At 0 the likeliest token is taken, with no penalty but one given here.
  // It is 0 unless the folder has `do_sample`, or `top_k` or `top_p` is given.
  std::optional<double> temperature = {};
  // Draws among so many of the likeliest tokens, or all if 0.
  std::optional<int64_t> top_k = {};
  // And among the fewest of those that have this share of their probability.
  std::optional<double> top_p = {};
  // It divides a positive logit, and multiplies a negative one, if the token has come before.
  std::optional<double> repetition_penalty = {};
  // Taken off the logit of a token that is among the new ones: once, and for each time that it is.
  double presence_penalty = 0;
  double frequency_penalty = 0;
  uint64_t seed = 0;
  // Whether to go on after an end token.
  bool ignore_eos = false;
  // For the chat template, as in ChatOptions.
  std::string chat_variables = "{}";
};

enum class StopReason { kNone, kEndToken, kMaxTokens, kContextFull };

// One text and its key-value cache. For one thread at a time.
//
//   Generation answer(model);
//   RUNNEL_RETURN_IF_ERROR(answer.Start("Once upon a time"));
//   while (!answer.done()) {
//     RUNNEL_ASSIGN_OR_RETURN(const std::string piece, answer.Next());
//     std::cout << piece;
//   }
class Generation {
 public:
  // It is done until it is started.
  explicit Generation(const LanguageModel& model);
  Generation(Generation&&) noexcept;
  Generation& operator=(Generation&&) noexcept;
  ~Generation();

  // Each sets a new prompt, or fails and changes nothing. The tokens that it shares with the start
  // of the last text are not computed again. A prompt longer than the context is INVALID_ARGUMENT.
  Status Start(std::string_view prompt, const GenerationOptions& options = {});
  Status StartChat(std::span<const ChatMessage> messages, const GenerationOptions& options = {});
  Status StartWithIds(std::span<const int32_t> prompt, const GenerationOptions& options = {});

  // For one that is started: swaps caches with another of the same model, which is then done. The
  // tokens that begin both their texts are not computed again.
  void TakeCacheOf(Generation& other);
  // How many tokens that would save.
  int64_t TokensCachedBy(const Generation& other) const;

  // Adds a token, unless it is done, and returns TakeText().
  StatusOr<std::string> Next();

  // Runs the model once for all of these, which must be of one model. Each that is not done adds a
  // token, or reads more of its prompt. They may be others at each call.
  static Status Step(std::span<Generation* const> generations);

  // The text since the last call, in whole UTF-8 characters and without special tokens.
  std::string TakeText();

  bool done() const;
  StopReason stop_reason() const;
  // These two are valid until it changes.
  std::span<const int32_t> prompt_ids() const;
  // The new ones, with the end token.
  std::span<const int32_t> ids() const;
  // How many of both the cache holds.
  int64_t cached_tokens() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace runnel::text
