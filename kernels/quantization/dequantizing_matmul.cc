#include "runnel/kernels/quantization/dequantizing_matmul.h"

#include "absl/strings/str_format.h"
#include "runnel/core/base/memory.h"
#include "runnel/kernels/fused/epilogue_runner.h"
#include "runnel/kernels/fused/operands.h"
#include "runnel/kernels/fused/work_sharing.h"
#include "runnel/kernels/simd/quantized_rows.h"
#include "runnel/kernels/support/common.h"

namespace runnel::fused {
namespace {

const uint8_t* BytesOf(const Tensor& tensor) { return static_cast<const uint8_t*>(tensor.data()); }

// An exclusive or with it adds 128 to an int8.
uint8_t FlipOf(const Tensor& tensor) { return tensor.dtype() == DType::kInt8 ? 0x80 : 0; }

struct BytePanels : Packing {
  std::string ToString() const override {
    return absl::StrFormat("[%d,%d] at %d by %d,%d in panels of %d", k, n, matrix.offset,
                           matrix.row_stride, matrix.column_stride, width);
  }

  int64_t k = 0;
  int64_t n = 0;
  Contraction::Operand matrix = {};
  int64_t width = 0;
};

Status PackPanels(KernelContext& ctx) {
  const BytePanels& params = *ParamsOf<BytePanels>(ctx.call().node);
  const int64_t k = params.k, width = params.width;
  const uint8_t flip = FlipOf(ctx.input(0));
  const auto pack_panel = [&](int64_t column) {
    const auto [offset, row_stride, column_stride] = params.matrix;
    const uint8_t* from = BytesOf(ctx.input(0)) + offset + column * column_stride;
    uint8_t* to = ctx.output<uint8_t>(0).data() + column * k;
    const int64_t count = std::min(width, params.n - column);
    for (int64_t p = 0; p < k; ++p, from += row_stride, to += width) {
      for (int64_t j = 0; j < count; ++j) to[j] = from[j * column_stride] ^ flip;
      std::fill(to + count, to + width, 0);
    }
  };
  ctx.ParallelFor(CeilDiv(params.n, width), k * width, [&](int64_t begin, int64_t end) {
    for (int64_t panel = begin; panel < end; ++panel) pack_panel(panel * width);
  });
  return OkStatus();
}
RUNNEL_KERNEL("_PackBytes", PackPanels);

class DequantizingMatMul {
 public:
  DequantizingMatMul(PrepareContext& ctx, const DequantizingMatMulParams& params)
      : matmul_(params.matmul), epilogue_(params.epilogue, 0), grid_(ctx, matmul_, width_) {
    workspace_bytes_ = floats_bytes_ + epilogue_.workspace_bytes() +
                       simd::GemmScratchBytes(matmul_.m, matmul_.n, matmul_.k,
                                              matmul_.a.column_stride, /*has_panels=*/true);
    ctx.RequestScratch(grid_.tasks() * workspace_bytes_);
  }

  Status operator()(KernelContext& ctx) const {
    WorkQueue queue = grid_.Queue();
    ctx.RunTasks(grid_.tasks(), [&](int task) {
      char* const scratch = static_cast<char*>(ctx.scratch()) + task * workspace_bytes_;
      auto* const panels = reinterpret_cast<float*>(scratch);
      void* const workspace = scratch + floats_bytes_;
      const simd::PostOps post_ops = epilogue_.Begin(ctx, workspace);
      grid_.ForEach(queue, task, [&](const Grid::WorkItem& item) {
        const Contraction::Offsets at = matmul_.OffsetsOf(item.matmul);
        const auto a = MatrixAt(FloatsOf(ctx, 0) + at.a, matmul_.a).From(item.rows.begin, 0);
        for (int64_t first = item.columns.begin; first < item.columns.end; first += block_) {
          const IndexRange columns = {first, std::min(first + block_, item.columns.end)};
          Dequantize(ctx, columns, panels);
          const int64_t offset = at.c + item.rows.begin * matmul_.c_row_stride + first;
          epilogue_.Multiply(*matmul_.packed_for,
                             {.m = item.rows.size(),
                              .n = columns.size(),
                              .k = matmul_.k,
                              .a = simd::LeftOperand::Of(a),
                              .panels = panels,
                              .c = static_cast<float*>(ctx.output_data(0)) + offset,
                              .c_row_stride = matmul_.c_row_stride},
                             post_ops, offset, matmul_.n, workspace);
        }
      });
    });
    return OkStatus();
  }

 private:
  // A block of panels shares the second-level cache with the rows of a.
  static constexpr int64_t kBlockFloats = 48 << 10;

  // One panel's scales and zero points go after the block.
  void Dequantize(const KernelContext& ctx, IndexRange columns, float* panels) const {
    float* const scales = panels + block_ * matmul_.k;
    float* const zero_points = scales + width_;
    const Tensor &given_scales = ctx.input(2), &given_zero_points = ctx.input(3);
    const int64_t last_scale = given_scales.num_elements() - 1;
    const int64_t last_zero_point = given_zero_points.num_elements() - 1;
    const auto* const all_scales = static_cast<const float*>(given_scales.data());
    const uint8_t* const all_zero_points = BytesOf(given_zero_points);
    const uint8_t flip = FlipOf(given_zero_points);
    for (int64_t column = columns.begin; column < columns.end; column += width_) {
      for (int64_t j = 0; j < width_; ++j) {
        scales[j] = all_scales[std::min(column + j, last_scale)];
        zero_points[j] =
            static_cast<float>(all_zero_points[std::min(column + j, last_zero_point)] ^ flip);
      }
      loops_.dequantize(
          {BytesOf(ctx.input(1)) + column * matmul_.k, matmul_.k, width_, scales, zero_points},
          panels + (column - columns.begin) * matmul_.k);
    }
  }

  const simd::QuantizedRows& loops_ = simd::GetQuantizedRows();
  const Contraction& matmul_;
  int64_t width_ = matmul_.packed_for->panel_columns;
  // In columns.
  int64_t block_ = std::max<int64_t>(kBlockFloats / matmul_.k / width_, 1) * width_;
  int64_t floats_bytes_ =
      RoundUp((block_ * matmul_.k + 2 * width_) * int64_t{sizeof(float)}, kAlignment);
  EpilogueRunner epilogue_;
  Grid grid_;
  int64_t workspace_bytes_ = 0;
};

RUNNEL_KERNEL("_DequantizingMatMul", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return DequantizingMatMul(ctx, *ParamsOf<DequantizingMatMulParams>(ctx.call().node));
});

}  // namespace

std::shared_ptr<Packing> PackBytes(const Contraction& matmul) {
  auto panels = std::make_shared<BytePanels>();
  panels->k = matmul.k;
  panels->n = matmul.n;
  panels->matrix = matmul.b;
  panels->width = matmul.packed_for->panel_columns;
  panels->outputs = {{DType::kUInt8, {simd::PanelsSize(*matmul.packed_for, matmul.k, matmul.n)}}};
  return panels;
}

}  // namespace runnel::fused
