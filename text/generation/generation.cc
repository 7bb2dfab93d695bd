#include "runnel/text/generation/generation.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/errors.h"
#include "runnel/text/generation/loaded_model.h"
#include "runnel/text/models/key_value_cache.h"

namespace runnel::text {
namespace {

using internal::LoadedModel;
using internal::Sampling;

// Prompts are read in parts, so that a step's memory is small, and other texts do not wait long.
constexpr int64_t kPromptTokensInStep = 128;
// A step of more tokens than this is padded to a multiple of it, so that few plans serve all.
constexpr int64_t kPaddedTo = 8;

Sampling SamplingOf(const GenerationOptions& given, const internal::GenerationDefaults& defaults) {
  const Sampling& usual = defaults.sampling;
  const bool samples = defaults.samples || given.top_k || given.top_p;
  return {.temperature = given.temperature.value_or(samples ? usual.temperature : 0),
          .top_k = given.top_k.value_or(usual.top_k),
          .top_p = given.top_p.value_or(usual.top_p),
          .repetition_penalty = given.repetition_penalty.value_or(
              given.temperature == 0 ? 1 : usual.repetition_penalty),
          .presence_penalty = given.presence_penalty,
          .frequency_penalty = given.frequency_penalty};
}

// The tokens of one run.
struct Batch {
  std::vector<int32_t> ids;
  std::vector<int32_t> positions;
  std::vector<const KeyValueCache*> caches;
  // The tokens that end a text.
  std::vector<int64_t> last_tokens;
};

// A row for each of the last tokens.
StatusOr<Tensor> LogitsOf(const LoadedModel& model, Batch& batch) {
  const int64_t count = std::ssize(batch.ids);
  const Shape shape = {1, count > kPaddedTo ? RoundUp(count, kPaddedTo) : count};
  batch.ids.resize(shape.dim(1));
  batch.positions.resize(shape.dim(1));
  batch.caches.resize(shape.dim(1));
  const std::array inputs = {*Tensor::Borrow<int32_t>(shape, batch.ids),
                             *Tensor::Borrow<int32_t>(shape, batch.positions),
                             *KeyValueCache::Handles(shape, batch.caches)};
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> states, model.body.Run(inputs));
  if (batch.last_tokens.empty()) return Tensor::Zeros(DType::kFloat, {0, model.vocabulary});
  std::vector<float> rows;
  for (const int64_t token : batch.last_tokens) {
    const auto row = states[0].values<float>()->subspan(token * model.width, model.width);
    rows.insert(rows.end(), row.begin(), row.end());
  }
  const Tensor input = *Tensor::Borrow<float>({std::ssize(batch.last_tokens), model.width}, rows);
  RUNNEL_ASSIGN_OR_RETURN(std::vector<Tensor> logits, model.head.Run({&input, 1}));
  return std::move(logits[0]);
}

}  // namespace

struct Generation::State {
  explicit State(const std::shared_ptr<const LoadedModel>& loaded)
      : model(loaded), cache(loaded->context), decoder(loaded->tokenizer) {}

  // If the new text `continues` the prompt, it is decoded as a part of that, and so keeps a space
  // that it begins with.
  Status Start(std::span<const int32_t> prompt, const GenerationOptions& options, bool continues) {
    const Sampling sampling = SamplingOf(options, model->defaults);
    RUNNEL_RETURN_IF_ERROR(sampling.Validate());
    if (options.max_tokens && *options.max_tokens < 1)
      return InvalidArgument("max_tokens must be 1 or more, not ", *options.max_tokens);
    if (prompt.empty()) return InvalidArgument("the prompt has no tokens");
    if (std::ssize(prompt) > model->context) {
      return InvalidArgument("the prompt has ", prompt.size(),
                             " tokens, but the model's context is ", model->context);
    }
    StreamDecoder fresh(model->tokenizer);
    size_t decoded = 0;
    for (const int32_t id : prompt) {
      if (id < 0 || id >= model->vocabulary)
        return InvalidArgument("the prompt has the id ", id, ", which the model lacks");
      RUNNEL_ASSIGN_OR_RETURN(const std::string piece, continues ? fresh.Next(id) : std::string());
      decoded += piece.size();
    }
    RUNNEL_ASSIGN_OR_RETURN(const std::string whole,
                            continues ? model->tokenizer.Decode(prompt) : std::string());
    held_prompt_bytes = whole.size() - decoded;
    decoder = std::move(fresh);
    // The last token is always run, for its logits.
    const int64_t shared = std::ranges::mismatch(tokens, prompt).in2 - prompt.begin();
    cached = std::min({cached, shared, std::ssize(prompt) - 1});
    // The prompt may be a part of `tokens`.
    tokens = std::vector(prompt.begin(), prompt.end());
    prompt_size = std::ssize(tokens);
    max_tokens = options.max_tokens.value_or(model->defaults.max_tokens);
    ignores_eos = options.ignore_eos;
    sampler = {sampling, options.seed};
    reason = StopReason::kNone;
    is_running = true;
    text.clear();
    return OkStatus();
  }

  Status Append(std::span<float> logits) {
    RUNNEL_ASSIGN_OR_RETURN(const int32_t id, sampler.Choose(logits, tokens));
    cached = std::ssize(tokens);
    tokens.push_back(id);
    if (!ignores_eos && std::ranges::count(model->defaults.end_ids, id) > 0) {
      reason = StopReason::kEndToken;
    } else if (std::ssize(tokens) - prompt_size == max_tokens) {
      reason = StopReason::kMaxTokens;
    } else if (std::ssize(tokens) > model->context) {
      reason = StopReason::kContextFull;
    }
    is_running = reason == StopReason::kNone;
    if (reason != StopReason::kEndToken) RUNNEL_RETURN_IF_ERROR(Write(decoder.Next(id)));
    return is_running ? OkStatus() : Write(decoder.Finish());
  }

  Status Write(const StatusOr<std::string>& piece) {
    RUNNEL_RETURN_IF_ERROR(piece.status());
    size_t begin = std::min(held_prompt_bytes, piece->size());
    held_prompt_bytes -= begin;
    // With the new bytes, the prompt's last ones may have become other characters.
    while (begin < piece->size() && ((*piece)[begin] & 0xC0) == 0x80) ++begin;
    text.append(*piece, begin);
    return OkStatus();
  }

  std::shared_ptr<const LoadedModel> model;
  KeyValueCache cache;
  // The prompt, and then the new ones. The cache has the first `cached`.
  std::vector<int32_t> tokens;
  int64_t prompt_size = 0;
  int64_t cached = 0;

  int64_t max_tokens = 0;
  bool ignores_eos = false;
  internal::Sampler sampler = {{}, 0};
  bool is_running = false;
  StopReason reason = StopReason::kNone;

  StreamDecoder decoder;
  // The decoder gives these before any new text.
  size_t held_prompt_bytes = 0;
  std::string text;
};

Generation::Generation(const LanguageModel& model)
    : state_(std::make_unique<State>(model.loaded_)) {}
Generation::Generation(Generation&&) noexcept = default;
Generation& Generation::operator=(Generation&&) noexcept = default;
Generation::~Generation() = default;

Status Generation::Start(std::string_view prompt, const GenerationOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(const Encoding encoding, state_->model->tokenizer.Encode(prompt));
  return StartWithIds(encoding.ids, options);
}

Status Generation::StartChat(std::span<const ChatMessage> messages,
                             const GenerationOptions& options) {
  const LoadedModel& model = *state_->model;
  RUNNEL_RETURN_IF_ERROR(model.chat.status());
  RUNNEL_ASSIGN_OR_RETURN(const std::string prompt,
                          model.chat->Render(messages, {.variables = options.chat_variables}));
  RUNNEL_ASSIGN_OR_RETURN(const Encoding encoding,
                          model.tokenizer.Encode(prompt, {.add_special_tokens = false}));
  return state_->Start(encoding.ids, options, /*continues=*/false);
}

Status Generation::StartWithIds(std::span<const int32_t> prompt, const GenerationOptions& options) {
  return state_->Start(prompt, options, /*continues=*/true);
}

int64_t Generation::TokensCachedBy(const Generation& other) const {
  const State& own = *state_;
  const State& theirs = *other.state_;
  if (!own.is_running || own.model != theirs.model) return 0;
  const int64_t shared = std::ranges::mismatch(own.tokens, theirs.tokens).in1 - own.tokens.begin();
  return std::min({theirs.cached, shared, std::ssize(own.tokens) - 1});
}

void Generation::TakeCacheOf(Generation& other) {
  if (&other == this || other.state_->model != state_->model) return;
  state_->cached = TokensCachedBy(other);
  std::swap(state_->cache, other.state_->cache);
  other.state_->cached = 0;
  other.state_->is_running = false;
}

StatusOr<std::string> Generation::Next() {
  for (const size_t before = ids().size(); !done() && ids().size() == before;)
    RUNNEL_RETURN_IF_ERROR(Step(std::array{this}));
  return TakeText();
}

Status Generation::Step(std::span<Generation* const> generations) {
  return CatchExceptions([&]() -> Status {
    Batch batch;
    // Each that takes part, and where its part ends.
    std::vector<std::pair<State*, int64_t>> parts;
    int64_t room = kPromptTokensInStep;
    for (Generation* generation : generations) {
      State& each = *generation->state_;
      if (each.model != generations[0]->state_->model)
        return InvalidArgument("the generations of a step must be of one model");
      const int64_t left = std::ssize(each.tokens) - each.cached;
      const int64_t end = each.cached + (left == 1 ? 1 : std::min(left, room));
      if (!each.is_running || end == each.cached) continue;
      if (left > 1) room -= end - each.cached;
      for (int64_t position = each.cached; position < end; ++position) {
        batch.ids.push_back(each.tokens[position]);
        batch.positions.push_back(static_cast<int32_t>(position));
        batch.caches.push_back(&each.cache);
      }
      if (end == std::ssize(each.tokens)) batch.last_tokens.push_back(std::ssize(batch.ids) - 1);
      parts.emplace_back(&each, end);
    }
    if (parts.empty()) return OkStatus();
    const LoadedModel& model = *parts[0].first->model;
    RUNNEL_ASSIGN_OR_RETURN(Tensor logits, LogitsOf(model, batch));
    RUNNEL_ASSIGN_OR_RETURN(std::span<float> rows, logits.mutable_values<float>());
    for (const auto& [each, end] : parts) {
      if (end < std::ssize(each->tokens)) {
        each->cached = end;
      } else {
        RUNNEL_RETURN_IF_ERROR(each->Append(rows.first(model.vocabulary)));
        rows = rows.subspan(model.vocabulary);
      }
    }
    return OkStatus();
  });
}

std::string Generation::TakeText() { return std::exchange(state_->text, {}); }
bool Generation::done() const { return !state_->is_running; }
StopReason Generation::stop_reason() const { return state_->reason; }
int64_t Generation::cached_tokens() const { return state_->cached; }

std::span<const int32_t> Generation::prompt_ids() const {
  return std::span(state_->tokens).first(state_->prompt_size);
}

std::span<const int32_t> Generation::ids() const {
  return std::span(state_->tokens).subspan(state_->prompt_size);
}

}  // namespace runnel::text
