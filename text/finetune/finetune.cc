#include "runnel/text/finetune/finetune.h"

#include <cmath>
#include <iostream>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/checkpoint/checkpoint_folder.h"
#include "runnel/text/finetune/settings.h"
#include "runnel/text/finetune/step.h"
#include "runnel/text/finetune/trainable_lora.h"
#include "runnel/training/optimizers/optimizers.h"
#include "runnel/training/supervisor/supervisor.h"

namespace runnel::text {
namespace {

using internal::Batches;
using internal::Chats;
using internal::Lora;
using internal::ModelFolder;
using internal::Settings;
using internal::TrainingStep;
using training::ManagedSession;

Status CheckOptions(const FinetuneOptions& options) {
  if (options.model.empty() || options.data.empty() || options.out.empty())
    return InvalidArgument("fine-tuning needs a model, data, and a folder for the adapter");
  struct Range {
    const char* name;
    int64_t value;
    int64_t most;
  };
  for (const auto& [name, value, most] :
       {Range{"rank", options.rank, 1024}, Range{"epochs", options.epochs, INT32_MAX},
        Range{"batch_size", options.batch_size, INT32_MAX},
        Range{"max_length", options.max_length, INT32_MAX}}) {
    if (value < 1 || value > most)
      return InvalidArgument(name, " must be from 1 to ", most, ", not ", value);
  }
  for (const auto& [name, value] :
       {std::pair{"alpha", options.alpha}, std::pair{"learning_rate", options.learning_rate},
        std::pair{"save_every_seconds", options.save_every_seconds}}) {
    if (!std::isfinite(value) || value <= 0)
      return InvalidArgument(name, " must be positive, not ", value);
  }
  if (options.stop_at_step < 0) return InvalidArgument("stop_at_step must not be negative");
  if (!options.initial_adapter.empty() && !options.targets.empty())
    return InvalidArgument("an initial adapter has targets of its own");
  if (PathExists(options.out) && !IsFolder(options.out))
    return InvalidArgument(options.out, " is not a folder");
  if (PathExists(JoinPath(options.out, "config.json")))
    return InvalidArgument(options.out, " has a model; give the adapter a folder of its own");
  return OkStatus();
}

StatusOr<Chats> ReadData(const FinetuneOptions& options, const ModelFolder& files,
                         const Transformer& model) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string tokenizer_path, files.Find("tokenizer.json"));
  RUNNEL_ASSIGN_OR_RETURN(const Tokenizer tokenizer, Tokenizer::Load(tokenizer_path));
  RUNNEL_ASSIGN_OR_RETURN(
      const ChatTemplate form,
      ChatTemplate::Load(options.model, {.readable_folders = options.readable_folders}));
  return internal::ReadChats(options.data, form, tokenizer,
                             {std::min(options.max_length, model.max_length), options.skip_long});
}

// All that decides the weights, but for the number of threads.
StatusOr<Settings> SettingsOf(const FinetuneOptions& options, const ModelFolder& files,
                              const Chats& chats, const std::optional<Lora>& initial) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string model, ChecksumOf(files));
  std::vector<std::string> targets = options.targets;
  std::ranges::sort(targets);
  return Settings{{"model", model},
                  {"data", ChecksumOf(chats.examples)},
                  {"initial adapter", initial ? ChecksumOf(*initial) : "none"},
                  {"rank", absl::StrCat(options.rank)},
                  {"alpha", absl::StrFormat("%.15g", options.alpha)},
                  {"targets", targets.empty() ? "all" : absl::StrJoin(targets, ",")},
                  {"epochs", absl::StrCat(options.epochs)},
                  {"batch size", absl::StrCat(options.batch_size)},
                  {"learning rate", absl::StrFormat("%.15g", options.learning_rate)},
                  {"seed", absl::StrCat(options.seed)}};
}

Status CheckEarlierWork(const std::string& out, const std::string& logdir,
                        const Settings& settings) {
  Status found = FindCheckpoints(logdir).status();
  if (found.ok()) return internal::CheckSettings(logdir, settings);
  if (found.code() != StatusCode::kNotFound) return found;
  if (!PathExists(JoinPath(out, internal::kAdapterConfig))) return OkStatus();
  return AlreadyExists(out,
                       " has an adapter, and no checkpoint to go on from; choose another folder");
}

// The pieces run inside the step, so that no checkpoint comes between them.
class PiecesHook : public training::Hook {
 public:
  PiecesHook(const TrainingStep& step, Batches& batches, const FinetuneOptions& options)
      : step_(step), batches_(batches), options_(options) {}

  Status BeforeRun(ManagedSession& session, training::RunExtras& extras) override {
    extras.fetches = {step_.loss()};
    return step_.Accumulate(session.raw(), batches_.PiecesOf(session.step()));
  }

  Status AfterRun(ManagedSession& session, std::span<const Tensor> fetched) override {
    if (options_.on_step) options_.on_step(session.step(), *fetched[0].scalar<float>());
    return OkStatus();
  }

 private:
  const TrainingStep& step_;
  Batches& batches_;
  const FinetuneOptions& options_;
};

int64_t TokensIn(const Chats& chats) {
  int64_t tokens = 0;
  for (const internal::Example& example : chats.examples) tokens += std::ssize(example.ids);
  return tokens;
}

void Announce(const FinetuneResult& job) {
  std::cout << job.chats << " chats, " << job.last_step << " steps\n";
  if (job.skipped_chats > 0) std::cout << "left out as too long: " << job.skipped_chats << '\n';
  if (job.first_step > 0) std::cout << "resumed from step " << job.first_step << '\n';
  std::cout << std::flush;
}

StatusOr<FinetuneResult> Train(const FinetuneOptions& options) {
  RUNNEL_RETURN_IF_ERROR(CheckOptions(options));
  std::optional<Lora> initial;
  if (!options.initial_adapter.empty()) {
    RUNNEL_ASSIGN_OR_RETURN(initial,
                            internal::ReadLora(options.initial_adapter, options.readable_folders));
  }
  const Scope s = Scope::NewRootScope({.seed = options.seed});
  internal::TrainableLora lora(options, initial);
  RUNNEL_ASSIGN_OR_RETURN(const auto files,
                          ModelFolder::Open(options.model, options.readable_folders));
  RUNNEL_ASSIGN_OR_RETURN(
      const auto folder,
      Pretrained::Open(s, files, {.adapter = lora.adapter(), .threads = options.threads}));
  RUNNEL_ASSIGN_OR_RETURN(const Transformer model, Transformer::Load(folder));
  if (!model.logits) return InvalidArgument(options.model, " does not predict the next token");
  RUNNEL_ASSIGN_OR_RETURN(const Chats chats, ReadData(options, files, model));
  RUNNEL_ASSIGN_OR_RETURN(const Settings settings, SettingsOf(options, files, chats, initial));
  const std::string logdir = JoinPath(options.out, "checkpoints");
  RUNNEL_RETURN_IF_ERROR(CheckEarlierWork(options.out, logdir, settings));

  Batches batches(chats.examples, options.batch_size, options.seed);
  FinetuneResult job = {.last_step = options.epochs * batches.steps_per_epoch(),
                        .chats = chats.used,
                        .skipped_chats = chats.skipped};
  const int64_t warm_up = job.last_step / 20;
  training::Adam adam(
      {.learning_rate = training::WarmUp(
           warm_up, training::LinearDecay(options.learning_rate, job.last_step - warm_up))});
  const TrainingStep step(s, model, *model.logits, lora.variables(), adam, batches.most_tokens());

  training::Hooks hooks = {std::make_shared<PiecesHook>(step, batches, options),
                           training::NanGuardHook(step.loss()),
                           training::StopAtStepHook(job.last_step)};
  if (options.stop_at_step > 0) hooks.push_back(training::StopAtStepHook(options.stop_at_step));
  if (options.show_progress) {
    hooks.push_back(training::ProgressBarHook(
        step.loss(), {job.last_step, TokensIn(chats) / batches.steps_per_epoch(), "tokens"}));
  }
  training::Supervisor supervisor(
      s, {.logdir = logdir,
          .hooks = hooks,
          .saver = {.max_to_keep = 2},
          .save_every = {.time = Duration::Seconds(options.save_every_seconds)},
          .summaries = {training::ScalarSummary("loss", step.loss())},
          .summary_every_steps = 1,
          .stop_on_signals = options.stop_on_signals,
          .init_fn = [&](const Session&) { return internal::WriteSettings(logdir, settings); },
          .session = {.threads = options.threads}});
  const auto loop = [&](ManagedSession& session) -> Status {
    job.first_step = session.step();
    if (options.show_progress) Announce(job);
    RUNNEL_RETURN_IF_ERROR(session.RunUntilStopped({.targets = {step.update()}}));
    job.step = session.step();
    return OkStatus();
  };
  RUNNEL_ASSIGN_OR_RETURN(const Session trained, supervisor.Manage(loop));
  job.interrupted = supervisor.interrupted();
  RUNNEL_RETURN_IF_ERROR(lora.Save(trained, options.out));
  return job;
}

}  // namespace

StatusOr<FinetuneResult> Finetune(const FinetuneOptions& options) {
  return CatchExceptions([&] { return Train(options); });
}

}  // namespace runnel::text
