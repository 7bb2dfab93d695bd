#include "runnel/core/base/errors.h"
#include "runnel/serving/models/loaders.h"
#include "runnel/text/embedding/embedder.h"
#include "runnel/text/generation/generation.h"
#include "runnel/text/models/architectures.h"
#include "runnel/text/models/model_folder.h"

namespace runnel::serving::internal {
namespace {

class EmbedderServable final : public Servable {
 public:
  explicit EmbedderServable(const text::Embedder& embedder) : embedder_(embedder) {
    kind = ModelKind::kEmbedder;
    platform = "runnel_embedder";
    signatures = {
        {std::string(kServingDefault),
         {{"text", DType::kString, {-1}}},
         {{"embedding", DType::kFloat, {-1, embedder.width()}}, {"tokens", DType::kInt64, {-1}}}}};
  }

  StatusOr<std::vector<Tensor>> Run(const SignatureSpec& signature, std::span<const Tensor> inputs,
                                    std::span<const int> outputs,
                                    const std::stop_token& cancellation) const override {
    RUNNEL_RETURN_IF_ERROR(CheckAllAreGiven(signature, inputs));
    std::vector<int64_t> counts;
    RUNNEL_ASSIGN_OR_RETURN(const Tensor vectors, embedder_.Embed(*inputs[0].values<std::string>(),
                                                                  {cancellation, &counts}));
    std::vector<Tensor> results;
    for (const int place : outputs)
      results.push_back(place == 0 ? vectors
                                   : *Tensor::FromValues<int64_t>({std::ssize(counts)}, counts));
    return results;
  }

 private:
  const text::Embedder embedder_;
};

class LanguageServable final : public Servable {
 public:
  explicit LanguageServable(const text::LanguageModel& model) : model_(model) {
    kind = ModelKind::kLanguageModel;
    platform = "runnel_language_model";
  }

  StatusOr<std::vector<Tensor>> Run(const SignatureSpec&, std::span<const Tensor>,
                                    std::span<const int>, const std::stop_token&) const override {
    return FindSignature("").status();
  }

  const text::LanguageModel* language_model() const override { return &model_; }

 private:
  const text::LanguageModel model_;
};

StatusOr<bool> IsLanguageModel(const std::string& path, const SessionOptions& session) {
  RUNNEL_ASSIGN_OR_RETURN(const auto folder,
                          text::internal::ModelFolder::Open(path, session.readable_folders));
  if (folder.Has("modules.json")) return false;
  RUNNEL_ASSIGN_OR_RETURN(const text::Config config, folder.ReadConfig("config.json"));
  return text::internal::IsCausal(config.Text("model_type", ""));
}

}  // namespace

LoadedServable LoadText(const std::string& folder, const ModelServerOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(const bool generates, IsLanguageModel(folder, options.session));
  if (generates) {
    RUNNEL_ASSIGN_OR_RETURN(const auto model,
                            text::LanguageModel::Load(
                                folder, {.weights = options.weights, .session = options.session}));
    return std::make_unique<LanguageServable>(model);
  }
  RUNNEL_ASSIGN_OR_RETURN(const auto embedder, text::Embedder::Load(folder, options.session));
  const std::vector<std::string> texts(2, "This text packs the weights.");
  RUNNEL_RETURN_IF_ERROR(embedder.Embed(texts).status());
  return std::make_unique<EmbedderServable>(embedder);
}

}  // namespace runnel::serving::internal
