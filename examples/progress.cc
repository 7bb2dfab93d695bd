#include "examples/progress.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <format>
#include <iostream>
#include <sstream>
#include <utility>

#include <indicators/progress_bar.hpp>

namespace examples {

namespace option = indicators::option;
using Clock = std::chrono::steady_clock;

struct Progress::Display {
  const bool on_terminal = isatty(STDOUT_FILENO) != 0;
  const Clock::time_point start = Clock::now();
  Clock::time_point last_drawn;
  std::ostringstream drawing;
  indicators::ProgressBar bar{option::BarWidth(16), option::Stream(drawing)};
};

Progress::Progress(int64_t first_step, int64_t last_step, int64_t batch_size, const char* items)
    : first_step_(first_step),
      last_step_(last_step),
      batch_size_(batch_size),
      items_(items),
      step_(first_step),
      display_(std::make_unique<Display>()) {
  display_->bar.set_option(option::MaxProgress(last_step));
}

Progress::~Progress() {
  const bool is_unfinished = step_ > first_step_ && step_ < last_step_;
  if (display_->on_terminal && is_unfinished) std::cout << '\n';
}

void Progress::Step(float loss) {
  constexpr int64_t kStepsAveraged = 50;
  ++step_;
  recent_loss_ +=
      (loss - recent_loss_) / static_cast<double>(std::min(step_ - first_step_, kStepsAveraged));
  const auto interval = std::chrono::milliseconds(display_->on_terminal ? 100 : 5000);
  if (step_ == last_step_ || Clock::now() - display_->last_drawn >= interval) Draw();
}

void Progress::Draw() {
  display_->last_drawn = Clock::now();
  const std::chrono::duration<double> elapsed = display_->last_drawn - display_->start;
  const double steps_per_second = static_cast<double>(step_ - first_step_) / elapsed.count();
  const auto seconds_left =
      static_cast<int64_t>(static_cast<double>(last_step_ - step_) / steps_per_second);
  display_->bar.set_option(option::PostfixText(
      std::format("step {}/{}  loss {:.3f}  {:.0f} {}/s  {}:{:02} left", step_, last_step_,
                  recent_loss_, steps_per_second * static_cast<double>(batch_size_), items_,
                  seconds_left / 60, seconds_left % 60)));
  display_->bar.set_progress(step_);
  std::string line = std::exchange(display_->drawing, {}).str();
  if (!display_->on_terminal) {
    std::erase_if(line, [](char c) { return c == '\r' || c == '\n'; });
    line += '\n';
  }
  std::cout << line << std::flush;
}

}  // namespace examples
