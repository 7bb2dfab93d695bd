// What the subcommands for text models are given.

#pragma once

#include <string>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel::cli {

struct Command;

struct TextCommand {
  // A model's folder, or a tokenizer.json.
  std::string path;
  std::string texts_file;
};

// The file holds one JSON array of strings.
StatusOr<std::vector<std::string>> ReadTexts(const std::string& path);

Status Tokenize(const Command& command);
Status Embed(const Command& command);

}  // namespace runnel::cli
