// Dataset::Batch, PaddedBatch and BucketedBatch, which stack items along a new first axis.

#include <algorithm>
#include <optional>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/training/data/dataset.h"
#include "runnel/training/data/stage.h"

namespace runnel::data {
namespace {

using internal::Cursor;

struct Batching {
  internal::StagePtr input;
  int64_t size;
  bool drop_remainder;
  std::optional<PaddedBatchOptions> padding = {};
};

struct Bucketing {
  Batching batching;
  int64_t seed;
  int component;
  int64_t window;
};

// Strings are moved out of the tensors that nothing else holds.
StatusOr<Tensor> Stack(std::span<Item> items, size_t component) {
  const DType dtype = items[0][component].dtype();
  const Shape shape = items[0][component].shape();
  if (!IsValid(dtype)) return InvalidArgument("cannot batch a tensor that has no value");
  RUNNEL_ASSIGN_OR_RETURN(Tensor batch,
                          AllocateTensor(dtype, InsertDim(shape, 0, std::ssize(items))));
  const int64_t count = shape.num_elements();
  char* to = static_cast<char*>(MutableData(batch));
  for (Item& item : items) {
    Tensor& part = item[component];
    if (part.dtype() != dtype || part.shape() != shape) {
      return InvalidArgument("cannot batch ", dtype, shape, " with ", part.dtype(), part.shape(),
                             " in component ", component);
    }
    if (dtype == DType::kString && IsSoleOwner(part)) {
      auto* const strings = static_cast<std::string*>(MutableData(part));
      std::swap_ranges(strings, strings + count, reinterpret_cast<std::string*>(to));
    } else {
      CopyElements(dtype, part.data(), to, count);
    }
    to += ByteSize(part);
  }
  return batch;
}

// Into the start of each dimension of a larger array.
void CopyToCorner(DType dtype, const char* from, const Shape& shape, char* to, const Shape& room) {
  if (shape.num_elements() == 0) return;
  const Shape row = SubShape(shape, std::min(1, shape.rank()), shape.rank());
  const Shape row_room = SubShape(room, std::min(1, room.rank()), room.rank());
  if (row == row_room) return CopyElements(dtype, from, to, shape.num_elements());
  for (int64_t i = 0; i < shape.dim(0); ++i) {
    CopyToCorner(dtype, from + i * row.num_elements() * SizeOf(dtype), row,
                 to + i * row_room.num_elements() * SizeOf(dtype), row_room);
  }
}

StatusOr<Tensor> PaddingValue(const PaddedBatchOptions& options, size_t component, DType dtype) {
  if (component >= options.padding_values.size()) return Tensor::Zeros(dtype, {});
  StatusOr<Tensor> value = options.padding_values[component].ToTensor(dtype);
  if (value.ok()) return value;
  return value.status().WithContext(absl::StrCat("the padding value of component ", component));
}

StatusOr<Tensor> StackPadded(std::span<Item> items, size_t component,
                             const PaddedBatchOptions& options) {
  const Tensor& first = items[0][component];
  const DType dtype = first.dtype();
  if (!IsValid(dtype)) return InvalidArgument("cannot batch a tensor that has no value");
  std::vector<int64_t> sizes(first.shape().rank());
  for (const Item& item : items) {
    const Tensor& part = item[component];
    if (part.dtype() != dtype || part.shape().rank() != first.shape().rank()) {
      return InvalidArgument("cannot pad ", dtype, first.shape(), " and ", part.dtype(),
                             part.shape(), " alike in component ", component);
    }
    std::ranges::transform(sizes, part.shape().dims(), sizes.begin(), std::ranges::max);
  }
  if (!sizes.empty() && component < options.length_multiples.size())
    sizes[0] = RoundUp(sizes[0], options.length_multiples[component]);
  const Shape room(sizes);
  const Shape whole = InsertDim(room, 0, std::ssize(items));
  RUNNEL_RETURN_IF_ERROR(ValidateShape(whole));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor filler, PaddingValue(options, component, dtype));
  RUNNEL_ASSIGN_OR_RETURN(Tensor batch, AllocateTensor(dtype, whole));
  char* to = static_cast<char*>(MutableData(batch));
  FillElements(dtype, filler.data(), to, batch.num_elements());
  for (const Item& item : items) {
    const Tensor& part = item[component];
    CopyToCorner(dtype, static_cast<const char*>(part.data()), part.shape(), to, room);
    to += room.num_elements() * SizeOf(dtype);
  }
  return batch;
}

Status Collate(const Batching& settings, std::span<Item> items, Item& batch) {
  batch.resize(items[0].size());
  const std::optional<PaddedBatchOptions>& padding = settings.padding;
  if (padding &&
      std::max(padding->padding_values.size(), padding->length_multiples.size()) > batch.size())
    return InvalidArgument("the padding is for more than the items' ", batch.size(), " components");
  for (size_t i = 0; i < batch.size(); ++i) {
    RUNNEL_ASSIGN_OR_RETURN(batch[i], padding ? StackPadded(items, i, *padding) : Stack(items, i));
  }
  return OkStatus();
}

// The items of the next `batches`, or of as many as are left. They lie in `buffer`, which is kept
// so that a source can use their memory again.
StatusOr<std::span<Item>> ReadBatches(const Batching& settings, Cursor& input, int64_t batches,
                                      std::vector<Item>& buffer) {
  const int64_t wanted = internal::SaturatedProduct(batches, settings.size);
  int64_t count = 0;
  for (; count < wanted; ++count) {
    if (count == std::ssize(buffer)) buffer.emplace_back();
    RUNNEL_ASSIGN_OR_RETURN(const bool found, input.Next(buffer[count]));
    if (!found) break;
    if (buffer[count].size() != buffer[0].size()) {
      return InvalidArgument("cannot batch items of ", buffer[0].size(), " and of ",
                             buffer[count].size(), " components");
    }
  }
  return std::span(buffer).first(settings.drop_remainder ? count - count % settings.size : count);
}

StatusOr<int64_t> SkipBatches(const Batching& settings, Cursor& input, int64_t batches) {
  RUNNEL_ASSIGN_OR_RETURN(const int64_t items,
                          input.Skip(internal::SaturatedProduct(batches, settings.size)));
  return settings.drop_remainder ? items / settings.size : CeilDiv(items, settings.size);
}

class BatchCursor : public Cursor {
 public:
  BatchCursor(const Batching& settings, uint64_t pass)
      : settings_(settings), input_(settings.input->Open(pass)) {}

  StatusOr<bool> Next(Item& batch) override {
    RUNNEL_ASSIGN_OR_RETURN(const std::span<Item> items,
                            ReadBatches(settings_, *input_, 1, buffer_));
    if (items.empty()) return false;
    RUNNEL_RETURN_IF_ERROR(Collate(settings_, items, batch));
    return true;
  }

  StatusOr<int64_t> Skip(int64_t count) override { return SkipBatches(settings_, *input_, count); }

 private:
  const Batching& settings_;
  const std::unique_ptr<Cursor> input_;
  std::vector<Item> buffer_;
};

// A window has the same number of batches whatever the lengths, so whole ones are skipped unread.
// Buckets with fixed boundaries would have to read every item before the position.
class BucketCursor : public Cursor {
 public:
  BucketCursor(const Bucketing& settings, uint64_t pass)
      : settings_(settings),
        input_(settings.batching.input->Open(pass)),
        seed_(internal::MixSeeds(settings.seed, pass)) {}

  StatusOr<bool> Next(Item& batch) override {
    if (waiting_.empty()) RUNNEL_RETURN_IF_ERROR(ReadWindow());
    if (waiting_.empty()) return false;
    RUNNEL_RETURN_IF_ERROR(Collate(settings_.batching, waiting_.back(), batch));
    waiting_.pop_back();
    return true;
  }

  StatusOr<int64_t> Skip(int64_t count) override {
    int64_t skipped = SkipWaiting(count);
    const int64_t windows = (count - skipped) / settings_.window;
    RUNNEL_ASSIGN_OR_RETURN(const int64_t unread,
                            SkipBatches(settings_.batching, *input_, windows * settings_.window));
    windows_ += windows;
    skipped += unread;
    if (skipped == count) return count;
    RUNNEL_RETURN_IF_ERROR(ReadWindow());
    return skipped + SkipWaiting(count - skipped);
  }

 private:
  int64_t SkipWaiting(int64_t count) {
    count = std::min(count, std::ssize(waiting_));
    waiting_.resize(waiting_.size() - count);
    return count;
  }

  Status ReadWindow() {
    RUNNEL_ASSIGN_OR_RETURN(std::span<Item> items,
                            ReadBatches(settings_.batching, *input_, settings_.window, buffer_));
    const int component = settings_.component;
    for (const Item& item : items) {
      if (component >= std::ssize(item) || item[component].shape().rank() < 1)
        return InvalidArgument("cannot bucket by component ", component, ", which has no length");
    }
    std::ranges::stable_sort(items, {},
                             [&](const Item& item) { return item[component].shape().dim(0); });
    const uint64_t seed = internal::MixSeeds(seed_, windows_++);
    while (!items.empty()) {
      waiting_.push_back(items.first(std::min(std::ssize(items), settings_.batching.size)));
      items = items.subspan(waiting_.back().size());
      std::swap(waiting_.back(),
                waiting_[internal::MixSeeds(seed, waiting_.size()) % waiting_.size()]);
    }
    return OkStatus();
  }

  const Bucketing& settings_;
  const std::unique_ptr<Cursor> input_;
  const uint64_t seed_;
  // How many have been read or skipped.
  uint64_t windows_ = 0;
  std::vector<Item> buffer_;
  // The batches of the window that are still to come, from the back.
  std::vector<std::span<Item>> waiting_;
};

Status Check(const Batching& settings) {
  if (settings.size < 1) return InvalidArgument("a batch cannot have ", settings.size, " items");
  if (!settings.padding) return OkStatus();
  for (const Literal& value : settings.padding->padding_values) {
    if (value.shape().rank() != 0)
      return InvalidArgument("a padding value must be a scalar, not ", value.shape());
  }
  for (const int64_t multiple : settings.padding->length_multiples) {
    if (multiple < 1 || multiple > kMaxElements)
      return InvalidArgument("cannot pad to a multiple of ", multiple);
  }
  return OkStatus();
}

Dataset Batched(const Batching& settings) {
  const Status status = Check(settings);
  return status.ok() ? Dataset(internal::StageOf<BatchCursor>(settings)) : Dataset(status);
}

}  // namespace

Dataset Dataset::Batch(int64_t size, const BatchOptions& options) const {
  return stage_.ok() ? Batched({*stage_, size, options.drop_remainder}) : *this;
}

Dataset Dataset::PaddedBatch(int64_t size, const PaddedBatchOptions& options) const {
  return stage_.ok() ? Batched({*stage_, size, options.drop_remainder, options}) : *this;
}

Dataset Dataset::BucketedBatch(int64_t size, int64_t seed,
                               const BucketedBatchOptions& options) const {
  if (!stage_.ok()) return *this;
  const Batching batching = {*stage_, size, options.padding.drop_remainder, options.padding};
  if (const Status status = Check(batching); !status.ok()) return Dataset(status);
  if (options.window < 1)
    return Dataset(InvalidArgument("a window cannot have ", options.window, " batches"));
  if (options.component < 0)
    return Dataset(InvalidArgument("there is no component ", options.component));
  return Dataset(internal::StageOf<BucketCursor>(
      Bucketing{batching, seed, options.component, options.window}));
}

}  // namespace runnel::data
