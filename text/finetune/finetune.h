// Teaches a language model to answer as in a file of chats, by training a LoRA adapter.

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "runnel/core/base/status.h"

namespace runnel::text {

struct FinetuneOptions {
  // A model's folder, with its tokenizer and its chat template.
  std::string model = {};
  // A JSON Lines file. Each line is a chat: {"messages": [{"role": ..., "content": ...}, ...]}.
  std::string data = {};
  // The folder that gets the adapter. Its subfolder "checkpoints" is the Supervisor's logdir.
  std::string out = {};

  int64_t rank = 16;
  // What the adapter adds is multiplied by alpha / rank.
  double alpha = 32;
  // The ends of layers' names, such as "q_proj". By default, every linear layer of the blocks.
  std::vector<std::string> targets = {};
  // An adapter to start from. It has a rank, an alpha and targets of its own.
  std::string initial_adapter = {};

  int64_t epochs = 3;
  // In chats.
  int64_t batch_size = 8;
  // Adam's. It is reached after a twentieth of the steps, and then falls in a line to zero.
  double learning_rate = 2e-4;
  int64_t seed = 0;

  // The most tokens of a chat, unless the model takes fewer. A longer one is an error, or is left
  // out. None is ever cut.
  int64_t max_length = 2048;
  bool skip_long = false;

  // Those below may differ when a job resumes.

  // If not 0, it stops after that step, and a later call can go on.
  int64_t stop_at_step = 0;
  double save_every_seconds = 120;
  // As in SupervisorOptions.
  bool stop_on_signals = false;
  // On standard output.
  bool show_progress = true;
  // Called after each step, which counts from 1, with the mean loss of its scored tokens.
  std::function<void(int64_t step, double loss)> on_step = {};
  // 0 means every CPU. With the same number, results repeat bit for bit.
  int threads = 0;
  // Where the symbolic links of the model and the initial adapter may lead.
  std::vector<std::string> readable_folders = {};
};

struct FinetuneResult {
  // The steps that had been taken before this call, that have been now, and of the whole job.
  int64_t first_step = 0;
  int64_t step = 0;
  int64_t last_step = 0;
  int64_t chats = 0;
  int64_t skipped_chats = 0;
  // Whether a signal stopped it.
  bool interrupted = false;
};

// Trains, from the last checkpoint if there is one, and writes the adapter as it is when it stops.
// FAILED_PRECONDITION if the checkpoint is of another model, other data or other settings.
StatusOr<FinetuneResult> Finetune(const FinetuneOptions& options);

}  // namespace runnel::text
