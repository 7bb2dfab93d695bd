// Writes a chat as the prompt that a model was trained on, from the Jinja template in its folder.

#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel::text {

struct ChatMessage {
  // Such as "system", "user" or "assistant".
  std::string role;
  std::string content;
};

struct ChatOptions {
  // Whether to end with the start of the assistant's answer.
  bool add_generation_prompt = true;
  // A JSON object of further variables, such as {"enable_thinking": false} or {"tools": [...]}.
  std::string variables = "{}";
};

struct ChatTemplateOptions {
  // Which of a folder's templates, if it has several.
  std::string name = "default";
  // Where the folder's symbolic links may lead.
  std::vector<std::string> readable_folders = {};
};

// Thread-safe, and cheap to copy. A template is untrusted: it reads no file, and its time and
// memory are limited. UNIMPLEMENTED names a part of Jinja that is not supported.
class ChatTemplate {
 public:
  // NOT_FOUND if the folder has no template, as that of a model which does not chat.
  static StatusOr<ChatTemplate> Load(const std::string& folder,
                                     const ChatTemplateOptions& options = {});

  // It knows no special tokens, unless ChatOptions::variables has them.
  static StatusOr<ChatTemplate> Parse(std::string_view source);

  // The prompt has its special tokens already: encode it without adding any.
  StatusOr<std::string> Render(std::span<const ChatMessage> messages,
                               const ChatOptions& options = {}) const;

  // The messages are a JSON array, so they can have tool calls and other fields.
  StatusOr<std::string> RenderJson(std::string_view messages,
                                   const ChatOptions& options = {}) const;

 private:
  struct Impl;

  explicit ChatTemplate(std::shared_ptr<const Impl> impl);

  std::shared_ptr<const Impl> impl_;
};

}  // namespace runnel::text
