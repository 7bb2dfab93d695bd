// A stream of examples whose order depends on nothing but its seeds, so that one number, the
// position, says how far a job has come.
//
//   const data::Dataset batches = data::FromTfRecords(paths)
//                                     .Shuffle(10000, seed)
//                                     .Repeat()
//                                     .Batch(128)
//                                     .ParseExamples({{"x", DType::kFloat, {4}}})
//                                     .Prefetch(2);

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runnel/cc/graph/literal.h"
#include "runnel/core/framework/tensor.h"
#include "runnel/training/data/item.h"

namespace runnel::data {

namespace internal {
class Stage;
class Cursor;
}  // namespace internal

struct MapOptions {
  // How many items are mapped at once. 0 means one for each CPU. The order stays the same.
  int threads = 1;
};

struct BatchOptions {
  // Whether to leave out a last batch that is not full.
  bool drop_remainder = false;
};

// The lists have an entry for each component of an item, and may stop early.
struct PaddedBatchOptions {
  bool drop_remainder = false;
  // A scalar to pad with. By default, zero or the empty string.
  std::vector<Literal> padding_values = {};
  // The first dimension is padded to a multiple of this, so that a Function sees few shapes.
  std::vector<int64_t> length_multiples = {};
};

struct BucketedBatchOptions {
  // The component whose first dimension is an item's length.
  int component = 0;
  // How many batches' worth of items are sorted together. More take more memory and less padding.
  int64_t window = 50;
  PaddedBatchOptions padding = {};
};

// A feature of tf.Example records.
struct Feature {
  std::string name;
  // Float, int64 or string.
  DType dtype = DType::kFloat;
  // Of one record's values. With {-1}, a record may have any number, and is padded to the longest
  // of its batch.
  Shape shape = {};
  // A scalar that fills in where the feature is absent, and pads. Without it, an absent feature of
  // fixed shape is an error, and the padding is zeros or empty strings.
  Tensor default_value = {};
};

// One pass through a Dataset, for one thread at a time.
class Iterator {
 public:
  Iterator(Iterator&&) noexcept;
  Iterator& operator=(Iterator&&) noexcept;
  ~Iterator();

  // Sets `item` to the next and returns true, or returns false at the end. After an error, every
  // call gives that error.
  StatusOr<bool> Next(Item& item);

  // How many items came before the next. Those that are only prefetched do not count.
  int64_t position() const { return position_; }

 private:
  friend class Dataset;

  Iterator();

  std::shared_ptr<const internal::Stage> stage_;
  std::unique_ptr<internal::Cursor> cursor_;
  int64_t position_ = 0;
  Status failure_;
};

// A description of the stream: nothing is read until it is iterated. A mistake is carried along to
// Iterate. Cheap to copy, and thread-safe. sources.h has the ways to start one.
class Dataset {
 public:
  using MapFunction = std::function<StatusOr<Item>(Item)>;
  using RandomMapFunction = std::function<StatusOr<Item>(Item, uint64_t seed)>;

  explicit Dataset(StatusOr<std::shared_ptr<const internal::Stage>> stage)
      : stage_(std::move(stage)) {}

  const Status& status() const { return stage_.status(); }

  // The function must give the same for the same item, since resuming does not call it for the
  // items that it passes over.
  Dataset Map(const MapFunction& function, const MapOptions& options = {}) const;

  // For augmentation. The function also gets a seed that is new for each item of each pass.
  Dataset RandomMap(const RandomMapFunction& function, int64_t seed,
                    const MapOptions& options = {}) const;

  // Takes serialized tf.Example records, single or batched, and gives a component for each feature.
  // It is much faster after Batch.
  Dataset ParseExamples(const std::vector<Feature>& features, const MapOptions& options = {}) const;

  // Draws each item from the next `buffer_size`, in a new order on each pass. Straight after
  // FromTensors or FromNpy, the buffer holds only row numbers, and may as well cover all rows.
  Dataset Shuffle(int64_t buffer_size, int64_t seed) const;

  // Stacks `size` items, whose components must agree in type and shape.
  Dataset Batch(int64_t size, const BatchOptions& options = {}) const;

  // The same for components that agree only in type and rank. Each dimension is padded at its end,
  // to the largest size in the batch.
  Dataset PaddedBatch(int64_t size, const PaddedBatchOptions& options = {}) const;

  // Padded batches of items that are about equally long. It sorts a window of items by length, cuts
  // that into batches, and gives those in a new order on each pass. Shuffle the items before it.
  Dataset BucketedBatch(int64_t size, int64_t seed, const BucketedBatchOptions& options = {}) const;

  // That many passes, or with none given, passes without end.
  Dataset Repeat(int64_t count = INT64_MAX) const;

  // Every `count`th item, from number `index`.
  Dataset Shard(int64_t count, int64_t index) const;

  Dataset Take(int64_t count) const;

  // Has a thread keep up to `count` items ready.
  Dataset Prefetch(int64_t count) const;

  // Starts after the first `position` items. It reads no more than a few passes to get there.
  StatusOr<Iterator> Iterate(int64_t position = 0) const;

  // Gives `visit` each item in turn, until the end or the first error.
  Status ForEach(const std::function<Status(const Item&)>& visit) const;

 private:
  StatusOr<std::shared_ptr<const internal::Stage>> stage_;
};

}  // namespace runnel::data
