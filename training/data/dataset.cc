// Iterators, and the stages that only choose among items.

#include "runnel/training/data/dataset.h"

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/training/data/stage.h"

namespace runnel::data {
namespace {

using internal::Cursor;
using internal::StagePtr;

struct Counted {
  StagePtr input;
  int64_t count;
};

class RepeatCursor : public Cursor {
 public:
  RepeatCursor(const Counted& settings, uint64_t pass) : settings_(settings), pass_(pass) {
    Start(0);
  }

  StatusOr<bool> Next(Item& item) override {
    while (input_ != nullptr) {
      RUNNEL_ASSIGN_OR_RETURN(const bool found, input_->Next(item));
      if (found) {
        ++position_;
        return true;
      }
      Start(position_ == 0 ? settings_.count : round_ + 1);
    }
    return false;
  }

  // The first round that it sees to its end tells the length of all.
  StatusOr<int64_t> Skip(int64_t count) override {
    int64_t left = count;
    while (left > 0 && input_ != nullptr) {
      RUNNEL_ASSIGN_OR_RETURN(const int64_t skipped, input_->Skip(left));
      position_ += skipped;
      left -= skipped;
      if (left == 0) break;
      const int64_t rounds_left = settings_.count - round_ - 1;
      const int64_t whole = position_ == 0 ? rounds_left : std::min(left / position_, rounds_left);
      left -= whole * position_;
      Start(round_ + 1 + whole);
    }
    return count - left;
  }

 private:
  void Start(int64_t round) {
    round_ = round;
    position_ = 0;
    input_.reset();
    if (round < settings_.count) input_ = settings_.input->Open(internal::MixSeeds(pass_, round));
  }

  const Counted& settings_;
  const uint64_t pass_;
  std::unique_ptr<Cursor> input_;
  int64_t round_ = 0;
  int64_t position_ = 0;
};

class TakeCursor : public Cursor {
 public:
  TakeCursor(const Counted& settings, uint64_t pass)
      : input_(settings.input->Open(pass)), left_(settings.count) {}

  StatusOr<bool> Next(Item& item) override {
    if (left_ == 0) return false;
    --left_;
    return input_->Next(item);
  }

  StatusOr<int64_t> Skip(int64_t count) override {
    count = std::min(count, left_);
    left_ -= count;
    return input_->Skip(count);
  }

 private:
  const std::unique_ptr<Cursor> input_;
  int64_t left_;
};

struct Sharding {
  StagePtr input;
  int64_t count;
  int64_t index;
};

class ShardCursor : public Cursor {
 public:
  ShardCursor(const Sharding& settings, uint64_t pass)
      : input_(settings.input->Open(pass)), stride_(settings.count), gap_(settings.index) {}

  StatusOr<bool> Next(Item& item) override {
    RUNNEL_RETURN_IF_ERROR(input_->Skip(std::exchange(gap_, stride_ - 1)).status());
    return input_->Next(item);
  }

  StatusOr<int64_t> Skip(int64_t count) override {
    if (count == 0) return 0;
    const int64_t gap = std::exchange(gap_, stride_ - 1);
    RUNNEL_ASSIGN_OR_RETURN(const int64_t skipped,
                            input_->Skip(internal::SaturatedSum(
                                gap + 1, internal::SaturatedProduct(count - 1, stride_))));
    return skipped <= gap ? 0 : (skipped - gap - 1) / stride_ + 1;
  }

 private:
  const std::unique_ptr<Cursor> input_;
  const int64_t stride_;
  // The other shards' items before the next of this one.
  int64_t gap_;
};

}  // namespace

Iterator::Iterator() = default;
Iterator::Iterator(Iterator&&) noexcept = default;
Iterator::~Iterator() = default;

// By swapping, so that the old cursor ends before its stage does.
Iterator& Iterator::operator=(Iterator&& other) noexcept {
  std::swap(stage_, other.stage_);
  std::swap(cursor_, other.cursor_);
  std::swap(position_, other.position_);
  std::swap(failure_, other.failure_);
  return *this;
}

StatusOr<bool> Iterator::Next(Item& item) {
  RUNNEL_RETURN_IF_ERROR(failure_);
  if (cursor_ == nullptr) return false;
  StatusOr<bool> found = CatchExceptions([&] { return cursor_->Next(item); });
  failure_ = found.status();
  if (found.ok() && *found) ++position_;
  return found;
}

Dataset Dataset::Repeat(int64_t count) const {
  if (!stage_.ok()) return *this;
  if (count < 0) return Dataset(InvalidArgument("cannot repeat ", count, " times"));
  return Dataset(internal::StageOf<RepeatCursor>(Counted{*stage_, count}));
}

Dataset Dataset::Take(int64_t count) const {
  if (!stage_.ok()) return *this;
  if (count < 0) return Dataset(InvalidArgument("cannot take ", count, " items"));
  return Dataset(internal::StageOf<TakeCursor>(Counted{*stage_, count}));
}

Dataset Dataset::Shard(int64_t count, int64_t index) const {
  if (!stage_.ok()) return *this;
  if (index < 0 || index >= count)
    return Dataset(InvalidArgument("there is no shard ", index, " among ", count));
  return Dataset(internal::StageOf<ShardCursor>(Sharding{*stage_, count, index}));
}

StatusOr<Iterator> Dataset::Iterate(int64_t position) const {
  if (position < 0) return InvalidArgument("a position must not be ", position);
  Iterator iterator;
  RUNNEL_ASSIGN_OR_RETURN(iterator.stage_, StatusOr<StagePtr>(stage_));
  iterator.cursor_ = iterator.stage_->Open(/*pass=*/0);
  RUNNEL_ASSIGN_OR_RETURN(iterator.position_,
                          CatchExceptions([&] { return iterator.cursor_->Skip(position); }));
  return iterator;
}

Status Dataset::ForEach(const std::function<Status(const Item&)>& visit) const {
  RUNNEL_ASSIGN_OR_RETURN(Iterator iterator, Iterate());
  for (Item item;;) {
    RUNNEL_ASSIGN_OR_RETURN(const bool found, iterator.Next(item));
    if (!found) return OkStatus();
    RUNNEL_RETURN_IF_ERROR(visit(item));
  }
}

}  // namespace runnel::data
