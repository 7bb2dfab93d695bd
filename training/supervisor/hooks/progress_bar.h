// Shows the progress of training on standard output.

#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace runnel::training {

struct ProgressBarOptions {
  int64_t last_step = 0;
  // The speed is shown in these, as "5000 images/s".
  int64_t items_per_step = 1;
  std::string items = "steps";
  std::string loss_name = "loss";
  // Whether to show the mean of the last 50 or so, as suits the noisy losses of batches.
  bool averages_loss = true;
};

// A bar on standard output with the recent loss, the speed and the time left. On a terminal it
// redraws itself; in a log it is a line every few seconds.
class ProgressBar {
 public:
  explicit ProgressBar(const ProgressBarOptions& options, int64_t first_step = 0);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  // `step` counts those that are done.
  void Update(int64_t step, double loss);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace runnel::training
