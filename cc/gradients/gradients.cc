#include "runnel/cc/gradients/gradients.h"

#include <algorithm>

#include "runnel/cc/eager/tape.h"
#include "runnel/cc/gradients/backpropagation.h"
#include "runnel/cc/graph/add_op.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/row_gradients.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/variables/freezing.h"
#include "runnel/cc/variables/variable_access.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel {
namespace {

using internal::Backpropagation;
using internal::ScopeState;
using internal::Tape;
using internal::Term;
using Outputs = std::vector<Output>;

// One request for gradients: it checks the arguments, finds the ops to sweep over in the graph or
// on the tape, and puts the terms in the form that the caller asked for.
class Differentiation {
 public:
  Differentiation(const Scope& scope, Tape* tape, Location location)
      : scope_(scope.is_eager() ? scope.At(location) : scope.At(location).NewSubScope("gradients")),
        tape_(tape) {}

  Outputs Dense(const Outputs& ys, std::span<const Input> xs, const Outputs& upstream) {
    Outputs gradients(xs.size());
    if (const Output failure = Try(ys, xs, upstream); !failure.empty())
      return Outputs(xs.size(), failure);
    RUNNEL_DCHECK(sources_.size() == gradients.size());
    std::ranges::transform(sources_, gradients.begin(),
                           [&](const Output& x) { return pass_->Dense(x); });
    return gradients;
  }

  std::vector<GradientAndVariable> OfVariables(const Output& loss,
                                               const std::optional<std::vector<Variable>>& given) {
    const std::vector<Variable> variables = given ? *given : TrainableInReach();
    std::vector<Variable> trained = variables;
    std::erase_if(trained, [](const Variable& each) { return internal::IsFrozen(each.handle()); });
    const Output failure = Try({loss}, InputList(trained), {});
    std::vector<GradientAndVariable> gradients;
    for (size_t next = 0; const Variable& variable : variables) {
      Term term = {failure};
      if (failure.empty() && next < trained.size() && trained[next].IsSameAs(variable))
        term = Compact(sources_[next++], variable);
      if (given || !term.values.empty()) gradients.push_back({term.values, variable, term.rows});
    }
    if (gradients.empty() && !failure.empty()) gradients.push_back({failure, {}});
    return gradients;
  }

 private:
  template <typename... Pieces>
  Status Mistake(const Pieces&... pieces) const {
    return scope_.Fail(InvalidArgument(pieces...)).status();
  }

  StatusOr<Output> Import(const Output& value) const {
    if (value.empty()) return Mistake(value.status().message());
    RUNNEL_RETURN_IF_ERROR(value.status());
    StatusOr<Output> imported = ScopeState::Of(scope_).Import(value);
    if (!imported.ok()) return Mistake(imported.status().message());
    return imported;
  }

  // A graph's own variables, and the eager ones that it, or the tape, has used.
  std::vector<Variable> TrainableInReach() const {
    std::vector<Variable> variables;
    absl::flat_hash_set<const Node*> seen;
    const auto consider = [&](const Output& value) {
      if (internal::IsTrainableHandle(value) &&
          seen.insert(internal::GraphAccess::NodeOf(value)).second)
        variables.push_back(internal::VariableAccess::Of(value));
    };
    if (scope_.is_eager() && tape_ != nullptr) {
      for (const Operation& op : tape_->operations())
        std::ranges::for_each(internal::GraphAccess::EntryOf(op)->inputs, consider);
    }
    for (const auto* builder = ScopeState::Of(scope_).builder.get(); builder && builder->graph();
         builder = builder->parent().get()) {
      for (const auto& capture : builder->captures()) consider(capture.outer);
      if (builder->parent() == nullptr)
        std::ranges::copy_if(builder->root_state()->variables(), std::back_inserter(variables),
                             &Variable::is_trainable);
    }
    return variables;
  }

  StatusOr<std::vector<Operation>> History() const {
    if (!scope_.is_eager()) return internal::OperationsOf(ScopeState::Of(scope_).builder->graph());
    if (tape_ != nullptr && tape_->is_recording()) return tape_->Use();
    return scope_
        .Fail(FailedPrecondition(
            "an eager gradient needs a GradientTape that was made before the ops ran, and one "
            "that is not persistent serves only once"))
        .status();
  }

  Status Run(const Outputs& ys, std::span<const Input> xs, const Outputs& upstream) {
    for (const Input& x : xs) {
      if (x.literal()) return Mistake("a gradient is with respect to an Output or a Variable");
      RUNNEL_ASSIGN_OR_RETURN(sources_.emplace_back(), Import(x.output()));
    }
    if (!upstream.empty() && upstream.size() != ys.size())
      return Mistake("there are ", ys.size(), " ys, but ", upstream.size(), " upstream gradients");
    RUNNEL_ASSIGN_OR_RETURN(std::vector<Operation> history, History());
    pass_ = std::make_unique<Backpropagation>(scope_, std::move(history), sources_);
    Backpropagation& pass = *pass_;
    for (size_t i = 0; i < ys.size(); ++i) {
      RUNNEL_ASSIGN_OR_RETURN(const Output y, Import(ys[i]));
      if (!IsFloating(y.dtype()))
        return Mistake("'", y.name(), "' is ", y.dtype(), ", so it cannot be differentiated");
      RUNNEL_RETURN_IF_ERROR(
          pass.Add(y, {upstream.empty() ? ops::OnesLike(scope_, y) : upstream[i]}));
    }
    return pass.Run();
  }

  // Empty, or a failure.
  Output Try(const Outputs& ys, std::span<const Input> xs, const Outputs& upstream) {
    const Status status = CatchExceptions([&] { return Run(ys, xs, upstream); });
    return status.ok() ? Output() : internal::FailWith(ScopeState::Of(scope_), status).output(0);
  }

  // Sparse if all its terms are. Repeated rows are summed, since an optimizer's update need not be
  // linear in the gradient.
  Term Compact(const Output& source, const Variable& variable) {
    const std::vector<Term> terms = pass_->TermsOf(source);
    if (!internal::AreSparse(terms)) return {pass_->Dense(source)};
    const Term all = internal::JoinRows(scope_, terms);
    auto [rows, places] = ops::Unique(scope_, all.rows);
    const Output count = ops::Size(scope_, rows, {.out_type = DType::kInt64});
    // With every row, it has the variable's shape and would pass for dense. So those are in order.
    const int64_t height = variable.shape().dim(0);
    const int64_t gathered = all.rows.shape().dim(0);
    if (gathered < 0 || gathered >= height) {
      const Output is_whole = ops::Equal(scope_, count, height);
      places = ops::SelectV2(scope_, is_whole, ops::Cast(scope_, all.rows, DType::kInt32), places);
      rows = ops::SelectV2(scope_, is_whole, ops::Range(scope_, 0, count, 1), rows);
    }
    const Output values = ops::UnsortedSegmentSum(scope_, all.values, places, count);
    internal::MarkRowGradient(values, rows, variable.name());
    return {values, rows};
  }

  const Scope scope_;
  Tape* const tape_;
  Outputs sources_;
  std::unique_ptr<Backpropagation> pass_;
};

}  // namespace

Outputs Gradients(const Scope& scope, const Outputs& ys, const InputList& xs,
                  const GradientOptions& options, Location location) {
  return Differentiation(scope, Tape::Innermost(), location).Dense(ys, xs, options.upstream);
}

std::vector<GradientAndVariable> VariableGradients(
    const Scope& scope, const Output& loss, const std::optional<std::vector<Variable>>& variables,
    Location location) {
  return Differentiation(scope, Tape::Innermost(), location).OfVariables(loss, variables);
}

GradientTape::GradientTape(const Scope& scope, const TapeOptions& options)
    : scope_(scope),
      tape_(scope.is_eager() ? std::make_unique<Tape>(options.persistent) : nullptr) {}

GradientTape::~GradientTape() = default;

Outputs GradientTape::Gradients(const Outputs& ys, const InputList& xs,
                                const GradientOptions& options, Location location) const {
  return Differentiation(scope_, tape_.get(), location).Dense(ys, xs, options.upstream);
}

std::vector<GradientAndVariable> GradientTape::Gradients(const Output& loss,
                                                         Location location) const {
  return Differentiation(scope_, tape_.get(), location).OfVariables(loss, {});
}

}  // namespace runnel
