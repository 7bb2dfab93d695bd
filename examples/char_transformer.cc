// Trains a small transformer to predict the next character of a text, and has it write more.
//
// The program is eager, and reads from the top. Only its two hot spots, a training step and a step
// of sampling, are Functions.

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "examples/flags.h"
#include "runnel/runnel.h"

namespace examples {
namespace {

namespace nn = runnel::nn;
namespace ops = runnel::ops;
namespace training = runnel::training;
using runnel::DType;
using runnel::Output;
using runnel::Scope;
using runnel::Slice;
using runnel::Status;
using runnel::StatusCode;
using runnel::StatusOr;
using Outputs = std::vector<Output>;

constexpr int64_t kWidth = 96;
constexpr int kBlocks = 2;
constexpr int64_t kMaxContext = 64;
constexpr int64_t kBatchSize = 16;

// Attention and then a small network, each of which adds to its input.
nn::Layer Block(const Scope& s) {
  const nn::Sequential attend = {nn::LayerNorm(s),
                                 nn::MultiHeadAttention(s, {.heads = 4, .causal = true})};
  const nn::Sequential think = {nn::LayerNorm(s),
                                nn::Dense(s, {.units = 4 * kWidth, .activation = nn::Gelu}),
                                nn::Dense(s, {.units = kWidth})};
  return [=](const Scope& in, const Output& x) {
    const Output attended = x + attend(in, x);
    return attended + think(in, attended);
  };
}

// From characters [batch, steps] to the logits of the character after each.
nn::Layer Transformer(const Scope& s, int64_t alphabet_size) {
  const nn::Embedding characters(s.WithName("characters"),
                                 {.vocabulary = alphabet_size, .units = kWidth});
  const nn::Embedding positions(s.WithName("positions"),
                                {.vocabulary = kMaxContext, .units = kWidth});
  std::vector<nn::Layer> layers = {[=](const Scope& in, const Output& ids) {
    return characters(in, ids) + positions(in, ops::Range(in, 0, ops::Shape(in, ids)[1], 1));
  }};
  for (int i = 0; i < kBlocks; ++i) layers.push_back(Block(s.NewSubScope("block")));
  layers.insert(layers.end(), {nn::LayerNorm(s), nn::Dense(s, {.units = alphabet_size})});
  return nn::Sequential(layers);
}

struct Text {
  // The distinct code points, and for each character its place among them.
  Output alphabet;
  Output ids;
};

StatusOr<Text> ReadText(const Scope& s, const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path))
    return Status(StatusCode::kNotFound, "cannot read " + path);
  const std::string bytes = (std::ostringstream() << file.rdbuf()).str();
  const Output code_points =
      ops::UnicodeDecode(s, bytes, "UTF-8", {.errors = "strict"}).char_values;
  if (!code_points.ok()) return code_points.status().WithContext(path + " is not UTF-8");
  if (code_points.shape().dim(0) < 20)
    return Status(StatusCode::kInvalidArgument, path + " must have at least 20 characters");
  const auto [alphabet, ids] = ops::Unique(s, code_points);
  return Text{alphabet, ids};
}

// Over stretches of `ids` that the seed picks.
Output Loss(const Scope& s, const nn::Layer& model, const Output& ids, int64_t stretches,
            const runnel::Input& seed) {
  const int64_t size = ids.shape().dim(0);
  const int64_t context = std::min(kMaxContext, size - 1);
  const Output starts =
      ops::StatelessRandomUniformInt(s, {stretches, 1}, seed, int64_t{0}, size - context);
  const Output batch = ops::Gather(s, ids, starts + ops::Range(s, 0, context + 1, 1));
  return nn::SparseCrossEntropy(s, model(s, batch[{Slice{}, Slice{.end = -1}}]),
                                batch[{Slice{}, Slice{.begin = 1}}]);
}

Status Train(const Scope& s, const nn::Layer& model, const Output& ids,
             const TransformerFlags& flags) {
  const int64_t warm_up = flags.steps / 20;
  training::AdamW adam({.learning_rate = training::WarmUp(
                            warm_up, training::CosineDecay(4e-3, flags.steps - warm_up, 2e-4))});
  const runnel::Function step([&](const Scope& in, const Outputs& seed) {
    const Output loss = Loss(in, model, ids, kBatchSize, seed[0]);
    adam.Minimize(in, loss, {.clip_norm = 1});
    return Outputs{loss};
  });

  training::ProgressBar progress({flags.steps, kBatchSize, "stretches"});
  for (int64_t i = 0; i < flags.steps; ++i) {
    RUNNEL_ASSIGN_OR_RETURN(const runnel::Tensor loss, step(s, {{flags.seed, i}})[0].tensor());
    progress.Update(i + 1, *loss.scalar<float>());
  }
  return runnel::OkStatus();
}

// Goes on from the text's first character.
Status PrintSample(const Scope& s, const nn::Layer& model, const Text& text, int64_t context,
                   const TransformerFlags& flags) {
  const runnel::Function draw(
      [&](const Scope& in, const Outputs& x) {
        constexpr double kTemperature = 0.7;
        const Output logits = model(in, x[0][runnel::kNewAxis])[{Slice{}, -1}];
        return Outputs{ops::StatelessMultinomial(in, logits / kTemperature, 1, x[1],
                                                 {.output_dtype = DType::kInt32})[0]};
      },
      {.inputs = {{{"recent", DType::kInt32, {-1}}, {"seed", DType::kInt64, {2}}}}});

  Output recent = text.ids[Slice{.end = 1}];
  for (int64_t i = 0; i < flags.sample_length; ++i) {
    const Output last = ops::Gather(s, text.alphabet, recent[Slice{.begin = -1}]);
    RUNNEL_ASSIGN_OR_RETURN(const runnel::Tensor character,
                            ops::UnicodeEncode(s, last, {0, 1}, "UTF-8").tensor());
    std::fputs(character.scalar<std::string>()->c_str(), stdout);
    recent = ops::ConcatV2(s, {recent, draw(s, {recent, {flags.seed, ~i}})[0]},
                           0)[Slice{.begin = -context}];
  }
  std::puts("");
  return s.status();
}

Status Main(const TransformerFlags& flags) {
  const Scope s = Scope::NewEagerScope({.seed = flags.seed, .threads = flags.threads});
  RUNNEL_ASSIGN_OR_RETURN(const Text text, ReadText(s, flags.text_file));
  const nn::Layer model = Transformer(s, text.alphabet.shape().dim(0));

  const int64_t seen = text.ids.shape().dim(0) / 10 * 9;
  RUNNEL_RETURN_IF_ERROR(Train(s, model, text.ids[Slice{.end = seen}], flags));
  RUNNEL_ASSIGN_OR_RETURN(const runnel::Tensor loss,
                          Loss(s, model, text.ids[Slice{.begin = seen}], 128, {0, 0}).tensor());
  std::printf("held-out loss: %.3f nats a character\n\n", *loss.scalar<float>());
  return PrintSample(s, model, text, std::min(kMaxContext, seen - 1), flags);
}

}  // namespace
}  // namespace examples

int main(int argc, char** argv) {
  const runnel::Status status = examples::Main(examples::ParseTransformerFlagsOrExit(argc, argv));
  if (!status.ok()) std::fprintf(stderr, "error: %s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
