// Reductions. The output is an operand that broadcasts to the input, so the broadcast iterator
// walks the input once, in order, and folds each row into its place.

#include "runnel/kernels/broadcast_iterator.h"
#include "runnel/kernels/combiner.h"
#include "runnel/kernels/common.h"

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

StatusOr<Kernel> Reduce(PrepareContext& ctx, const Shape& kept, std::string_view loop) {
  return Reduction(ctx, kept, loop, NeutralElement(loop, ctx.input_dtype(0), ctx.attrs()));
}

PrepareFunction OverAxes(std::string_view loop) {
  return [loop](PrepareContext& ctx) { return Reduce(ctx, KeptShape(ctx), loop); };
}
RUNNEL_KERNEL("Sum", OverAxes("AddV2"));
RUNNEL_KERNEL("Prod", OverAxes("Mul"));
RUNNEL_KERNEL("Max", OverAxes("Maximum"));
RUNNEL_KERNEL("Min", OverAxes("Minimum"));
RUNNEL_KERNEL("All", OverAxes("LogicalAnd"));
RUNNEL_KERNEL("Any", OverAxes("LogicalOr"));

RUNNEL_KERNEL("BiasAddGrad", [](PrepareContext& ctx) {
  const Shape& input = ctx.input_shape(0);
  const int axis = ctx.attrs().Get<std::string>("data_format") == "NCHW" ? 1 : -1;
  return Reduce(ctx, WithDim(Shape(Integers(input.rank(), 1)), axis, input.dim(axis)), "AddV2");
});

RUNNEL_KERNEL("Mean", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const DType dtype = ctx.input_dtype(0);
  const int64_t outputs = ctx.output_shape(0).num_elements();
  if (outputs == 0) return DoNothing;
  const int64_t count =
      std::max<int64_t>(ctx.input_shape(0).num_elements() / outputs, IsInteger(dtype) ? 1 : 0);
  if (dtype == DType::kInt32 && count > INT32_MAX)
    return InvalidArgument("there are more elements than an int32 can count");
  return [sum = *OverAxes("AddV2")(ctx), divide = *Combiner::For("Div", dtype), outputs,
          divisor = *Tensor::Scalar(count).ConvertTo(dtype)](KernelContext& run) {
    RUNNEL_RETURN_IF_ERROR(sum(run));
    divide(run.output_data(0), divisor.data(), outputs, /*repeats=*/true);
    return OkStatus();
  };
});

}  // namespace
}  // namespace runnel
