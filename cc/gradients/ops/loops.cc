// The gradient of a While is another While, over the iterations in reverse. Its body is the reverse
// sweep of the forward body. Each forward value that the sweep needs is kept in a list, with an
// item for each iteration.
//
//   forward                       backward
//   while cond(v):                for i = n - 1, ..., 0:
//     history.push(v)               dv, dw_i = body'(dv, history[i], w)
//     v = body(v, w)                dw += dw_i
//
// The gradient of a variable that changes, as v does, is carried from one iteration to the one
// before. That of a variable which is only handed on, as w is, is accumulated. If it is sparse, its
// terms are pushed on lists and joined after the loop, so no iteration pays for a whole table.

#include <algorithm>

#include "runnel/cc/gradients/ops/inner_gradient.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/inner_function.h"
#include "runnel/cc/ops/list_ops.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/graph/function_shapes.h"

namespace runnel::gradients {
namespace {

using internal::Backpropagation;
using internal::InnerFunction;
using internal::Term;

class BackwardLoop {
 public:
  BackwardLoop(S s, Op call, const Incoming& incoming)
      : s_(s),
        call_(call),
        incoming_(incoming),
        forward_(call, 0),
        body_(forward_.body()),
        step_(s, "body"),
        in_(step_.scope()) {}

  StatusOr<Outputs> Build() {
    const std::vector<bool> dependent = DependentVariables();
    // The first variable counts down from the number of iterations.
    const Output remaining =
        AddVariable(ops::TensorListLength(s_, forward_.Expose(s_, std::nullopt)));
    const Output iteration = ops::Sub(in_, remaining, 1);
    next_.push_back(iteration);
    in_ = forward_.Translating(in_, [in = in_, iteration](Value history, DType dtype) {
      return ops::TensorListGetItem(in, history, iteration, -1, dtype);
    });

    Backpropagation pass = forward_.Towards(in_, dependent);
    const std::vector<size_t> carried = CarriedVariables(pass);
    for (const size_t i : carried) {
      const Output& given = incoming_.of_outputs[i];
      const Output last =
          given.empty() ? ops::ZerosLike(s_, call_.output(static_cast<int>(i))) : given;
      RUNNEL_RETURN_IF_ERROR(pass.Add(forward_.Wrap(body_.results[i]), {AddVariable(last)}));
    }
    if (incoming_.inside && incoming_.inside->value) {
      const Output value = forward_.Wrap(*incoming_.inside->value);
      RUNNEL_RETURN_IF_ERROR(
          pass.Add(value, {ops::TensorListGetItem(in_, incoming_.of_inside, iteration,
                                                  ops::Shape(in_, value), value.dtype())}));
    }
    RUNNEL_RETURN_IF_ERROR(pass.Run());

    for (const size_t i : carried) {
      const Output dx = pass.Dense(Argument(i));
      results_.push_back({static_cast<int>(i), std::ssize(next_)});
      next_.push_back(dx.empty() ? ops::ZerosLike(in_, Argument(i)) : ops::Identity(in_, dx));
    }
    for (size_t i = 0; i < dependent.size(); ++i) {
      if (dependent[i] && HandsOn(body_, i)) Accumulate(pass, static_cast<int>(i));
    }
    RUNNEL_ASSIGN_OR_RETURN(const Operation loop, Finish());
    return GradientsFrom(loop);
  }

 private:
  // Where the backward loop gives the gradient of an input.
  struct Result {
    int input;
    int64_t output;
    // If so, that output and the next are lists, of its values and of their rows.
    std::optional<DType> in_rows = {};
  };

  Output Argument(size_t i) const { return forward_.Wrap(body_.arguments[i]); }

  // The caller adds its next value to `next_`, in the same order.
  Output AddVariable(Value initial) {
    initial_.push_back(initial);
    return step_.AddArgument({.dtype = initial.dtype()});
  }

  // Those whose value in some iteration depends on a source. Each round follows one more iteration,
  // and the set only grows, so it ends.
  std::vector<bool> DependentVariables() const {
    std::vector<bool> dependent = forward_.WantedArguments();
    for (std::vector<bool> before; before != dependent;) {
      before = dependent;
      const Backpropagation probe = forward_.Towards(in_, before);
      for (size_t i = 0; i < dependent.size(); ++i)
        dependent[i] = dependent[i] || probe.Depends(body_.results[i]);
    }
    return dependent;
  }

  // Those that change, and that a gradient reaches. One that reaches an argument goes on, in the
  // iteration before, from the result in the same place.
  std::vector<size_t> CarriedVariables(const Backpropagation& pass) const {
    std::vector<Endpoint> pending;
    if (incoming_.inside && incoming_.inside->value) pending.push_back(*incoming_.inside->value);
    for (size_t i = 0; i < body_.arguments.size(); ++i) {
      if (!incoming_.of_outputs[i].empty()) pending.push_back(body_.arguments[i]);
    }
    std::vector<size_t> carried;
    for (absl::flat_hash_set<const Node*> seen; !pending.empty();) {
      const Endpoint value = pending.back();
      pending.pop_back();
      if (!pass.Depends(value) || !seen.insert(value.node).second) continue;
      pending.insert(pending.end(), value.node->inputs.begin(), value.node->inputs.end());
      const size_t i = std::ranges::find(body_.arguments, value) - body_.arguments.begin();
      if (i == body_.arguments.size() || HandsOn(body_, i)) continue;
      carried.push_back(i);
      pending.push_back(body_.results[i]);
    }
    return carried;
  }

  // Sums the gradient of a value that every iteration is given.
  void Accumulate(Backpropagation& pass, int input) {
    const std::vector<Term> terms = pass.TermsOf(Argument(input));
    if (terms.empty()) return;
    if (!internal::AreSparse(terms)) {
      const Output dx = pass.Dense(Argument(input));
      results_.push_back({input, std::ssize(next_)});
      next_.push_back(ops::AddN(
          in_, {AddVariable(internal::ZeroGradient(s_, call_.input(input), dx.dtype())), dx}));
      return;
    }
    const Term all = internal::JoinRows(in_, terms);
    results_.push_back({input, std::ssize(next_), all.values.dtype()});
    for (const Output& part : {all.values, all.rows}) {
      next_.push_back(ops::TensorListPushBack(
          in_, AddVariable(ops::EmptyTensorList(s_, -1, -1, part.dtype())), part));
    }
  }

  StatusOr<Operation> Finish() {
    RUNNEL_DCHECK(next_.size() == initial_.size());
    RUNNEL_RETURN_IF_ERROR(step_.Return(next_));
    InnerFunction test(s_, "cond");
    Outputs values;
    for (const Output& value : initial_) {
      RUNNEL_RETURN_IF_ERROR(value.status());
      values.push_back(test.AddArgument({.dtype = value.dtype()}));
    }
    RUNNEL_RETURN_IF_ERROR(test.Return({ops::Greater(test.scope(), values[0], 0)}));
    return internal::AddLoop(s_, initial_, test, step_);
  }

  Outputs GradientsFrom(Op loop) const {
    Outputs dx(call_.num_inputs());
    for (int i = 0; i < call_.num_inputs(); ++i) {
      if (HandsOn(body_, i)) dx[i] = incoming_.of_outputs[i];
    }
    for (const auto& [input, output, in_rows] : results_) {
      if (!IsWanted(input)) continue;
      Output gradient = loop.output(static_cast<int>(output));
      const Output shape = internal::GradientShape(s_, call_.input(input));
      if (in_rows) {
        const Output piece = ops::ConcatV2(s_, {{-1}, shape[Slice{.begin = 1}]}, 0);
        Backpropagation::AddRows(
            input, ops::TensorListConcatV2(s_, gradient, piece, {}, *in_rows).tensor,
            ops::TensorListConcatV2(s_, loop.output(static_cast<int>(output) + 1), {-1}, {},
                                    DType::kInt64)
                .tensor);
        continue;
      }
      // The loop forgets the shape, which a plan needs to place what follows.
      if (gradient.dtype() != DType::kVariant) gradient = ops::Reshape(s_, gradient, shape);
      dx[input] = dx[input].empty() ? gradient : ops::AddN(s_, {dx[input], gradient});
    }
    return dx;
  }

  S s_;
  Op call_;
  const Incoming& incoming_;
  const ForwardFunction forward_;
  const FunctionBody& body_;
  InnerFunction step_;
  // The scope of the backward loop's body.
  Scope in_;
  // For each of its variables, the first value, and that for the next iteration.
  Outputs initial_;
  Outputs next_;
  std::vector<Result> results_;
};

}  // namespace

StatusOr<Outputs> LoopGradient(S s, Op call, const Incoming& incoming) {
  RUNNEL_DCHECK(IsLoop(*internal::GraphAccess::NodeOf(call)));
  return BackwardLoop(s, call, incoming).Build();
}

}  // namespace runnel::gradients
