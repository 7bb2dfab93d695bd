#include "runnel/kernels/indices.h"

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

}  // namespace runnel
