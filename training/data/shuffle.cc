// The order is worked out on the items' numbers alone. So skipping reads only the items that end up
// in the buffer, and rows that can be read in any order are never buffered.

#include <algorithm>
#include <numeric>

#include "runnel/core/base/errors.h"
#include "runnel/training/data/dataset.h"
#include "runnel/training/data/stage.h"

namespace runnel::data {
namespace {

using internal::Cursor;

struct Shuffling {
  internal::StagePtr input;
  int64_t buffer_size;
  int64_t seed;
};

// The place of each draw from a buffer.
class Draws {
 public:
  Draws(const Shuffling& settings, uint64_t pass)
      : seed_(internal::MixSeeds(settings.seed, pass)) {}

  size_t Next(size_t filled) { return internal::MixSeeds(seed_, count_++) % filled; }

 private:
  uint64_t seed_;
  uint64_t count_ = 0;
};

// Shuffles the numbers below `total`. A drawn one is replaced by the next, or else by the last.
struct NumberBuffer {
  NumberBuffer(int64_t buffer_size, int64_t count)
      : numbers(std::min(buffer_size, count)), next(std::ssize(numbers)), total(count) {
    std::iota(numbers.begin(), numbers.end(), 0);
  }

  int64_t Draw(Draws& draws) {
    int64_t& place = numbers[draws.Next(numbers.size())];
    if (next < total) return std::exchange(place, next++);
    const int64_t drawn = std::exchange(place, numbers.back());
    numbers.pop_back();
    return drawn;
  }

  int64_t Skip(int64_t count, Draws& draws) {
    const int64_t left = total - next + std::ssize(numbers);
    if (count >= left) {
      numbers.clear();
      next = total;
      return left;
    }
    for (int64_t i = 0; i < count; ++i) Draw(draws);
    return count;
  }

  std::vector<int64_t> numbers;
  int64_t next;
  int64_t total;
};

class RowShuffleCursor : public Cursor {
 public:
  RowShuffleCursor(const Shuffling& settings, uint64_t pass)
      : rows_(*settings.input->rows()),
        draws_(settings, pass),
        buffer_(settings.buffer_size, rows_.size()) {}

  StatusOr<bool> Next(Item& item) override {
    if (buffer_.numbers.empty()) return false;
    RUNNEL_RETURN_IF_ERROR(rows_.Read(buffer_.Draw(draws_), item));
    return true;
  }

  StatusOr<int64_t> Skip(int64_t count) override { return buffer_.Skip(count, draws_); }

 private:
  const internal::Rows& rows_;
  Draws draws_;
  NumberBuffer buffer_;
};

class StreamShuffleCursor : public Cursor {
 public:
  StreamShuffleCursor(const Shuffling& settings, uint64_t pass)
      : settings_(settings),
        pass_(pass),
        input_(settings.input->Open(pass)),
        draws_(settings, pass) {}

  StatusOr<bool> Next(Item& item) override {
    RUNNEL_RETURN_IF_ERROR(Fill());
    if (buffer_.empty()) return false;
    Item& place = buffer_[draws_.Next(buffer_.size())];
    std::swap(item, place);
    RUNNEL_ASSIGN_OR_RETURN(const bool found, input_->Next(place));
    if (!found) {
      std::swap(place, buffer_.back());
      buffer_.pop_back();
    }
    return true;
  }

  StatusOr<int64_t> Skip(int64_t count) override {
    if (is_filled_ || count == 0) return Cursor::Skip(count);
    is_filled_ = true;
    RUNNEL_ASSIGN_OR_RETURN(
        const int64_t total,
        settings_.input->Open(pass_)->Skip(internal::SaturatedSum(count, settings_.buffer_size)));
    NumberBuffer wanted(settings_.buffer_size, total);
    const int64_t skipped = wanted.Skip(count, draws_);
    RUNNEL_RETURN_IF_ERROR(Load(wanted));
    return skipped;
  }

 private:
  Status Fill() {
    if (std::exchange(is_filled_, true)) return OkStatus();
    for (Item item; std::ssize(buffer_) < settings_.buffer_size;) {
      RUNNEL_ASSIGN_OR_RETURN(const bool found, input_->Next(item));
      if (!found) break;
      buffer_.push_back(std::exchange(item, {}));
    }
    return OkStatus();
  }

  Status Load(const NumberBuffer& wanted) {
    std::vector<size_t> places(wanted.numbers.size());
    std::iota(places.begin(), places.end(), 0);
    std::ranges::sort(places, {}, [&](size_t place) { return wanted.numbers[place]; });
    buffer_.resize(places.size());
    int64_t position = 0;
    for (const size_t place : places) {
      RUNNEL_RETURN_IF_ERROR(input_->Skip(wanted.numbers[place] - position).status());
      RUNNEL_ASSIGN_OR_RETURN(const bool found, input_->Next(buffer_[place]));
      if (!found) return FailedPrecondition("the data changed while it was being read");
      position = wanted.numbers[place] + 1;
    }
    return places.empty() ? OkStatus() : input_->Skip(wanted.next - position).status();
  }

  const Shuffling& settings_;
  const uint64_t pass_;
  const std::unique_ptr<Cursor> input_;
  Draws draws_;
  bool is_filled_ = false;
  std::vector<Item> buffer_;
};

}  // namespace

Dataset Dataset::Shuffle(int64_t buffer_size, int64_t seed) const {
  if (!stage_.ok()) return *this;
  if (buffer_size < 1)
    return Dataset(InvalidArgument("cannot shuffle in a buffer of ", buffer_size, " items"));
  const Shuffling settings = {*stage_, buffer_size, seed};
  return Dataset(settings.input->rows() != nullptr
                     ? internal::StageOf<RowShuffleCursor>(settings)
                     : internal::StageOf<StreamShuffleCursor>(settings));
}

}  // namespace runnel::data
