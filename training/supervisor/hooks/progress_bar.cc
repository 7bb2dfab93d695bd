#include "runnel/training/supervisor/hooks/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <sstream>
#include <utility>

#include <absl/strings/str_format.h>
#include <indicators/progress_bar.hpp>

namespace runnel::training {

namespace option = indicators::option;
using Clock = std::chrono::steady_clock;

struct ProgressBar::State {
  State(ProgressBarOptions given, int64_t first) : options(std::move(given)), first_step(first) {}

  void Draw(int64_t step) {
    last_drawn = Clock::now();
    undrawn_step = -1;
    const std::chrono::duration<double> elapsed = last_drawn - start;
    const double steps_per_second = static_cast<double>(step - first_step) / elapsed.count();
    const int64_t steps_left = std::max<int64_t>(options.last_step - step, 0);
    const auto seconds_left =
        static_cast<int64_t>(std::min(1e9, static_cast<double>(steps_left) / steps_per_second));
    bar.set_option(option::PostfixText(absl::StrFormat(
        "step %d/%d  %s %.3f  %.0f %s/s  %d:%02d left", step, options.last_step, options.loss_name,
        recent_loss, steps_per_second * static_cast<double>(options.items_per_step), options.items,
        seconds_left / 60, seconds_left % 60)));
    bar.set_progress(step);
    std::string line = std::exchange(drawing, {}).str();
    if (line.empty()) return;
    if (!on_terminal) {
      std::erase_if(line, [](char c) { return c == '\r' || c == '\n'; });
      line += '\n';
    }
    is_in_a_line = !line.ends_with('\n');
    std::cout << line << std::flush;
  }

  const ProgressBarOptions options;
  const int64_t first_step;
  const bool on_terminal = isatty(STDOUT_FILENO) != 0;
  const Clock::time_point start = Clock::now();
  Clock::time_point last_drawn = start;
  int64_t undrawn_step = -1;
  int64_t updates = 0;
  double recent_loss = 0;
  bool is_in_a_line = false;
  std::ostringstream drawing;
  indicators::ProgressBar bar{option::BarWidth(16), option::Stream(drawing),
                              option::MaxProgress(std::max<int64_t>(options.last_step, 1))};
};

ProgressBar::ProgressBar(const ProgressBarOptions& options, int64_t first_step)
    : state_(std::make_unique<State>(options, first_step)) {}

ProgressBar::~ProgressBar() {
  if (state_->undrawn_step >= 0) state_->Draw(state_->undrawn_step);
  if (state_->is_in_a_line) std::cout << '\n';
}

void ProgressBar::Update(int64_t step, double loss) {
  State& state = *state_;
  const int64_t steps_averaged = state.options.averages_loss ? 50 : 1;
  state.recent_loss +=
      (loss - state.recent_loss) / static_cast<double>(std::min(++state.updates, steps_averaged));
  state.undrawn_step = step;
  const auto interval = std::chrono::milliseconds(state.on_terminal ? 100 : 5000);
  if (step == state.options.last_step || Clock::now() - state.last_drawn >= interval)
    state.Draw(step);
}

}  // namespace runnel::training
