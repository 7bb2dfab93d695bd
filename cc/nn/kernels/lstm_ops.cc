// All the steps of an eager LSTM as one op, and their gradient as another. Their plain twin is the
// loop in recurrence.cc. Sequences are [steps, batch, ...].
//
// The recurrent kernel is packed once for all steps. Each thread takes some examples through the
// whole sequence, so no thread waits for another between steps.

#include <algorithm>
#include <functional>

#include "cc/nn/kernels/lstm_rows.h"
#include "runnel/cc/gradients/registry.h"
#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/kernel.h"
#include "runnel/core/framework/op.h"
#include "runnel/kernels/simd/gemm_float.h"

namespace runnel::nn::kernels {
namespace {

// Both ops begin with these inputs.
enum SharedInput { kGates, kRecurrent, kMask, kHidden, kCell, kFirstOwnInput };

template <typename Size>
struct Sizes {
  Size steps;
  Size batch;
  Size units;
  Size gates;
};

StatusOr<Sizes<Dim>> MatchSharedInputs(const ShapeContext& c) {
  Sizes<Dim> n;
  RUNNEL_RETURN_IF_ERROR(c.Match(kGates, {&n.steps, &n.batch, &n.gates}));
  RUNNEL_RETURN_IF_ERROR(c.Match(kRecurrent, {&n.units, &n.gates}));
  RUNNEL_RETURN_IF_ERROR(c.Match(kMask, {&n.steps, &n.batch}));
  RUNNEL_RETURN_IF_ERROR(c.Match(kHidden, {&n.batch, &n.units}));
  RUNNEL_RETURN_IF_ERROR(c.Match(kCell, {&n.batch, &n.units}));
  if (n.units.known() && n.gates.known() && (n.units == 0 || n.gates != 4 * n.units))
    return InvalidArgument("the recurrent kernel must be [units, 4 * units], but is ",
                           c.shape(kRecurrent));
  return n;
}

// Some examples, on their way through the sequence.
struct Examples : Sizes<int64_t> {
  IndexRange rows;
  const simd::GemmTiles* tiles;
  // Of the recurrent kernel, or in the gradient of its transpose.
  const float* panels;

  // The place of an example's step among all rows.
  int64_t At(int64_t step, int64_t row) const { return step * batch + row; }

  void CopyStates(const float* from, float* to) const {
    std::copy_n(from + rows.begin * units, rows.size() * units, to + rows.begin * units);
  }
};

Kernel ForGroupsOfExamples(PrepareContext& ctx, bool transposes,
                           void (*run)(KernelContext&, const Examples&)) {
  // With fewer rows, a matmul waits on its own sums.
  constexpr int64_t kFewestRows = 4;
  const Shape& shape = ctx.input_shape(kGates);
  const Sizes<int64_t> n = {shape.dim(0), shape.dim(1), shape.dim(2) / 4, shape.dim(2)};
  if (n.batch == 0) return [](KernelContext&) { return OkStatus(); };
  const int64_t depth = transposes ? n.gates : n.units;
  const int64_t columns = transposes ? n.units : n.gates;
  const simd::GemmTiles* const tiles = &simd::GetGemmTiles();
  ctx.RequestScratch(simd::PanelsSize(*tiles, depth, columns) * int64_t{sizeof(float)});
  const int tasks = ctx.TasksFor(CeilDiv(n.batch, kFewestRows), n.steps * n.units * n.gates);

  return [=](KernelContext& call) {
    auto* const panels = static_cast<float*>(call.scratch());
    const auto kernel =
        simd::MatrixView<float>::RowMajor(call.input<float>(kRecurrent).data(), n.gates);
    tiles->pack(transposes ? kernel.Transposed() : kernel, depth, columns, panels);
    call.RunTasks(
        tasks, [&](int task) { run(call, {n, SplitEvenly(n.batch, tasks, task), tiles, panels}); });
    return OkStatus();
  };
}

RUNNEL_OP("_LstmSteps")
    .Doc(
        "Steps an LSTM through its projected inputs, and keeps the states where `mask` is false. "
        "The last three outputs are what the gradient needs.")
    .Input("projected: float")
    .Input("recurrent_kernel: float")
    .Input("mask: bool")
    .Input("hidden: float")
    .Input("cell: float")
    .Input("bias: float")
    .Output("sequence: float")
    .Output("last_hidden: float")
    .Output("last_cell: float")
    .Output("gates: float")
    .Output("hidden_before: float")
    .Output("cell_before: float")
    .ShapeFn([](ShapeContext& c) -> Status {
      RUNNEL_ASSIGN_OR_RETURN(Sizes<Dim> n, MatchSharedInputs(c));
      RUNNEL_RETURN_IF_ERROR(c.Match(kFirstOwnInput, {&n.gates}));
      const Shape states = {n.steps, n.batch, n.units};
      const Shape state = {n.batch, n.units};
      return c.SetOutputs({states, state, state, {n.steps, n.batch, n.gates}, states, states});
    });

void Forward(KernelContext& ctx, const Examples& e) {
  const float* const projected = ctx.input<float>(kGates).data();
  const bool* const mask = ctx.input<bool>(kMask).data();
  float* const sequence = ctx.output<float>(0).data();
  float* const gates = ctx.output<float>(3).data();
  // Which is 0 for the hidden state and 1 for the cell.
  const auto state_before = [&](int64_t step, int which) {
    return step == e.steps ? ctx.output<float>(1 + which).data()
                           : ctx.output<float>(4 + which).data() + e.At(step, 0) * e.units;
  };
  e.CopyStates(ctx.input<float>(kHidden).data(), state_before(0, 0));
  e.CopyStates(ctx.input<float>(kCell).data(), state_before(0, 1));
  simd::PostOps sums;
  sums.operands[simd::PostOps::kBias] = ctx.input<float>(kFirstOwnInput).data();

  for (int64_t step = 0; step < e.steps; ++step) {
    const float* const hidden = state_before(step, 0);
    const float* const cell = state_before(step, 1);
    float* const next_hidden = state_before(step + 1, 0);
    float* const next_cell = state_before(step + 1, 1);
    const int64_t first = e.At(step, e.rows.begin) * e.gates;
    sums.operands[simd::PostOps::kResidual] = projected + first;
    simd::Gemm(*e.tiles,
               {.m = e.rows.size(),
                .n = e.gates,
                .k = e.units,
                .a = simd::LeftOperand::Of({hidden + e.rows.begin * e.units, e.units, 1}),
                .panels = e.panels,
                .c = gates + first,
                .c_row_stride = e.gates,
                .post_ops = sums},
               /*scratch=*/nullptr);
    for (int64_t row = e.rows.begin; row < e.rows.end; ++row) {
      const int64_t own = row * e.units;
      if (mask[e.At(step, row)]) {
        LstmCell(e.units, gates + e.At(step, row) * e.gates, cell + own, next_hidden + own,
                 next_cell + own);
      } else {
        std::copy_n(hidden + own, e.units, next_hidden + own);
        std::copy_n(cell + own, e.units, next_cell + own);
      }
    }
    e.CopyStates(next_hidden, sequence + e.At(step, 0) * e.units);
  }
}
RUNNEL_KERNEL("_LstmSteps", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return ForGroupsOfExamples(ctx, /*transposes=*/false, Forward);
});

RUNNEL_OP("_LstmStepsGrad")
    .Doc("The gradients of _LstmSteps for its projected inputs and its first states.")
    .Input("gates: float")
    .Input("recurrent_kernel: float")
    .Input("mask: bool")
    .Input("d_last_hidden: float")
    .Input("d_last_cell: float")
    .Input("d_sequence: float")
    .Input("cell_before: float")
    .Output("d_projected: float")
    .Output("d_hidden: float")
    .Output("d_cell: float")
    .ShapeFn([](ShapeContext& c) -> Status {
      RUNNEL_ASSIGN_OR_RETURN(Sizes<Dim> n, MatchSharedInputs(c));
      RUNNEL_RETURN_IF_ERROR(c.Match(kFirstOwnInput, {&n.steps, &n.batch, &n.units}));
      RUNNEL_RETURN_IF_ERROR(c.Match(kFirstOwnInput + 1, {&n.steps, &n.batch, &n.units}));
      return c.SetOutputs({{n.steps, n.batch, n.gates}, {n.batch, n.units}, {n.batch, n.units}});
    });

void Backward(KernelContext& ctx, const Examples& e) {
  const float* const gates = ctx.input<float>(kGates).data();
  const bool* const mask = ctx.input<bool>(kMask).data();
  const float* const d_sequence = ctx.input<float>(kFirstOwnInput).data();
  const float* const cells = ctx.input<float>(kFirstOwnInput + 1).data();
  float* const d_gates = ctx.output<float>(0).data();
  float* const d_hidden = ctx.output<float>(1).data();
  float* const d_cell = ctx.output<float>(2).data();
  e.CopyStates(ctx.input<float>(kHidden).data(), d_hidden);
  e.CopyStates(ctx.input<float>(kCell).data(), d_cell);

  for (int64_t step = e.steps - 1; step >= 0; --step) {
    for (int64_t row = e.rows.begin; row < e.rows.end; ++row) {
      const int64_t at = e.At(step, row);
      const float* const d_output = d_sequence + at * e.units;
      // What goes past the gates stays here, and the matmul adds what goes through them.
      float* const dh = d_hidden + row * e.units;
      if (mask[at]) {
        LstmCellGrad(e.units, gates + at * e.gates, cells + at * e.units, d_output, dh,
                     d_cell + row * e.units, d_gates + at * e.gates);
        std::fill_n(dh, e.units, 0);
      } else {
        std::transform(dh, dh + e.units, d_output, dh, std::plus());
        std::fill_n(d_gates + at * e.gates, e.gates, 0);
      }
    }
    simd::Gemm(
        *e.tiles,
        {.m = e.rows.size(),
         .n = e.units,
         .k = e.gates,
         .a = simd::LeftOperand::Of({d_gates + e.At(step, e.rows.begin) * e.gates, e.gates, 1}),
         .panels = e.panels,
         .c = d_hidden + e.rows.begin * e.units,
         .c_row_stride = e.units,
         .accumulate = true},
        /*scratch=*/nullptr);
  }
}
RUNNEL_KERNEL("_LstmStepsGrad", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return ForGroupsOfExamples(ctx, /*transposes=*/true, Backward);
});

// The layer gives the gradient, and takes those of higher orders from the plain twin.
RUNNEL_GRADIENT("_LstmSteps", NotDifferentiable);
RUNNEL_GRADIENT("_LstmStepsGrad", NotDifferentiable);

}  // namespace
}  // namespace runnel::nn::kernels
