// Dataset::Batch, which stacks items along a new first axis.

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

class BatchCursor : public Cursor {
 public:
  BatchCursor(const Batching& settings, uint64_t pass)
      : settings_(settings), input_(settings.input->Open(pass)) {}

  StatusOr<bool> Next(Item& batch) override {
    int64_t count = 0;
    for (; count < settings_.size; ++count) {
      if (count == std::ssize(items_)) items_.emplace_back();
      RUNNEL_ASSIGN_OR_RETURN(const bool found, input_->Next(items_[count]));
      if (!found) break;
      if (items_[count].size() != items_[0].size()) {
        return InvalidArgument("cannot batch items of ", items_[0].size(), " and of ",
                               items_[count].size(), " components");
      }
    }
    if (count == 0 || (count < settings_.size && settings_.drop_remainder)) return false;
    batch.resize(items_[0].size());
    for (size_t i = 0; i < batch.size(); ++i) {
      RUNNEL_ASSIGN_OR_RETURN(batch[i], Stack(std::span(items_).first(count), i));
    }
    return true;
  }

  StatusOr<int64_t> Skip(int64_t count) override {
    RUNNEL_ASSIGN_OR_RETURN(const int64_t items,
                            input_->Skip(internal::SaturatedProduct(count, settings_.size)));
    const bool has_remainder = items % settings_.size != 0 && !settings_.drop_remainder;
    return items / settings_.size + (has_remainder ? 1 : 0);
  }

 private:
  const Batching& settings_;
  const std::unique_ptr<Cursor> input_;
  // Kept, so that a source can use their memory again.
  std::vector<Item> items_;
};

}  // namespace

Dataset Dataset::Batch(int64_t size, const BatchOptions& options) const {
  if (!stage_.ok()) return *this;
  if (size < 1) return Dataset(InvalidArgument("a batch cannot have ", size, " items"));
  return Dataset(internal::StageOf<BatchCursor>(Batching{*stage_, size, options.drop_remainder}));
}

}  // namespace runnel::data
