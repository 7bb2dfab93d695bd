// The two ways in which a GraphDef is written and read, and the attributes that carry what the
// format has no field for. TensorFlow ignores an attribute whose name starts with an underscore.

#pragma once

#include <string_view>

namespace runnel {

enum class Dialect {
  // For files. The writer rewrites nodes so that TensorFlow runs them as Runnel would, and the
  // reader takes only what is needed, in any of TensorFlow's forms.
  kTensorFlow,
  // For a server of the same release, and never stored. Every node keeps its op, its edges, its
  // place in the order, on which the order of effects rests, and its name, which keys random
  // streams and resources. Arguments keep their shapes.
  kVerbatim,
};

// Verbatim. A node's own name, where that is taken already or has characters that a GraphDef lacks.
inline constexpr std::string_view kOriginalNameAttr = "_original_name";
// Verbatim. On a function, the shape of each argument.
inline constexpr std::string_view kInputShapesAttr = "_input_shapes";

// Runnel's op for a value with a gradient of its own. A file has an IdentityN in its place.
inline constexpr std::string_view kCustomGradientOp = "_WithGradient";

// TensorFlow marks a node that has a gradient of its own with the name of that gradient. Runnel
// adds the attributes of kCustomGradientOp, each with the prefix before its name.
inline constexpr std::string_view kGradientNameAttr = "_gradient_op_type";
inline constexpr std::string_view kGradientAttrPrefix = "_runnel_";

}  // namespace runnel
