// An answer is what the template adds to the prompt that asks for it. So it has the marker that
// ends the turn and not the header that begins it, and the template need not mark it.

#include "runnel/text/finetune/chats.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <nlohmann/json.hpp>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/safetensors/companions.h"

namespace runnel::text::internal {
namespace {

// Templates write tools with their keys in order.
using Json = nlohmann::ordered_json;

constexpr size_t kMaxLineBytes = size_t{16} << 20;
// A chat is rendered twice for each answer, and an ordered object finds a key by searching.
constexpr size_t kMaxMessages = 1000;
constexpr size_t kMaxKeys = 1000;

constexpr auto kRoles = std::to_array<std::string_view>(
    {"system", "developer", "user", "assistant", "tool", "ipython"});

bool HasFewKeys(const nlohmann::json& value) {
  if (!value.is_structured()) return true;
  return (value.is_array() || value.size() <= kMaxKeys) &&
         std::all_of(value.begin(), value.end(), HasFewKeys);
}

StatusOr<Json> Parse(std::string_view line) {
  if (line.size() > kMaxLineBytes) return InvalidArgument("it is over 16 MiB");
  const StatusOr<nlohmann::json> unordered = safetensors::ParseJson(line);
  if (!unordered.ok()) return InvalidArgument(unordered.status().message());
  if (!HasFewKeys(*unordered)) return InvalidArgument("an object has over ", kMaxKeys, " keys");
  return Json::parse(line);
}

// Null if it is missing.
const Json& Member(const Json& object, const char* key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

// Whether it is an answer to learn.
StatusOr<bool> CheckMessage(const Json& message) {
  const Json& role = Member(message, "role");
  if (!role.is_string() || std::ranges::count(kRoles, role.get<std::string>()) == 0)
    return InvalidArgument("its \"role\" must be one of ", absl::StrJoin(kRoles, ", "));
  const Json& content = Member(message, "content");
  if (!content.is_string() && (!content.is_null() || Member(message, "tool_calls").empty()))
    return InvalidArgument("its \"content\" must be a string");
  const Json& weight = Member(message, "weight");
  if (!weight.is_null() && weight != 0 && weight != 1)
    return InvalidArgument("its \"weight\" must be 0 or 1");
  return role == "assistant" && weight != 0;
}

struct Rendering {
  std::string text;
  // The last first.
  std::vector<Offsets> answers = {};
};

class Chat {
 public:
  static StatusOr<Chat> Of(const Json& line) {
    const Json& messages = Member(line, "messages");
    if (!messages.is_array())
      return InvalidArgument("it must be an object with a list, \"messages\"");
    if (messages.size() > kMaxMessages)
      return InvalidArgument("it has over ", kMaxMessages, " messages");
    Chat chat;
    for (size_t i = 0; i < messages.size(); ++i) {
      const StatusOr<bool> is_answer = CheckMessage(messages[i]);
      if (!is_answer.ok()) return is_answer.status().WithContext(absl::StrCat("message ", i + 1));
      if (*is_answer) chat.answers_.push_back(i);
      chat.messages_.push_back(messages[i].dump());
    }
    if (chat.answers_.empty()) return InvalidArgument("it has no answer of the assistant to learn");
    if (chat.answers_[0] == 0) return InvalidArgument("its first answer has nothing before it");
    Json variables = Member(line, "chat_template_kwargs");
    if (variables.is_null()) variables = Json::object();
    if (!variables.is_object())
      return InvalidArgument("\"chat_template_kwargs\" must be an object");
    if (const Json& tools = Member(line, "tools"); !tools.is_null()) {
      if (!tools.is_array()) return InvalidArgument("\"tools\" must be a list");
      variables["tools"] = tools;
    }
    chat.variables_ = variables.dump();
    return chat;
  }

  // Up to the end of the last answer. Nothing after that could change the loss.
  StatusOr<std::string> Whole(const ChatTemplate& form) const {
    return Render(form, answers_.back() + 1, false);
  }

  // Each answer follows the very text that would prompt it. Some templates drop an answer's
  // reasoning once others follow, and it then needs a text of its own.
  StatusOr<std::vector<Rendering>> Renderings(const ChatTemplate& form) const {
    std::vector<Rendering> all;
    for (size_t i = answers_.size(); i-- > 0;) {
      RUNNEL_ASSIGN_OR_RETURN(const std::string prompt, Render(form, answers_[i], true));
      RUNNEL_ASSIGN_OR_RETURN(const std::string answered, Render(form, answers_[i] + 1, false));
      if (!answered.starts_with(prompt)) {
        return InvalidArgument("the chat template does not write message ", answers_[i] + 1,
                               " after the prompt that asks for it");
      }
      if (all.empty() || !all.back().text.starts_with(answered)) all.push_back({answered});
      all.back().answers.push_back(
          {static_cast<int32_t>(prompt.size()), static_cast<int32_t>(answered.size())});
    }
    return all;
  }

 private:
  StatusOr<std::string> Render(const ChatTemplate& form, size_t count, bool prompts) const {
    return form.RenderJson(
        absl::StrCat("[", absl::StrJoin(std::span(messages_).first(count), ","), "]"),
        {.add_generation_prompt = prompts, .variables = variables_});
  }

  // As JSON.
  std::vector<std::string> messages_;
  std::string variables_;
  // Their places among the messages.
  std::vector<size_t> answers_;
};

// A token that is only partly in an answer is scored.
StatusOr<Example> ExampleOf(const Encoding& tokens, std::vector<Offsets> answers) {
  Example example;
  for (size_t i = 1; i < tokens.ids.size(); ++i) {
    const Offsets place = tokens.offsets[i];
    while (!answers.empty() && answers.back().end <= place.begin) answers.pop_back();
    const bool is_scored = !answers.empty() && place.end > answers.back().begin;
    example.ids.push_back(tokens.ids[i - 1]);
    example.labels.push_back(is_scored ? tokens.ids[i] : kUnscored);
  }
  if (std::ranges::count(example.labels, kUnscored) == std::ssize(example.labels))
    return InvalidArgument("its answer has no tokens");
  return example;
}

Status AddChat(std::string_view line, const ChatTemplate& form, const Tokenizer& tokenizer,
               const ChatLimits& limits, Chats& chats) {
  const auto encode = [&](const std::string& text) {
    return tokenizer.Encode(text, {.add_special_tokens = false, .offsets = true});
  };
  const auto refuse_or_skip = [&](const Encoding& tokens) {
    ++chats.skipped;
    return limits.skip_long
               ? OkStatus()
               : InvalidArgument("it has ", tokens.ids.size(), " tokens, and the limit is ",
                                 limits.max_length, "; shorten it, or ask to skip long chats");
  };
  RUNNEL_ASSIGN_OR_RETURN(const Json value, Parse(line));
  RUNNEL_ASSIGN_OR_RETURN(const Chat chat, Chat::Of(value));
  // First, so that a chat which is far too long is rendered only once.
  RUNNEL_ASSIGN_OR_RETURN(const std::string whole, chat.Whole(form));
  RUNNEL_ASSIGN_OR_RETURN(Encoding tokens, encode(whole));
  if (std::ssize(tokens.ids) > limits.max_length) return refuse_or_skip(tokens);
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Rendering> renderings, chat.Renderings(form));
  std::vector<Example> examples;
  for (const auto& [text, answers] : renderings) {
    if (!examples.empty() || text != whole) {
      RUNNEL_ASSIGN_OR_RETURN(tokens, encode(text));
    }
    if (std::ssize(tokens.ids) > limits.max_length) return refuse_or_skip(tokens);
    RUNNEL_ASSIGN_OR_RETURN(examples.emplace_back(), ExampleOf(tokens, answers));
  }
  std::ranges::move(examples, std::back_inserter(chats.examples));
  ++chats.used;
  return OkStatus();
}

}  // namespace

StatusOr<Chats> ReadChats(const std::string& path, const ChatTemplate& form,
                          const Tokenizer& tokenizer, const ChatLimits& limits) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string contents, ReadFile(path, INT32_MAX));
  Chats chats;
  int64_t number = 0;
  for (const std::string_view line : absl::StrSplit(contents, '\n')) {
    ++number;
    if (absl::StripAsciiWhitespace(line).empty()) continue;
    const Status added = AddChat(line, form, tokenizer, limits, chats);
    if (!added.ok()) return added.WithContext(absl::StrCat(path, ", line ", number));
  }
  if (chats.used > 0) return chats;
  return chats.skipped == 0
             ? InvalidArgument(path, " has no chats")
             : InvalidArgument("every chat of ", path, " is over ", limits.max_length, " tokens");
}

}  // namespace runnel::text::internal
