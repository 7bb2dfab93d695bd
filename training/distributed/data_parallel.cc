#include "runnel/training/distributed/data_parallel.h"

#include <algorithm>
#include <map>

#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/collective_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::training {
namespace {

// Gradients of one type that wait to be averaged together.
class Bucket {
 public:
  int64_t bytes() const { return bytes_; }

  void Add(Output& gradient, int64_t bytes) {
    members_.push_back(&gradient);
    bytes_ += bytes;
  }

  void Average(const Scope& s) {
    if (members_.empty()) return;
    std::vector<Output> own;
    own.reserve(members_.size());
    for (const Output* member : members_) own.push_back(*member);
    const std::vector<Output> means = ops::AllReduceN(s, own, {.reduction = "mean"});
    for (size_t i = 0; i < members_.size(); ++i)
      *members_[i] = means[std::min(i, means.size() - 1)];
    *this = {};
  }

 private:
  std::vector<Output*> members_;
  int64_t bytes_ = 0;
};

// Several ranks may have the same row, which must be there once.
void AverageRows(const Scope& s, int ranks, GradientAndVariable& step) {
  const Output values = ops::AllGather(s, ops::Mul(s, step.gradient, 1.0 / ranks));
  const auto [rows, places] = ops::Unique(s, ops::AllGather(s, step.rows));
  step.gradient = ops::UnsortedSegmentSum(s, values, places, ops::Size(s, rows));
  step.rows = rows;
}

}  // namespace

std::vector<GradientAndVariable> DataParallel::Combine(const Scope& scope,
                                                       std::vector<GradientAndVariable> gradients) {
  if (world_.size() == 1) return gradients;
  const Scope s = scope.NewSubScope("average_gradients");
  std::map<DType, Bucket> buckets;
  for (GradientAndVariable& step : gradients) {
    if (!step.gradient.ok() || !step.variable.ok()) continue;
    if (!step.rows.empty()) {
      AverageRows(s, world_.size(), step);
      continue;
    }
    const int64_t bytes = step.variable.shape().num_elements() * SizeOf(step.gradient.dtype());
    Bucket alone;
    const bool goes_alone = bytes < 0 || bytes >= options_.bucket_bytes;
    Bucket& bucket = goes_alone ? alone : buckets[step.gradient.dtype()];
    if (bucket.bytes() + bytes > options_.bucket_bytes) bucket.Average(s);
    bucket.Add(step.gradient, bytes);
    alone.Average(s);
  }
  for (auto& [dtype, bucket] : buckets) bucket.Average(s);
  return gradients;
}

}  // namespace runnel::training
