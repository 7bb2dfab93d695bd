// What the passes tell the kernels that multiply 8-bit integers. A node's first two inputs, a and
// b, are each uint8 or int8. Every other operand is named by its index among the node's inputs, and
// is read in each run, so none need be a constant.

#pragma once

#include "runnel/kernels/fused/params.h"

namespace runnel::simd {
struct Int8Tiles;
}  // namespace runnel::simd

namespace runnel::fused {

// An 8-bit q stands for (q - zero_point) * scale. Both inputs have one element.
struct Quantization {
  // uint8 or int8, as the zero point is.
  DType dtype = DType::kUInt8;
  int scale = 0;
  std::optional<int> zero_point = {};
};

// Output 0 is computed in the order of the members, and is int32 if there is nothing after `bias`
// and its type says so. Otherwise the sums become floats, which the epilogue sees.
//
// To quantize is to divide by the scale, round half to even, add the zero point and saturate. The
// kernels multiply by the reciprocal, and merge that with the factors before it, so a value within
// a few rounding errors of a tie may go to the other neighbour.
struct Int8Params : ParamsWithEpilogue {
  bool MayOverwrite(int output, int input) const override;

  // Sums of (a - a_zero_point) * (b - b_zero_point) are exact, modulo 2^32. A zero point has its
  // operand's type. That of a has one element, and that of b one, or one for each column.
  std::optional<int> a_zero_point = {};
  std::optional<int> b_zero_point = {};
  // int32, for each column.
  std::optional<int> bias = {};
  // The sums, as floats, are multiplied by the product of these. Each has one element, or one for
  // each column.
  std::array<std::optional<int>, 2> scales = {};
  // Here come the epilogue's post-ops up to kBias. Then the value is quantized and dequantized.
  std::optional<Quantization> round_trip = {};
  // If set, the epilogue's kResidual has this type, and is dequantized. Unlike for floats,
  // kLastBias needs no residual before it.
  std::optional<Quantization> residual = {};
  // Here comes the rest of the epilogue. Then output 0 is quantized, in which case the fused loop's
  // in-place operand is a tile of floats in scratch, and what it leaves there is what is quantized.
  std::optional<Quantization> result = {};

  // If set, input 1 is what _PackInt8 made for these loops.
  const simd::Int8Tiles* packed_for = nullptr;
  // That of b before it was packed.
  DType b_dtype = DType::kInt8;

 protected:
  std::string StepsToString() const;
};

// Of _Int8MatMul. Strides may be any. `matmul.packed_for` is not used.
struct Int8MatMulParams : Int8Params {
  int64_t columns() const override { return matmul.n; }
  bool CanRun(const FusedLoop& fused_loop) const override;
  std::shared_ptr<ParamsWithEpilogue> Clone() const override {
    return std::make_shared<Int8MatMulParams>(*this);
  }
  std::string ToString() const override;

  Contraction matmul;
};

// Of _Int8Convolution: in two dimensions, with channels last and any groups. The filter is
// [height, width, in_channels / groups, out_channels]. Padding stands for a's zero point.
struct Int8ConvolutionParams : Int8Params {
  int64_t columns() const override { return window.out_channels; }
  bool CanRun(const FusedLoop& fused_loop) const override;
  std::shared_ptr<ParamsWithEpilogue> Clone() const override {
    return std::make_shared<Int8ConvolutionParams>(*this);
  }
  std::string ToString() const override;
  bool is_depthwise() const {
    return window.groups > 1 && window.groups == window.in_channels &&
           window.groups == window.out_channels;
  }
  // With the groups as its batch. The strides of a are right if the window is pointwise.
  Contraction AsMatMul() const;

  Window window;
};

// The params of a _PackInt8 node, whose one input is b. They set `packed_for`, unless they return
// null: then b is better read as it is. The packing depends on neither a's rows nor its images'
// size. A matmul's b must be the same for the whole batch, and its tensor has that many elements.
std::shared_ptr<Packing> PackWeights(Int8MatMulParams& params, int64_t b_elements);
std::shared_ptr<Packing> PackWeights(Int8ConvolutionParams& params);

}  // namespace runnel::fused
