// What stands behind a LanguageModel.

#pragma once

#include <vector>

#include "runnel/cc/session/callable.h"
#include "runnel/text/generation/generation.h"
#include "runnel/text/generation/sampler.h"

namespace runnel::text::internal {

// Those of generation_config.json.
struct GenerationDefaults {
  bool samples = false;
  Sampling sampling = {};
  int64_t max_tokens = 0;
  std::vector<int32_t> end_ids = {};
};

struct LoadedModel {
  Tokenizer tokenizer;
  // Only a chat needs it.
  StatusOr<ChatTemplate> chat;
  GenerationDefaults defaults;
  int64_t context;
  int64_t width;
  int64_t vocabulary;
  // From ids, positions and caches, each [1, tokens], to states.
  Callable body;
  // From [rows, width] to logits. It is a run of its own, as few tokens of a prompt need it.
  Callable head;
};

}  // namespace runnel::text::internal
