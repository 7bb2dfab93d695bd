// The "pre_tokenizer" of a tokenizer.json, which cuts a text into the words that the model sees.

#pragma once

#include <string>

#include "runnel/text/tokenizers/json.h"
#include "runnel/text/tokenizers/pieces.h"

namespace runnel::text::tokenizers {

struct PreTokenizer : Steps {
  explicit PreTokenizer(JsonView json);

  bool needs_origins = false;
  // Whether a last step, which writes bytes as GPT-2's characters, is left to the caller. Only the
  // words that are not in the cache need it.
  bool leaves_bytes = false;
};

// The settings of the pre-tokenizer and of the decoder of this name.
struct Metaspace {
  enum class Prepend { kAlways, kFirst, kNever };

  explicit Metaspace(JsonView json);

  std::string replacement;
  Prepend prepend = Prepend::kAlways;
  bool split;
};

}  // namespace runnel::text::tokenizers
