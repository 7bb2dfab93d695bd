// Sums gradients and Hessians by node and bucket.

#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/indices.h"

namespace runnel {
namespace {

// Calls `place_of(row, node, part)` for where each of a row's `parts` goes in the output. The sums
// are kept in double, since a float stops counting at 2^24.
Status Accumulate(
    const KernelContext& ctx, int64_t parts,
    FunctionRef<StatusOr<int64_t>(int64_t row, int64_t node, int64_t part)> place_of) {
  RUNNEL_ASSIGN_OR_RETURN(
      const Indices nodes,
      ReadIndices(ctx.input(0), ctx.attrs().Get<int64_t>("max_splits"), "node_ids"));
  const std::span<const float> gradients = ctx.input<float>(1);
  const std::span<const float> hessians = ctx.input<float>(2);
  const int64_t logits = ctx.input(1).shape().dim(1);
  const int64_t entries = ctx.input(2).shape().dim(1);
  std::vector<double> sums(ctx.output(0).num_elements());
  for (int64_t row = 0; row < nodes.size(); ++row) {
    for (int64_t part = 0; part < parts; ++part) {
      RUNNEL_ASSIGN_OR_RETURN(const int64_t place, place_of(row, nodes[row], part));
      double* const to = sums.data() + place * (logits + entries);
      for (int64_t i = 0; i < logits; ++i) to[i] += gradients[row * logits + i];
      for (int64_t i = 0; i < entries; ++i) to[logits + i] += hessians[row * entries + i];
    }
  }
  std::ranges::copy(sums, ctx.output<float>(0).begin());
  return OkStatus();
}

Status BadBucket(int32_t bucket, int64_t buckets) {
  return InvalidArgument("there is no bucket ", bucket, " among ", buckets);
}

Status MakeSummary(KernelContext& ctx) {
  const Shape& shape = ctx.output(0).shape();
  return Accumulate(ctx, shape.dim(0),
                    [&](int64_t row, int64_t node, int64_t feature) -> StatusOr<int64_t> {
                      const int32_t bucket = ctx.input<int32_t>(3 + static_cast<int>(feature))[row];
                      if (bucket < 0 || bucket >= shape.dim(2))
                        return BadBucket(bucket, shape.dim(2));
                      return (feature * shape.dim(1) + node) * shape.dim(2) + bucket;
                    });
}
RUNNEL_KERNEL("BoostedTreesMakeStatsSummary", MakeSummary);

Status Aggregate(KernelContext& ctx) {
  const int64_t dimensions = ctx.output(0).shape().dim(1);
  const int64_t missing = ctx.output(0).shape().dim(2) - 1;
  const std::span<const int32_t> buckets = ctx.input<int32_t>(3);
  return Accumulate(
      ctx, dimensions, [&](int64_t row, int64_t node, int64_t dimension) -> StatusOr<int64_t> {
        const int32_t bucket = buckets[row * dimensions + dimension];
        if (bucket < -1 || bucket > missing) return BadBucket(bucket, missing);
        return (node * dimensions + dimension) * (missing + 1) + (bucket < 0 ? missing : bucket);
      });
}
RUNNEL_KERNEL("BoostedTreesAggregateStats", Aggregate);

}  // namespace
}  // namespace runnel
