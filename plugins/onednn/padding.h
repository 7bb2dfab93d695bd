// Zeros times what is not finite are NaN, so it matters which zeros a convolution multiplies. The
// portable kernels multiply the padding of the input, which oneDNN may leave out. For the input's
// gradient they multiply none, where oneDNN may pad the gradient of the result.

#pragma once

#include "runnel/plugins/onednn/geometry.h"

namespace runnel::onednn {

// Makes results agree with the portable kernels.
class PaddingTerms {
 public:
  explicit PaddingTerms(const RunnelConvolution& convolution);

  void AddToOutput(const float* filter, float* output) const;
  void AddToFilterGradient(const float* output_gradient, float* filter_gradient) const;
  void RemoveFromInputGradient(const float* filter, const float* output_gradient,
                               float* input_gradient) const;

 private:
  // Calls `visit(pixel)` on each output pixel, counted through the batch, for which the tap is on
  // padding.
  template <typename Visitor>
  void ForEachPadded(int64_t tap, const Visitor& visit) const;
  // By its definition. The pixel is counted through the batch.
  float InputGradientAt(int64_t pixel, int64_t channel, const float* filter,
                        const float* output_gradient) const;

  Window window_;
  int64_t batch_;
  Dims input_size_;
  Dims output_size_;
  int64_t taps_;
  // A tap of the filter is a matrix of that size.
  int64_t depth_;
  int64_t channels_;
  int64_t groups_;
  bool is_padded_;
};

}  // namespace runnel::onednn
