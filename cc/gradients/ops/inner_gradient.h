// What the gradients of calls, branches and loops share. Their ops get the values from inside the
// forward functions as core/graph/intermediates.h describes.

#pragma once

#include "runnel/cc/gradients/ops/common.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/core/graph/intermediates.h"

namespace runnel::gradients {

// The gradients that flow into a call, a choice or a loop.
struct Incoming {
  // For each of its outputs.
  Outputs of_outputs;
  // For one value inside it, in a gradient of a higher order. For a loop, that is a list.
  std::optional<Intermediate> inside = {};
  Output of_inside = {};
};

// One function of `call`, as it ran.
class ForwardFunction {
 public:
  ForwardFunction(Op call, int branch);

  const FunctionBody& body() const { return *body_; }
  Output Wrap(Endpoint value) const;
  // The input of the call that an argument has.
  int InputOf(size_t argument) const { return first_input_ + static_cast<int>(argument); }

  // What the call's graph has for a value inside: the value, or for a loop a list of them.
  Output Expose(S s, std::optional<Endpoint> value) const;

  // `s`, for ops that use the function's values. `pick` takes one from what Expose gives.
  Scope Translating(S s, std::function<Output(Value exposed, DType dtype)> pick = nullptr) const;

  // A sweep over the function's nodes, with those arguments as its sources.
  internal::Backpropagation Towards(S s, const std::vector<bool>& arguments) const;
  // The arguments whose inputs' gradients are wanted.
  std::vector<bool> WantedArguments() const;

 private:
  Operation call_;
  int branch_;
  FunctionPtr body_;
  int first_input_;
};

StatusOr<Outputs> LoopGradient(S s, Op call, const Incoming& incoming);

}  // namespace runnel::gradients
