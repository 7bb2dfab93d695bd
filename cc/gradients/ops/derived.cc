#include "runnel/cc/gradients/ops/derived.h"

#include <optional>

#include "runnel/cc/eager/tape.h"
#include "runnel/cc/graph/add_op.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/lowerings/registry.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::gradients {

using internal::GraphAccess;
using internal::ScopeState;

Output NumberElements(S s, Value shape) {
  return ops::Reshape(s, ops::Range(s, 0, ops::Prod(s, shape, 0), 1), shape);
}

Output SumByNumber(S s, Value gradient, Value numbers, Value shape) {
  return ops::Reshape(s, ops::UnsortedSegmentSum(s, gradient, numbers, ops::Prod(s, shape, 0)),
                      shape);
}

// The numbers start at 1, because an op fills what is left with zeros.
Outputs MovedElementsGradient(S s, Op op, Dy dy) {
  const auto is_moved = [](DType dtype) { return IsFloating(dtype) || IsComplex(dtype); };
  Outputs inputs(op.num_inputs());
  Outputs starts(op.num_inputs());
  Output next = s.AsOutput(int64_t{1});
  for (int i = 0; i < op.num_inputs(); ++i) {
    inputs[i] = op.input(i);
    if (!is_moved(inputs[i].dtype())) continue;
    starts[i] = next;
    next = next + ops::Size(s, inputs[i], {.out_type = DType::kInt64});
    inputs[i] = NumberElements(s, internal::GradientShape(s, inputs[i])) + starts[i];
  }
  Attrs attrs = op.attrs();
  for (const auto& [name, value] : op.attrs()) {
    if (value.As<DType>() != nullptr && is_moved(*value.As<DType>()))
      attrs.Set(name, DType::kInt64);
  }
  const Operation moved =
      internal::AddLike(ScopeState::Of(s), GraphAccess::NodeOf(op)->op(), inputs, attrs);
  Outputs sums;
  for (int i = 0; i < std::ssize(dy); ++i) {
    if (!dy[i].empty()) sums.push_back(ops::UnsortedSegmentSum(s, dy[i], moved.output(i), next));
  }
  const Output all = ops::AddN(s, sums);
  Outputs dx(op.num_inputs());
  for (int i = 0; i < op.num_inputs(); ++i) {
    if (!starts[i].empty() && IsWanted(i)) dx[i] = ops::GatherV2(s, all, inputs[i], 0);
  }
  return dx;
}

Outputs ThroughFormula(S s, Op op, Dy dy, Outputs (*formula)(S, Op)) {
  // Copies keep two inputs apart that are the same value.
  const auto entry = std::make_shared<internal::TapeEntry>(op);
  for (int i = 0; i < op.num_inputs(); ++i) entry->inputs.push_back(ops::Identity(s, op.input(i)));
  const Outputs& inputs = entry->inputs;
  if (!inputs[0].ok()) return inputs;
  std::optional<internal::Tape> tape;
  if (s.is_eager()) tape.emplace(/*is_persistent=*/false);
  const Outputs outputs = formula(s, GraphAccess::Recorded(entry, GraphAccess::NodeOf(op)));
  internal::Backpropagation pass(s,
                                 tape ? tape->Use()
                                      : internal::OperationsOf(ScopeState::Of(s).builder->graph(),
                                                               GraphAccess::NodeOf(inputs[0])->id),
                                 inputs);
  const Status status = [&] {
    for (size_t i = 0; i < dy.size(); ++i) {
      RUNNEL_RETURN_IF_ERROR(outputs.at(i).status());
      RUNNEL_RETURN_IF_ERROR(pass.Add(outputs[i], {dy[i]}));
    }
    return pass.Run();
  }();
  Outputs dx(inputs.size());
  for (size_t i = 0; i < dx.size(); ++i)
    dx[i] = status.ok() ? pass.Dense(inputs[i]) : GraphAccess::Failed(status).output(0);
  return dx;
}

Outputs ThroughLowering(S s, Op op, Dy dy) {
  return ThroughFormula(s, op, dy, FindLowering(op.type()));
}

}  // namespace runnel::gradients
