#include "examples/clothes.h"

#include <algorithm>

namespace examples {
namespace {

namespace data = runnel::data;
using runnel::DType;
using runnel::Shape;
using runnel::Status;
using runnel::StatusCode;
using runnel::StatusOr;
using runnel::Tensor;

StatusOr<Tensor> ReadBytes(const std::string& stem, const Shape& expected) {
  StatusOr<Tensor> array = data::ReadIdx(stem + ".gz");
  if (array.status().code() == StatusCode::kNotFound) array = data::ReadIdx(stem);
  if (array.status().code() == StatusCode::kNotFound) {
    return Status(StatusCode::kNotFound, "neither " + stem + ".gz nor " + stem + " exists");
  }
  if (array.ok() && (array->dtype() != DType::kUInt8 || array->num_elements() == 0 ||
                     !array->shape().IsCompatibleWith(expected))) {
    return Status(StatusCode::kDataLoss, stem + " has the shape " + array->shape().ToString() +
                                             ", but must be " + expected.ToString() +
                                             ", of bytes, and not empty");
  }
  return array;
}

StatusOr<data::Dataset> ReadExamples(const std::string& stem) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor images,
                          ReadBytes(stem + "-images-idx3-ubyte", {-1, kSide, kSide}));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor labels,
                          ReadBytes(stem + "-labels-idx1-ubyte", {images.shape().dim(0)}));
  if (const int largest = std::ranges::max(*labels.values<uint8_t>()); largest >= kClasses) {
    return Status(StatusCode::kDataLoss, stem + "-labels-idx1-ubyte holds the label " +
                                             std::to_string(largest) + ", but labels are 0 to 9");
  }
  return data::FromTensors({images, labels});
}

StatusOr<data::Item> ForTheNetwork(const data::Item& bytes) {
  RUNNEL_ASSIGN_OR_RETURN(Tensor images,
                          Tensor::Zeros(DType::kFloat, {bytes[0].shape().dim(0), kSide, kSide, 1}));
  std::ranges::transform(*bytes[0].values<uint8_t>(), images.mutable_values<float>()->begin(),
                         [](uint8_t pixel) { return static_cast<float>(pixel) / 255; });
  RUNNEL_ASSIGN_OR_RETURN(const Tensor labels, bytes[1].ConvertTo(DType::kInt64));
  return data::Item{images, labels};
}

}  // namespace

StatusOr<Clothes> Clothes::Load(const std::string& folder, int64_t seed, Share share) {
  if (folder.empty()) {
    return Status(
        StatusCode::kNotFound,
        "the data set is not beside the program; use `tools/bazel run`, or give --data-dir");
  }
  RUNNEL_ASSIGN_OR_RETURN(const data::Dataset training, ReadExamples(folder + "/train"));
  RUNNEL_ASSIGN_OR_RETURN(const data::Dataset test, ReadExamples(folder + "/t10k"));
  return Clothes{training.Shuffle(INT64_MAX, seed)
                     .Repeat()
                     .Shard(share.count, share.index)
                     .Batch(std::max<int64_t>(kBatchSize / share.count, 1))
                     .Map(ForTheNetwork),
                 test.Batch(kBatchSize).Map(ForTheNetwork)};
}

}  // namespace examples
