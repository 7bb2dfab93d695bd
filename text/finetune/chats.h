// Reads a JSON Lines file of chats, as the tokens to give a model and those that it should predict.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runnel/text/chat/chat_template.h"
#include "runnel/text/tokenizers/tokenizer.h"

namespace runnel::text::internal {

inline constexpr int32_t kUnscored = -1;

struct Example {
  std::vector<int32_t> ids;
  // The token after each, if that is part of an answer, or else kUnscored.
  std::vector<int32_t> labels;
};

struct Chats {
  // One for each chat, or more where the template writes an answer anew once others follow it.
  std::vector<Example> examples = {};
  int64_t used = 0;
  int64_t skipped = 0;
};

struct ChatLimits {
  int64_t max_length;
  // Otherwise a longer chat is an error.
  bool skip_long = false;
};

// An error names the line.
StatusOr<Chats> ReadChats(const std::string& path, const ChatTemplate& form,
                          const Tokenizer& tokenizer, const ChatLimits& limits);

}  // namespace runnel::text::internal
