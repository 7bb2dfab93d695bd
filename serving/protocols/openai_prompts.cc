#include "runnel/serving/protocols/openai_prompts.h"

#include <random>

#include "runnel/core/base/errors.h"
#include "runnel/serving/protocols/json_tensors.h"

namespace runnel::serving::internal {
namespace {

constexpr int64_t kMostChoices = 128;
constexpr size_t kMostStops = 16;
constexpr size_t kLongestStop = 256;
// No vocabulary has longer ones, so a longer prompt is refused before it is tokenized.
constexpr int64_t kLongestToken = 256;

// Members that would change the answer, each with a value at which it does not.
constexpr std::pair<std::string_view, std::string_view> kUnsupported[] = {
    {"audio", "null"},
    {"best_of", "1"},
    {"function_call", R"("none")"},
    {"functions", "[]"},
    {"logit_bias", "{}"},
    {"logprobs", "false"},
    {"modalities", R"(["text"])"},
    {"response_format", R"({"type":"text"})"},
    {"suffix", R"("")"},
    {"tools", "[]"},
    {"top_logprobs", "0"},
};

std::span<const json::value> ItemsOf(const json::value* value) {
  if (value == nullptr) return {};
  if (!value->is_array()) return {value, 1};
  return {value->get_array().data(), value->get_array().size()};
}

text::GenerationOptions ReadOptions(Fields& request, bool is_chat) {
  text::GenerationOptions options = {
      .max_tokens = request.Integer("max_tokens", 1),
      .temperature = request.Number("temperature", 0, 2),
      .top_k = request.Integer("top_k", 0),
      .top_p = request.Number("top_p", 0, 1),
      .repetition_penalty = request.Number("repetition_penalty", 0, 100),
      .presence_penalty = request.Number("presence_penalty", -2, 2).value_or(0),
      .frequency_penalty = request.Number("frequency_penalty", -2, 2).value_or(0),
      .seed = static_cast<uint64_t>(
          request.Integer("seed", INT64_MIN).value_or(std::random_device()())),
      .ignore_eos = request.Flag("ignore_eos").value_or(false)};
  if (const auto most = request.Integer("max_completion_tokens", 1)) options.max_tokens = most;
  // OpenAI's default.
  if (!is_chat && !options.max_tokens) options.max_tokens = 16;
  if (const json::value* const variables = request.Find("chat_template_kwargs")) {
    options.chat_variables = Dump(*variables);
    request.Demand(variables->is_object() && options.chat_variables.size() < (1 << 16),
                   "chat_template_kwargs", "an object of under 64 KiB");
  }
  return options;
}

StatusOr<text::ChatMessage> ReadMessage(const json::value& value) {
  Fields message(&value, "it");
  text::ChatMessage read = {std::string(message.Text("role").value_or("")), ""};
  if (read.role == "developer") read.role = "system";
  message.Demand(read.role == "system" || read.role == "user" || read.role == "assistant", "role",
                 "system, developer, user or assistant");
  message.Demand(message.Find("content") != nullptr, "content", "given");
  message.Demand(ItemsOf(message.Find("tool_calls")).empty(), "tool_calls",
                 "left out, as tools are not supported");
  RUNNEL_RETURN_IF_ERROR(message.status());
  for (bool is_first = true; const json::value& item : ItemsOf(message.Find("content"))) {
    if (!std::exchange(is_first, false)) read.content += '\n';
    Fields part(&item, "");
    const std::optional<std::string_view> text =
        item.is_string() ? std::string_view(item.get_string()) : part.Text("text");
    if (!text) return InvalidArgument("'content' must be a text, or a list of parts that are text");
    read.content += *text;
  }
  return read;
}

Status CheckLength(int64_t bytes, const text::LanguageModel& model) {
  if (bytes <= model.context() * kLongestToken) return OkStatus();
  return InvalidArgument("the prompt has ", bytes, " bytes, but the model's context is ",
                         model.context(), " tokens");
}

StatusOr<std::vector<text::ChatMessage>> ReadMessages(Fields& request,
                                                      const text::LanguageModel& model) {
  const json::array* const given = request.Array("messages");
  if (given == nullptr || given->empty() || std::ssize(*given) > model.context())
    return InvalidArgument("'messages' must be a list of one or more, within the model's context");
  std::vector<text::ChatMessage> messages;
  int64_t bytes = 0;
  for (const json::value& each : *given) {
    StatusOr<text::ChatMessage> message = ReadMessage(each);
    if (!message.ok())
      return message.status().WithContext(absl::StrCat("message ", messages.size()));
    bytes += std::ssize(message->content);
    messages.push_back(std::move(*message));
  }
  RUNNEL_RETURN_IF_ERROR(CheckLength(bytes, model));
  return messages;
}

// A text, or a list of token ids.
Status StartPrompt(const json::value& prompt, const text::LanguageModel& model,
                   const text::GenerationOptions& options, text::Generation& generation) {
  if (prompt.is_string()) {
    RUNNEL_RETURN_IF_ERROR(CheckLength(std::ssize(prompt.get_string()), model));
    return generation.Start(prompt.get_string(), options);
  }
  const StatusOr<NestedLists> lists = NestedLists::Of(prompt);
  const StatusOr<Tensor> ids = lists.ok() ? lists->ToTensor(DType::kInt32) : lists.status();
  if (!ids.ok() || ids->shape().rank() != 1)
    return InvalidArgument("'prompt' must be a text, a list of token ids, or a list of either");
  return generation.StartWithIds(*ids->values<int32_t>(), options);
}

}  // namespace

StatusOr<CompletionRequest> ReadCompletionRequest(Fields& request, const text::LanguageModel& model,
                                                  bool is_chat) {
  for (const auto& [key, harmless] : kUnsupported) {
    const json::value* const value = request.Find(key);
    if (value != nullptr && Dump(*value) != harmless)
      return InvalidArgument("'", key, "' is not supported");
  }
  CompletionRequest read;
  text::GenerationOptions options = ReadOptions(request, is_chat);
  read.copies = request.Integer("n", 1, kMostChoices).value_or(1);
  read.streams = request.Flag("stream").value_or(false);
  Fields streaming(request.Find("stream_options"), "'stream_options'");
  read.streams_usage = streaming.Flag("include_usage").value_or(false);
  const bool echoes = !is_chat && request.Flag("echo").value_or(false);
  for (const json::value& stop : ItemsOf(request.Find("stop"))) {
    if (!stop.is_string() || stop.get_string().size() > kLongestStop ||
        read.stops.size() == kMostStops)
      return InvalidArgument("'stop' must be up to ", kMostStops, " texts of up to ", kLongestStop,
                             " bytes");
    if (!stop.get_string().empty()) read.stops.emplace_back(stop.get_string());
  }
  RUNNEL_RETURN_IF_ERROR(request.status());
  RUNNEL_RETURN_IF_ERROR(streaming.status());

  if (is_chat) {
    RUNNEL_ASSIGN_OR_RETURN(const auto messages, ReadMessages(request, model));
    for (int64_t i = 0; i < read.copies; ++i, ++options.seed) {
      // Also that the model has no template, or that its template refuses the messages.
      const Status started = read.generations.emplace_back(model).StartChat(messages, options);
      if (!started.ok()) return InvalidArgument(started.message());
    }
    read.echoes.resize(1);
    return read;
  }
  const json::value* const given = request.Find("prompt");
  std::span<const json::value> prompts = ItemsOf(given);
  if (!prompts.empty() && prompts[0].is_number()) prompts = {given, 1};
  if (prompts.empty() || std::ssize(prompts) * read.copies > kMostChoices)
    return InvalidArgument("'prompt' must be given, for at most ", kMostChoices, " choices in all");
  for (const json::value& prompt : prompts) {
    for (int64_t i = 0; i < read.copies; ++i, ++options.seed)
      RUNNEL_RETURN_IF_ERROR(
          StartPrompt(prompt, model, options, read.generations.emplace_back(model)));
    std::string& echo = read.echoes.emplace_back();
    if (echoes && prompt.is_string()) echo = std::string_view(prompt.get_string());
    if (echoes && !prompt.is_string()) {
      RUNNEL_ASSIGN_OR_RETURN(echo, model.tokenizer().Decode(read.generations.back().prompt_ids()));
    }
  }
  return read;
}

}  // namespace runnel::serving::internal
