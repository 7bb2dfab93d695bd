#include "runnel/kernels/support/indices.h"

#include "runnel/core/base/errors.h"

namespace runnel {

StatusOr<Indices> ReadIndices(const Tensor& tensor, int64_t limit, const char* what) {
  const Indices indices(tensor);
  for (int64_t i = 0; i < indices.size(); ++i) {
    if (indices[i] >= 0 && indices[i] < limit) continue;
    return InvalidArgument(what, "[", i, "] = ", indices[i], " is not in [0, ", limit, ")");
  }
  return indices;
}

StatusOr<Indices> ReadSplits(const Tensor& tensor, int64_t limit) {
  const Indices splits(tensor);
  bool valid = splits.size() > 0 && splits[0] == 0 && splits[splits.size() - 1] <= limit;
  for (int64_t i = 1; i < splits.size(); ++i) valid &= splits[i - 1] <= splits[i];
  if (valid) return splits;
  return InvalidArgument("row splits must begin with 0, never fall, and end with at most ", limit);
}

Status SetIndexOutput(const KernelContext& ctx, int output, const Shape& shape,
                      const std::vector<int64_t>& values) {
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(output, shape));
  const IndexWriter writer(ctx, output);
  for (int64_t i = 0; i < std::ssize(values); ++i) writer.Set(i, values[i]);
  return OkStatus();
}

Status SetIndexOutput(const KernelContext& ctx, int output, const std::vector<int64_t>& values) {
  return SetIndexOutput(ctx, output, {std::ssize(values)}, values);
}

}  // namespace runnel
