#include "runnel/training/data/stage.h"

#include <algorithm>

namespace runnel::data::internal {

namespace {

class RowCursor : public Cursor {
 public:
  explicit RowCursor(const Rows& rows) : rows_(rows) {}

  StatusOr<bool> Next(Item& item) override {
    if (next_ == rows_.size()) return false;
    RUNNEL_RETURN_IF_ERROR(rows_.Read(next_++, item));
    return true;
  }

  StatusOr<int64_t> Skip(int64_t count) override {
    count = std::min(count, rows_.size() - next_);
    next_ += count;
    return count;
  }

 private:
  const Rows& rows_;
  int64_t next_ = 0;
};

class RowStage : public Stage {
 public:
  explicit RowStage(std::shared_ptr<const Rows> rows) : rows_(std::move(rows)) {}

  std::unique_ptr<Cursor> Open(uint64_t /*pass*/) const override {
    return std::make_unique<RowCursor>(*rows_);
  }
  const Rows* rows() const override { return rows_.get(); }

 private:
  std::shared_ptr<const Rows> rows_;
};

}  // namespace

StatusOr<int64_t> Cursor::Skip(int64_t count) {
  Item item;
  for (int64_t skipped = 0; skipped < count; ++skipped) {
    RUNNEL_ASSIGN_OR_RETURN(const bool found, Next(item));
    if (!found) return skipped;
  }
  return count;
}

StagePtr StageOfRows(std::shared_ptr<const Rows> rows) {
  return std::make_shared<RowStage>(std::move(rows));
}

// Step `b` of the SplitMix64 generator, from a state that is itself a step of it.
uint64_t MixSeeds(uint64_t a, uint64_t b) {
  const auto step = [](uint64_t state, uint64_t count) {
    uint64_t x = state + (count + 1) * 0x9E3779B97F4A7C15;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
  };
  return step(step(a, 0), b);
}

int64_t SaturatedSum(int64_t a, int64_t b) { return a > INT64_MAX - b ? INT64_MAX : a + b; }

int64_t SaturatedProduct(int64_t a, int64_t b) {
  return b != 0 && a > INT64_MAX / b ? INT64_MAX : a * b;
}

}  // namespace runnel::data::internal
