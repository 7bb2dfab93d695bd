#include "runnel/testing/reference_provider.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runnel/core/runtime/plugins/plugin_registrar.h"
#include "runnel/plugins/api/plugin_cc.h"

namespace runnel::test {
namespace {

using Fault = ReferenceProvider::Fault;

ReferenceProvider current;
ReferenceCalls calls;

int64_t BytesOf(RunnelDType dtype) { return dtype == RUNNEL_UINT8 || dtype == RUNNEL_INT8 ? 1 : 4; }

double ElementOf(const void* data, RunnelDType dtype, int64_t index) {
  if (dtype == RUNNEL_UINT8) return static_cast<const uint8_t*>(data)[index];
  if (dtype == RUNNEL_INT8) return static_cast<const int8_t*>(data)[index];
  if (dtype == RUNNEL_INT32) return static_cast<const int32_t*>(data)[index];
  return static_cast<const float*>(data)[index];
}

void Store(double value, void* data, RunnelDType dtype, int64_t index) {
  if (dtype == RUNNEL_FLOAT) {
    static_cast<float*>(data)[index] = static_cast<float>(value);
  } else if (dtype == RUNNEL_INT32) {
    static_cast<int32_t*>(data)[index] = static_cast<int32_t>(value);
  } else {
    static_cast<uint8_t*>(data)[index] = static_cast<uint8_t>(static_cast<int>(value));
  }
}

double InBfloat16(double x) {
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(x));
  return std::bit_cast<float>((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000);
}

double Product(double a, double b, RunnelPrecision precision) {
  if (precision == RUNNEL_PRECISION_F32) return a * b;
  const double high_a = InBfloat16(a);
  const double high_b = InBfloat16(b);
  if (precision == RUNNEL_PRECISION_BF16) return high_a * high_b;
  return high_a * high_b + high_a * InBfloat16(b - high_b) + InBfloat16(a - high_a) * high_b;
}

// Of one matmul of a batch. Its `size` is that of the whole batch.
RunnelBatchAxis OffsetsOf(const RunnelMatMul* matmul, int64_t index) {
  RunnelBatchAxis offsets = {1, 0, 0, 0};
  for (int i = 0; matmul != nullptr && i < matmul->num_batch_axes; ++i) {
    const RunnelBatchAxis& axis = matmul->batch_axes[i];
    const int64_t at = index / offsets.size % axis.size;
    offsets = {offsets.size * axis.size, offsets.a_stride + at * axis.a_stride,
               offsets.b_stride + at * axis.b_stride, offsets.c_stride + at * axis.c_stride};
  }
  return offsets;
}

// Its packed b is transposed and dense.
class ReferenceKernel : public plugin::ClaimedKernel {
 public:
  ReferenceKernel(const plugin::Context& context, const RunnelOffer& offer)
      : offer_(offer),
        a_(offer.matmul != nullptr ? offer.matmul->a : offer.convolution->a),
        b_(offer.matmul != nullptr ? offer.matmul->b : offer.convolution->b) {
    if (const RunnelConvolution* window = offer.convolution) {
      const auto& [height, width] = std::tie(window->height, window->width);
      b_rows_ = height.taps * width.taps * window->in_channels / window->groups;
      b_columns_ = window->out_channels;
      const bool gives_input = offer.kind == RUNNEL_OFFER_INPUT_GRADIENT;
      rows_ =
          window->batch * (gives_input ? height.input * width.input : height.output * width.output);
      if (offer.kind == RUNNEL_OFFER_FILTER_GRADIENT) rows_ = b_rows_;
      columns_ = row_stride_ = gives_input ? window->in_channels : window->out_channels;
    } else {
      b_rows_ = offer.matmul->k;
      b_columns_ = columns_ = offer.matmul->n;
      rows_ = offer.matmul->m;
      row_stride_ = offer.matmul->c_row_stride;
    }
    if (is_packed_)
      context.RequestPacking("transposed", b_rows_ * b_columns_ * BytesOf(b_.dtype), true);
    context.RequestScratch(context.thread_limit() * kBlockRows * columns_ * sizeof(float));
    ++calls.live_states;
  }
  ~ReferenceKernel() override { --calls.live_states; }

  void Pack(const plugin::Context& /*context*/, const void* b, void* packed) const override {
    if (current.fault == Fault::kFailsToPack) throw std::runtime_error("cannot pack");
    ++calls.packs;
    for (int64_t i = 0; i < b_rows_ * b_columns_; ++i)
      Store(ElementOf(b, b_.dtype, Unpacked(i)), packed, b_.dtype, i);
  }

  void Unpack(const void* packed, void* b) const override {
    ++calls.unpacks;
    for (int64_t i = 0; i < b_rows_ * b_columns_; ++i)
      Store(ElementOf(packed, b_.dtype, i), b, b_.dtype, Unpacked(i));
  }

  void Run(const plugin::Context& context) const override {
    if (current.fault == Fault::kFailsToRun) throw std::runtime_error("cannot run");
    void* const result = context.output(0).data;
    auto* const scratch = reinterpret_cast<float*>(context.scratch());
    const int workers = context.thread_limit();
    const int64_t width = offer_.needs_whole_rows || offer_.weighted_sum != nullptr ? columns_ : 37;
    context.RunTasks(workers, [&](int worker) {
      for (int64_t matmul = 0; matmul < OffsetsOf(offer_.matmul, 0).size; ++matmul) {
        for (int64_t row = worker * kBlockRows; row < rows_; row += workers * kBlockRows) {
          for (int64_t column = 0; column < columns_; column += width) {
            RunBlock(context, worker, result,
                     {sizeof(RunnelBlock), matmul, row, std::min(kBlockRows, rows_ - row), column,
                      std::min(width, columns_ - column), scratch + worker * kBlockRows * columns_,
                      columns_});
          }
        }
      }
    });
  }

 private:
  static constexpr int64_t kBlockRows = 5;

  int64_t Unpacked(int64_t index) const {
    return index % b_rows_ * b_.row_stride + index / b_rows_ * b_.column_stride;
  }

  // 0 if it is missing.
  static double Read(const plugin::Context& context, const RunnelOperand& operand, int64_t row = 0,
                     int64_t column = 0, int64_t offset = 0) {
    if (operand.input < 0) return 0;
    return ElementOf(context.DataOf(operand), operand.dtype,
                     offset + row * operand.row_stride + column * operand.column_stride);
  }

  double Term(const plugin::Context& context, double a, int64_t b_row, int64_t b_column,
              int64_t b_offset = 0) const {
    const double b = is_packed_
                         ? ElementOf(context.DataOf(b_), b_.dtype, b_column * b_rows_ + b_row)
                         : Read(context, b_, b_row, b_column, b_offset);
    return Product(a - Read(context, offer_.a_zero_point),
                   b - Read(context, offer_.b_zero_point, 0, b_column), offer_.precision);
  }

  // The pixel of the input under a tap, or -1.
  int64_t InputPixel(int64_t output_pixel, int64_t tap) const {
    const auto& [height, width] = std::tie(offer_.convolution->height, offer_.convolution->width);
    const int64_t y = output_pixel / width.output % height.output * height.stride -
                      height.pad_before + tap / width.taps * height.dilation;
    const int64_t x = output_pixel % width.output * width.stride - width.pad_before +
                      tap % width.taps * width.dilation;
    if (y < 0 || y >= height.input || x < 0 || x >= width.input) return -1;
    return (output_pixel / width.output / height.output * height.input + y) * width.input + x;
  }

  double ConvolutionSum(const plugin::Context& context, int64_t row, int64_t column) const {
    const RunnelConvolution& window = *offer_.convolution;
    const int64_t seen = window.in_channels / window.groups;
    const int64_t made = window.out_channels / window.groups;
    const int64_t pixels = window.batch * window.height.output * window.width.output;
    double sum = 0;
    if (offer_.kind == RUNNEL_OFFER_CONVOLUTION) {
      for (int64_t p = 0; p < b_rows_; ++p) {
        if (const int64_t pixel = InputPixel(row, p / seen); pixel >= 0)
          sum +=
              Term(context, Read(context, a_, pixel, column / made * seen + p % seen), p, column);
      }
    } else if (offer_.kind == RUNNEL_OFFER_FILTER_GRADIENT) {
      for (int64_t p = 0; p < pixels; ++p) {
        if (const int64_t pixel = InputPixel(p, row / seen); pixel >= 0)
          sum +=
              Term(context, Read(context, a_, pixel, column / made * seen + row % seen), p, column);
      }
    } else {
      for (int64_t p = 0; p < pixels * (b_rows_ / seen); ++p) {
        if (InputPixel(p % pixels, p / pixels) != row) continue;
        for (int64_t j = column / seen * made; j < (column / seen + 1) * made; ++j)
          sum +=
              Term(context, Read(context, a_, p % pixels, j), p / pixels * seen + column % seen, j);
      }
    }
    return sum;
  }

  static double Apply(const plugin::Context& context, const RunnelPostOp& post_op, double x,
                      int64_t row, int64_t column, int64_t c_offset) {
    const bool is_residual = post_op.kind == RUNNEL_POST_OP_ADD_RESIDUAL;
    const double operand = Read(context, post_op.operand, row, column, is_residual ? c_offset : 0);
    if (post_op.operand.dtype == RUNNEL_INT32) return x + operand;
    const double scale = post_op.scale.input < 0 ? 1 : Read(context, post_op.scale);
    const double zero_point = Read(context, post_op.zero_point);
    if (post_op.kind == RUNNEL_POST_OP_ADD || is_residual)
      return x + (operand - zero_point) * scale;
    if (post_op.kind == RUNNEL_POST_OP_MULTIPLY) return x * operand;
    if (post_op.kind == RUNNEL_POST_OP_CLAMP)
      return std::clamp<double>(x, post_op.low, post_op.high);
    const double least = post_op.dtype == RUNNEL_INT8 ? -128 : 0;
    const double stored = std::clamp(std::nearbyint(x / scale) + zero_point, least, least + 255);
    return post_op.kind == RUNNEL_POST_OP_QUANTIZE ? stored : (stored - zero_point) * scale;
  }

  void RunBlock(const plugin::Context& context, int worker, void* result, RunnelBlock block) const {
    const RunnelBatchAxis at = OffsetsOf(offer_.matmul, block.matmul);
    const std::span claimed(offer_.post_ops,
                            std::min(offer_.num_post_ops, settings_.most_post_ops));
    const bool is_final = std::ssize(claimed) == offer_.num_post_ops && !offer_.has_epilogue;
    const bool has_integers =
        a_.dtype != RUNNEL_FLOAT && std::ranges::all_of(claimed, [](const RunnelPostOp& each) {
          return each.operand.dtype == RUNNEL_INT32;
        });
    const RunnelDType dtype = is_final       ? offer_.result_dtype
                              : has_integers ? RUNNEL_INT32
                                             : RUNNEL_FLOAT;
    if (offer_.weighted_sum == nullptr &&
        (is_final || (settings_.works_in_place && BytesOf(offer_.result_dtype) == 4))) {
      const int64_t offset = at.c_stride + block.first_row * row_stride_ + block.first_column;
      block.values = static_cast<char*>(result) + offset * BytesOf(dtype);
      block.row_stride = row_stride_;
    }
    for (int64_t i = 0; i < block.rows * block.columns; ++i) {
      const int64_t row = block.first_row + i / block.columns;
      const int64_t column = block.first_column + i % block.columns;
      double x = offer_.matmul == nullptr ? ConvolutionSum(context, row, column) : 0;
      for (int64_t p = 0; offer_.matmul != nullptr && p < b_rows_; ++p)
        x += Term(context, Read(context, a_, row, p, at.a_stride), p, column, at.b_stride);
      for (const RunnelPostOp& post_op : claimed)
        x = Apply(context, post_op, x, row, column, at.c_stride);
      Store(x, block.values, dtype, i / block.columns * block.row_stride + i % block.columns);
    }
    if (current.fault == Fault::kOverrunsTheResult) ++block.first_row;
    if (!is_final && (current.fault != Fault::kSkipsABlock || block.first_row > 0))
      context.Finish(worker, block);
    if (offer_.weighted_sum != nullptr) WeighValues(context, block, static_cast<float*>(result));
  }

  void WeighValues(const plugin::Context& context, const RunnelBlock& scores, float* result) const {
    const RunnelMatMul& second = *offer_.weighted_sum;
    const RunnelBatchAxis at = OffsetsOf(&second, scores.matmul);
    for (int64_t i = 0; i < scores.rows; ++i) {
      for (int64_t j = 0; j < second.n; ++j) {
        double sum = 0;
        for (int64_t p = 0; p < second.k; ++p) {
          sum += Product(ElementOf(scores.values, RUNNEL_FLOAT, i * scores.row_stride + p),
                         Read(context, second.b, p, j, at.b_stride), offer_.precision);
        }
        Store(sum, result, RUNNEL_FLOAT,
              at.c_stride + (scores.first_row + i) * second.c_row_stride + j);
      }
    }
  }

  const RunnelOffer& offer_;
  const RunnelOperand& a_;
  const RunnelOperand& b_;
  const ReferenceProvider settings_ = current;
  const bool is_packed_ = settings_.packs && offer_.b_is_constant;
  int64_t b_rows_ = 0;
  int64_t b_columns_ = 0;
  // Of c.
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t row_stride_ = 0;
};

bool Claim(const RunnelOffer& offer, RunnelClaim& claim) {
  claim.cost = current.relative_cost * offer.builtin_cost;
  claim.num_post_ops = current.fault == Fault::kClaimsTooMuch
                           ? offer.num_post_ops + 1
                           : std::min(offer.num_post_ops, current.most_post_ops);
  return claim.cost >= 0;
}

std::unique_ptr<plugin::ClaimedKernel> Prepare(const plugin::Context& context,
                                               const RunnelOffer& offer) {
  if (current.fault == Fault::kDeclinesToPrepare) throw plugin::Decline("not after all");
  if (current.fault == Fault::kFailsToPrepare) throw std::runtime_error("cannot prepare");
  return std::make_unique<ReferenceKernel>(context, offer);
}

Status Register() {
  plugin::host = &PluginHostTable();
  return RegisterPlugin({sizeof(RunnelPlugin), RUNNEL_ABI_VERSION, "reference",
                         plugin::RegisterProvider<Claim, Prepare>},
                        KernelSource::kUserPlugin);
}

}  // namespace

const ReferenceCalls& UseReferenceProvider(ReferenceProvider settings) {
  static const Status kRegistered = Register();
  if (!kRegistered.ok()) throw StatusError(kRegistered);
  current = settings;
  calls.packs = calls.unpacks = 0;
  return calls;
}

}  // namespace runnel::test
