// Dataset::Map and RandomMap, which call a function on each item, in parallel and in order.

#include "runnel/core/base/errors.h"
#include "runnel/core/base/thread_pool.h"
#include "runnel/training/data/dataset.h"
#include "runnel/training/data/stage.h"

namespace runnel::data {
namespace {

using internal::Cursor;

// Enough to even out items that take different times.
constexpr int kItemsPerThread = 4;

struct Mapping {
  internal::StagePtr input;
  Dataset::RandomMapFunction function;
  int64_t seed;
  int threads;
};

// Maps a round of items at a time, on the process's one pool.
class MapCursor : public Cursor {
 public:
  MapCursor(const Mapping& settings, uint64_t pass)
      : settings_(settings),
        input_(settings.input->Open(pass)),
        seed_(internal::MixSeeds(settings.seed, pass)),
        threads_(settings.threads) {}

  StatusOr<bool> Next(Item& item) override {
    if (next_ == round_.size()) MapRound();
    if (round_.empty()) return false;
    RUNNEL_ASSIGN_OR_RETURN(item, std::move(round_[next_++]));
    return true;
  }

  StatusOr<int64_t> Skip(int64_t count) override {
    RUNNEL_ASSIGN_OR_RETURN(
        const int64_t mapped,
        Cursor::Skip(std::min(count, static_cast<int64_t>(round_.size() - next_))));
    RUNNEL_ASSIGN_OR_RETURN(const int64_t unmapped, input_->Skip(count - mapped));
    position_ += unmapped;
    return mapped + unmapped;
  }

 private:
  // An error waits behind the items that came before it.
  void MapRound() {
    round_.clear();
    next_ = 0;
    const int size = threads_.limit() == 1 ? 1 : threads_.limit() * kItemsPerThread;
    for (Item item; std::ssize(round_) < size && (round_.empty() || round_.back().ok());) {
      const StatusOr<bool> found = input_->Next(item);
      if (found.ok() && !*found) break;
      round_.push_back(found.ok() ? StatusOr<Item>(std::exchange(item, {})) : found.status());
    }
    threads_.Run(static_cast<int>(round_.size()), [&](int i) {
      if (!round_[i].ok()) return;
      round_[i] = CatchExceptions([&] {
        return settings_.function(std::move(*round_[i]), internal::MixSeeds(seed_, position_ + i));
      });
    });
    position_ += std::ssize(round_);
  }

  const Mapping& settings_;
  const std::unique_ptr<Cursor> input_;
  const uint64_t seed_;
  ThreadShare threads_;
  // In the input.
  int64_t position_ = 0;
  std::vector<StatusOr<Item>> round_;
  size_t next_ = 0;
};

}  // namespace

Dataset Dataset::RandomMap(const RandomMapFunction& function, int64_t seed,
                           const MapOptions& options) const {
  if (!stage_.ok()) return *this;
  if (options.threads < 0 || options.threads > 1024)
    return Dataset(InvalidArgument("cannot map on ", options.threads, " threads"));
  return Dataset(internal::StageOf<MapCursor>(Mapping{*stage_, function, seed, options.threads}));
}

Dataset Dataset::Map(const MapFunction& function, const MapOptions& options) const {
  return RandomMap([function](Item item, uint64_t /*seed*/) { return function(std::move(item)); },
                   /*seed=*/0, options);
}

}  // namespace runnel::data
