// What a Dataset is made of: a chain of stages, each of which opens cursors on its items.

#pragma once

#include <memory>
#include <utility>

#include "runnel/training/data/item.h"

namespace runnel::data::internal {

class Cursor {
 public:
  virtual ~Cursor() = default;

  // False at the end, and from then on.
  virtual StatusOr<bool> Next(Item& item) = 0;

  // Passes over up to `count` items, as cheaply as it can, and returns how many there were.
  virtual StatusOr<int64_t> Skip(int64_t count);
};

// Items that can be read in any order.
class Rows {
 public:
  virtual ~Rows() = default;
  virtual int64_t size() const = 0;
  // Thread-safe.
  virtual Status Read(int64_t row, Item& item) const = 0;
};

// It must outlive its cursors.
class Stage {
 public:
  virtual ~Stage() = default;

  // `pass` tells one pass from another, for the stages that draw random numbers. Every pass has the
  // same number of items.
  virtual std::unique_ptr<Cursor> Open(uint64_t pass) const = 0;

  // Null unless the items can be read in any order.
  virtual const Rows* rows() const { return nullptr; }
};

using StagePtr = std::shared_ptr<const Stage>;

// A stage whose cursors are made as C(settings, pass).
template <typename C, typename Settings>
StagePtr StageOf(Settings settings) {
  struct Of : Stage {
    explicit Of(Settings given) : settings(std::move(given)) {}
    std::unique_ptr<Cursor> Open(uint64_t pass) const override {
      return std::make_unique<C>(settings, pass);
    }
    const Settings settings;
  };
  return std::make_shared<Of>(std::move(settings));
}

StagePtr StageOfRows(std::shared_ptr<const Rows> rows);

// A well-mixed number that depends on both, and is the same in every build.
uint64_t MixSeeds(uint64_t a, uint64_t b);

// For counts, where INT64_MAX means no end.
int64_t SaturatedSum(int64_t a, int64_t b);
int64_t SaturatedProduct(int64_t a, int64_t b);

}  // namespace runnel::data::internal
