// Reductions over rows that share an id, and counts.

#include <cmath>
#include <numeric>

#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/gather.h"
#include "runnel/kernels/support/totals.h"
#include "runnel/kernels/support/wide_reader.h"

namespace runnel {
namespace {

// What a segment's total is divided by.
enum class Divisor { kOne, kCount, kRootOfCount };

double NumberOf(Divisor divisor, int64_t count) {
  return divisor == Divisor::kCount ? static_cast<double>(count) : std::sqrt(count);
}

// Folds the rows of input 0 that `row_at` gives for some positions into a row of the output.
template <typename RowAt>
void FoldSegment(const KernelContext& ctx, const Folding& folding, Divisor divisor, int64_t segment,
                 IndexRange positions, const RowAt& row_at) {
  const int64_t size = RowSize(ctx.output(0).shape());
  const auto* const data = static_cast<const char*>(ctx.input(0).data());
  for (int64_t first = 0; first < size; first += folding.most_columns()) {
    const int64_t columns = std::min(folding.most_columns(), size - first);
    Totals totals(folding, columns);
    for (int64_t i = positions.begin; i < positions.end; ++i)
      totals.AddRow(data + (row_at(i) * size + first) * folding.element_bytes());
    void* const row = totals.Finish();
    if (divisor != Divisor::kOne) folding.Divide(row, columns, NumberOf(divisor, positions.size()));
    folding.Store(row, OutputAt(ctx, 0, segment * size + first), columns);
  }
}

// Sorts the rows' numbers by id, so that each segment can be folded by itself.
PrepareFunction Unsorted(std::string_view loop) {
  return [loop](PrepareContext& ctx) -> StatusOr<Kernel> {
    const DType dtype = ctx.input_dtype(0);
    const AxisSplit split(ctx.output_shape(0), 0);
    const Tensor neutral = NeutralElement(loop, dtype, ctx.attrs(), /*may_be_infinite=*/false);
    if (split.inner > 0)
      ctx.RequestScratch((split.size + 2 + ctx.input_shape(1).num_elements()) *
                         int64_t{sizeof(int64_t)});
    return [=, folding = Folding(loop, neutral)](KernelContext& run) {
      const Indices ids(run.input(1));
      for (int64_t i = 0; i < ids.size(); ++i) {
        if (ids[i] >= split.size)
          return InvalidArgument("segment_ids[", i, "] = ", ids[i], " is not below ", split.size);
      }
      if (split.inner == 0) return OkStatus();
      // Each start is counted two places on, and moves back by one as the rows are placed.
      const std::span starts(static_cast<int64_t*>(run.scratch()), split.size + 2);
      int64_t* const rows = starts.data() + starts.size();
      std::ranges::fill(starts, 0);
      for (int64_t i = 0; i < ids.size(); ++i) {
        if (ids[i] >= 0) ++starts[ids[i] + 2];
      }
      std::partial_sum(starts.begin(), starts.end(), starts.begin());
      for (int64_t i = 0; i < ids.size(); ++i) {
        if (ids[i] >= 0) rows[starts[ids[i] + 1]++] = i;
      }
      const int64_t cost =
          run.input(0).num_elements() / std::max<int64_t>(split.size, 1) + split.inner;
      run.ParallelFor(split.size, cost, [&](int64_t begin, int64_t end) {
        FillElements(dtype, neutral.data(), OutputAt(run, 0, begin * split.inner),
                     (end - begin) * split.inner);
        for (int64_t id = begin; id < end; ++id) {
          if (starts[id] < starts[id + 1])
            FoldSegment(run, folding, Divisor::kOne, id, {starts[id], starts[id + 1]},
                        [&](int64_t i) { return rows[i]; });
        }
      });
      return OkStatus();
    };
  };
}
RUNNEL_WIDENING_KERNEL("UnsortedSegmentSum", Unsorted("AddV2"));
RUNNEL_WIDENING_KERNEL("UnsortedSegmentProd", Unsorted("Mul"));
RUNNEL_WIDENING_KERNEL("UnsortedSegmentMax", Unsorted("Maximum"));
RUNNEL_WIDENING_KERNEL("UnsortedSegmentMin", Unsorted("Minimum"));

class Divider {
 public:
  Divider(Divisor divisor, DType dtype)
      : divisor_(divisor),
        divide_(*Combiner::For("Div", dtype)),
        convert_(FindConverter(DType::kDouble, dtype)) {}

  void operator()(void* row, int64_t size, int64_t count) const {
    if (divisor_ == Divisor::kOne) return;
    const double number = NumberOf(divisor_, count);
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
    return [=,
            folding =
                Folding(loop, NeutralElement(loop, dtype, ctx.attrs()), divisor != Divisor::kOne),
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
      run.ParallelFor(std::ssize(runs) - 1, (size + 16) * (ids.size() / std::ssize(runs) + 1),
                      [&](int64_t begin, int64_t end) {
                        for (int64_t r = begin; r < end; ++r)
                          FoldSegment(run, folding, divisor, ids[runs[r]], {runs[r], runs[r + 1]},
                                      [&](int64_t i) { return is_sparse ? picks[i] : i; });
                      });
      return OkStatus();
    };
  };
}
RUNNEL_WIDENING_KERNEL("SegmentSum", Sorted("AddV2"));
RUNNEL_WIDENING_KERNEL("SegmentSumV2", Sorted("AddV2"));
RUNNEL_WIDENING_KERNEL("SegmentProd", Sorted("Mul"));
RUNNEL_WIDENING_KERNEL("SegmentMean", Sorted("AddV2", Divisor::kCount));
RUNNEL_WIDENING_KERNEL("SegmentMax", Sorted("Maximum"));
RUNNEL_WIDENING_KERNEL("SegmentMin", Sorted("Minimum"));
RUNNEL_WIDENING_KERNEL("SparseSegmentSum", Sorted("AddV2"));
RUNNEL_WIDENING_KERNEL("SparseSegmentMean", Sorted("AddV2", Divisor::kCount));
RUNNEL_WIDENING_KERNEL("SparseSegmentSqrtN", Sorted("AddV2", Divisor::kRootOfCount));
RUNNEL_WIDENING_KERNEL("SparseSegmentSumWithNumSegments", Sorted("AddV2"));
RUNNEL_WIDENING_KERNEL("SparseSegmentMeanWithNumSegments", Sorted("AddV2", Divisor::kCount));
RUNNEL_WIDENING_KERNEL("SparseSegmentSqrtNWithNumSegments", Sorted("AddV2", Divisor::kRootOfCount));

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
  // A float would stop counting at 2^24.
  const Shape& shape = ctx.output(0).shape();
  const DType dtype = weights.dtype() == DType::kFloat ? DType::kDouble : weights.dtype();
  RUNNEL_ASSIGN_OR_RETURN(const Combiner count,
                          Combiner::For(is_binary ? kReplace : "AddV2", dtype));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor bins, Tensor::Zeros(dtype, shape));
  const Converter widen = FindConverter(weights.dtype(), dtype);
  Tensor weight = NeutralElement("Mul", dtype, {});
  for (int64_t i = 0; i < values.size(); ++i) {
    const int64_t row = shape.rank() == 2 ? row_of(i) : 0;
    if (values[i] < 0) return InvalidArgument("cannot count the negative number ", values[i]);
    if (shape.rank() == 2 && (row < 0 || row >= shape.dim(0)))
      return InvalidArgument("number ", i, " is in no row");
    if (values[i] >= shape.dim(-1)) continue;
    if (!is_binary && weights.num_elements() > 0)
      widen(ElementAt(weights, i), MutableData(weight), 1);
    count(const_cast<void*>(ElementAt(bins, row * shape.dim(-1) + values[i])), weight.data(), 1);
  }
  FindConverter(dtype, weights.dtype())(bins.data(), ctx.output_data(0), bins.num_elements());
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
