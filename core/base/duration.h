#pragma once

#include <compare>
#include <limits>

namespace runnel {

// A length of time. Any std::chrono duration converts to it. It is a class of its own because
// including <chrono> here would nearly double the time to compile a file that uses Runnel.
class Duration {
 public:
  static constexpr Duration Seconds(double seconds) { return Duration(seconds); }

  template <typename Chrono, typename Period = Chrono::period>
  constexpr Duration(Chrono duration)
      : seconds_(static_cast<double>(duration.count()) * Period::num / Period::den) {}

  constexpr double seconds() const { return seconds_; }

  friend constexpr auto operator<=>(Duration, Duration) = default;

 private:
  explicit constexpr Duration(double seconds) : seconds_(seconds) {}

  double seconds_;
};

inline constexpr Duration kForever = Duration::Seconds(std::numeric_limits<double>::infinity());

}  // namespace runnel
