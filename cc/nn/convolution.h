// Layers over [batch, steps, channels] or [batch, height, width, channels]. A list of sizes has a
// number for each of the one or two axes, or one for both. Padding is "VALID" or "SAME".

#pragma once

#include <string>
#include <vector>

#include "runnel/cc/nn/initializers.h"
#include "runnel/cc/nn/layer.h"

namespace runnel::nn {

struct ConvolutionOptions {
  int64_t inputs = 0;
  // The output's channels; for DepthwiseConv2D, how many come of each input channel.
  int64_t filters = 1;
  std::vector<int64_t> kernel_size = {3};
  std::vector<int64_t> strides = {1};
  std::vector<int64_t> dilations = {1};
  std::string padding = "VALID";
  // For Conv1D and Conv2D: each group of filters sees only its own group of input channels.
  int64_t groups = 1;
  Activation activation = {};
  bool use_bias = true;
  Initializer initializer = GlorotUniform();
};

class Conv1D : public Layer {
 public:
  Conv1D(const Scope& scope, const ConvolutionOptions& options);
};

class Conv2D : public Layer {
 public:
  Conv2D(const Scope& scope, const ConvolutionOptions& options);
};

class DepthwiseConv2D : public Layer {
 public:
  DepthwiseConv2D(const Scope& scope, const ConvolutionOptions& options);
};

// The gradient of a Conv2D, whose strides enlarge the image.
class Conv2DTranspose : public Layer {
 public:
  Conv2DTranspose(const Scope& scope, const ConvolutionOptions& options);
};

struct PoolOptions {
  std::vector<int64_t> size = {2};
  // By default, the size.
  std::vector<int64_t> strides = {};
  std::string padding = "VALID";
};

Layer MaxPool1D(const PoolOptions& options = {});
Layer MaxPool2D(const PoolOptions& options = {});
Layer AveragePool1D(const PoolOptions& options = {});
Layer AveragePool2D(const PoolOptions& options = {});

// The mean over the steps that the Mode does not mask, or zeros if there is none.
Layer GlobalAveragePool1D();

}  // namespace runnel::nn
