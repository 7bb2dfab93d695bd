#include "runnel/text/finetune/finetune.h"

#include "cli/flags.h"
#include "cli/json.h"
#include "cli/measure.h"
#include "runnel/core/base/errors.h"

namespace runnel::cli {

struct FinetuneCommand : text::FinetuneOptions {};

namespace {

Status Finetune(const Command& command) {
  text::FinetuneOptions options = *command.text.finetune;
  options.show_progress = !command.json;
  options.stop_on_signals = true;
  std::vector<double> losses;
  std::vector<double> step_ms;
  Stopwatch watch;
  options.on_step = [&](int64_t /*step*/, double loss) {
    losses.push_back(loss);
    step_ms.push_back(std::exchange(watch, {}).Milliseconds());
  };
  RUNNEL_ASSIGN_OR_RETURN(const text::FinetuneResult job, text::Finetune(options));
  const std::string where = absl::StrCat("step ", job.step, " of ", job.last_step);
  if (job.interrupted && job.step < job.last_step)
    return Cancelled("stopped after ", where, "; the same command goes on from there");
  if (command.json) {
    PrintJson({{"chats", job.chats},
               {"skipped_chats", job.skipped_chats},
               {"first_step", job.first_step},
               {"step", job.step},
               {"last_step", job.last_step},
               {"losses", losses},
               {"step_ms", step_ms},
               {"peak_rss_mb", PeakMegabytes()}});
  } else {
    PrintLine(absl::StrCat("wrote the adapter of ", where, " to ", options.out));
  }
  return OkStatus();
}

template <typename T>
CLI::Option* AddPositive(CLI::App& app, const char* name, T& value, const char* help) {
  return app.add_option(name, value, help)
      ->type_name(std::is_integral_v<T> ? "N" : "X")
      ->capture_default_str()
      ->check([](const std::string& text) {
        return std::strtod(text.c_str(), nullptr) > 0 ? "" : "it must be a positive number";
      });
}

}  // namespace

void AddFinetuneCommand(CLI::App& app, Command& command) {
  CLI::App& tune = AddAction(app, command, "finetune", Finetune,
                             "Trains a LoRA adapter on chats, or resumes doing so");
  command.text.finetune = std::make_shared<FinetuneCommand>();
  text::FinetuneOptions& options = *command.text.finetune;
  tune.add_option("FOLDER", options.model, "A model as Hugging Face stores it")
      ->type_name("")
      ->required();
  tune.add_option("--data", options.data, R"(On each line a chat, {"messages": [...]})")
      ->type_name("FILE.jsonl")
      ->required();
  tune.add_option("--out", options.out, "Gets the adapter, and checkpoints to resume from")
      ->type_name("DIR")
      ->required();

  CLI::Option* initial =
      tune.add_option("--adapter", options.initial_adapter, "An adapter to start from")
          ->type_name("DIR");
  AddPositive(tune, "--rank", options.rank, "Of each layer's change")->excludes(initial);
  AddPositive(tune, "--alpha", options.alpha, "The change is multiplied by alpha / rank")
      ->excludes(initial);
  AddRepeated(tune, "--targets", options.targets, "NAME,...",
              "The layers to adapt, such as q_proj,v_proj; every linear one if not given")
      ->delimiter(',')
      ->excludes(initial);

  AddPositive(tune, "--epochs", options.epochs, "Passes over the chats");
  AddPositive(tune, "--batch-size", options.batch_size, "The chats of one step");
  AddPositive(tune, "--learning-rate", options.learning_rate, "Adam's, at its highest");
  tune.add_option("--seed", options.seed, "Of the first weights, the order and dropout")
      ->type_name("N")
      ->capture_default_str();
  AddPositive(tune, "--max-length", options.max_length, "The most tokens of a chat");
  tune.add_flag("--skip-long", options.skip_long, "Leaves out longer chats, in place of failing");
  AddPositive(tune, "--stop-at-step", options.stop_at_step, "Stops early, and can be resumed")
      ->default_str("");
  AddPositive(tune, "--save-every", options.save_every_seconds, "Seconds between checkpoints");
  AddRepeated(tune, "--allow-read", options.readable_folders, "DIR",
              "Lets the folder's symbolic links lead into DIR");
  AddThreads(tune, options.threads);
  AddJson(tune, command);
}

}  // namespace runnel::cli
