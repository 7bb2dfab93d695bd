// What the subcommands for text models are given.

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel::cli {

struct Command;
struct FinetuneCommand;

struct TextCommand {
  // A model's folder, or a tokenizer.json.
  std::string path;
  // A JSON array of strings, and a file that is all one text.
  std::string texts_file;
  std::string text_file;
  int64_t context = 0;
  std::shared_ptr<FinetuneCommand> finetune;
};

// The file holds one JSON array of strings.
StatusOr<std::vector<std::string>> ReadTexts(const std::string& path);

Status Tokenize(const Command& command);
Status Embed(const Command& command);
Status Perplexity(const Command& command);

}  // namespace runnel::cli
