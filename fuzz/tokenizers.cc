// The input is a tokenizer.json or a chat template, and then a text.

#include "runnel/fuzz/target.h"
#include "runnel/testing/files.h"
#include "runnel/text/chat/chat_template.h"
#include "runnel/text/tokenizers/tokenizer.h"

namespace runnel::fuzz {
namespace {

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (const std::string file : {"tokenizers/testdata/bert.json", "tokenizers/testdata/gpt2.json",
                                 "tokenizers/testdata/llama2.json", "tokenizers/testdata/t5.json",
                                 "chat/testdata/tools.jinja", "chat/testdata/turns.jinja"}) {
    seeds.push_back(test::ReadBytes("text/" + file).append(kSeparator) + "The  ﬁne <mask> café");
  }
  return seeds;
}

bool Run(std::string_view input) {
  const auto [file, words] = PartsOf(input);
  if (const auto tokenizer = text::Tokenizer::FromJson(file); tokenizer.ok()) {
    const auto encoding = tokenizer->EncodePair(words, words, {.offsets = true, .max_length = 20});
    return encoding.ok() && tokenizer->Decode(encoding->ids).ok();
  }
  const text::ChatMessage messages[] = {{"system", words}, {"user", words}};
  const auto chat = text::ChatTemplate::Parse(file);
  return chat.ok() && chat->Render(messages).ok();
}

}  // namespace

Target Tokenizers() { return {"tokenizers", Run, Seeds}; }

}  // namespace runnel::fuzz
