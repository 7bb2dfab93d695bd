// These layers learn a scale and an offset for each element of the last dimension.

#pragma once

#include "runnel/cc/nn/layer.h"

namespace runnel::nn {

struct BatchNormOptions {
  int64_t inputs = 0;
  // The share of the moving mean and variance that a training step keeps.
  double momentum = 0.99;
  double epsilon = 1e-3;
};

// Normalizes over all dimensions but the last: in training by the batch, and otherwise by the
// moving statistics. Computing a result in training updates those.
class BatchNorm : public Layer {
 public:
  explicit BatchNorm(const Scope& scope, const BatchNormOptions& options = {});
};

struct LayerNormOptions {
  int64_t inputs = 0;
  double epsilon = 1e-3;
};

// Normalizes over the last dimension.
class LayerNorm : public Layer {
 public:
  explicit LayerNorm(const Scope& scope, const LayerNormOptions& options = {});
};

struct GroupNormOptions {
  int64_t inputs = 0;
  // It must divide the channels.
  int64_t groups = 32;
  double epsilon = 1e-3;
};

// Wu and He, "Group Normalization", over [batch, ..., channels]. It normalizes each example's
// groups of neighbouring channels, each over all its positions.
class GroupNorm : public Layer {
 public:
  explicit GroupNorm(const Scope& scope, const GroupNormOptions& options = {});
};

}  // namespace runnel::nn
