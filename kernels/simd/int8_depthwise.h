// The sums of a depthwise convolution of bytes, for up to a band's channels. It takes two taps at a
// time, with a channel's two numbers in the halves of a 32-bit lane. Sums wrap.

#pragma once

#include "runnel/kernels/simd/int8_tiles.h"

namespace runnel::simd {

struct Int8DepthwiseFilter {
  const uint8_t* data;
  int64_t taps;
  int64_t tap_stride;
  int64_t channels;
  // What makes an int8 of a weight, and the zero points of those for a whole band.
  uint8_t flip;
  const int32_t* zero_points;
};

// Some pixels of one line of the result.
struct Int8DepthwiseLine {
  // The first pixel's window. Up to kBandColumns channels are read, however many there are.
  const uint8_t* input;
  int64_t pixel_stride;
  // Offsets within a window. There is an even number of them.
  std::span<const int64_t> taps;
  const int16_t* weights;
  int64_t pixels;
  int64_t channels;
  // Pixels are kBandColumns apart.
  int32_t* sums;
};

struct Int8DepthwiseLoops {
  // Subtracts the zero points. It writes kBandColumns sums of channels, and as many weights for
  // each tap, and for one more tap of zeros if their number is odd.
  void (*widen)(const Int8DepthwiseFilter& filter, int16_t* weights, int32_t* sums);
  void (*convolve)(const Int8DepthwiseLine& line);
};

// For the best instruction set that the CPU has.
const Int8DepthwiseLoops& GetInt8DepthwiseLoops();

}  // namespace runnel::simd
