// The ops that importing has to tell by name. A file's node may be of an op that Runnel lacks, so
// these take the name and not a definition.

#pragma once

#include <array>
#include <string>
#include <string_view>

namespace runnel {

// TensorFlow 1's dataflow primitives for branches and loops.
enum class FlowOp { kNone, kSwitch, kMerge, kEnter, kExit, kNextIteration, kLoopCond };

inline FlowOp FlowOpOf(std::string_view op) {
  if (op == "Switch") return FlowOp::kSwitch;
  if (op == "Merge") return FlowOp::kMerge;
  if (op == "Enter") return FlowOp::kEnter;
  if (op == "Exit") return FlowOp::kExit;
  if (op == "NextIteration") return FlowOp::kNextIteration;
  if (op == "LoopCond") return FlowOp::kLoopCond;
  return FlowOp::kNone;
}

inline bool IsSwitchOp(std::string_view op) { return FlowOpOf(op) == FlowOp::kSwitch; }
inline bool IsMergeOp(std::string_view op) { return FlowOpOf(op) == FlowOp::kMerge; }

inline bool IsConstOp(std::string_view op) { return op == "Const"; }
inline bool IsIdentityOp(std::string_view op) { return op == "Identity"; }
inline bool IsRestoreOp(std::string_view op) { return op == "RestoreV2"; }
inline bool IsPlaceholderOp(std::string_view op) { return op == "Placeholder"; }
inline bool IsPlaceholderWithDefaultOp(std::string_view op) {
  return op == "PlaceholderWithDefault";
}
inline bool IsVariableHandleOp(std::string_view op) { return op == "VarHandleOp"; }

// TensorFlow 1's variables, which give references. For the older one, a scalar's shape means any.
inline bool IsOlderVariableOp(std::string_view op) { return op == "Variable"; }
inline bool IsReferenceVariableOp(std::string_view op) {
  return op == "VariableV2" || IsOlderVariableOp(op);
}

// RefSwitch is Switch for a reference, and likewise for the other ops that only hand a value on.
inline constexpr std::string_view kReferencePrefix = "Ref";

// The names that the counterpart for resources of an op on references may have, the likelier first.
inline std::array<std::string, 2> ResourceFormNames(const std::string& op) {
  return {op == "IsVariableInitialized" ? "VarIsInitializedOp" : op + "VariableOp",
          "Resource" + op};
}

// The op with which tf.custom_gradient marks the values that it wraps.
inline bool MayHaveCustomGradient(std::string_view op) { return op == "IdentityN"; }

}  // namespace runnel
