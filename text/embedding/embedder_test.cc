#include "runnel/text/embedding/embedder.h"

#include <filesystem>
#include <numeric>
#include <random>

#include <gmock/gmock.h>

#include "runnel/core/io/npy/npy.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/text/embedding/batches.h"
#include "runnel/text/test_folders.h"

namespace runnel::text {
namespace {

namespace fs = std::filesystem;
using test::Holds;

constexpr double kTolerance = 2e-5;

std::string FolderOf(const std::string& embedder) {
  return test::CopyOfModel({"bert", "embedders/" + embedder});
}

testing::AssertionResult GivesItsVectors(const std::string& folder,
                                         const SessionOptions& options = {}) {
  const StatusOr<Embedder> embedder = Embedder::Load(folder, options);
  if (!embedder.ok()) return test::IsOk(embedder.status());
  return Holds(embedder->Embed(test::SampleTexts()), ReadNpy(folder + "/vectors.npy"), kTolerance);
}

TEST(Embedder, AnswersAsSentenceTransformersDoes) {
  for (const char* name : {"bare", "mean", "dense", "resaved"})
    EXPECT_TRUE(GivesItsVectors(FolderOf(name))) << name;
}

TEST(Embedder, GivesEachTextItsOwnRowHoweverTheyAreBatched) {
  std::mt19937 random(1);
  std::vector<std::string> texts(150);
  for (std::string& text : texts) {
    text.resize(random() % 25);
    for (char& letter : text) letter = static_cast<char>('a' + random() % 26);
  }
  const Embedder embedder = *Embedder::Load(FolderOf("bare"), {.threads = 3});
  std::vector<double> alone;
  for (const std::string& text : texts)
    std::ranges::copy(test::Numbers(*embedder.Embed({&text, 1})), std::back_inserter(alone));
  EXPECT_TRUE(Holds(embedder.Embed(texts),
                    test::FromNumbers(DType::kFloat, {150, embedder.width()}, alone), kTolerance));
  EXPECT_EQ(embedder.Embed({})->shape(), Shape({0, 16}));
  EXPECT_EQ(embedder.max_length(), 24);
}

TEST(Embedder, BatchesWithLittlePadding) {
  std::mt19937 random(1);
  std::vector<int64_t> lengths(2000);
  for (int64_t& length : lengths) length = 1 + random() % 100;
  lengths[7] = 2 * internal::kBatchTokens;
  const std::vector<internal::Batch> batches = internal::BatchByLength(lengths);
  std::vector<int> uses(lengths.size());
  int64_t padded = 0;
  for (const auto& [length, texts] : batches) {
    EXPECT_TRUE(texts.size() == 1 || length * std::ssize(texts) <= internal::kBatchTokens);
    for (const int64_t text : texts) uses[text] += lengths[text] <= length ? 1 : 0;
    padded += length * std::ssize(texts);
  }
  EXPECT_THAT(uses, testing::Each(1));
  const int64_t tokens = std::reduce(lengths.begin(), lengths.end());
  EXPECT_LT(padded, tokens * 1.01);
  EXPECT_LT(std::ssize(batches), 1.3 * tokens / internal::kBatchTokens);
  EXPECT_EQ(internal::BatchByLength(std::vector<int64_t>{200, 3}).size(), 2);
}

TEST(Embedder, RefusesByNameWhatItCannotHonour) {
  using enum StatusCode;
  const auto modules = [](const std::string& third) {
    return R"([{"type": "sentence_transformers.models.Transformer", "path": ""},
               {"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}, )" +
           third + "]";
  };
  const std::tuple<const char*, std::string, StatusCode, const char*> cases[] = {
      {"modules.json", modules(R"({"type": "sentence_transformers.models.LSTM", "path": ""})"),
       kUnimplemented, "models.LSTM"},
      {"modules.json", modules(R"({"type": "custom.Normalize", "path": ""})"), kUnimplemented,
       "custom.Normalize"},
      {"modules.json", modules(R"({"type": "sentence_transformers.Dense", "path": "../x"})"),
       kPermissionDenied, "outside"},
      {"modules.json", "[]", kUnimplemented, "must list a Transformer"},
      {"1_Pooling/config.json", R"({"pooling_mode": "median"})", kUnimplemented, "median"},
      {"1_Pooling/config.json", R"({"pooling_mode_new": true})", kUnimplemented, "mode_new"},
      {"1_Pooling/config.json", R"({"pooling_mode": "cls"})", kInvalidArgument, "must be 16"},
      {"2_Dense/config.json", R"({"activation_function": "torch.nn.ELU"})", kUnimplemented, "ELU"},
      {"2_Dense/config.json", R"({"use_residual": true})", kUnimplemented, "use_residual"},
      {"sentence_bert_config.json", R"({"max_seq_length": 0})", kInvalidArgument, "positive"},
      {"sentence_bert_config.json", R"({"query_length": 8})", kUnimplemented, "query_length"},
      {"config_sentence_transformers.json", R"({"model_type": "SparseEncoder"})", kUnimplemented,
       "SparseEncoder"},
      {"config_sentence_transformers.json", R"({"default_prompt_name": "query"})", kInvalidArgument,
       "prompts.query"},
  };
  for (const auto& [file, patch, code, text] : cases) {
    const std::string folder = FolderOf("dense");
    test::PatchJson(folder + "/" + file, patch);
    EXPECT_TRUE(test::IsError(Embedder::Load(folder).status(), code, text)) << patch;
  }
  const std::string folder = FolderOf("resaved");
  test::PatchJson(folder + "/1_Pooling/config.json", R"({"include_prompt": false})");
  EXPECT_ERROR(kUnimplemented, "include_prompt", Embedder::Load(folder));
}

TEST(Embedder, PoolsALanguageModelOnlyIfToldHow) {
  EXPECT_ERROR(kInvalidArgument, "no modules.json", Embedder::Load(test::CopyOfModel({"qwen3"})));
  EXPECT_TRUE(GivesItsVectors(test::CopyOfModel({"qwen3", "embedders/last"})));
}

TEST(Embedder, FailsOnTokensThatTheModelCannotTake) {
  const std::string folder = FolderOf("bare");
  test::PatchJson(folder + "/tokenizer.json",
                  R"({"post_processor": null, "model": {"vocab": {"!": 31}}})");
  const Embedder embedder = *Embedder::Load(folder);
  EXPECT_ERROR(kInvalidArgument, "text 1 has no tokens", embedder.Embed(test::SampleTexts()));
  EXPECT_ERROR(kInvalidArgument, "31", embedder.Embed(std::vector<std::string>(2000, "a!")));
}

TEST(Embedder, FollowsLinksOnlyIntoItsOwnBlobs) {
  const fs::path source = FolderOf("dense");
  const fs::path cache = test::NewFolder();
  const fs::path folder = cache / "snapshots/main";
  fs::create_directory(cache / "blobs");
  for (int count = 0; const fs::path& file : fs::recursive_directory_iterator(source)) {
    if (fs::is_directory(file)) continue;
    const fs::path blob = cache / "blobs" / std::to_string(count++);
    const fs::path link = folder / file.lexically_relative(source);
    fs::copy_file(file, blob);
    fs::create_directories(link.parent_path());
    fs::create_symlink(blob.lexically_relative(link.parent_path()), link);
  }
  EXPECT_TRUE(GivesItsVectors(folder));
  for (const char* name : {"tokenizer.json", "model.safetensors", "modules.json", "2_Dense"}) {
    fs::rename(folder / name, folder / "aside");
    fs::create_symlink(source / name, folder / name);
    EXPECT_ERROR(kPermissionDenied, name, Embedder::Load(folder));
    EXPECT_TRUE(GivesItsVectors(folder, {.readable_folders = {source}})) << name;
    fs::remove(folder / name);
    fs::rename(folder / "aside", folder / name);
  }
}

// The numbers are every 96th of what sentence-transformers 6.3 gives.
TEST(Embedder, RunsThePublishedMiniLm) {
  const fs::path config = "../runnel_minilm/model/config.json";
  if (!fs::exists(config)) GTEST_SKIP() << "all-MiniLM-L6-v2 could not be downloaded";
  std::vector<std::string> texts = {"A cat sleeps on the sofa.",
                                    "Übermorgen öffnet das Café — 東京 at 9:30!", ""};
  // Longer than the model reads.
  for (int i = 0; i < 100; ++i) texts.back() += "The market fell. ";
  const StatusOr<Embedder> embedder = Embedder::Load(fs::canonical(config).parent_path());
  ASSERT_OK(embedder);
  const Tensor vectors = *embedder->Embed(texts);
  ASSERT_EQ(vectors.shape(), Shape({3, 384}));
  const std::vector<double> expected = {0.164547,  0.030577,  -0.000624, -0.015614,
                                        0.069221,  -0.009532, 0.029506,  0.058454,
                                        -0.070280, -0.004438, 0.023416,  0.036324};
  const std::vector<double> numbers = test::Numbers(vectors);
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_NEAR(numbers[96 * i], expected[i], 1e-5) << i;
}

}  // namespace
}  // namespace runnel::text
