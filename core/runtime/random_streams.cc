#include "runnel/core/runtime/random_streams.h"

#include <absl/crc/crc32c.h>

namespace runnel {

RandomStreams& RandomStreams::In(ResourceManager& resources, int64_t seed) {
  return dynamic_cast<RandomStreams&>(*resources.FindOrCreate(
      "_random", "streams", [&] { return std::make_shared<RandomStreams>(seed); }));
}

int64_t RandomStreams::StreamOf(std::string_view node_name) {
  return static_cast<uint32_t>(absl::ComputeCrc32c(node_name));
}

std::atomic<uint64_t>& RandomStreams::PositionOf(int64_t stream) {
  const std::lock_guard lock(mutex_);
  return positions_[stream];
}

RandomStreams::Positions RandomStreams::positions() const {
  const std::lock_guard lock(mutex_);
  Positions drawn;
  for (const auto& [stream, position] : positions_) {
    if (position != 0) drawn[stream] = position;
  }
  return drawn;
}

void RandomStreams::Seek(const Positions& positions) {
  const std::lock_guard lock(mutex_);
  for (auto& [stream, position] : positions_) position = 0;
  for (const auto& [stream, position] : positions) positions_[stream] = position;
}

}  // namespace runnel
