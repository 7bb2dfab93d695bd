// `runnel tokenize`.

#include <absl/strings/str_join.h>

#include "cli/command.h"
#include "cli/json.h"
#include "cli/measure.h"
#include "runnel/text/tokenizers/tokenizer.h"

namespace runnel::cli {

Status Tokenize(const Command& command) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<std::string> texts, ReadTexts(command.text.texts_file));
  RUNNEL_ASSIGN_OR_RETURN(const auto tokenizer, text::Tokenizer::Load(command.text.path));
  const Stopwatch stopwatch;
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<text::Encoding> encodings,
                          tokenizer.EncodeBatch(texts, {.threads = command.threads}));
  const double encode_ms = stopwatch.Milliseconds();
  if (!command.json) {
    for (const text::Encoding& encoding : encodings) PrintLine(absl::StrJoin(encoding.ids, " "));
    return OkStatus();
  }
  Json result = {{"ids", Json::array()}, {"decoded", Json::array()}, {"encode_ms", encode_ms}};
  for (const text::Encoding& encoding : encodings) {
    RUNNEL_ASSIGN_OR_RETURN(const std::string decoded, tokenizer.Decode(encoding.ids));
    result["ids"].push_back(encoding.ids);
    result["decoded"].push_back(decoded);
  }
  PrintJson(result);
  return OkStatus();
}

}  // namespace runnel::cli
