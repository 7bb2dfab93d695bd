// What the passes tell the fused kernels. Offsets and strides are in elements.

#pragma once

#include <optional>

#include "runnel/core/runtime/weights.h"
#include "runnel/kernels/fused/fused_loop.h"
#include "runnel/kernels/simd/gemm_float.h"
#include "runnel/kernels/simd/winograd.h"
#include "runnel/ops/window.h"

namespace runnel::fused {

// Of _Elementwise, and of _Update, whose first input is a variable and the in-place operand.
struct FusedLoopParams : FusedOpParams {
  std::string ToString() const override { return fused_loop.ToString(); }
  bool MayOverwrite(int output, int input) const override {
    return fused_loop.MayOverwrite(output, input);
  }

  FusedLoop fused_loop;
};

// The ops that are fused into a matmul or a convolution after it. Its result goes to output 0,
// which is the fused loop's in-place operand.
struct Epilogue {
  // A simd::PostOps, with the node's inputs as its operands.
  std::array<std::optional<int>, simd::PostOps::kSteps> operands = {};
  int64_t residual_offset = 0;
  float low = -simd::PostOps::kNoLimit;
  float high = simd::PostOps::kNoLimit;
  // Then this, over the matmul's rows and columns.
  std::optional<FusedLoop> fused_loop = {};

  bool is_empty() const {
    return operands == decltype(operands)() && low == -simd::PostOps::kNoLimit &&
           high == simd::PostOps::kNoLimit && !fused_loop;
  }
  std::string ToString() const;
};

// A batch of matmuls c[m, n] = a[m, k] * b[k, n] of floats.
struct Contraction {
  struct Operand {
    int64_t offset;
    int64_t row_stride;
    int64_t column_stride;
  };
  struct BatchAxis {
    int64_t size;
    int64_t a_stride;
    int64_t b_stride;
    int64_t c_stride;
  };
  struct Offsets {
    int64_t a;
    int64_t b;
    int64_t c;
  };

  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  Operand a = {};
  Operand b = {};
  int64_t c_row_stride = 0;
  // Innermost first.
  std::vector<BatchAxis> batch = {};
  // If set, input 1 is panels for these loops, and the same for the whole batch.
  const simd::GemmTiles* packed_for = nullptr;

  int64_t batch_size() const;
  double flops() const;
  Offsets OffsetsOf(int64_t index) const;
  std::string ToString() const;
};

// Its first two inputs are multiplied.
struct ParamsWithEpilogue : FusedOpParams {
  // Of the matrix that the epilogue sees.
  virtual int64_t columns() const = 0;
  virtual bool CanRun(const FusedLoop& fused_loop) const = 0;
  virtual std::shared_ptr<ParamsWithEpilogue> Clone() const = 0;

  Epilogue epilogue;
};

// Of _FusedMatMul.
struct MatMulParams : ParamsWithEpilogue {
  int64_t columns() const override { return matmul.n; }
  bool CanRun(const FusedLoop& fused_loop) const override;
  std::shared_ptr<ParamsWithEpilogue> Clone() const override {
    return std::make_shared<MatMulParams>(*this);
  }
  std::string ToString() const override { return matmul.ToString() + epilogue.ToString(); }
  bool MayOverwrite(int output, int input) const override;

  Contraction matmul;
};

double FlopsOf(const Window& window);

// Whether each pixel of the result comes from the same pixel of the input alone.
bool IsPointwise(const Window& window);

// Of _Convolution: in two dimensions, with one group, or with one for each channel.
struct ConvolutionParams : ParamsWithEpilogue {
  int64_t columns() const override { return window.out_channels; }
  bool CanRun(const FusedLoop& fused_loop) const override;
  std::shared_ptr<ParamsWithEpilogue> Clone() const override {
    return std::make_shared<ConvolutionParams>(*this);
  }
  bool MayOverwrite(int output, int input) const override;
  std::string ToString() const override;

  Window window;
  const simd::GemmTiles* packed_for = nullptr;
  // Null for the direct method.
  const simd::WinogradLoops* winograd = nullptr;
  // Whether it stands for the gradient of an input, whose padding has no terms, not terms of 0.
  bool is_reversed = false;
};

// Of _DepthwiseBlock. Either of the outer stages may be null, and the last is pointwise.
struct DepthwiseBlockParams : FusedOpParams {
  std::string ToString() const override;

  std::shared_ptr<const ConvolutionParams> expand;
  std::shared_ptr<const ConvolutionParams> depthwise;
  std::shared_ptr<const ConvolutionParams> project;
  // Where their inputs begin among the node's.
  int depthwise_input = 0;
  int project_input = 0;
};

// Of _FilterGradient, whose inputs are the images and the gradient of the result.
struct FilterGradientParams : FusedOpParams {
  std::string ToString() const override;

  Window window;
  // Null for the direct method.
  const simd::WinogradLoops* winograd = nullptr;
};

// weighted_sum(epilogue(scores(input 0, input 1)), the last input), with no more than a block of
// the scores stored. Both matmuls have the same batch.
struct AttentionParams : FusedOpParams {
  std::string ToString() const override {
    return scores.ToString() + epilogue.ToString() + "; " + weighted_sum.ToString();
  }

  Contraction scores;
  Epilogue epilogue;
  Contraction weighted_sum;
};

// Of _Pack, which makes panels of a matrix within its input.
struct PackParams : Packing {
  bool is_reversible() const override { return covers_input; }
  void Unpack(const Tensor& packed, void* original) const override;
  std::string ToString() const override;

  int64_t k = 0;
  int64_t n = 0;
  Contraction::Operand matrix = {};
  const simd::GemmTiles* tiles = nullptr;
  bool covers_input = false;
};

}  // namespace runnel::fused
