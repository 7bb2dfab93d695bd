// tools/oracle/write_adapters.py records PEFT's answers.

#include "runnel/text/finetune/finetune.h"

#include <csignal>
#include <filesystem>
#include <set>

#include <gmock/gmock.h>

#include "runnel/cc/safetensors/safetensors.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/text/finetune/batches.h"
#include "runnel/text/finetune/lora.h"
#include "runnel/text/models/transformer.h"
#include "runnel/text/test_folders.h"

namespace runnel::text {
namespace {

using internal::kUnscored;
using test::Holds;
using test::ReadBytes;
using test::WriteBytes;
using testing::ElementsAre;
using testing::HasSubstr;
using Tensors = std::map<std::string, Tensor>;

const std::string kData = "text/finetune/testdata/";
const std::string kConfig = "/adapter_config.json";
const std::string kWeights = "/adapter_model.safetensors";
constexpr double kTolerance = 2e-5;

FinetuneOptions JobFor(const std::string& name) {
  const std::string model = test::CopyOfModel({name});
  WriteBytes(model + "/chat_template.jinja", ReadBytes(kData + "chat_template.jinja"));
  return {.model = model,
          .data = kData + "chats.jsonl",
          .out = test::NewFolder() + "/adapter",
          .rank = 4,
          .epochs = 2,
          .batch_size = 4,
          .learning_rate = 0.01,
          .show_progress = false,
          .threads = 1};
}

std::string CopyOfAdapter(const std::string& name) {
  const std::string folder = test::NewFolder();
  const std::string original = kData + name;
  for (const std::string& file : {kConfig, kWeights})
    WriteBytes(folder + file, ReadBytes(original + file));
  return folder;
}

StatusOr<Tensor> LastLogits(const std::string& name, const std::string& adapter_folder,
                            const Input& ids = {{4, 5}}) {
  const Scope s = Scope::NewEagerScope();
  RUNNEL_ASSIGN_OR_RETURN(const Adapter adapter, LoadAdapter(adapter_folder));
  RUNNEL_ASSIGN_OR_RETURN(const Pretrained folder,
                          Pretrained::Open(s, test::kTextData + name, {.adapter = adapter}));
  RUNNEL_ASSIGN_OR_RETURN(const Transformer model, Transformer::Load(folder));
  if (!model.logits) return Status(StatusCode::kNotFound, "no head");
  return (*model.logits)(s, model(s, {s.AsOutput(ids)})[{Slice{}, -1}]).tensor();
}

class Peft : public testing::TestWithParam<const char*> {
 protected:
  const std::string adapter = kData + GetParam();
  const Tensors answers = *nn::ReadSafetensors(adapter + "/answers.safetensors");
};

INSTANTIATE_TEST_SUITE_P(All, Peft, testing::Values("gpt2", "llama", "qwen2"));

TEST_P(Peft, ItsAdapterGivesItsLogits) {
  EXPECT_TRUE(Holds(LastLogits(GetParam(), adapter, answers.at("input_ids")), answers.at("logits"),
                    kTolerance));
}

TEST_P(Peft, TrainingGivesItsLossesAndItsAdapter) {
  FinetuneOptions job = JobFor(GetParam());
  test::PatchJson(job.model + "/config.json",
                  R"({"attn_pdrop": 0, "embd_pdrop": 0, "resid_pdrop": 0})");
  job.initial_adapter = adapter;
  job.epochs = 4;
  job.batch_size = 9;
  std::vector<double> losses;
  job.on_step = [&](int64_t /*step*/, double loss) { losses.push_back(loss); };
  ASSERT_OK(Finetune(job));
  EXPECT_TRUE(Holds(test::TensorOf(losses, DType::kDouble), answers.at("losses"), kTolerance));
  EXPECT_TRUE(Holds(LastLogits(GetParam(), job.out, answers.at("input_ids")),
                    answers.at("trained_logits"), 1e-4));
}

TEST(LoadAdapter, RefusesASettingByName) {
  for (const std::string setting :
       {R"("use_dora": true)", R"("bias": "all")", R"("lora_bias": true)", R"("peft_type": "IA3")",
        R"("modules_to_save": ["norm"])", R"("alpha_pattern": {"q_proj": 1})",
        R"("rank_pattern": {"q_proj": 1})", R"("init_lora_weights": "pissa")",
        R"("layer_replication": [[0, 1]])", R"("alora_invocation_tokens": [1])",
        R"("target_modules": "(?!x).*")", R"("not_yet_invented": 0)"}) {
    const std::string adapter = CopyOfAdapter("llama");
    test::PatchJson(adapter + kConfig, "{" + setting + "}");
    const std::string key = setting.substr(1, setting.find(':') - 2);
    EXPECT_ERROR(kUnimplemented, "'" + key + "'", LoadAdapter(adapter));
  }
}

TEST(LoadAdapter, RefusesWeightsThatItsConfigDoesNotDescribe) {
  for (const auto& [patch, text] :
       std::map<std::string, std::string>{{R"({"r": 4})", "'r' is 4"},
                                          {R"({"r": "3"})", "'r' must be"},
                                          {R"({"target_modules": ["proj"]})", "leaves it out"},
                                          {R"({"exclude_modules": ["q_proj"]})", "leaves it out"},
                                          {R"({"layers_to_transform": 1})", "leaves it out"}}) {
    const std::string adapter = CopyOfAdapter("llama");
    test::PatchJson(adapter + kConfig, patch);
    EXPECT_ERROR(kInvalidArgument, text, LoadAdapter(adapter));
  }
}

TEST(LoadAdapter, RefusesOtherWeightsAndOtherModels) {
  EXPECT_ERROR(kNotFound, "adapter_config.json", LoadAdapter(test::NewFolder()));
  EXPECT_ERROR(kInvalidArgument, "that the model lacks", LastLogits("llama", kData + "gpt2"));
  EXPECT_ERROR(kInvalidArgument, "another model", LastLogits("mistral", kData + "llama"));
  const std::string adapter = CopyOfAdapter("llama");
  Tensors weights = *nn::ReadSafetensors(adapter + kWeights);
  const Tensor first = weights.extract(weights.begin()).mapped();
  ASSERT_OK(nn::WriteSafetensors(adapter + kWeights, weights));
  EXPECT_ERROR(kInvalidArgument, "only one of", LoadAdapter(adapter));
  weights["base_model.model.lm_head.weight"] = first;
  ASSERT_OK(nn::WriteSafetensors(adapter + kWeights, weights));
  EXPECT_ERROR(kUnimplemented, "lm_head.weight", LoadAdapter(adapter));
}

TEST(LoadAdapter, TakesOneThatWasMadeForTheBareModel) {
  const std::string adapter = CopyOfAdapter("llama");
  const Tensors weights = *nn::ReadSafetensors(adapter + kWeights);
  Tensors renamed;
  for (const auto& [name, weight] : weights)
    renamed["base_model.model." + name.substr(name.find("layers."))] = weight;
  ASSERT_OK(nn::WriteSafetensors(adapter + kWeights, renamed));
  EXPECT_TRUE(Holds(LastLogits("llama", adapter), LastLogits("llama", kData + "llama")));
}

TEST(Finetune, LearnsOnlyItsTargets) {
  FinetuneOptions job = JobFor("llama");
  job.targets = {"v_proj", "1.mlp.down_proj"};
  job.epochs = 20;
  job.batch_size = 100;
  std::vector<double> losses;
  job.on_step = [&](int64_t /*step*/, double loss) { losses.push_back(loss); };
  ASSERT_OK(Finetune(job));
  EXPECT_LT(losses.back(), losses.front() - 0.3);
  EXPECT_EQ(nn::ReadSafetensors(job.out + kWeights)->size(), 6);
  EXPECT_OK(LastLogits("llama", job.out));
}

// GPT-2 has dropout, whose place must be restored too.
TEST(Finetune, ResumesBitForBit) {
  const FinetuneOptions straight = JobFor("gpt2");
  ASSERT_OK(Finetune(straight));
  EXPECT_THAT(ReadBytes(straight.out + kConfig), HasSubstr(R"("fan_in_fan_out": true)"));

  FinetuneOptions job = JobFor("gpt2");
  job.stop_at_step = 1;
  EXPECT_EQ(Finetune(job)->step, 1);
  EXPECT_NE(ReadBytes(job.out + kWeights), ReadBytes(straight.out + kWeights));
  job.stop_at_step = 0;
  job.stop_on_signals = true;
  job.on_step = [](int64_t step, double /*loss*/) {
    if (step == 4) std::raise(SIGTERM);
  };
  EXPECT_TRUE(Finetune(job)->interrupted);
  for (const int64_t first_step : {4, 6}) {
    const FinetuneResult result = *Finetune(job);
    EXPECT_EQ(result.first_step, first_step);
    EXPECT_EQ(result.step, 6);
    EXPECT_EQ(ReadBytes(job.out + kWeights), ReadBytes(straight.out + kWeights));
  }
}

TEST(Finetune, ResumesOnlyTheSameJob) {
  FinetuneOptions first = JobFor("llama");
  first.stop_at_step = 1;
  ASSERT_OK(Finetune(first));
  const std::string chats = ReadBytes(first.data);
  const std::string fewer = first.model + "/fewer.jsonl";
  WriteBytes(fewer, chats.substr(chats.find('\n')));
  const std::string retrained = JobFor("llama").model;
  std::string weights = ReadBytes(retrained + "/model.safetensors");
  weights[weights.size() - 2] ^= 1;
  WriteBytes(retrained + "/model.safetensors", weights);
  const std::map<std::string, std::function<void(FinetuneOptions&)>> changes = {
      {"'data'", [&](auto& job) { job.data = fewer; }},
      {"'model'", [&](auto& job) { job.model = retrained; }},
      {"'rank' was 4, and is now 2", [](auto& job) { job.rank = 2; }},
      {"'alpha'", [](auto& job) { job.alpha = 1; }},
      {"'targets'", [](auto& job) { job.targets = {"q_proj"}; }},
      {"'initial adapter'", [](auto& job) { job.initial_adapter = kData + "llama"; }},
      {"'epochs'", [](auto& job) { job.epochs = 3; }},
      {"'batch size'", [](auto& job) { job.batch_size = 5; }},
      {"'learning rate'", [](auto& job) { job.learning_rate = 0.02; }},
      {"'seed'", [](auto& job) { job.seed = 1; }}};
  for (const auto& [text, change] : changes) {
    FinetuneOptions job = first;
    change(job);
    EXPECT_ERROR(kFailedPrecondition, text, Finetune(job));
  }
  std::filesystem::remove_all(first.out + "/checkpoints");
  EXPECT_ERROR(kAlreadyExists, "has an adapter", Finetune(first));
}

TEST(Finetune, RefusesWhatItCannotTrain) {
  const std::map<std::string, std::function<void(FinetuneOptions&)>> changes = {
      {"rank must be", [](auto& job) { job.rank = 0; }},
      {"learning_rate must be", [](auto& job) { job.learning_rate = -1; }},
      {"these are: down_proj, gate_proj,", [](auto& job) { job.targets = {"lm_head"}; }},
      {"a folder of its own", [](auto& job) { job.out = job.model; }},
      {"is not a folder", [](auto& job) { job.out = job.data; }},
      {"does not predict", [](auto& job) { job.model = JobFor("bert").model; }},
      {"that the model lacks", [](auto& job) { job.initial_adapter = kData + "gpt2"; }},
      {"line 2: it has 21 tokens", [](auto& job) { job.max_length = 20; }}};
  for (const auto& [text, change] : changes) {
    FinetuneOptions job = JobFor("llama");
    change(job);
    EXPECT_ERROR(kInvalidArgument, text, Finetune(job));
  }
}

TEST(Finetune, WritesNoAdapterAfterDiverging) {
  FinetuneOptions job = JobFor("llama");
  job.learning_rate = 1e38;
  EXPECT_ERROR(kFailedPrecondition, "diverged", Finetune(job));
  EXPECT_FALSE(std::filesystem::exists(job.out + kWeights));
}

StatusOr<internal::Chats> Read(const std::string& lines, const internal::ChatLimits& limits = {24},
                               const std::string& form = ReadBytes(kData + "chat_template.jinja")) {
  const std::string path = test::NewFolder() + "/chats.jsonl";
  WriteBytes(path, lines);
  return internal::ReadChats(path, *ChatTemplate::Parse(form), *Tokenizer::Load(test::kTextData),
                             limits);
}

// A token is a letter here, the end of a turn is "]", and what is not scored is "-".
std::vector<std::string> LabelsOf(const StatusOr<internal::Chats>& chats) {
  std::vector<std::string> all;
  for (const internal::Example& example : chats->examples) {
    std::string& text = all.emplace_back();
    for (const int32_t id : example.labels)
      text += id == kUnscored ? '-' : id < 4 ? ']' : static_cast<char>('a' + id - 4);
  }
  return all;
}

const std::string kAsk = R"({"role": "user", "content": "q"})";
const std::string kReply = R"({"role": "assistant", "content": "no"})";

std::string Line(const std::vector<std::string>& messages, const std::string& more = "") {
  std::string list;
  for (const std::string& message : messages) list += (list.empty() ? "" : ", ") + message;
  return R"({"messages": [)" + list + "]" + more + "}\n";
}

TEST(Chats, ScoreTheAssistantsTurns) {
  const std::string unwanted = R"({"role": "assistant", "content": "no", "weight": 0})";
  EXPECT_THAT(LabelsOf(Read("\xEF\xBB\xBF" + Line({kAsk, kReply, kAsk, kReply, kAsk}) + " \r\n" +
                            Line({kAsk, unwanted, kAsk, kReply}, R"(, "id": 7)"))),
              ElementsAre("---no]----no]", "----------no]"));
}

TEST(Chats, AreSplitWhereTheTemplateRewritesEarlierAnswers) {
  const std::string form =
      "{% for m in messages %}{{ m.role[0] }}{% if loop.last and m.role == 'assistant' %}think"
      "{% endif %}{{ m.content }}{% endfor %}{% if add_generation_prompt %}a{% endif %}";
  EXPECT_THAT(LabelsOf(Read(Line({kAsk, kReply, kAsk, kReply}), {24}, form)),
              ElementsAre("-------thinkno", "--thinkno"));
  EXPECT_ERROR(kInvalidArgument, "does not write message 2 after the prompt",
               Read(Line({kAsk, kReply}), {24}, form + "{{ 'x' if add_generation_prompt }}"));
}

TEST(Chats, PassToolsAndVariablesInTheirOrder) {
  const std::string form =
      "{% for m in messages %}{{ m.role[0] }}{% if m.tool_calls %}{{ m.tool_calls[0] }}{{ mood }}"
      "{% for key in tools[0] %}{{ key }}{% endfor %}{% endif %}{% endfor %}";
  const std::string line =
      Line({kAsk, R"({"role": "assistant", "tool_calls": ["call"]})"},
           R"(, "tools": [{"z": 1, "b": 2}], "chat_template_kwargs": {"mood": "x"})");
  EXPECT_THAT(LabelsOf(Read(line, {24}, form)), ElementsAre("acallxzb"));
}

TEST(Chats, ABadLineIsAnErrorWithItsNumber) {
  const std::map<std::string, std::string> lines = {
      {"{\"messages\": [", "it is not valid JSON"},
      {std::string(100, '[') + std::string(100, ']'), "its JSON is nested too deeply"},
      {"[1]", "it must be an object"},
      {Line({kAsk}), "it has no answer"},
      {Line({kReply}), "its first answer has nothing before it"},
      {Line({kAsk, "3"}), "message 2: its \"role\""},
      {Line({R"({"role": "human", "content": "q"})", kReply}), "message 1: its \"role\""},
      {Line({kAsk, R"({"role": "assistant", "content": [1]})"}), "message 2: its \"content\""},
      {Line({kAsk, R"({"role": "assistant", "content": "", "weight": 0.5})"}),
       "message 2: its \"weight\""},
      {Line({kAsk, kReply}, R"(, "tools": "saw")"), "\"tools\" must be a list"},
      {Line(std::vector(1001, kReply)), "it has over 1000 messages"},
      {Line({kAsk, kReply, kReply, kReply, kReply, kReply, kReply}), "it has 27 tokens"}};
  for (const auto& [line, text] : lines)
    EXPECT_ERROR(kInvalidArgument, "line 3: " + text, Read(Line({kAsk, kReply}) + "\n" + line));
  EXPECT_ERROR(kInvalidArgument, "has no chats", Read("\n"));
}

TEST(Chats, LongOnesAreSkippedIfAsked) {
  const std::string lines = Line({kAsk, kReply}) + Line({kAsk, kAsk, kReply});
  const StatusOr<internal::Chats> chats = Read(lines, {.max_length = 7, .skip_long = true});
  EXPECT_THAT(LabelsOf(chats), ElementsAre("---no]"));
  EXPECT_EQ(chats->skipped, 1);
  EXPECT_ERROR(kInvalidArgument, "every chat", Read(lines, {.max_length = 6, .skip_long = true}));
}

TEST(Batches, CoverEachEpochInFewShapesWithLittlePadding) {
  std::vector<internal::Example> examples;
  int64_t tokens = 0;
  for (int32_t i = 0; i < 501; ++i) {
    const std::vector<int32_t> ids(10 + i * 7 % 400, i);
    examples.push_back({ids, ids});
    tokens += std::ssize(ids);
  }
  internal::Batches batches(examples, 8, 0);
  ASSERT_EQ(batches.steps_per_epoch(), 63);
  std::set<std::pair<int64_t, int64_t>> shapes;
  std::vector<int32_t> first_epoch;
  for (const int epoch : {0, 1}) {
    std::vector<int32_t> labels;
    for (int step = 63 * epoch; step < 63 * (epoch + 1); ++step) {
      for (const internal::Piece& piece : batches.PiecesOf(step)) {
        shapes.emplace(piece.rows, piece.length);
        EXPECT_LE(piece.rows * piece.length, batches.most_tokens());
        labels.insert(labels.end(), piece.labels.begin(), piece.labels.end());
      }
    }
    EXPECT_LT(labels.size(), 1.15 * static_cast<double>(tokens));
    std::vector<size_t> counts(examples.size());
    for (const int32_t label : labels) {
      if (label != kUnscored) ++counts[label];
    }
    for (size_t i = 0; i < examples.size(); ++i) ASSERT_EQ(counts[i], examples[i].ids.size());
    EXPECT_NE(std::exchange(first_epoch, labels), labels);
  }
  EXPECT_EQ(shapes.size(), 8);
}

}  // namespace
}  // namespace runnel::text
