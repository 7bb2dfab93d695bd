// Finds the functions that a SavedModel keeps for tf.custom_gradient.
//
// TensorFlow marks an IdentityN with the name of a gradient, and stores the function elsewhere,
// with a list of what that captured. Runnel puts all of it on the node; see graph_def/dialect.h.

#pragma once

namespace runnel {

namespace proto {
class MetaGraphDef;
}

// Gives Runnel's attributes to those of TensorFlow's nodes whose gradients have all that they
// captured within reach, and returns whether there were any.
bool AttachCustomGradients(proto::MetaGraphDef& model);

}  // namespace runnel
