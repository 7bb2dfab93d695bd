#include <malloc.h>

#include "runnel/cc/ops/array_ops.h"
#include "runnel/core/base/errors.h"
#include "runnel/text/generation/loaded_model.h"
#include "runnel/text/models/model_folder.h"
#include "runnel/text/models/transformer.h"

namespace runnel::text {
namespace {

using internal::GenerationDefaults;
using internal::ModelFolder;

// Settings that would change the text, each with the value at which it does not.
constexpr std::pair<std::string_view, std::string_view> kUnsupported[] = {
    {"bad_words_ids", "[]"},
    {"begin_suppress_tokens", "[]"},
    {"epsilon_cutoff", "0"},
    {"eta_cutoff", "0"},
    {"exponential_decay_length_penalty", "null"},
    {"forced_bos_token_id", "null"},
    {"forced_eos_token_id", "null"},
    {"guidance_scale", "1"},
    {"min_length", "0"},
    {"min_new_tokens", "0"},
    {"min_p", "0"},
    {"no_repeat_ngram_size", "0"},
    {"num_beams", "1"},
    {"penalty_alpha", "0"},
    {"sequence_bias", "[]"},
    {"stop_strings", "[]"},
    {"suppress_tokens", "[]"},
    {"typical_p", "1"},
};

// Older folders have these settings in config.json.
StatusOr<GenerationDefaults> ReadDefaults(const ModelFolder& files, const Config& of_model) {
  const std::string name = "generation_config.json";
  RUNNEL_ASSIGN_OR_RETURN(const Config config, files.Has(name) ? files.ReadConfig(name) : of_model);
  for (const auto& [key, harmless] : kUnsupported) config.RefuseUnless(key, harmless);
  GenerationDefaults defaults = {
      .samples = config.Flag("do_sample", false),
      .sampling = {config.Number("temperature", 1), config.Index("top_k", 0),
                   config.Number("top_p", 1), config.Number("repetition_penalty", 1)},
      .max_tokens = config.Size("max_new_tokens", INT32_MAX)};
  for (const Config& id : (config.Has("eos_token_id") ? config : of_model).Items("eos_token_id"))
    defaults.end_ids.push_back(static_cast<int32_t>(id.Index("")));
  RUNNEL_RETURN_IF_ERROR(config.status());
  RUNNEL_RETURN_IF_ERROR(of_model.status());
  return defaults;
}

StatusOr<internal::LoadedModel> LoadModel(const std::string& path,
                                          const LanguageModelOptions& options) {
  if (!options.session.target.empty())
    return InvalidArgument("a language model runs where its caches are, so it takes no target");
  const std::vector<std::string>& readable = options.session.readable_folders;
  RUNNEL_ASSIGN_OR_RETURN(const ModelFolder files, ModelFolder::Open(path, readable));
  RUNNEL_ASSIGN_OR_RETURN(const std::string tokenizer_path, files.Find("tokenizer.json"));
  RUNNEL_ASSIGN_OR_RETURN(const Tokenizer tokenizer, Tokenizer::Load(tokenizer_path));
  const Scope s = Scope::NewRootScope();
  RUNNEL_ASSIGN_OR_RETURN(const Pretrained folder,
                          Pretrained::Open(s, files,
                                           {.adapter = options.adapter,
                                            .weights = options.weights,
                                            .threads = options.session.threads}));
  RUNNEL_ASSIGN_OR_RETURN(const GenerationDefaults defaults, ReadDefaults(files, folder.config()));
  RUNNEL_ASSIGN_OR_RETURN(const Transformer model, Transformer::Load(folder));
  if (!model.logits) return InvalidArgument(path, " does not predict the next token");

  const auto feed = [&](DType dtype) { return ops::Placeholder(s, dtype, {.shape = {1, -1}}); };
  const Tokens in = {.ids = feed(DType::kInt32),
                     .positions = feed(DType::kInt32),
                     .caches = feed(DType::kResource)};
  const Output states = model(s, in);
  const Output rows = ops::Placeholder(s, DType::kFloat, {.shape = {-1, model.width}});
  const Output logits = (*model.logits)(s, rows);
  RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(s, options.session));
  RUNNEL_ASSIGN_OR_RETURN(const Callable body,
                          Callable::Create(session, {{in.ids, in.positions, in.caches}, {states}}));
  RUNNEL_ASSIGN_OR_RETURN(const Callable head, Callable::Create(session, {{rows}, {logits}}));
  RUNNEL_RETURN_IF_ERROR(body.WarmUp(std::vector(3, Shape{1, 1})));
  RUNNEL_RETURN_IF_ERROR(head.WarmUp({Shape{1, model.width}}));
  return internal::LoadedModel{.tokenizer = tokenizer,
                               .chat = ChatTemplate::Load(path, {.readable_folders = readable}),
                               .defaults = defaults,
                               .context = model.max_length,
                               .width = model.width,
                               .vocabulary = logits.shape().dim(1),
                               .body = body,
                               .head = head};
}

}  // namespace

StatusOr<LanguageModel> LanguageModel::Load(const std::string& folder,
                                            const LanguageModelOptions& options) {
  return CatchExceptions([&]() -> StatusOr<LanguageModel> {
    RUNNEL_ASSIGN_OR_RETURN(internal::LoadedModel loaded, LoadModel(folder, options));
    // Parsing, calibrating and planning leave much free memory in the heap.
    malloc_trim(0);
    return LanguageModel(std::make_shared<internal::LoadedModel>(std::move(loaded)));
  });
}

const Tokenizer& LanguageModel::tokenizer() const { return loaded_->tokenizer; }
int64_t LanguageModel::context() const { return loaded_->context; }

}  // namespace runnel::text
