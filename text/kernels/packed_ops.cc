// The ops that read a packed matrix. Their plain twins are MatMul and GatherV2, of the floats that
// the matrix stands for.

#include <algorithm>

#include "runnel/cc/gradients/registry.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/kernel.h"
#include "runnel/core/framework/op.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/kernels/fused/work_sharing.h"
#include "runnel/text/kernels/blocks.h"
#include "runnel/text/kernels/tiles.h"

namespace runnel::text::kernels {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

PackedLayout LayoutOf(const Attrs& attrs) {
  const auto* const name = std::ranges::find(kStorageNames, attrs.Get<std::string>("storage"));
  return {static_cast<Storage>(name - kStorageNames.begin()), attrs.Get<int64_t>("inputs"),
          attrs.Get<int64_t>("units")};
}

void ReadsMatrix(OpBuilder& op) {
  op.Input("matrix: uint8")
      .Output("y: float")
      .Attr("storage: {'float', 'bfloat16', 'half', 'int8', 'int4'}")
      .Attr("inputs: int >= 1")
      .Attr("units: int >= 1");
}

StatusOr<PackedLayout> CheckMatrix(const ShapeContext& c) {
  const PackedLayout layout = LayoutOf(c.attrs());
  RUNNEL_RETURN_IF_ERROR(ValidateShape({layout.units, layout.inputs}));
  Dim bytes = layout.bytes();
  RUNNEL_RETURN_IF_ERROR(c.Match(1, {&bytes}));
  return layout;
}

RUNNEL_OP("_PackedMatMul")
    .Doc("Takes the last dimension of `x` from inputs to units, or back if `backward`.")
    .Input("x: float")
    .With(ReadsMatrix)
    .Attr("backward: bool = false")
    .ShapeFn([](ShapeContext& c) -> Status {
      RUNNEL_ASSIGN_OR_RETURN(const PackedLayout layout, CheckMatrix(c));
      RUNNEL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 1));
      const bool is_backward = c.attrs().Get<bool>("backward");
      Shape expected = WithDim(c.shape(0), -1, is_backward ? layout.units : layout.inputs);
      RUNNEL_RETURN_IF_ERROR(c.Merge(0, expected));
      return c.SetOutputs({WithDim(expected, -1, is_backward ? layout.inputs : layout.units)});
    });

// A work item is a range of panels that stays in the second-level cache while rows cross it.
Kernel PrepareForward(PrepareContext& ctx, const PackedLayout& layout, int64_t rows) {
  // Whole strips for every instruction set.
  constexpr int64_t kItemRows = 192;
  // One row is bound by memory, and takes panels in pairs.
  const int64_t item_bytes = rows == 1 ? 32 << 10 : 128 << 10;
  const int64_t grain = rows == 1 ? 2 : 1;
  const int64_t grains = CeilDiv(layout.panels(), grain);
  const int tasks = ctx.TasksFor(grains, grain * kPanel * layout.inputs * CeilDiv(rows, 4));
  const int64_t across = std::min(RoundUp(CeilDiv(layout.bytes(), item_bytes), tasks), grains);
  const int64_t down = CeilDiv(rows, kItemRows);
  const bool rounds = IsQuantized(layout.storage);
  const int64_t row_bytes = rounds ? RoundedRowBytes(layout) : layout.inputs * kFloatBytes;
  if (rounds) ctx.RequestScratch(rows * row_bytes);

  return [=](KernelContext& run) {
    const float* const x = run.input<float>(0).data();
    const uint8_t* const matrix = run.input<uint8_t>(1).data();
    float* const y = run.output<float>(0).data();
    auto* const rounded = static_cast<uint8_t*>(run.scratch());
    if (rounds) {
      run.ParallelFor(CeilDiv(rows, kRowAlignment), 2 * kRowAlignment * layout.inputs,
                      [&](int64_t begin, int64_t end) {
                        const int64_t row = begin * kRowAlignment;
                        RoundRows(layout, matrix, x + row * layout.inputs,
                                  std::min(end * kRowAlignment, rows) - row,
                                  rounded + row * row_bytes);
                      });
    }
    const uint8_t* const left = rounds ? rounded : reinterpret_cast<const uint8_t*>(x);
    fused::WorkQueue queue(tasks, across * down);
    run.RunTasks(tasks, [&](int task) {
      queue.ForEach(task, [&](int64_t item) {
        const int64_t row = item % down * kItemRows;
        const int64_t first = item / down * grains / across * grain;
        const int64_t last = (item / down + 1) * grains / across * grain;
        Multiply(layout.storage, {.x = left + row * row_bytes,
                                  .x_row_bytes = row_bytes,
                                  .rows = std::min(kItemRows, rows - row),
                                  .inputs = layout.inputs,
                                  .panels = matrix + layout.OffsetOf(first),
                                  .panel_bytes = layout.panel_bytes(),
                                  .units = std::min(last * kPanel, layout.units) - first * kPanel,
                                  .y = y + row * layout.units + first * kPanel,
                                  .y_stride = layout.units});
      });
    });
    return OkStatus();
  };
}

// A work item is a block of inputs. Its weights are transposed to floats, some units at a time.
Kernel PrepareBackward(PrepareContext& ctx, const PackedLayout& layout, int64_t rows) {
  constexpr int64_t kUnitsAtOnce = 512;
  constexpr int64_t kPanelFloats = kUnitsAtOnce * kPanel;
  const int tasks = ctx.TasksFor(layout.blocks(), kBlock * layout.units * CeilDiv(rows, 4));
  ctx.RequestScratch(2 * kPanelFloats * kFloatBytes * tasks);

  return [=](KernelContext& run) {
    const float* const x = run.input<float>(0).data();
    const uint8_t* const matrix = run.input<uint8_t>(1).data();
    float* const y = run.output<float>(0).data();
    fused::WorkQueue queue(tasks, layout.blocks());
    run.RunTasks(tasks, [&](int task) {
      float* const panels = static_cast<float*>(run.scratch()) + 2 * kPanelFloats * task;
      queue.ForEach(task, [&](int64_t block) {
        for (int64_t first = 0; first < layout.units; first += kUnitsAtOnce) {
          const int64_t units = std::min(kUnitsAtOnce, layout.units - first);
          for (int64_t unit = 0; unit < units; unit += kPanel) {
            FloatBlock weights;
            UnpackBlock(layout, matrix, (first + unit) / kPanel, block, weights);
            TransposeBlock(weights, panels + unit * kPanel, panels + kPanelFloats + unit * kPanel);
          }
          Multiply(Storage::kFloat, {.x = x + first,
                                     .x_row_bytes = layout.units * kFloatBytes,
                                     .rows = rows,
                                     .inputs = units,
                                     .panels = panels,
                                     .panel_bytes = kPanelFloats * kFloatBytes,
                                     .units = std::min(kBlock, layout.inputs - block * kBlock),
                                     .y = y + block * kBlock,
                                     .y_stride = layout.inputs,
                                     .accumulates = first > 0});
        }
      });
    });
    return OkStatus();
  };
}

StatusOr<Kernel> PrepareMatMul(PrepareContext& ctx) {
  const Shape& x = ctx.input_shape(0);
  const int64_t rows = x.num_elements() / x.dim(-1);
  if (rows == 0) return Kernel([](KernelContext&) { return OkStatus(); });
  return (ctx.attrs().Get<bool>("backward") ? PrepareBackward : PrepareForward)(
      ctx, LayoutOf(ctx.attrs()), rows);
}
RUNNEL_KERNEL("_PackedMatMul", PrepareMatMul);

// The rounding of x counts as the identity.
std::vector<Output> MatMulGrad(const Scope& s, const Operation& op, std::span<const Output> dy) {
  Attrs attrs = op.attrs();
  attrs.Set("backward", !attrs.Get<bool>("backward"));
  return {s.Call("_PackedMatMul", {dy[0], op.input(1)}, attrs).output(0), Output()};
}
RUNNEL_GRADIENT("_PackedMatMul", MatMulGrad);

RUNNEL_OP("_PackedGather")
    .Doc("The weights of each of the units `ids`.")
    .Input("ids: int64")
    .With(ReadsMatrix)
    .ShapeFn([](ShapeContext& c) -> Status {
      RUNNEL_ASSIGN_OR_RETURN(const PackedLayout layout, CheckMatrix(c));
      Shape shape = c.shape(0);
      shape.Append(layout.inputs);
      return c.SetOutputs({shape});
    });

Status Gather(KernelContext& ctx) {
  const PackedLayout layout = LayoutOf(ctx.attrs());
  const std::span<const int64_t> ids = ctx.input<int64_t>(0);
  const uint8_t* const matrix = ctx.input<uint8_t>(1).data();
  float* const y = ctx.output<float>(0).data();
  for (const int64_t id : ids) {
    if (id < 0 || id >= layout.units)
      return InvalidArgument("the id ", id, " is not in [0, ", layout.units, ")");
  }
  ctx.ParallelFor(std::ssize(ids), kPanel * layout.inputs, [&](int64_t begin, int64_t end) {
    FloatBlock weights;
    for (int64_t i = begin; i < end; ++i) {
      for (int64_t k = 0; k < layout.inputs; ++k) {
        if (k % kBlock == 0) UnpackBlock(layout, matrix, ids[i] / kPanel, k / kBlock, weights);
        y[i * layout.inputs + k] = weights[k % kBlock * kPanel + ids[i] % kPanel];
      }
    }
  });
  return OkStatus();
}
RUNNEL_KERNEL("_PackedGather", Gather);
RUNNEL_GRADIENT("_PackedGather", NoGradients);

}  // namespace
}  // namespace runnel::text::kernels
