// How a file gives a node a gradient of its own.
//
// TensorFlow marks the node with the name of a gradient. For tf.custom_gradient the node is an
// IdentityN, and a SavedModel also has the function, with a list of what that captured. Runnel
// writes all of it on the node, in attributes that TensorFlow ignores.

#pragma once

#include <string_view>

namespace runnel {

namespace proto {
class MetaGraphDef;
}

inline constexpr std::string_view kGradientNameAttr = "_gradient_op_type";
// This before the names of the attributes of the op _WithGradient.
inline constexpr std::string_view kGradientAttrPrefix = "_runnel_";

// Gives Runnel's attributes to those of TensorFlow's nodes whose gradients have all that they
// captured within reach, and returns whether there were any.
bool AttachCustomGradients(proto::MetaGraphDef& model);

}  // namespace runnel
