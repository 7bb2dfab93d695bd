// The "pre_tokenizer" of a tokenizer.json, which cuts a text into the words that the model sees.

#pragma once

#include <string>

#include "runnel/text/tokenizers/json.h"
#include "runnel/text/tokenizers/pieces.h"

namespace runnel::text::tokenizers {

Steps ReadPreTokenizer(JsonView json);

// The settings of the pre-tokenizer and of the decoder of this name.
struct Metaspace {
  enum class Prepend { kAlways, kFirst, kNever };

  explicit Metaspace(JsonView json);

  std::string replacement;
  Prepend prepend = Prepend::kAlways;
  bool split;
};

}  // namespace runnel::text::tokenizers
