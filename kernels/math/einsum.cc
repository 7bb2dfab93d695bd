// Einsum as a batched matmul. Each operand is copied into the order [batch, own, summed]
// unless it has that already, and the result into the output's order. A label that only one operand
// has and the output lacks is summed first.

#include "runnel/ops/einsum.h"

#include <optional>

#include "runnel/core/base/memory.h"
#include "runnel/kernels/math/batched_matmul.h"
#include "runnel/kernels/math/reduction.h"
#include "runnel/kernels/support/combiner.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

bool Has(std::string_view labels, char label) {
  return labels.find(label) != std::string_view::npos;
}

// Those of `labels` that pass, each once.
std::string Filter(std::string_view labels, FunctionRef<bool(char)> passes) {
  std::string kept;
  for (const char label : labels) {
    if (passes(label) && !Has(kept, label)) kept += label;
  }
  return kept;
}

// A dense tensor with a label for each dimension, in an input, the output or the scratch.
struct Labelled {
  enum class Home { kInput, kOutput, kScratch };
  Home home;
  // The input's index, or an offset into the scratch.
  int64_t position;
  std::string labels;
  Shape shape;

  void* Data(const KernelContext& ctx) const {
    if (home == Home::kScratch) return static_cast<char*>(ctx.scratch()) + position;
    return home == Home::kOutput ? ctx.output_data(0)
                                 : const_cast<void*>(ctx.input(static_cast<int>(position)).data());
  }

  // A label that stands twice walks the diagonal, and one that is missing or broadcast repeats.
  StridedView ViewAs(std::string_view order) const {
    const StridedView own = StridedView::Broadcast(shape, shape.rank());
    StridedView view = {0, Integers(order.size())};
    for (size_t axis = 0; axis < labels.size(); ++axis)
      view.strides[order.find(labels[axis])] += own.strides[axis];
    return view;
  }
};

class EinsumPlanner {
 public:
  EinsumPlanner(PrepareContext& ctx, EinsumTerms terms)
      : ctx_(ctx), terms_(std::move(terms)), dtype_(ctx.output_dtype(0)) {}

  StatusOr<Kernel> Plan() && {
    std::vector<Labelled> operands;
    for (int i = 0; i < ctx_.num_inputs(); ++i) {
      const std::string others =
          terms_.output + (ctx_.num_inputs() == 2 ? terms_.inputs[1 - i] : "");
      RUNNEL_ASSIGN_OR_RETURN(
          Labelled operand,
          SumAllBut({Labelled::Home::kInput, i, terms_.inputs[i], ctx_.input_shape(i)}, others));
      operands.push_back(std::move(operand));
    }
    RUNNEL_ASSIGN_OR_RETURN(
        const Labelled result,
        operands.size() == 1 ? operands[0] : Multiply(operands[0], operands[1], terms_.output));
    const Labelled output = {Labelled::Home::kOutput, 0, terms_.output, ctx_.output_shape(0)};
    const std::string distinct = Filter(output.labels, [](char) { return true; });
    if (distinct != output.labels)
      stages_.emplace_back([](const KernelContext& run) { ClearOutput(run, 0); });
    if (result.home != Labelled::Home::kOutput) Copy(result, output, distinct);
    ctx_.RequestScratch(scratch_bytes_);
    return [stages = std::move(stages_)](KernelContext& run) {
      for (const Stage& stage : stages) stage(run);
      return OkStatus();
    };
  }

 private:
  using Stage = std::function<void(const KernelContext&)>;

  int64_t Reserve(int64_t bytes) {
    return std::exchange(scratch_bytes_, scratch_bytes_ + RoundUp(bytes, kAlignment));
  }
  int64_t SizeOver(std::string_view labels) const { return terms_.ShapeOf(labels).num_elements(); }

  StatusOr<Labelled> Temporary(const std::string& labels) {
    const Shape shape = terms_.ShapeOf(labels);
    RUNNEL_RETURN_IF_ERROR(ValidateShape(shape));
    return Labelled{Labelled::Home::kScratch, Reserve(shape.num_elements() * SizeOf(dtype_)),
                    labels, shape};
  }

  void Copy(const Labelled& from, const Labelled& to, const std::string& order) {
    stages_.emplace_back([=, copy = StridedCopy(dtype_, terms_.ShapeOf(order), from.ViewAs(order),
                                                to.ViewAs(order))](const KernelContext& run) {
      copy.Run(run, from.Data(run), to.Data(run));
    });
  }

  bool IsLaidOut(const Labelled& tensor, const std::string& order) const {
    return tensor.labels == order && tensor.shape == terms_.ShapeOf(order);
  }

  StatusOr<Labelled> LayOut(const Labelled& tensor, const std::string& order) {
    if (IsLaidOut(tensor, order)) return tensor;
    RUNNEL_ASSIGN_OR_RETURN(Labelled copy, Temporary(order));
    Copy(tensor, copy, order);
    return copy;
  }

  StatusOr<Labelled> SumAllBut(const Labelled& tensor, const std::string& kept) {
    const std::string summed = Filter(tensor.labels, [&](char label) { return !Has(kept, label); });
    if (summed.empty()) return tensor;
    const std::string distinct = Filter(tensor.labels, [](char) { return true; });
    RUNNEL_ASSIGN_OR_RETURN(const Labelled dense, LayOut(tensor, distinct));
    RUNNEL_ASSIGN_OR_RETURN(
        Labelled sums, Temporary(Filter(distinct, [&](char label) { return Has(kept, label); })));
    if (sums.shape.num_elements() == 0) return sums;
    Shape left;
    for (const char label : distinct) left.Append(Has(kept, label) ? SizeOver({&label, 1}) : 1);
    const Reduction reduction(dense.shape, left, {"AddV2", NeutralElement("AddV2", dtype_, {})});
    stages_.emplace_back(
        [=, offset = Reserve(reduction.scratch_bytes())](const KernelContext& run) {
          reduction.Run(run, dense.Data(run), sums.Data(run),
                        static_cast<char*>(run.scratch()) + offset);
        });
    return sums;
  }

  // Sums over the labels that are not in `kept`, which both operands must have.
  StatusOr<Labelled> Multiply(const Labelled& a, const Labelled& b, const std::string& kept) {
    const std::string batch =
        Filter(kept, [&](char c) { return Has(a.labels, c) && Has(b.labels, c); });
    const std::string rows = Filter(a.labels, [&](char c) { return !Has(b.labels, c); });
    const std::string columns = Filter(b.labels, [&](char c) { return !Has(a.labels, c); });
    const std::string summed = Filter(b.labels, [&](char c) { return !Has(kept, c); });
    const bool flip_a = !IsLaidOut(a, batch + rows + summed) && IsLaidOut(a, batch + summed + rows);
    const bool flip_b =
        !IsLaidOut(b, batch + summed + columns) && IsLaidOut(b, batch + columns + summed);
    RUNNEL_ASSIGN_OR_RETURN(const Labelled left, flip_a ? a : LayOut(a, batch + rows + summed));
    RUNNEL_ASSIGN_OR_RETURN(const Labelled right, flip_b ? b : LayOut(b, batch + summed + columns));
    const std::string order = batch + rows + columns;
    RUNNEL_ASSIGN_OR_RETURN(Labelled result,
                            order == terms_.output
                                ? Labelled{Labelled::Home::kOutput, 0, order, ctx_.output_shape(0)}
                                : Temporary(order));
    RUNNEL_ASSIGN_OR_RETURN(
        const BatchedMatMul matmul,
        BatchedMatMul::Plan(ctx_, dtype_, {SizeOver(rows), SizeOver(columns), SizeOver(summed)},
                            {{SizeOver(batch)}, flip_a}, {{SizeOver(batch)}, flip_b}));
    stages_.emplace_back([=, offset = Reserve(matmul.scratch_bytes())](const KernelContext& run) {
      matmul.Run(run, left.Data(run), right.Data(run), result.Data(run),
                 static_cast<char*>(run.scratch()) + offset);
    });
    return result;
  }

  PrepareContext& ctx_;
  const EinsumTerms terms_;
  const DType dtype_;
  std::vector<Stage> stages_;
  int64_t scratch_bytes_ = 0;
};

RUNNEL_KERNEL("Einsum", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  if (ctx.output_shape(0).num_elements() == 0) return DoNothing;
  std::vector<Shape> inputs(ctx.num_inputs());
  for (int i = 0; i < ctx.num_inputs(); ++i) inputs[i] = ctx.input_shape(i);
  return EinsumPlanner(ctx, *ParseEinsum(ctx.attrs().Get<std::string>("equation"), inputs)).Plan();
});

}  // namespace
}  // namespace runnel
