// The answers in testdata are those of the `tokenizers` library: see tools/oracle/README.md.

#include "runnel/text/tokenizers/tokenizer.h"

#include <random>
#include <sstream>
#include <thread>

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "runnel/testing/files.h"
#include "runnel/testing/status.h"
#include "runnel/text/tokenizers/unicode.h"

namespace runnel::text {
namespace {

using Json = nlohmann::json;
using Ids = std::vector<int32_t>;
using testing::Contains;
using testing::ElementsAre;
using testing::Not;

std::string Data(const std::string& name) {
  return test::ReadBytes("text/tokenizers/testdata/" + name);
}

std::vector<Json> Rows(const std::string& name) {
  std::vector<Json> rows;
  std::istringstream lines(Data(name));
  for (std::string line; std::getline(lines, line);) rows.push_back(Json::parse(line));
  return rows;
}

// The changes replace the file's members, and those of its model.
StatusOr<Tokenizer> Changed(const std::string& base, const Json& changes) {
  Json file = Json::parse(Data(base + ".json"));
  Json model = file["model"];
  model.update(changes.value("model", Json::object()));
  file.update(changes);
  file["model"] = model;
  return Tokenizer::FromJson(file.dump());
}

Tokenizer Tiny(const std::string& base, std::string_view changes = "{}") {
  return *Changed(base, Json::parse(changes));
}

std::string Streamed(StreamDecoder& decoder, const Ids& ids) {
  std::string text;
  for (const int32_t id : ids) {
    const std::string piece = *decoder.Next(id);
    EXPECT_OK(tokenizers::CheckUtf8(piece));
    text += piece;
  }
  return text + *decoder.Finish();
}

std::string RandomText(std::mt19937& random) {
  constexpr const char* kParts[] = {" ", "  ", "\n", "the", "in", " cat", "'s", "12", "é", "<"};
  std::string text;
  for (int count = random() % 30; count > 0; --count) {
    const char32_t character = random() % (random() % 2 ? 0x80 : 0x20000);
    if (random() % 2 || (character >= 0xD800 && character < 0xE000) || character == U'▁') {
      text += kParts[random() % std::size(kParts)];
    } else {
      tokenizers::AppendCharacter(character, text);
    }
  }
  return text;
}

TEST(Tokenizer, GivesTheRecordedIdsOffsetsAndText) {
  const std::vector<std::string> texts = Rows("texts.json")[0]["texts"];
  const std::vector<Json> rows = Rows("answers.jsonl");
  ASSERT_GT(rows.size(), 30);
  for (const Json& row : rows) {
    SCOPED_TRACE(row["base"].dump() + row["changes"].dump());
    const Tokenizer tokenizer = *Changed(row["base"], row["changes"]);
    for (size_t i = 0; i < texts.size(); ++i) {
      SCOPED_TRACE(texts[i]);
      const Json& answer = row["answers"][i];
      const Encoding encoding = *tokenizer.Encode(texts[i], {.offsets = true});
      Ids offsets;
      for (const auto [begin, end] : encoding.offsets) offsets.insert(offsets.end(), {begin, end});
      EXPECT_EQ(encoding.ids, answer["ids"].get<Ids>());
      EXPECT_EQ(offsets, answer["offsets"].get<Ids>());
      EXPECT_EQ(tokenizer.Encode(texts[i])->ids, encoding.ids);
      EXPECT_EQ(*tokenizer.Decode(encoding.ids), answer["decoded"].get<std::string>());
    }
  }
}

TEST(Tokenizer, TruncatesAndPadsPairsAsRecorded) {
  const std::vector<std::string> pair = Rows("texts.json")[0]["pair"];
  const std::vector<Json> rows = Rows("pairs.jsonl");
  ASSERT_GT(rows.size(), 10);
  for (const Json& row : rows) {
    SCOPED_TRACE(row.dump());
    const Side side = row["side"] == "left" ? Side::kLeft : Side::kRight;
    const bool only_first = row["strategy"] == "only_first";
    const Encoding encoding =
        *Tiny(row["base"])
             .EncodePair(
                 pair[0], pair[1],
                 {.add_special_tokens = row["special"],
                  .max_length = row["length"],
                  .truncation = only_first ? Truncation::kOnlyFirst : Truncation::kLongestFirst,
                  .truncation_side = side,
                  .padding = Padding::kMaxLength,
                  .padding_side = side});
    EXPECT_EQ(encoding.ids, row["ids"].get<Ids>());
    EXPECT_EQ(encoding.type_ids, row["type_ids"].get<Ids>());
    EXPECT_EQ(encoding.attention_mask, row["attention_mask"].get<Ids>());
  }
}

TEST(Tokenizer, PadsABatchToItsLongestAndSaysWhereTokensCameFrom) {
  const std::vector<std::string> firsts = {"a", "a a"}, seconds = {"  a", "a a a"};
  const std::vector<Encoding> batch =
      *Tiny("bert").EncodePairs(firsts, seconds,
                                {.offsets = true,
                                 .max_length = 6,
                                 .truncation = Truncation::kOnlySecond,
                                 .padding = Padding::kLongest,
                                 .pad_id = 77});
  EXPECT_THAT(batch[0].sequence_ids, ElementsAre(-1, 0, -1, 1, -1, -1));
  EXPECT_THAT(batch[1].sequence_ids, ElementsAre(-1, 0, 0, -1, 1, -1));
  EXPECT_EQ(batch[0].offsets[3], (Offsets{2, 3}));
  EXPECT_EQ(batch[0].offsets.size(), 6);
  EXPECT_EQ(batch[0].ids.back(), 77);
}

TEST(Tokenizer, TakesSpecialTokensAsTextIfAsked) {
  const Tokenizer tokenizer = Tiny("gpt2");
  const int32_t end = tokenizer.IdOf("</s>").value_or(-1);
  EXPECT_EQ(tokenizer.TokenOf(end), "</s>");
  const Ids matched = tokenizer.Encode("a</s>")->ids;
  EXPECT_THAT(matched, Contains(end));
  EXPECT_EQ(*tokenizer.Decode(matched), "a");
  EXPECT_EQ(*tokenizer.Decode(matched, {.skip_special_tokens = false}), "a</s>");
  const Ids plain = tokenizer.Encode("a</s>", {.match_special_tokens = false})->ids;
  EXPECT_THAT(plain, Not(Contains(end)));
  EXPECT_EQ(*tokenizer.Decode(plain), "a</s>");
}

// The library's scores are off in their last bits, and that decides.
TEST(Tokenizer, BreaksUnigramTiesAsRecorded) {
  const std::vector<Json> rows = Rows("ties.jsonl");
  ASSERT_FALSE(rows.empty());
  for (const Json& row : rows) {
    const Tokenizer tokenizer = *Tokenizer::FromJson(row["file"].dump());
    EXPECT_EQ(tokenizer.Encode(row["text"].get<std::string>())->ids, row["ids"].get<Ids>());
  }
}

TEST(Tokenizer, LosesNothingOfAnyTextWhereItHasEveryByte) {
  std::mt19937 random(1);
  for (const char* base : {"gpt2", "llama2"}) {
    const Tokenizer tokenizer = Tiny(base, R"({"added_tokens": []})");
    StreamDecoder decoder(tokenizer);
    for (int i = 0; i < 500; ++i) {
      const std::string text = RandomText(random);
      const Encoding encoding =
          *tokenizer.Encode(text, {.add_special_tokens = false, .offsets = true});
      ASSERT_EQ(Streamed(decoder, encoding.ids), text);
      int32_t covered = 0;
      for (const auto [begin, end] : encoding.offsets) {
        ASSERT_LE(begin, covered);
        covered = end;
      }
      ASSERT_EQ(covered, text.size());
    }
  }
}

TEST(StreamDecoder, GivesWholeCharactersForAnyIds) {
  std::mt19937 random(2);
  for (const char* base : {"bert", "gpt2", "llama2", "t5", "marked", "words"}) {
    const Tokenizer tokenizer = Tiny(base);
    StreamDecoder decoder(tokenizer);
    for (int i = 0; i < 200; ++i) {
      Ids ids(random() % 20);
      for (int32_t& id : ids) id = random() % (tokenizer.vocabulary_size() + 2);
      ASSERT_EQ(Streamed(decoder, ids), *tokenizer.Decode(ids));
    }
  }
}

TEST(StreamDecoder, HoldsBackOnlyAnUnfinishedCharacter) {
  const Tokenizer tokenizer = Tiny("gpt2");
  const Ids ids = tokenizer.Encode("x😀")->ids;
  StreamDecoder decoder(tokenizer);
  std::vector<std::string> pieces;
  for (const int32_t id : ids) pieces.push_back(*decoder.Next(id));
  EXPECT_THAT(pieces, ElementsAre("x", "", "", "", "😀"));
  EXPECT_EQ(*decoder.Next(ids[1]), "");
  EXPECT_EQ(*decoder.Next(ids[2]), "");
  EXPECT_EQ(*decoder.Finish(), "\uFFFD");

  const Tokenizer llama = Tiny("llama2");
  StreamDecoder words(llama);
  const int32_t the = llama.IdOf("▁the").value_or(-1);
  EXPECT_EQ(*words.Next(the), "the");
  EXPECT_EQ(*words.Next(the), " the");
}

TEST(Tokenizer, GivesTheSameOnManyThreads) {
  std::mt19937 random(3);
  std::vector<std::string> texts(2000);
  for (std::string& text : texts) text = RandomText(random);
  const std::vector<Encoding> expected = *Tiny("gpt2").EncodeBatch(texts, {.threads = 1});
  const Tokenizer tokenizer = Tiny("gpt2");
  std::vector<std::jthread> callers(3);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      const std::vector<Encoding> batch = *tokenizer.EncodeBatch(texts, {.threads = 4});
      for (size_t i = 0; i < texts.size(); ++i) ASSERT_EQ(batch[i].ids, expected[i].ids);
    });
  }
}

// With a quadratic step, this would outlast the test's time limit.
TEST(Tokenizer, TakesLongRuns) {
  const Tokenizer tokenizers[] = {Tiny("bert"), Tiny("gpt2"), Tiny("llama2"), Tiny("t5")};
  for (const std::string_view unit : {"a", " ", "\u0301\u0323"}) {
    std::string text = "a";
    while (text.size() < 400'000) text += unit;
    for (const Tokenizer& tokenizer : tokenizers) EXPECT_OK(tokenizer.Encode(text));
  }
}

TEST(Tokenizer, RefusesWrongCalls) {
  const Tokenizer bert = Tiny("bert");
  for (const char* text : {"a\xFF", "a\xC3", "a\xC0\x80", "a\xED\xA0\x80", "a\xF4\x90\x80\x80"})
    EXPECT_ERROR(kInvalidArgument, "not UTF-8 at byte 1", bert.Encode(text));
  const std::vector<std::string> texts = {"a", "\x80", "\x80"};
  EXPECT_ERROR(kInvalidArgument, "text 1: ", bert.EncodeBatch(texts));
  EXPECT_ERROR(kInvalidArgument, "3 first texts came with 0", bert.EncodePairs(texts, {}));
  EXPECT_ERROR(kInvalidArgument, "adds 2 special tokens", bert.Encode("a", {.max_length = 1}));
  EXPECT_ERROR(kInvalidArgument, "max_length is -1", bert.Encode("a", {.max_length = -1}));
  EXPECT_ERROR(kInvalidArgument, "needs one", bert.Encode("a", {.padding = Padding::kMaxLength}));
  EXPECT_ERROR(
      kInvalidArgument, "first text has only 1",
      bert.EncodePair("a", "a a a", {.max_length = 5, .truncation = Truncation::kOnlyFirst}));
  EXPECT_ERROR(kInvalidArgument, "is negative", bert.Decode(Ids{-100}));
  const Tokenizer bare = Tiny("words", R"({"added_tokens": [], "model": {"vocab": {"a": 0}}})");
  EXPECT_ERROR(kInvalidArgument, "no token for \"b\"", bare.Encode("a b"));
  EXPECT_ERROR(kInvalidArgument, "needs a pad_id",
               bare.Encode("a", {.padding = Padding::kLongest}));
  EXPECT_TRUE(bert.EncodeBatch({})->empty());
}

TEST(Tokenizer, NamesWhatItDoesNotSupport) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"version": "2.0"})", R"(version: "2.0")"},
      {R"({"model": {"type": "Tiktoken"}})", R"(model.type: "Tiktoken")"},
      {R"({"model": {"dropout": 0.1}})", "model.dropout"},
      {R"({"model": {"new_idea": true}})", "model.new_idea"},
      {R"({"normalizer": {"type": "Sequence", "normalizers": [{"type": "Stem"}]}})",
       R"(normalizer.normalizers[0].type: "Stem")"},
      {R"({"pre_tokenizer": {"type": "UnicodeScripts"}})", "UnicodeScripts"},
      {R"({"pre_tokenizer": {"type": "Punctuation", "behavior": "Doubled"}})", "Doubled"},
      {R"({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "\\h"}}})", "\\h in a regular"},
      {R"({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "a{1,3}+"}}})", "{1,3}+ in a"},
      {R"({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "(?m:.)."}}})", "(?m in a"},
      {R"({"post_processor": {"type": "Other"}})", R"(post_processor.type: "Other")"},
      {R"({"decoder": {"type": "CTC"}})", R"(decoder.type: "CTC")"},
  };
  for (const auto& [changes, message] : cases)
    EXPECT_ERROR(kUnimplemented, message, Changed("gpt2", Json::parse(changes))) << changes;
}

TEST(Tokenizer, RefusesMalformedFiles) {
  const auto map = [](std::string_view bytes) {
    return absl::StrCat(R"({"normalizer": {"type": "Precompiled", "precompiled_charsmap": ")",
                        absl::Base64Escape(bytes), "\"}}");
  };
  const std::array<std::string, 3> cases[] = {
      {"gpt2", R"({"model": {"vocab": null}})", "model.vocab: is missing"},
      {"gpt2", R"({"model": {"vocab": {"a": -1}}})", "model.vocab.a: must be an integer"},
      {"gpt2", R"({"model": {"vocab": {"a": 4000000000}}})", "must be an integer"},
      {"gpt2", R"({"model": {"vocab": {"a": 1, "b": 1}}})", "both have the id 1"},
      {"gpt2", R"({"model": {"merges": ["z z"]}})", R"(merges[0]: "zz" is not in the vocabulary)"},
      {"gpt2", R"({"model": {"merges": ["z"]}})", "two tokens"},
      {"gpt2", R"({"model": {"merges": [["z"]]}})", "an array of two"},
      {"t5", R"({"model": {"unk_id": 9999}})", "model.unk_id"},
      {"t5", R"({"model": {"vocab": [["a", "b"]]}})", "model.vocab[0][1]: must be a number"},
      {"t5", R"({"pre_tokenizer": {"type": "Metaspace", "replacement": ""}})", "one character"},
      {"t5", map({"\x08\0\0\0abcd", 8}), "a trie of 8 bytes in 8"},
      {"t5", map({"\x04\0\0\0\x09\0\0\x80", 8}), "replacement is missing"},
      {"bert", R"({"normalizer": {"type": "Replace", "pattern": {"Regex": "("}}})", "parenthesis"},
      {"bert", R"({"normalizer": {"type": "Replace", "pattern": {"String": ""}}})", "from 1 to"},
      {"bert", R"({"added_tokens": [{"content": ")" + std::string(5000, 'a') + "\"}]}", "4096"},
      {"bert",
       R"({"post_processor": {"type": "TemplateProcessing", "special_tokens": {},
           "single": [{"Sequence": {"id": "B", "type_id": 0}}]}})",
       "needs a second text"},
  };
  for (const auto& [base, changes, message] : cases)
    EXPECT_ERROR(kInvalidArgument, message, Changed(base, Json::parse(changes))) << message;
  EXPECT_ERROR(kInvalidArgument, "not JSON", Tokenizer::FromJson(Data("t5.json").substr(0, 900)));
  EXPECT_ERROR(kInvalidArgument, "must be an object", Tokenizer::FromJson("[]"));
  EXPECT_ERROR(kInvalidArgument, "nested", Tokenizer::FromJson(std::string(1'000'000, '[')));
}

TEST(Tokenizer, StopsAFileThatBlowsUpItsText) {
  const Json tenfold =
      Json::parse(R"({"type": "Replace", "pattern": {"String": "a"}, "content": "aaaaaaaaaa"})");
  const auto chain = [&](const char* key) {
    return Json{{"type", "Sequence"}, {key, std::vector(30, tenfold)}};
  };
  EXPECT_ERROR(kResourceExhausted, "times as long",
               Changed("gpt2", {{"normalizer", chain("normalizers")}, {"added_tokens", Json()}})
                   ->Encode("a"));
  const Tokenizer loud = *Changed("gpt2", {{"decoder", chain("decoders")}});
  EXPECT_ERROR(kResourceExhausted, "times as long", loud.Decode(loud.Encode("a")->ids));
  const Tokenizer slow = Tiny("gpt2", R"({"pre_tokenizer": {"type": "Split", "behavior": "Isolated",
                                          "pattern": {"Regex": "(a|aa)+\\d"}}})");
  EXPECT_ERROR(kResourceExhausted, "gave up", slow.Encode(std::string(80, 'a')));
}

TEST(Tokenizer, LoadsAFolderAndNamesTheFileAtFault) {
  const std::string folder = test::NewFolder();
  EXPECT_ERROR(kNotFound, "tokenizer.json", Tokenizer::Load(folder));
  test::WriteBytes(folder + "/tokenizer.json", "{}");
  EXPECT_ERROR(kInvalidArgument, "tokenizer.json: model: is missing", Tokenizer::Load(folder));
  test::WriteBytes(folder + "/tokenizer.json", "\xEF\xBB\xBF" + Data("bert.json"));
  EXPECT_EQ(Tokenizer::Load(folder)->IdOf("</s>"), 2);
}

// Older files name no type for the model, and write a merge as one string.
TEST(Tokenizer, ReadsOlderFiles) {
  for (const std::string base : {"bert", "gpt2", "t5", "words"}) {
    Json changes = {{"model", {{"type", nullptr}}}};
    Json file = Json::parse(Data(base + ".json"));
    for (const Json& merge : file["model"]["merges"]) {
      changes["model"]["merges"].push_back(merge[0].get<std::string>() + " " +
                                           merge[1].get<std::string>());
    }
    EXPECT_EQ(Changed(base, changes)->Encode("the cats")->ids, Tiny(base).Encode("the cats")->ids);
  }
}

}  // namespace
}  // namespace runnel::text
