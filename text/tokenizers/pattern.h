// What to look for in a text: a string or a regular expression.

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/base/status.h"
#include "runnel/text/tokenizers/json.h"
#include "runnel/text/tokenizers/tokenizer.h"

namespace runnel::text::tokenizers {

// Thread-safe.
class Pattern {
 public:
  // An empty string matches nothing.
  explicit Pattern(std::string_view literal = "") : literal_(literal) {}

  // In Oniguruma's syntax, which the files use. What PCRE2 would take differently is refused.
  static StatusOr<Pattern> Regex(std::string_view expression);

  // Reads {"String": ...} or {"Regex": ...}.
  static Pattern Read(JsonView json);

  // Appends the matches, which do not overlap.
  Status FindAll(std::string_view text, std::vector<Offsets>& matches) const;

 private:
  struct Compiled;

  std::string literal_;
  std::shared_ptr<const Compiled> regex_;
};

// The members of \w in Rust's regular expressions, to be put in brackets.
inline constexpr std::string_view kWordCharacters =
    R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})";

}  // namespace runnel::text::tokenizers
