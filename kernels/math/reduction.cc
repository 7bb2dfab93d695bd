// Sums, means, products and extremes along axes.

#include "runnel/kernels/math/reduction.h"

#include "runnel/kernels/support/combiner.h"
#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/wide_reader.h"

namespace runnel {

Reduction::Reduction(const Shape& input, const Shape& kept, const Folding& folding,
                     std::optional<double> divisor)
    : folding_(folding), divisor_(divisor), outputs_(kept.num_elements()) {
  constexpr int64_t kPartElements = 32768;
  constexpr int64_t kMostTasks = 256;
  int64_t stride = 1;
  for (int axis = input.rank() - 1; axis >= 0 && input.num_elements() > 0;
       stride *= input.dim(axis--)) {
    const int64_t size = input.dim(axis);
    const bool reduces = kept.dim(axis) == 1;
    Axes& axes = reduces ? reduced_ : kept_;
    if (size == 1) continue;
    if (reduces && stride == run_) {
      run_ *= size;
    } else if (!reduces && stride == run_ * columns_) {
      columns_ *= size;
    } else if (!axes.empty() && axes.back().size * axes.back().stride == stride) {
      axes.back().size *= size;
    } else {
      axes.push_back({size, stride});
    }
  }
  if (input.num_elements() == 0) columns_ = outputs_;
  if (reduced_.empty()) reduced_.push_back({input.num_elements() == 0 ? 0 : 1, 0});
  for (const Axis& axis : reduced_) rows_ *= axis.size;
  cuts_ = CeilDiv(columns_, std::clamp<int64_t>(kPartElements / run_, 1, folding.most_columns()));
  const int64_t stretches = outputs_ / columns_ * cuts_;
  parts_ =
      std::clamp<int64_t>(std::min(input.num_elements() / kPartElements, kMostTasks) / stretches, 1,
                          std::max(rows_, run_));
}

int64_t Reduction::scratch_bytes() const {
  return parts_ > 1 ? parts_ * outputs_ * folding_.total_bytes() : 0;
}

int64_t Reduction::OffsetOf(const Axes& axes, int64_t index) {
  int64_t offset = 0;
  for (size_t axis = 0; index > 0; index /= axes[axis++].size)
    offset += index % axes[axis].size * axes[axis].stride;
  return offset;
}

IndexRange Reduction::OutputsOf(int64_t stretch) const {
  const IndexRange columns = SplitEvenly(columns_, cuts_, stretch % cuts_);
  const int64_t first = stretch / cuts_ * columns_;
  return {first + columns.begin, first + columns.end};
}

void Reduction::Fold(const char* input, int64_t first_output, int64_t part, Totals& totals) const {
  const bool cuts_runs = run_ > rows_ && parts_ > 1;
  const IndexRange rows = cuts_runs ? IndexRange{0, rows_} : SplitEvenly(rows_, parts_, part);
  const IndexRange run = cuts_runs ? SplitEvenly(run_, parts_, part) : IndexRange{0, run_};
  const int64_t first =
      OffsetOf(kept_, first_output / columns_) + first_output % columns_ * run_ + run.begin;
  const Axis& inner = reduced_.front();
  for (int64_t row = rows.begin, count = 0; row < rows.end; row += count) {
    const char* const from = input + (first + OffsetOf(reduced_, row)) * folding_.element_bytes();
    count = run_ > 1 ? 1 : std::min(inner.size - row % inner.size, rows.end - row);
    if (run_ > 1) {
      totals.AddRuns(from, run.size(), run_);
    } else {
      totals.AddRows(from, count, inner.stride);
    }
  }
}

void Reduction::Store(Totals& totals, IndexRange outputs, char* output) const {
  void* const row = totals.Finish();
  if (divisor_) folding_.Divide(row, outputs.size(), *divisor_);
  folding_.Store(row, output + outputs.begin * folding_.element_bytes(), outputs.size());
}

void Reduction::Run(const KernelContext& ctx, const void* input, void* output,
                    void* scratch) const {
  const int64_t stretches = outputs_ / columns_ * cuts_;
  const auto partial = [&](int64_t part, IndexRange outputs) {
    return static_cast<char*>(scratch) + (part * outputs_ + outputs.begin) * folding_.total_bytes();
  };
  ctx.ParallelFor(stretches * parts_, CeilDiv(columns_ / cuts_ * rows_ * run_ + 1, parts_),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t task = begin; task < end; ++task) {
                      const int64_t part = task / stretches;
                      const IndexRange outputs = OutputsOf(task % stretches);
                      Totals totals(folding_, outputs.size());
                      Fold(static_cast<const char*>(input), outputs.begin, part, totals);
                      if (parts_ == 1) {
                        Store(totals, outputs, static_cast<char*>(output));
                      } else {
                        std::copy_n(static_cast<const char*>(totals.Finish()),
                                    outputs.size() * folding_.total_bytes(),
                                    partial(part, outputs));
                      }
                    }
                  });
  for (int64_t stretch = 0; stretch < stretches && parts_ > 1; ++stretch) {
    const IndexRange outputs = OutputsOf(stretch);
    Totals totals(folding_, outputs.size());
    for (int64_t part = 0; part < parts_; ++part) totals.AddTotals(partial(part, outputs));
    Store(totals, outputs, static_cast<char*>(output));
  }
}

namespace {

Shape KeptShape(const PrepareContext& ctx) {
  const Shape& input = ctx.input_shape(0);
  std::vector<int64_t> dims(input.dims().begin(), input.dims().end());
  for (const int64_t axis : IntegersOf(*ctx.constant(1)))
    dims[*ResolveAxis(axis, input.rank())] = 1;
  return Shape(dims);
}

StatusOr<Kernel> Reduce(PrepareContext& ctx, Shape kept, std::string_view loop,
                        bool is_mean = false) {
  if (kept.num_elements() == 0) return DoNothing;
  DType dtype = ctx.input_dtype(0);
  Shape input = ctx.input_shape(0);
  const int64_t count = input.num_elements() / kept.num_elements();
  if (count == 1) {
    return [dtype](KernelContext& run) {
      CopyElements(dtype, run.input(0).data(), run.output_data(0), run.input(0).num_elements());
      return OkStatus();
    };
  }
  // The two parts of a complex number are summed apart.
  if (IsComplex(dtype)) {
    dtype = dtype == DType::kComplex64 ? DType::kFloat : DType::kDouble;
    input.Append(2);
    kept.Append(2);
  }
  std::optional<double> divisor;
  if (is_mean) divisor = count == 0 && IsInteger(dtype) ? 1 : static_cast<double>(count);
  const Reduction reduction(input, kept, {loop, NeutralElement(loop, dtype, ctx.attrs()), is_mean},
                            divisor);
  ctx.RequestScratch(reduction.scratch_bytes());
  return [reduction](KernelContext& run) {
    reduction.Run(run, run.input(0).data(), run.output_data(0), run.scratch());
    return OkStatus();
  };
}

PrepareFunction OverAxes(std::string_view loop) {
  return [loop](PrepareContext& ctx) { return Reduce(ctx, KeptShape(ctx), loop); };
}
RUNNEL_WIDENING_KERNEL("Sum", OverAxes("AddV2"));
RUNNEL_WIDENING_KERNEL("Prod", OverAxes("Mul"));
RUNNEL_WIDENING_KERNEL("Max", OverAxes("Maximum"));
RUNNEL_WIDENING_KERNEL("Min", OverAxes("Minimum"));
RUNNEL_KERNEL("All", OverAxes("LogicalAnd"));
RUNNEL_KERNEL("Any", OverAxes("LogicalOr"));

RUNNEL_WIDENING_KERNEL("BiasAddGrad", [](PrepareContext& ctx) {
  const Shape& input = ctx.input_shape(0);
  const int axis = ctx.attrs().Get<std::string>("data_format") == "NCHW" ? 1 : -1;
  return Reduce(ctx, WithDim(Shape(Integers(input.rank(), 1)), axis, input.dim(axis)), "AddV2");
});

RUNNEL_WIDENING_KERNEL("Mean", [](PrepareContext& ctx) {
  return Reduce(ctx, KeptShape(ctx), "AddV2", /*is_mean=*/true);
});

}  // namespace
}  // namespace runnel
