// How far the stateful random ops of one session, or one eager Scope, have drawn.

#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>

#include "runnel/core/runtime/resource_manager.h"

namespace runnel {

// Each node has a stream of its own, so its draws do not depend on which others run. Thread-safe.
class RandomStreams : public Resource {
 public:
  explicit RandomStreams(int64_t seed) : seed_(seed) {}

  // Those among a host's private resources. The first call, which is the host's, gives the seed.
  static RandomStreams& In(ResourceManager& resources, int64_t seed = 0);

  // Checkpoints hold these numbers, so the function must never change.
  static int64_t StreamOf(std::string_view node_name);

  int64_t seed() const { return seed_; }

  // It lasts as long as this does.
  std::atomic<uint64_t>& PositionOf(int64_t stream);

  // By stream, for those that have drawn.
  using Positions = std::map<int64_t, uint64_t>;
  Positions positions() const;
  // The streams that are not listed go back to their start.
  void Seek(const Positions& positions);

 private:
  const int64_t seed_;
  mutable std::mutex mutex_;
  std::map<int64_t, std::atomic<uint64_t>> positions_;
};

}  // namespace runnel
