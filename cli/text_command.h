// What the subcommands for text models are given.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runnel/core/base/status.h"
#include "runnel/text/generation/generation.h"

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
  text::WeightFormat weights = text::WeightFormat::kStored;
  std::string adapter;
  // Without one, a chat's turns come from standard input.
  std::optional<std::string> prompt;
  bool chat = false;
  std::optional<std::string> system;
  text::GenerationOptions generation;
  std::shared_ptr<FinetuneCommand> finetune;
};

// The file holds one JSON array of strings.
StatusOr<std::vector<std::string>> ReadTexts(const std::string& path);
// That of --adapter, or one that changes nothing.
StatusOr<text::Adapter> AdapterOf(const Command& command);

Status Tokenize(const Command& command);
Status Embed(const Command& command);
Status Generate(const Command& command);
Status Perplexity(const Command& command);

}  // namespace runnel::cli
