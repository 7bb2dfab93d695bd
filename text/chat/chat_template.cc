#include "runnel/text/chat/chat_template.h"

#include <map>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/function_ref.h"
#include "runnel/core/io/safetensors/companions.h"
#include "runnel/text/chat/interpreter.h"
#include "runnel/text/chat/printing.h"
#include "runnel/text/tokenizers/json.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text {
namespace {

using jinja::Heap;
using jinja::Value;
using tokenizers::JsonView;

constexpr int64_t kMaxTemplateBytes = 256 << 10;
constexpr int64_t kMaxConfigBytes = 32 << 20;
constexpr size_t kMaxInputBytes = 64 << 20;
// The budget of a rendering is so much, and grows with its input.
constexpr size_t kBudget = 128 << 20, kBudgetPerByte = 32;

// What a folder says, apart from a template in a file of its own.
struct Settings {
  std::optional<std::string> source;
  std::map<std::string, std::string> special_tokens;
  // Newer folders leave special_tokens_map.json only for older programs.
  bool is_complete = false;
};

void ReadSpecialTokens(JsonView json, Settings& settings) {
  for (const char* name : {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token",
                           "cls_token", "mask_token"}) {
    if (const JsonView token = json[name]; token.exists())
      settings.special_tokens[name] = (token.is_string() ? token : token["content"]).String();
  }
}

void ReadConfig(JsonView json, std::string_view name, Settings& settings) {
  ReadSpecialTokens(json, settings);
  settings.is_complete = json["added_tokens_decoder"].exists();
  if (const JsonView templates = json["chat_template"]; templates.is_array()) {
    for (const JsonView each : templates.Elements()) {
      if (each["name"].String() == name) settings.source = each["template"].String();
    }
  } else if (templates.exists() && name == "default") {
    settings.source = templates.String();
  }
}

class Folder {
 public:
  Folder(const std::string& path, const ChatTemplateOptions& options)
      : anchor_(JoinPath(path, "tokenizer_config.json")), options_(options) {}

  StatusOr<std::optional<std::string>> Read(const std::string& name, int64_t max_bytes) const {
    RUNNEL_ASSIGN_OR_RETURN(const std::string path,
                            safetensors::PathBeside(anchor_, name, options_.readable_folders));
    if (!PathExists(path)) return std::nullopt;
    RUNNEL_ASSIGN_OR_RETURN(std::string text, ReadFile(path, max_bytes));
    return text;
  }

  Status ReadJson(const std::string& name, FunctionRef<void(JsonView)> read) const {
    RUNNEL_ASSIGN_OR_RETURN(const std::optional<std::string> text, Read(name, kMaxConfigBytes));
    if (!text) return OkStatus();
    tokenizers::JsonDocument document(*text);
    read(document.root());
    return document.status().WithContext(JoinPath(FolderOf(anchor_), name));
  }

 private:
  std::string anchor_;
  const ChatTemplateOptions& options_;
};

StatusOr<jinja::Node> TreeOf(std::string_view source) {
  if (std::ssize(source) > kMaxTemplateBytes) return InvalidArgument("it is larger than 256 KiB");
  RUNNEL_RETURN_IF_ERROR(tokenizers::CheckUtf8(source));
  return CatchExceptions([&]() -> StatusOr<jinja::Node> { return jinja::Parse(source); });
}

}  // namespace

struct ChatTemplate::Impl {
  StatusOr<std::string> Render(size_t bytes, FunctionRef<Value(Heap&)> messages,
                               const ChatOptions& options) const {
    bytes += options.variables.size();
    if (bytes > kMaxInputBytes) return InvalidArgument("the chat is larger than 64 MiB");
    StatusOr<std::string> prompt = CatchExceptions([&]() -> StatusOr<std::string> {
      Heap heap(kBudget + kBudgetPerByte * bytes);
      jinja::Dict variables;
      for (const auto& [name, token] : special_tokens) variables.Set(name, heap.NewString(token));
      variables.Set("tools", jinja::None());
      variables.Set("documents", jinja::None());
      const Value given = jinja::FromJson(options.variables, "the variables", heap);
      if (!given.mapping()) return InvalidArgument("the variables must be a JSON object");
      for (const auto& [name, value] : given.mapping()->items()) variables.Set(name, value);
      variables.Set("messages", messages(heap));
      variables.Set("add_generation_prompt", options.add_generation_prompt);
      return jinja::Render(tree, std::move(variables), heap);
    });
    if (!prompt.ok()) return prompt.status().WithContext("the chat template");
    return prompt;
  }

  jinja::Node tree;
  std::map<std::string, std::string> special_tokens = {};
};

ChatTemplate::ChatTemplate(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

StatusOr<ChatTemplate> ChatTemplate::Load(const std::string& folder,
                                          const ChatTemplateOptions& options) {
  if (!IsFolder(folder)) return NotFound(folder, " is not a folder");
  const Folder files(folder, options);
  Settings settings;
  RUNNEL_RETURN_IF_ERROR(files.ReadJson(
      "tokenizer_config.json", [&](JsonView json) { ReadConfig(json, options.name, settings); }));
  if (!settings.is_complete) {
    RUNNEL_RETURN_IF_ERROR(files.ReadJson(
        "special_tokens_map.json", [&](JsonView json) { ReadSpecialTokens(json, settings); }));
  }
  const std::string file = options.name == "default"
                               ? "chat_template.jinja"
                               : absl::StrCat("additional_chat_templates/", options.name, ".jinja");
  RUNNEL_ASSIGN_OR_RETURN(std::optional<std::string> source, files.Read(file, kMaxTemplateBytes));
  if (!source) source = settings.source;
  if (!source) {
    return NotFound(folder, " has no chat template, in ", file, " or in tokenizer_config.json");
  }
  StatusOr<jinja::Node> tree = TreeOf(*source);
  if (!tree.ok()) return tree.status().WithContext("the chat template of " + folder);
  return ChatTemplate(std::make_shared<Impl>(std::move(*tree), std::move(settings.special_tokens)));
}

StatusOr<ChatTemplate> ChatTemplate::Parse(std::string_view source) {
  StatusOr<jinja::Node> tree = TreeOf(source);
  if (!tree.ok()) return tree.status().WithContext("the chat template");
  return ChatTemplate(std::make_shared<Impl>(std::move(*tree)));
}

StatusOr<std::string> ChatTemplate::Render(std::span<const ChatMessage> messages,
                                           const ChatOptions& options) const {
  size_t bytes = 0;
  for (size_t i = 0; i < messages.size(); ++i) {
    for (const std::string* text : {&messages[i].role, &messages[i].content}) {
      if (const Status status = tokenizers::CheckUtf8(*text); !status.ok())
        return status.WithContext(absl::StrCat("message ", i));
      bytes += sizeof(std::string) + text->size();
    }
  }
  const auto list = [&](Heap& heap) {
    std::vector<Value> items;
    for (const ChatMessage& message : messages) {
      jinja::Dict* dict = heap.NewDict();
      heap.Set(*dict, "role", heap.NewString(message.role));
      heap.Set(*dict, "content", heap.NewString(message.content));
      items.emplace_back(dict);
    }
    return heap.NewList(std::move(items));
  };
  return impl_->Render(bytes, list, options);
}

StatusOr<std::string> ChatTemplate::RenderJson(std::string_view messages,
                                               const ChatOptions& options) const {
  const auto list = [&](Heap& heap) {
    Value value = jinja::FromJson(messages, "the messages", heap);
    if (!value.is<const jinja::List*>())
      jinja::Fail(InvalidArgument("the messages must be a JSON array"));
    return value;
  };
  return impl_->Render(messages.size(), list, options);
}

}  // namespace runnel::text
