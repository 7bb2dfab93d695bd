// What the pass "winograd" hands to the pass "matmuls".

#pragma once

#include "runnel/core/graph/graph.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/ops/window.h"

namespace runnel::passes {

// On a Conv2D or a Conv2DBackpropInput, the size of the tile with which "matmuls" is to fuse it.
inline constexpr std::string_view kWinogradAttr = "_winograd";

// Of the convolution that computes the result of a Conv2D, or of a Conv2DBackpropInput with strides
// of 1, whose filter is then reversed and transposed.
Window ForwardWindowOf(const Node& node);

// Of a convolution or of either gradient.
Window WindowOf(const Node& node);

// The fused op for the gradient of a filter. A tile of 0 is the direct method.
Endpoint AddFilterGradient(const Node& node, int64_t tile, Rewriter& rewriter);

}  // namespace runnel::passes
