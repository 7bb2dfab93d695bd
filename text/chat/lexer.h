// Cuts a template into tokens, with Jinja's trim_blocks and lstrip_blocks, as `transformers` sets.

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace runnel::text::jinja {

struct Token {
  // The brackets of tags are symbols: {{ }} {% %}.
  enum Kind { kText, kName, kString, kNumber, kSymbol, kEnd };

  Kind kind;
  std::string text;
  int line;
};

// The last is kEnd.
std::vector<Token> Tokenize(std::string_view source);

// Python's str.lstrip and str.rstrip.
std::string_view StripLeft(std::string_view text);
std::string_view StripRight(std::string_view text);

}  // namespace runnel::text::jinja
