// The answers in testdata are those of `transformers`: see tools/oracle/README.md.

#include "runnel/text/chat/chat_template.h"

#include <filesystem>
#include <fstream>
#include <random>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "runnel/testing/files.h"
#include "runnel/testing/status.h"

namespace runnel::text {
namespace {

using Json = nlohmann::ordered_json;

const std::string kData = "text/chat/testdata/";
const std::vector<ChatMessage> kChat = {{"user", "Hi"}, {"assistant", "Yes?"}};

StatusOr<std::string> Rendered(std::string_view source, std::string_view messages = "[]",
                               const ChatOptions& options = {}) {
  RUNNEL_ASSIGN_OR_RETURN(const ChatTemplate chat, ChatTemplate::Parse(source));
  return chat.RenderJson(messages, options);
}

std::string Repeated(std::string_view text, int count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

TEST(ChatTemplate, GivesTheRecordedPrompts) {
  std::ifstream lines(kData + "answers.jsonl");
  int count = 0;
  for (std::string line; std::getline(lines, line); ++count) {
    const Json row = Json::parse(line);
    const std::string source = row.contains("file")
                                   ? test::ReadBytes(kData + row["file"].get<std::string>())
                                   : row["source"].get<std::string>();
    const StatusOr<std::string> prompt =
        Rendered(source, row["messages"].dump(), {row["prompt"], row["variables"].dump()});
    if (row["output"].is_null()) {
      EXPECT_ERROR(kInvalidArgument, "the chat template: line ", prompt) << source;
    } else {
      EXPECT_EQ(prompt.ok() ? *prompt : prompt.status().ToString(),
                row["output"].get<std::string>())
          << source;
    }
  }
  EXPECT_GT(count, 60);
}

TEST(ChatTemplate, FindsTheTemplateAndTheSpecialTokensOfAFolder) {
  const std::string folder = test::NewFolder(), config = folder + "/tokenizer_config.json";
  const auto prompt = [&](const ChatTemplateOptions& options = {}) {
    return *ChatTemplate::Load(folder, options)->Render(kChat);
  };
  EXPECT_ERROR(kNotFound, "has no chat template", ChatTemplate::Load(folder));
  test::WriteBytes(config, R"({"bos_token": {"content": "<s>"}, "eos_token": null,
      "chat_template": "{{ bos_token }}{{ messages[1].role }}:{{ messages[1].content }}{{ eos_token }}"})");
  EXPECT_EQ(prompt(), "<s>assistant:Yes?");
  test::WriteBytes(folder + "/special_tokens_map.json", R"({"eos_token": "</s>"})");
  EXPECT_EQ(prompt(), "<s>assistant:Yes?</s>");
  test::WriteBytes(config, R"({"added_tokens_decoder": {}, "chat_template": [
      {"name": "default", "template": "a{{ eos_token }}"}, {"name": "rag", "template": "b"}]})");
  EXPECT_EQ(prompt(), "a");
  test::WriteBytes(folder + "/chat_template.jinja", "c\r\n");
  EXPECT_EQ(prompt(), "c");
  EXPECT_EQ(prompt({.name = "rag"}), "b");
  test::WriteBytes(config, R"({"chat_template": 1})");
  EXPECT_ERROR(kInvalidArgument, "chat_template: must be a string", ChatTemplate::Load(folder));
}

TEST(ChatTemplate, ReadsNoFileOutsideItsFolder) {
  const std::string folder = test::NewFolder(), other = test::NewFolder();
  test::WriteBytes(other + "/private", "text");
  std::filesystem::create_symlink(other + "/private", folder + "/chat_template.jinja");
  EXPECT_ERROR(kPermissionDenied, "outside the model's folder", ChatTemplate::Load(folder));
  EXPECT_OK(ChatTemplate::Load(folder, {.readable_folders = {other}}));
}

TEST(ChatTemplate, ReportsErrorsWithTheirLine) {
  EXPECT_ERROR(kInvalidArgument, "line 2: no", Rendered("\n{{ raise_exception('no') }}"));
  EXPECT_ERROR(kInvalidArgument, "line 3: expected }}, but found \"2\"", Rendered("\n\n{{ 1 2 }}"));
  EXPECT_ERROR(kInvalidArgument, "not UTF-8", Rendered("\xFF"));
  EXPECT_ERROR(kInvalidArgument, "the messages are not JSON", Rendered("", "[{"));
  EXPECT_ERROR(kInvalidArgument, "a JSON array", Rendered("", "{}"));
  EXPECT_ERROR(kInvalidArgument, "nested too deeply", Rendered("", Repeated("[", 100'000)));
  EXPECT_ERROR(kInvalidArgument, "a JSON object", Rendered("", "[]", {.variables = "[]"}));
  const ChatMessage broken[] = {{"user", "\xC3"}};
  EXPECT_ERROR(kInvalidArgument, "message 0", ChatTemplate::Parse("")->Render(broken));
}

TEST(ChatTemplate, NamesWhatItDoesNotSupport) {
  const std::pair<const char*, const char*> cases[] = {
      {"{% include 'x' %}", "the tag include"},
      {"{% extends 'x' %}", "the tag extends"},
      {"{{ 1 | wordwrap }}", "the filter wordwrap"},
      {"{{ 1 is sameas 1 }}", "the test sameas"},
      {"{{ lipsum() }}", "the function lipsum"},
      {"{{ 'a'.format() }}", "the method format"},
      {"{{ [].append(1) }}", "the method append"},
      {"{{ 'a' | trim(side=1) }}", "the argument side"},
      {"{{ '%d' % 1 }}", "formatting with %"},
      {"{{ 2 ** 2 }}", "**"},
      {"{{ 'ß' | upper }}", "upper beyond ASCII"},
      {"{{ '<' + 'a' | safe }}", "`safe`"},
      {"{{ {1: 2} }}", "an integer as a key"},
      {"{{ range(2) }}", "printing a view"},
      {"{{ 9223372036854775807 + 1 }}", "63 bits"},
  };
  for (const auto& [source, message] : cases)
    EXPECT_ERROR(kUnimplemented, message, Rendered(source)) << source;
  EXPECT_EQ(*Rendered("{{ 1 | wordwrap if tools else 2 }}"), "2");
}

TEST(ChatTemplate, StopsATemplateThatRunsAway) {
  const auto growing = [](const std::string& first, const std::string& next, const char* use) {
    return "{% set n = namespace(x=" + first + ") %}{% for i in range(150) %}{% set n.x = " + next +
           " %}{% endfor %}{{ " + use + " }}";
  };
  const std::pair<std::string, const char*> cases[] = {
      {Repeated("{% for i in range(9999) %}", 3) + Repeated("{% endfor %}", 3), "too many steps"},
      {"{{ 'ab' * 9000000000000000000 }}", "too much text"},
      {"{{ [1] | tojson(indent=9000000000) }}", "too much text"},
      {"{{ range(9000000000) | length }}", "a range has more"},
      {growing("'a'", "n.x + n.x", "1"), "too much text"},
      {growing("[1]", "n.x + n.x", "1"), "too much text"},
      {growing("1", "[n.x, n.x] if i < 60 else n.x", "n.x == n.x"), "too many steps"},
      {growing("1", "[n.x]", "n.x"), "nested too deeply"},
      {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "too deeply"},
      {"{{ " + Repeated("(", 9999) + " }}", "nested more"},
      {"{{ " + Repeated("not ", 9999) + "1 }}", "nested more"},
      {"{{ " + Repeated("-", 9999) + "1 }}", "nested more"},
      {"{{ 1" + Repeated("+1", 9999) + " }}", "nested more"},
      {Repeated("{% if 1 %}", 9999), "nested more"},
  };
  for (const auto& [source, message] : cases)
    EXPECT_ERROR(kResourceExhausted, message, Rendered(source)) << source.substr(0, 200);
  EXPECT_ERROR(kInvalidArgument, "256 KiB", Rendered(std::string(300'000, 'a')));
}

TEST(ChatTemplate, TakesALongChat) {
  std::vector<ChatMessage> messages(5000);
  for (size_t i = 0; i < messages.size(); ++i)
    messages[i] = {kChat[i % 2].role, std::string(1000, 'a')};
  const auto chat = *ChatTemplate::Parse(test::ReadBytes(kData + "tools.jinja"));
  EXPECT_GT(chat.Render(messages)->size(), 5'000'000);
}

TEST(ChatTemplate, RendersOrRefusesADamagedTemplate) {
  const std::string whole = test::ReadBytes(kData + "tools.jinja");
  std::mt19937 random(1);
  int rendered = 0;
  for (int i = 0; i < 1000; ++i) {
    std::string source = whole;
    const std::string patch = whole.substr(random() % whole.size(), random() % 8);
    const size_t at = random() % whole.size();
    source.replace(at, random() % 8, patch);
    const StatusOr<std::string> prompt = Rendered(source, R"([{"role": "user", "content": "a"}])");
    ASSERT_NE(prompt.status().code(), StatusCode::kInternal) << source;
    rendered += prompt.ok();
  }
  EXPECT_GT(rendered, 100);
  EXPECT_LT(rendered, 900);
}

}  // namespace
}  // namespace runnel::text
