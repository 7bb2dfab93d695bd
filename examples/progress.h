#pragma once

#include <cstdint>
#include <memory>

namespace examples {

// A bar on standard output with the loss, the speed and the time left. On a terminal it redraws
// itself; in a log it is a line every few seconds.
class Progress {
 public:
  Progress(int64_t first_step, int64_t last_step, int64_t batch_size, const char* items);
  ~Progress();

  void Step(float loss);

 private:
  struct Display;

  void Draw();

  const int64_t first_step_;
  const int64_t last_step_;
  const int64_t batch_size_;
  const char* const items_;
  int64_t step_;
  double recent_loss_ = 0;
  const std::unique_ptr<Display> display_;
};

}  // namespace examples
