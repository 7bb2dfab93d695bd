// Ends a text before the first of some stop strings, while the text comes in pieces.

#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace runnel::serving::internal {

class StopFilter {
 public:
  // None may be empty.
  explicit StopFilter(std::vector<std::string> stops) : stops_(std::move(stops)) {}

  // What can be shown now. An end that may begin a stop string is held back.
  std::string Next(std::string_view piece) {
    if (has_stopped_) return "";
    held_ += piece;
    size_t end = std::string::npos;
    for (const std::string& stop : stops_) end = std::min(end, held_.find(stop));
    has_stopped_ = end != std::string::npos;
    if (has_stopped_) return std::exchange(held_, "").substr(0, end);
    for (end = 0; end < held_.size() && !BeginsAStop(std::string_view(held_).substr(end));) ++end;
    return std::exchange(held_, held_.substr(end)).substr(0, end);
  }

  // What was held back, once no more will come.
  std::string Finish() { return std::exchange(held_, ""); }
  bool has_stopped() const { return has_stopped_; }

 private:
  bool BeginsAStop(std::string_view text) const {
    return std::ranges::any_of(stops_, [&](const auto& stop) { return stop.starts_with(text); });
  }

  std::vector<std::string> stops_;
  std::string held_;
  bool has_stopped_ = false;
};

}  // namespace runnel::serving::internal
