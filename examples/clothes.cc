#include "examples/clothes.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "examples/idx.h"

namespace examples {
namespace {

using runnel::DType;
using runnel::Shape;
using runnel::Status;
using runnel::StatusCode;
using runnel::StatusOr;
using runnel::Tensor;

constexpr int64_t kPixels = kSide * kSide;

StatusOr<IdxArray> ReadArray(const std::string& stem, const Shape& expected) {
  StatusOr<IdxArray> array = ReadIdx(stem + ".gz");
  if (array.status().code() == StatusCode::kNotFound) array = ReadIdx(stem);
  if (array.status().code() == StatusCode::kNotFound) {
    return Status(StatusCode::kNotFound, "neither " + stem + ".gz nor " + stem + " exists");
  }
  if (array.ok() && (array->bytes.empty() || !array->shape.IsCompatibleWith(expected))) {
    return Status(StatusCode::kDataLoss, stem + " has the shape " + array->shape.ToString() +
                                             ", but must be " + expected.ToString() +
                                             " and not empty");
  }
  return array;
}

}  // namespace

StatusOr<Clothes> Clothes::Load(const std::string& folder, const std::string& part) {
  if (folder.empty()) {
    return Status(
        StatusCode::kNotFound,
        "the data set is not beside the program; use `tools/bazel run`, or give --data-dir");
  }
  const std::string stem = folder + "/" + part;
  RUNNEL_ASSIGN_OR_RETURN(IdxArray images,
                          ReadArray(stem + "-images-idx3-ubyte", {-1, kSide, kSide}));
  RUNNEL_ASSIGN_OR_RETURN(IdxArray labels,
                          ReadArray(stem + "-labels-idx1-ubyte", {images.shape.dim(0)}));
  if (const int largest = std::ranges::max(labels.bytes); largest >= kClasses) {
    return Status(StatusCode::kDataLoss, stem + "-labels-idx1-ubyte holds the label " +
                                             std::to_string(largest) + ", but labels are 0 to 9");
  }
  Clothes clothes;
  clothes.pixels_ = std::move(images.bytes);
  clothes.labels_ = std::move(labels.bytes);
  return clothes;
}

StatusOr<Batch> Clothes::Pick(std::span<const int64_t> examples) const {
  const int64_t count = std::ssize(examples);
  Batch batch;
  RUNNEL_ASSIGN_OR_RETURN(batch.images, Tensor::Zeros(DType::kFloat, {count, kSide, kSide, 1}));
  RUNNEL_ASSIGN_OR_RETURN(batch.labels, Tensor::Zeros(DType::kInt64, {count}));
  RUNNEL_ASSIGN_OR_RETURN(const std::span<float> images, batch.images.mutable_values<float>());
  RUNNEL_ASSIGN_OR_RETURN(const std::span<int64_t> labels, batch.labels.mutable_values<int64_t>());
  for (int64_t i = 0; i < count; ++i) {
    std::ranges::transform(std::span(pixels_).subspan(examples[i] * kPixels, kPixels),
                           &images[i * kPixels],
                           [](uint8_t pixel) { return static_cast<float>(pixel) / 255; });
    labels[i] = labels_[examples[i]];
  }
  return batch;
}

StatusOr<Batch> Clothes::Slice(int64_t first, int64_t count) const {
  std::vector<int64_t> examples(std::min(count, size() - first));
  std::iota(examples.begin(), examples.end(), first);
  return Pick(examples);
}

void ShuffledBatches::Shuffle(int64_t epoch) {
  epoch_ = epoch;
  order_.resize(data_.size());
  std::iota(order_.begin(), order_.end(), 0);
  std::seed_seq seeds = {seed_, seed_ >> 32, epoch};
  std::ranges::shuffle(order_, std::mt19937_64(seeds));
}

StatusOr<Batch> ShuffledBatches::ForStep(int64_t step) {
  std::vector<int64_t> examples;
  for (int64_t position = step * batch_size_; std::ssize(examples) < batch_size_; ++position) {
    if (position / data_.size() != epoch_) Shuffle(position / data_.size());
    examples.push_back(order_[position % data_.size()]);
  }
  return data_.Pick(examples);
}

}  // namespace examples
