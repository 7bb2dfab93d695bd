// Reductions over rows that share an id, and counts.

#include <cmath>

#include "runnel/kernels/common.h"
#include "runnel/kernels/gather.h"

namespace runnel {
namespace {

PrepareFunction Unsorted(std::string_view loop) {
  return [loop](PrepareContext& ctx) -> StatusOr<Kernel> {
    const DType dtype = ctx.input_dtype(0);
    RUNNEL_ASSIGN_OR_RETURN(const Combiner combine, Combiner::For(loop, dtype));
    return [=, split = AxisSplit(ctx.output_shape(0), 0),
            neutral = NeutralElement(loop, dtype, ctx.attrs(), /*may_be_infinite=*/false)](
               KernelContext& run) {
      const Indices ids(run.input(1));
      for (int64_t i = 0; i < ids.size(); ++i) {
        if (ids[i] >= split.size)
          return InvalidArgument("segment_ids[", i, "] = ", ids[i], " is not below ", split.size);
      }
      // Each task owns some segments, and picks out their rows.
      const int64_t cost =
          run.input(0).num_elements() / std::max<int64_t>(split.size, 1) + split.inner;
      run.ParallelFor(split.size, cost, [&](int64_t begin, int64_t end) {
        FillElements(dtype, neutral.data(), OutputAt(run, 0, begin * split.inner),
                     (end - begin) * split.inner);
        for (int64_t i = 0; i < ids.size(); ++i) {
          if (ids[i] < begin || ids[i] >= end) continue;
          combine(OutputAt(run, 0, ids[i] * split.inner), ElementAt(run.input(0), i * split.inner),
                  split.inner);
        }
      });
      return OkStatus();
    };
  };
}
RUNNEL_KERNEL("UnsortedSegmentSum", Unsorted("AddV2"));
RUNNEL_KERNEL("UnsortedSegmentProd", Unsorted("Mul"));
RUNNEL_KERNEL("UnsortedSegmentMax", Unsorted("Maximum"));
RUNNEL_KERNEL("UnsortedSegmentMin", Unsorted("Minimum"));

// What a segment's total is divided by.
enum class Divisor { kOne, kCount, kRootOfCount };

class Divider {
 public:
  Divider(Divisor divisor, DType dtype)
      : divisor_(divisor),
        divide_(*Combiner::For("Div", dtype)),
        convert_(FindConverter(DType::kDouble, dtype)) {}

  void operator()(void* row, int64_t size, int64_t count) const {
    if (divisor_ == Divisor::kOne) return;
    const double number =
        divisor_ == Divisor::kCount ? static_cast<double>(count) : std::sqrt(count);
    alignas(double) std::array<char, sizeof(double)> element;
    convert_(&number, element.data(), 1);
    divide_(row, element.data(), size, /*repeats=*/true);
  }

 private:
  Divisor divisor_;
  Combiner divide_;
  Converter convert_;
};

// Where each run of equal ids begins, and where the last ends. They must be below `limit`.
StatusOr<Integers> FindRuns(const Indices& ids, int64_t limit) {
  Integers starts;
  for (int64_t i = 0; i < ids.size(); ++i) {
    if (ids[i] < (i > 0 ? ids[i - 1] : 0) || ids[i] >= limit) {
      return InvalidArgument("segment_ids[", i, "] = ", ids[i], " is out of order, or not in [0, ",
                             limit, ")");
    }
    if (i == 0 || ids[i] != ids[i - 1]) starts.push_back(i);
  }
  starts.push_back(ids.size());
  return starts;
}

// A sparse op has the rows to read in input 1, before the ids.
PrepareFunction Sorted(std::string_view loop, Divisor divisor = Divisor::kOne) {
  return [=](PrepareContext& ctx) -> StatusOr<Kernel> {
    const DType dtype = ctx.input_dtype(0);
    RUNNEL_ASSIGN_OR_RETURN(const Combiner combine, Combiner::For(loop, dtype));
    return [=, divide = Divider(divisor, dtype),
            is_sparse = ctx.attrs().Find("Tsegmentids") != nullptr,
            given = ctx.output_shape(0).dim(0),
            empty = NeutralElement(loop == "Mul" ? loop : "AddV2", dtype, ctx.attrs())](
               KernelContext& run) {
      const Tensor& data = run.input(0);
      const Indices ids(run.input(is_sparse ? 2 : 1));
      RUNNEL_ASSIGN_OR_RETURN(
          const Indices picks,
          is_sparse ? ReadIndices(run.input(1), data.shape().dim(0), "indices") : ids);
      RUNNEL_ASSIGN_OR_RETURN(const Integers runs,
                              FindRuns(ids, given >= 0 ? given : kMaxElements));
      const int64_t segments = given >= 0 ? given : ids.size() > 0 ? ids[ids.size() - 1] + 1 : 0;
      RUNNEL_RETURN_IF_ERROR(run.AllocateOutput(0, WithDim(data.shape(), 0, segments)));
      FillElements(dtype, empty.data(), run.output_data(0), run.output(0).num_elements());
      const int64_t size = RowSize(data.shape());
      const auto row = [&](int64_t i) {
        return ElementAt(data, (is_sparse ? picks[i] : i) * size);
      };
      run.ParallelFor(std::ssize(runs) - 1, (size + 16) * (ids.size() / std::ssize(runs) + 1),
                      [&](int64_t begin, int64_t end) {
                        for (int64_t r = begin; r < end; ++r) {
                          void* const total = OutputAt(run, 0, ids[runs[r]] * size);
                          CopyElements(dtype, row(runs[r]), total, size);
                          for (int64_t i = runs[r] + 1; i < runs[r + 1]; ++i)
                            combine(total, row(i), size);
                          divide(total, size, runs[r + 1] - runs[r]);
                        }
                      });
      return OkStatus();
    };
  };
}
RUNNEL_KERNEL("SegmentSum", Sorted("AddV2"));
RUNNEL_KERNEL("SegmentSumV2", Sorted("AddV2"));
RUNNEL_KERNEL("SegmentProd", Sorted("Mul"));
RUNNEL_KERNEL("SegmentMean", Sorted("AddV2", Divisor::kCount));
RUNNEL_KERNEL("SegmentMax", Sorted("Maximum"));
RUNNEL_KERNEL("SegmentMin", Sorted("Minimum"));
RUNNEL_KERNEL("SparseSegmentSum", Sorted("AddV2"));
RUNNEL_KERNEL("SparseSegmentMean", Sorted("AddV2", Divisor::kCount));
RUNNEL_KERNEL("SparseSegmentSqrtN", Sorted("AddV2", Divisor::kRootOfCount));
RUNNEL_KERNEL("SparseSegmentSumWithNumSegments", Sorted("AddV2"));
RUNNEL_KERNEL("SparseSegmentMeanWithNumSegments", Sorted("AddV2", Divisor::kCount));
RUNNEL_KERNEL("SparseSegmentSqrtNWithNumSegments", Sorted("AddV2", Divisor::kRootOfCount));

template <Divisor By>
Status SparseGradient(KernelContext& ctx) {
  const Tensor& gradient = ctx.input(0);
  RUNNEL_ASSIGN_OR_RETURN(const Combiner add, Combiner::For("AddV2", gradient.dtype()));
  RUNNEL_ASSIGN_OR_RETURN(const Indices picks,
                          ReadIndices(ctx.input(1), ctx.output(0).shape().dim(0), "indices"));
  const Indices ids(ctx.input(2));
  RUNNEL_ASSIGN_OR_RETURN(const Integers runs, FindRuns(ids, gradient.shape().dim(0)));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor shares, CopyTensor(gradient));
  const Divider divide(By, gradient.dtype());
  const int64_t size = RowSize(gradient.shape());
  ClearOutput(ctx, 0);
  for (size_t r = 0; r + 1 < runs.size(); ++r) {
    void* const share = const_cast<void*>(ElementAt(shares, ids[runs[r]] * size));
    divide(share, size, runs[r + 1] - runs[r]);
    for (int64_t i = runs[r]; i < runs[r + 1]; ++i)
      add(OutputAt(ctx, 0, picks[i] * size), share, size);
  }
  return OkStatus();
}
RUNNEL_KERNEL("SparseSegmentSumGrad", SparseGradient<Divisor::kOne>);
RUNNEL_KERNEL("SparseSegmentMeanGrad", SparseGradient<Divisor::kCount>);
RUNNEL_KERNEL("SparseSegmentSqrtNGrad", SparseGradient<Divisor::kRootOfCount>);

// Counts the numbers in one input, each in the row of the output that `row_of` its position gives.
Status CountInBins(const KernelContext& ctx, int input, FunctionRef<int64_t(int64_t)> row_of) {
  const Tensor& weights = ctx.input(ctx.num_inputs() - 1);
  const Indices values(ctx.input(input));
  if (weights.num_elements() > 0 && weights.num_elements() != values.size()) {
    return InvalidArgument("there must be a weight for each number, or none");
  }
  const bool is_binary =
      ctx.attrs().Find("binary_output") && ctx.attrs().Get<bool>("binary_output");
  RUNNEL_ASSIGN_OR_RETURN(const Combiner count,
                          Combiner::For(is_binary ? kReplace : "AddV2", weights.dtype()));
  const Tensor one = NeutralElement("Mul", weights.dtype(), {});
  const Shape& shape = ctx.output(0).shape();
  ClearOutput(ctx, 0);
  for (int64_t i = 0; i < values.size(); ++i) {
    const int64_t row = shape.rank() == 2 ? row_of(i) : 0;
    if (values[i] < 0) return InvalidArgument("cannot count the negative number ", values[i]);
    if (shape.rank() == 2 && (row < 0 || row >= shape.dim(0)))
      return InvalidArgument("number ", i, " is in no row");
    if (values[i] >= shape.dim(-1)) continue;
    count(OutputAt(ctx, 0, row * shape.dim(-1) + values[i]),
          is_binary || weights.num_elements() == 0 ? one.data() : ElementAt(weights, i), 1);
  }
  return OkStatus();
}

Status DenseBincount(KernelContext& ctx) {
  return CountInBins(ctx, 0, [&](int64_t i) { return i / ctx.input(0).shape().dim(-1); });
}
RUNNEL_KERNEL("Bincount", DenseBincount);
RUNNEL_KERNEL("DenseBincount", DenseBincount);

RUNNEL_KERNEL(
    "SparseBincount", +[](KernelContext& ctx) {
      return CountInBins(ctx, 1, [&](int64_t i) { return ctx.input<int64_t>(0)[2 * i]; });
    });

RUNNEL_KERNEL(
    "RaggedBincount", +[](KernelContext& ctx) -> Status {
      RUNNEL_RETURN_IF_ERROR(ReadSplits(ctx.input(0), ctx.input(1).num_elements()).status());
      const std::span<const int64_t> splits = ctx.input<int64_t>(0);
      return CountInBins(ctx, 1, [&](int64_t i) {
        return std::ranges::upper_bound(splits, i) - splits.begin() - 1;
      });
    });

}  // namespace
}  // namespace runnel
