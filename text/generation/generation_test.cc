#include "runnel/text/generation/generation.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <gmock/gmock.h>

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/text/generation/sampler.h"
#include "runnel/text/models/transformer.h"
#include "runnel/text/test_folders.h"

namespace runnel::text {
namespace {

using Ids = std::vector<int32_t>;
using testing::ElementsAreArray;

Ids IdsOf(const Generation& generation) {
  return {generation.ids().begin(), generation.ids().end()};
}

std::vector<std::string> PiecesOf(Generation& generation) {
  std::vector<std::string> pieces;
  while (!generation.done()) pieces.push_back(*generation.Next());
  return pieces;
}

Ids Complete(const LanguageModel& model, const Ids& prompt, const GenerationOptions& options) {
  Generation generation(model);
  EXPECT_OK(generation.StartWithIds(prompt, options));
  PiecesOf(generation);
  return IdsOf(generation);
}

Ids Letters(int count) {
  Ids ids(count);
  for (int i = 0; i < count; ++i) ids[i] = 4 + i * i % 26;
  return ids;
}

LanguageModel Load(const std::string& name, const std::string& settings = "") {
  const std::string path = test::CopyOfModel({name});
  if (!settings.empty()) test::WriteBytes(path + "/generation_config.json", settings);
  return *LanguageModel::Load(path);
}

TEST(Generation, DrawsWhatTheWholeTextsLogitsGive) {
  for (const char* name : {"gpt2", "llama", "mistral", "qwen2", "smollm3"}) {
    const LanguageModel model = Load(name);
    Ids text = Letters(static_cast<int>(model.context()) - 13);
    const Ids added = Complete(model, text, {.temperature = 0.5, .seed = 3, .ignore_eos = true});
    ASSERT_EQ(added.size(), 14) << name;

    const Scope s = Scope::NewEagerScope();
    const Transformer plain = *Transformer::Load(*Pretrained::Open(
        s, std::string(test::kTextData) + name, {.weights = WeightFormat::kFloat}));
    if (!plain.logits) FAIL();
    text.insert(text.end(), added.begin(), added.end() - 1);
    const Output logits = (*plain.logits)(s, plain(s, {s.AsOutput(text)[kNewAxis]}))[0];
    internal::Sampler sampler({.temperature = 0.5}, 3);
    for (int i = 0; i < 14; ++i) {
      Tensor row = *logits[i - 14].tensor();
      EXPECT_EQ(*sampler.Choose(*row.mutable_values<float>(), {}), added[i]) << name << " " << i;
    }
  }
}

TEST(Generation, JoinsAndLeavesABatchAtAnyToken) {
  const LanguageModel model =
      *LanguageModel::Load(test::CopyOfModel({"gpt2"}), {.weights = WeightFormat::kInt4});
  const Ids prompts[] = {Letters(3), Letters(135), Letters(100)};
  const GenerationOptions options = {.max_tokens = 9, .temperature = 1};
  std::array all = {Generation(model), Generation(model), Generation(model)};
  for (int step = 0; step < 14; ++step) {
    ASSERT_OK(step < 3 ? all[step].StartWithIds(prompts[step], options) : OkStatus());
    ASSERT_OK(Generation::Step(std::array{&all[0], &all[1], &all[2]}));
    // It does not wait for the others' prompts.
    EXPECT_EQ(all[0].ids().size(), std::min(step + 1, 9));
  }
  for (int i = 0; i < 3; ++i) EXPECT_EQ(IdsOf(all[i]), Complete(model, prompts[i], options));
  Generation other(Load("gpt2"));
  EXPECT_ERROR(kInvalidArgument, "one model", Generation::Step(std::array{&all[0], &other}));
}

TEST(Generation, ReusesWhatTwoPromptsShare) {
  const LanguageModel model = Load("mistral");
  const GenerationOptions options = {.max_tokens = 4, .temperature = 1, .ignore_eos = true};
  Generation generation(model);
  const std::pair<Ids, int> prompts[] = {
      {{4, 5, 6, 7, 8, 9}, 0}, {{4, 5, 6, 7, 20, 21}, 4}, {{4, 5, 6}, 2}, {{9}, 0}};
  for (const auto& [prompt, shared] : prompts) {
    ASSERT_OK(generation.StartWithIds(prompt, options));
    EXPECT_EQ(generation.cached_tokens(), shared);
    PiecesOf(generation);
    EXPECT_EQ(IdsOf(generation), Complete(model, prompt, options));
  }
}

TEST(Generation, FollowsTheFoldersSettings) {
  const Ids prompt = Letters(5);
  const LanguageModel plain = Load("gpt2");
  const LanguageModel model = Load("gpt2", R"({"do_sample": true, "temperature": 3, "top_k": 9,
      "top_p": 0.9, "repetition_penalty": 5, "max_new_tokens": 12})");
  const Ids drawn = Complete(model, prompt, {});
  EXPECT_EQ(drawn, Complete(plain, prompt, {12, 3, 9, 0.9, 5}));
  EXPECT_NE(drawn, Complete(model, prompt, {.seed = 1}));
  EXPECT_EQ(Complete(model, prompt, {.temperature = 0}), Complete(plain, prompt, {12}));

  const Ids greedy = Complete(plain, prompt, {3});
  Generation generation(Load("gpt2", absl::StrCat(R"({"eos_token_id": [99, )", greedy[0], "]}")));
  ASSERT_OK(generation.StartWithIds(prompt));
  EXPECT_THAT(PiecesOf(generation), ElementsAreArray({""}));
  EXPECT_EQ(generation.stop_reason(), StopReason::kEndToken);
  ASSERT_OK(generation.StartWithIds(prompt, {.max_tokens = 3, .ignore_eos = true}));
  PiecesOf(generation);
  EXPECT_EQ(IdsOf(generation), greedy);
  EXPECT_EQ(generation.stop_reason(), StopReason::kMaxTokens);
}

TEST(Generation, StreamsWholeCharactersAfterThePrompt) {
  const std::string path = test::CopyOfModel({"gpt2"});
  // Half of the tokens begin with the last byte of "é", and end with its first.
  std::string vocabulary;
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    absl::StrAppend(&vocabulary, "\"", std::string(1, letter), "\": null, \"",
                    letter < 'n' ? "Ġ" : "©", std::string(1, letter), letter < 'n' ? "" : "Ã",
                    "\": ", 4 + letter - 'a', ", ");
  }
  test::PatchJson(path + "/tokenizer.json",
                  absl::StrCat(R"({"decoder": {"type": "ByteLevel"}, "model": {"vocab": {)",
                               vocabulary, R"(".": 30}}})"));
  const LanguageModel model = *LanguageModel::Load(path);
  Generation generation(model);
  ASSERT_OK(generation.StartWithIds(Ids{4, 5}, {.temperature = 9}));
  std::string text;
  for (const std::string& piece : PiecesOf(generation)) {
    EXPECT_OK(model.tokenizer().Encode(piece)) << "It is not UTF-8.";
    text += piece;
  }
  EXPECT_THAT(text, testing::HasSubstr("é"));
  EXPECT_EQ(text, *model.tokenizer().Decode(generation.ids()));
  EXPECT_EQ(generation.stop_reason(), StopReason::kContextFull);
}

TEST(Generation, KeepsTheSpaceAfterATextButNotBeforeAnAnswer) {
  const std::string path = test::CopyOfModel({"gpt2"});
  test::WriteBytes(path + "/chat_template.jinja",
                   "{{ messages[0].content }}{% if add_generation_prompt %}{{ end }}{% endif %}");
  Generation generation(*LanguageModel::Load(path));
  const GenerationOptions options = {
      .max_tokens = 9, .temperature = 9, .chat_variables = R"({"end": "z"})"};
  ASSERT_OK(generation.StartChat(std::array{ChatMessage{"user", "ab"}}, options));
  EXPECT_THAT(generation.prompt_ids(), ElementsAreArray({4, 5, 29}));
  const std::string answer = absl::StrJoin(PiecesOf(generation), "");
  ASSERT_OK(generation.StartWithIds(generation.prompt_ids(), options));
  EXPECT_EQ(absl::StrJoin(PiecesOf(generation), ""), " " + answer);
}

TEST(Generation, RefusesWhatItCannotDo) {
  Generation generation(Load("llama"));
  EXPECT_ERROR(kInvalidArgument, "25 tokens, but the model's context is 24",
               generation.StartWithIds(Letters(25)));
  EXPECT_ERROR(kInvalidArgument, "no tokens", generation.StartWithIds({}));
  EXPECT_ERROR(kInvalidArgument, "the id 31", generation.StartWithIds(Ids{31}));
  EXPECT_ERROR(kInvalidArgument, "max_tokens", generation.Start("a", {.max_tokens = 0}));
  EXPECT_ERROR(kInvalidArgument, "temperature", generation.Start("a", {.temperature = NAN}));
  EXPECT_ERROR(kInvalidArgument, "top_p", generation.Start("a", {.top_p = 2}));
  EXPECT_ERROR(kNotFound, "template", generation.StartChat({}));
  EXPECT_TRUE(generation.done());
  EXPECT_ERROR(kInvalidArgument, "does not predict",
               LanguageModel::Load(test::CopyOfModel({"bert"})));
  const std::string path = test::CopyOfModel({"llama"});
  test::WriteBytes(path + "/generation_config.json", R"({"num_beams": 4})");
  EXPECT_ERROR(kUnimplemented, "num_beams", LanguageModel::Load(path));
}

TEST(Generation, TakesTheCacheOfAnotherText) {
  const LanguageModel model = Load("gpt2");
  const GenerationOptions options = {.max_tokens = 9, .temperature = 1, .ignore_eos = true};
  Generation earlier(model);
  ASSERT_OK(earlier.StartWithIds(Letters(20), options));
  PiecesOf(earlier);
  Ids prompt = Letters(15);
  prompt[12] = 3;
  Generation later(model);
  ASSERT_OK(later.StartWithIds(prompt, options));
  EXPECT_EQ(later.TokensCachedBy(earlier), 12);
  later.TakeCacheOf(earlier);
  EXPECT_EQ(later.cached_tokens(), 12);
  EXPECT_EQ(earlier.cached_tokens(), 0);
  PiecesOf(later);
  EXPECT_EQ(IdsOf(later), Complete(model, prompt, options));
}

TEST(Sampler, PenalizesPresenceOnceAndFrequencyEachTime) {
  const auto choices = [](const internal::Sampling& sampling) {
    internal::Sampler sampler(sampling, 1);
    Ids ids(5);
    for (int32_t& id : ids) {
      std::array logits = {2.5F, 1.0F};
      id = *sampler.Choose(logits, {});
    }
    return ids;
  };
  EXPECT_EQ(choices({.temperature = 0, .presence_penalty = 2}), (Ids{0, 1, 0, 0, 0}));
  EXPECT_EQ(choices({.temperature = 0, .frequency_penalty = 1}), (Ids{0, 0, 1, 0, 1}));
}

TEST(Sampler, DrawsEachTokenAsOftenAsItShould) {
  const std::pair<internal::Sampling, std::array<double, 4>> cases[] = {
      {{0}, {0, 1, 0, 0}},
      {{1}, {0.1, 0.4, 0.2, 0.3}},
      {{0.5}, {1 / 30.0, 16 / 30.0, 4 / 30.0, 9 / 30.0}},
      {{1, 2}, {0, 4 / 7.0, 0, 3 / 7.0}},
      {{1, 0, 0.75}, {0, 4 / 9.0, 2 / 9.0, 3 / 9.0}},
      {{1, 3, 0.75}, {0, 4 / 7.0, 0, 3 / 7.0}},
      {{1, 0, 0}, {0, 1, 0, 0}},
      {{1e-300}, {0, 1, 0, 0}},
      {{1, 0, 1, 2}, {0.125, 0.25, 0.25, 0.375}},
  };
  for (const auto& [sampling, shares] : cases) {
    internal::Sampler sampler(sampling, 1);
    std::array<double, 4> drawn = {};
    for (int i = 0; i < 4000; ++i) {
      std::array logits = {0.0F, std::log(4.0F), std::log(2.0F), std::log(3.0F)};
      drawn[*sampler.Choose(logits, Ids{1, 1})] += 1 / 4000.0;
    }
    EXPECT_THAT(drawn, testing::Pointwise(testing::DoubleNear(0.025), shares));
  }
  std::array broken = {1.0F, NAN, 2.0F};
  EXPECT_ERROR(kInvalidArgument, "logit", internal::Sampler({}, 0).Choose(broken, {}));
}

}  // namespace
}  // namespace runnel::text
