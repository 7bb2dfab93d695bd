#include "cc/gradients/cases/cases.h"

#include "runnel/cc/graph/add_op.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::test {

Output Joined(S s, const Outputs& values) {
  Outputs flat;
  for (const Output& value : values) {
    if (!value.ok() && !value.empty()) return value;
    if (value.ok() && IsFloating(value.dtype()))
      flat.push_back(ops::Cast(s, ops::Reshape(s, value, {-1}), DType::kDouble));
  }
  return flat.size() == 1 ? flat[0] : ops::ConcatV2(s, flat, 0);
}

GradientCase OpCase(const std::string& op, const std::vector<Shape>& shapes,
                    const std::vector<Input>& further, const Attrs& attrs,
                    GradientCase::Kind kind) {
  const auto build = [=](S s, X x) {
    std::vector<Input> inputs;
    inputs.reserve(x.size() + further.size());
    for (const Output& each : x)
      inputs.emplace_back(kind == GradientCase::kInFloat ? ops::Cast(s, each, DType::kFloat)
                                                         : each);
    inputs.insert(inputs.end(), further.begin(), further.end());
    std::vector<std::span<const Input>> arguments(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) arguments[i] = {&inputs[i], 1};
    return Joined(s,
                  internal::OutputsOf(
                      internal::AddOp(internal::ScopeState::Of(s), op, arguments, attrs, {}), 1));
  };
  return {op, shapes, build, kind};
}

}  // namespace runnel::test
