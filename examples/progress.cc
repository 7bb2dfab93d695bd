#include "examples/progress.h"

#include <unistd.h>

#include <algorithm>
#include <format>
#include <iostream>
#include <utility>

#include <indicators/progress_bar.hpp>

namespace examples {

namespace option = indicators::option;

Progress::Progress(int64_t first_step, int64_t last_step, int64_t batch_size)
    : first_step_(first_step),
      last_step_(last_step),
      batch_size_(batch_size),
      on_terminal_(isatty(STDOUT_FILENO) != 0),
      step_(first_step),
      bar_(std::make_unique<indicators::ProgressBar>(
          option::BarWidth(16), option::MaxProgress(last_step), option::Stream(drawing_))) {}

Progress::~Progress() {
  const bool is_unfinished = step_ > first_step_ && step_ < last_step_;
  if (on_terminal_ && is_unfinished) std::cout << '\n';
}

void Progress::Step(float loss) {
  constexpr int64_t kStepsAveraged = 50;
  ++step_;
  recent_loss_ +=
      (loss - recent_loss_) / static_cast<double>(std::min(step_ - first_step_, kStepsAveraged));
  const auto interval = std::chrono::milliseconds(on_terminal_ ? 100 : 5000);
  if (step_ == last_step_ || Clock::now() - last_drawn_ >= interval) Draw();
}

void Progress::Draw() {
  last_drawn_ = Clock::now();
  const double steps_per_second = static_cast<double>(step_ - first_step_) /
                                  std::chrono::duration<double>(last_drawn_ - start_).count();
  const auto seconds_left =
      static_cast<int64_t>(static_cast<double>(last_step_ - step_) / steps_per_second);
  bar_->set_option(option::PostfixText(std::format(
      "step {}/{}  loss {:.3f}  {:.0f} images/s  {}:{:02} left", step_, last_step_, recent_loss_,
      steps_per_second * static_cast<double>(batch_size_), seconds_left / 60, seconds_left % 60)));
  bar_->set_progress(step_);
  std::string line = std::exchange(drawing_, {}).str();
  if (!on_terminal_) {
    std::erase_if(line, [](char c) { return c == '\r' || c == '\n'; });
    line += '\n';
  }
  std::cout << line << std::flush;
}

}  // namespace examples
