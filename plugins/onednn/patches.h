// A convolution as a matmul for each group (im2col). A row of a is the window of one output pixel,
// and exists only while it is staged.

#pragma once

#include "runnel/plugins/onednn/panels.h"

namespace runnel::onednn {

// Whether each window is the input's pixel in the same place, so that the images are a as they are.
bool IsPointwise(const RunnelConvolution& convolution);

// The batch axis is kept in `groups`. The strides of a are those of a pointwise convolution.
RunnelMatMul AsMatMul(const RunnelConvolution& convolution, RunnelBatchAxis& groups);

// Stages rows of a, from the column `first_depth` on. `images` begins at the group's first channel.
// The padding around them is made of the byte `padding`.
void StagePatches(const RunnelConvolution& convolution, const Panels& panels, const char* images,
                  uint8_t padding, int64_t first_row, int64_t rows, int64_t first_depth,
                  char* staged);

}  // namespace runnel::onednn
