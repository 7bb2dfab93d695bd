// Reads the files of sentence-transformers, which say what comes before and after the transformer.

#pragma once

#include <string>

#include "runnel/cc/graph/scope.h"
#include "runnel/text/models/model_folder.h"
#include "runnel/text/tokenizers/tokenizer.h"

namespace runnel::text::internal {

struct EmbeddingPipeline {
  Tokenizer tokenizer;
  EncodeOptions encoding;
  // It goes before each text.
  std::string prompt;
  // [batch, width]
  Output vectors;
};

// `ids` and `mask` are [batch, steps], with the padding on the right. The mask is bool.
StatusOr<EmbeddingPipeline> LoadPipeline(const Scope& s, const ModelFolder& folder,
                                         const Output& ids, const Output& mask);

}  // namespace runnel::text::internal
