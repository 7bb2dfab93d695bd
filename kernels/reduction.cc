// Reductions. The output is an operand that broadcasts to the input, so the broadcast iterator
// walks the input once, in order, and folds each row into its place.

#include <algorithm>
#include <limits>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/kernels/axis_split.h"
#include "runnel/kernels/broadcast_iterator.h"
#include "runnel/kernels/typed_kernel.h"

namespace runnel {
namespace {

class Reduction {
 public:
  // `kept` is the input's shape with 1 on the reduced axes. `neutral` is a scalar.
  Reduction(PrepareContext& ctx, const Shape& kept, std::string_view loop, Tensor neutral)
      : iterator_(ctx.input_shape(0), std::span(&kept, 1)),
        loops_(*simd::FindLoop(loop, neutral.dtype())),
        neutral_(std::move(neutral)),
        element_bytes_(SizeOf(neutral_.dtype())),
        output_size_(kept.num_elements()) {
    if (iterator_.size() > 0 && iterator_.repeats_along_outer(0)) {
      parts_ = std::clamp<int64_t>(
          std::min(iterator_.size() / kMinPartSize, kMaxPartialElements / output_size_), 1,
          std::min(kMaxParts, iterator_.outer_size()));
      ctx.RequestScratch((parts_ - 1) * output_size_ * element_bytes_);
    }
  }

  Status operator()(KernelContext& ctx) const {
    const auto* input = static_cast<const char*>(ctx.input(0).data());
    char* const output = static_cast<char*>(ctx.output_data(0));
    if (iterator_.size() == output_size_) {
      CopyElements(neutral_.dtype(), input, output, output_size_);
    } else if (parts_ > 0) {
      ReduceInParts(ctx, input, output);
    } else {
      Reset(output);
      if (iterator_.size() == 0) return OkStatus();
      ctx.ParallelFor(iterator_.outer_size(), slab_size(),
                      [&](int64_t begin, int64_t end) { Fold({begin, end}, input, output); });
    }
    return OkStatus();
  }

 private:
  // Many short sums also round less than one long one, so the parts do not depend on the threads.
  static constexpr int64_t kMinPartSize = 32768;
  static constexpr int64_t kMaxParts = 256;
  static constexpr int64_t kMaxPartialElements = 1 << 18;

  int64_t slab_size() const { return iterator_.size() / iterator_.outer_size(); }

  void Reset(char* totals) const {
    FillElements(neutral_.dtype(), neutral_.data(), totals, output_size_);
  }

  void Fold(IndexRange slabs, const char* input, char* totals) const {
    const bool row_to_one = iterator_.repeats_in_row(0);
    iterator_.ForEachRow(slabs.begin * slab_size(), slabs.end * slab_size(),
                         [&](const BroadcastIterator::Row& row) {
                           const char* from = input + row.position * element_bytes_;
                           char* to = totals + row.offsets[0] * element_bytes_;
                           row_to_one ? loops_.fold(from, row.count, to)
                                      : simd::Apply(loops_.loop, to, from, to, row.count);
                         });
  }

  // Every slab touches the same outputs, so each part has its own, which are combined in order.
  void ReduceInParts(KernelContext& ctx, const char* input, char* output) const {
    const auto totals_of = [&](int64_t part) {
      return part == 0
                 ? output
                 : static_cast<char*>(ctx.scratch()) + (part - 1) * output_size_ * element_bytes_;
    };
    ctx.ParallelFor(parts_, iterator_.size() / parts_, [&](int64_t begin, int64_t end) {
      for (int64_t part = begin; part < end; ++part) {
        Reset(totals_of(part));
        Fold(SplitEvenly(iterator_.outer_size(), parts_, part), input, totals_of(part));
      }
    });
    for (int64_t part = 1; part < parts_; ++part) {
      simd::Apply(loops_.loop, output, totals_of(part), output, output_size_);
    }
  }

  BroadcastIterator iterator_;
  simd::LoopEntry loops_;
  Tensor neutral_;
  int64_t element_bytes_;
  int64_t output_size_;
  int64_t parts_ = 0;
};

Shape KeptShape(const PrepareContext& ctx) {
  const Shape& input = ctx.input_shape(0);
  std::vector<int64_t> dims(input.dims().begin(), input.dims().end());
  for (const int64_t axis : IntegersOf(*ctx.constant(1)))
    dims[*ResolveAxis(axis, input.rank())] = 1;
  return Shape(dims);
}

template <typename T>
StatusOr<Kernel> PrepareSum(PrepareContext& ctx) {
  return Reduction(ctx, KeptShape(ctx), "AddV2", Tensor::Scalar<T>(0));
}
RUNNEL_TYPED_KERNEL("Sum", PrepareSum, NumberTypes);

template <typename T>
StatusOr<Kernel> PrepareBiasAddGrad(PrepareContext& ctx) {
  return Reduction(ctx, ctx.output_shape(0), "AddV2", Tensor::Scalar<T>(0));
}
RUNNEL_TYPED_KERNEL("BiasAddGrad", PrepareBiasAddGrad, NumberTypes);

template <typename T>
StatusOr<Kernel> PrepareMax(PrepareContext& ctx) {
  using Limits = std::numeric_limits<T>;
  const T lowest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  return Reduction(ctx, KeptShape(ctx), "Maximum", Tensor::Scalar(lowest));
}
RUNNEL_TYPED_KERNEL("Max", PrepareMax, NumberTypes);

template <typename T>
StatusOr<Kernel> PrepareMean(PrepareContext& ctx) {
  const int64_t outputs = ctx.output_shape(0).num_elements();
  const int64_t count = outputs == 0 ? 0 : ctx.input_shape(0).num_elements() / outputs;
  return [sum = *PrepareSum<T>(ctx), divide = simd::FindLoop("RealDiv", kDTypeOf<T>)->loop, outputs,
          divisor = static_cast<T>(count)](KernelContext& run) {
    RUNNEL_RETURN_IF_ERROR(sum(run));
    simd::ApplyScalar(divide, run.output_data(0), &divisor, run.output_data(0), outputs);
    return OkStatus();
  };
}
RUNNEL_TYPED_KERNEL("Mean", PrepareMean, FloatTypes);

template <typename T>
StatusOr<Kernel> PrepareArgMax(PrepareContext& ctx) {
  return [split = AxisSplit(ctx.input_shape(0), ctx, 1),
          wide = ctx.output_dtype(0) == DType::kInt64](KernelContext& run) {
    const T* input = run.input<T>(0).data();
    void* const output = run.output_data(0);
    run.ParallelFor(split.outer * split.inner, 4 * split.size, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const T* line = input + i / split.inner * split.size * split.inner + i % split.inner;
        int64_t best = 0;
        for (int64_t j = 1; j < split.size; ++j) {
          if (line[j * split.inner] > line[best * split.inner]) best = j;
        }
        if (wide) {
          static_cast<int64_t*>(output)[i] = best;
        } else {
          static_cast<int32_t*>(output)[i] = static_cast<int32_t>(best);
        }
      }
    });
    return OkStatus();
  };
}
RUNNEL_TYPED_KERNEL("ArgMax", PrepareArgMax, NumberTypes);

}  // namespace
}  // namespace runnel
