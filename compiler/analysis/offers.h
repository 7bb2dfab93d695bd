// Describes a matmul, a convolution or attention in the terms of the plugin ABI.

#pragma once

#include "runnel/compiler/builder.h"
#include "runnel/kernels/fused/claimed_params.h"

namespace runnel::passes {

struct OfferedNode {
  // Null if the node is of no kind that is offered. It has no precision, no constant b and no cost.
  std::shared_ptr<fused::Offer> offer;
  // What the offer's operands refer to. Input 1 is b, but may be packed for the built-in kernel.
  Values inputs;
};

// Whether it is a planar convolution, dense or depthwise, or a gradient of one.
bool ConvolvesImages(const Node& node);

// For a fused node, or one that convolves images and that no pass has fused.
OfferedNode OfferOf(const Node& node);

}  // namespace runnel::passes
