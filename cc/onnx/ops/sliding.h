// The attributes that convolutions and pools share, and where they put a window.

#pragma once

#include "runnel/cc/onnx/common.h"

namespace runnel::onnx {

// One number for each spatial axis, or `per_axis` of them, in [least, 2^31). All are `least` if the
// attribute is absent.
Integers SpatialInts(const OnnxNode& node, std::string_view name, int rank, int64_t least,
                     int per_axis = 1);

struct Sliding {
  // The padding that makes the output the input's size over the stride, and where its odd pixel is.
  enum class Same { kNo, kUpper, kLower };

  // `spatial_rank` leaves out the batch and the channels.
  Sliding(const OnnxNode& node, int spatial_rank);

  int rank() const { return static_cast<int>(strides.size()); }
  bool is_padded() const;

  // These take and give vectors, with a number for each spatial axis.
  Output Spans(const Output& kernel) const { return (kernel - 1) * dilations + 1; }
  // The padding before and after.
  std::pair<Output, Output> Margins(const Scope& s, const Output& sizes,
                                    const Output& kernel) const;
  Output OutputSizes(const Scope& s, const Output& sizes, const Output& kernel) const;

  // [positions of the window, taps]: where each tap lies along one axis. It may be in the padding.
  Output Taps(const Scope& s, const Output& sizes, const Output& kernel, int axis) const;

  // Adds the padding to a tensor that has its channels last.
  Output Pad(const Scope& s, const Output& x, const Output& kernel, const Output& value = {}) const;

  // As the attributes of Runnel's ops, to which a sequence is an image of one row.
  std::string padding() const;
  Integers explicit_paddings() const;
  // Whether those two can tell the padding.
  bool fits_attributes() const { return !is_padded() || (rank() <= 2 && same != Same::kLower); }
  Sliding Unpadded() const;

  Integers strides;
  Integers dilations;
  // Zeros unless `same` is kNo.
  Integers before;
  Integers after;
  Same same = Same::kNo;
};

// `spatial` with ones for the batch, the channels, and the height of a sequence.
Integers PerDimension(const Integers& spatial);

// How many axes `x` has besides the batch and the channels: at least one.
int SpatialRank(const Output& x);
// Their sizes, for a tensor that has its channels first.
Output SpatialSizes(const Scope& s, const Output& x);

Output ChannelsLast(const Scope& s, const Output& x);
Output ChannelsFirst(const Scope& s, const Output& x);
// Between [batch, length, channels] and an image of one row. Other ranks stay as they are.
Output SequenceAsImage(const Scope& s, const Output& x, int spatial_rank);
Output ImageAsSequence(const Scope& s, const Output& x, int spatial_rank);

// A vector with a number for each channel, shaped to broadcast against channels-first tensors.
Output PerChannel(const Scope& s, const Output& vector, int spatial_rank);

// 0, 1, ..., count - 1, for a scalar `count`.
Output CountTo(const Scope& s, const Output& count);

}  // namespace runnel::onnx
