#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <sstream>

namespace indicators {
class ProgressBar;
}

namespace examples {

// A bar on standard output with the loss, the speed and the time left. On a terminal it redraws
// itself; in a log it is a line every few seconds.
class Progress {
 public:
  Progress(int64_t first_step, int64_t last_step, int64_t batch_size);
  ~Progress();

  void Step(float loss);

 private:
  using Clock = std::chrono::steady_clock;

  void Draw();

  const int64_t first_step_;
  const int64_t last_step_;
  const int64_t batch_size_;
  const bool on_terminal_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point last_drawn_;
  int64_t step_;
  double recent_loss_ = 0;
  std::ostringstream drawing_;
  std::unique_ptr<indicators::ProgressBar> bar_;
};

}  // namespace examples
