// Reads OpenAI's requests for completions and chat completions.

#pragma once

#include "runnel/serving/protocols/json.h"
#include "runnel/text/generation/generation.h"

namespace runnel::serving::internal {

struct CompletionRequest {
  // Started: `copies` for each prompt in turn.
  std::vector<text::Generation> generations;
  int64_t copies = 1;
  // For each prompt, what its choices begin with.
  std::vector<std::string> echoes;
  std::vector<std::string> stops;
  bool streams = false;
  bool streams_usage = false;
};

StatusOr<CompletionRequest> ReadCompletionRequest(Fields& request, const text::LanguageModel& model,
                                                  bool is_chat);

}  // namespace runnel::serving::internal
