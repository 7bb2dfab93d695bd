// The description of a fused node's work, which a pass writes and the node's kernel reads.

#pragma once

#include <string>
#include <vector>

#include "runnel/core/framework/inference.h"

namespace runnel {

// What a node that the compiler made is to do, where attributes could not say it. It is for the
// shapes that the node's inputs had then.
struct FusedOpParams {
  virtual ~FusedOpParams() = default;
  virtual std::string ToString() const = 0;
  // Whether the kernel is right even if that output, which has the size of that input, is its
  // memory.
  virtual bool MayOverwrite(int /*output*/, int /*input*/) const { return false; }

  // Counts in the ops of a node that becomes part of this one.
  void Append(const FusedOpParams& other) {
    parts.insert(parts.end(), other.parts.begin(), other.parts.end());
    flops += other.flops;
  }

  std::vector<ValueInfo> outputs;
  // The ops that the node stands for, in order.
  std::vector<std::string_view> parts;
  // Those of its matmuls and convolutions.
  double flops = 0;
};

// The node's params, or null if it has none of that kind.
template <typename Kind>
const Kind* ParamsOf(const NodeDef& node) {
  return dynamic_cast<const Kind*>(node.params.get());
}

// The signature and the shape function of an op whose nodes have FusedOpParams.
void HasFusedParams(OpBuilder& op);

}  // namespace runnel
