#include "runnel/compatibility/more_samples.h"

#include <filesystem>

#include "runnel/cc/onnx/quantizer/quantize.h"
#include "runnel/compatibility/samples.h"

namespace runnel::compatibility {
namespace {

namespace fs = std::filesystem;

Status ConvertNetwork(const std::string& folder) {
  const Network network;
  RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(network.scope));
  RUNNEL_RETURN_IF_ERROR(training::Saver(network.scope).Restore(session, folder + "/checkpoint"));
  RUNNEL_RETURN_IF_ERROR(
      nn::SaveWeights(session, network.weights, folder + "/network.safetensors"));
  const Signature signature = {.inputs = {{"x", network.x}}, .outputs = {{"y", network.y}}};
  return ExportOnnx(session, signature, folder + "/network.onnx");
}

Status WriteQuantized(const std::string& path) {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = {-1, 4}});
  const Signature signature = {.inputs = {{"x", x}}, .outputs = {{"y", WideLayer(s, x)}}};
  RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(s));
  const std::string original = path + ".float.onnx";
  RUNNEL_RETURN_IF_ERROR(ExportOnnx(session, signature, original));
  const std::vector<models::Request> requests = {{{"x", Batch()}}};
  RUNNEL_ASSIGN_OR_RETURN(const models::QuantizeReport report,
                          models::Quantize(original, requests, path));
  fs::remove(original);
  if (report.bytes_after < report.bytes_before / 2) return OkStatus();
  return {StatusCode::kInternal, "the layer stayed in float"};
}

Status WriteLoraJob(const std::string& folder) {
  text::FinetuneOptions job = LoraJob(folder);
  fs::create_directories(job.model);
  for (const char* file :
       {"text/testdata/llama/config.json", "text/testdata/llama/model.safetensors",
        "text/testdata/tokenizer.json", "text/finetune/testdata/chat_template.jinja",
        "text/finetune/testdata/chats.jsonl"}) {
    fs::copy(file, job.model);
  }
  text::FinetuneOptions whole = job;
  whole.out = folder + "/lora/finished";
  RUNNEL_RETURN_IF_ERROR(text::Finetune(whole).status());
  fs::remove_all(whole.out + "/checkpoints");
  job.stop_at_step = 1;
  return text::Finetune(job).status();
}

}  // namespace

Output WideLayer(const Scope& s, const Output& x) {
  constexpr int64_t kWidth = 64;
  std::vector<float> weights(kWidth * kWidth);
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = static_cast<float>(i % 61) / 2048;
  return ops::MatMul(s, ops::Tile(s, x, {1, kWidth / 4}),
                     *Tensor::FromValues<float>({kWidth, kWidth}, weights));
}

text::FinetuneOptions LoraJob(const std::string& folder) {
  return {.model = folder + "/lora/model",
          .data = folder + "/lora/model/chats.jsonl",
          .out = folder + "/lora/stopped",
          .rank = 2,
          .epochs = 1,
          .batch_size = 4,
          .learning_rate = 0.01,
          .show_progress = false};
}

Status WriteMoreSamples(const std::string& folder) {
  RUNNEL_RETURN_IF_ERROR(ConvertNetwork(folder));
  RUNNEL_RETURN_IF_ERROR(WriteQuantized(folder + "/int8.onnx"));
  RUNNEL_ASSIGN_OR_RETURN(const trees::TreeModel model, trees::TreeModel::Load(folder + "/trees"));
  RUNNEL_RETURN_IF_ERROR(model.ExportOnnx(folder + "/trees.onnx"));
  return WriteLoraJob(folder);
}

}  // namespace runnel::compatibility
