// The "normalizer" of a tokenizer.json.

#pragma once

#include <string_view>

#include "runnel/text/tokenizers/json.h"
#include "runnel/text/tokenizers/pattern.h"
#include "runnel/text/tokenizers/pieces.h"

namespace runnel::text::tokenizers {

Steps ReadNormalizer(JsonView json);

// Rewrites that pre-tokenizers use too.
Status Replace(const Pattern& pattern, std::string_view content, std::string_view piece,
               Rewriter& out);
Status WriteBytesAsCharacters(std::string_view piece, Rewriter& out);

}  // namespace runnel::text::tokenizers
