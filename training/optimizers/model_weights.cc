#include "runnel/training/optimizers/model_weights.h"

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/ops/control_flow_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/training/optimizers/weight_copies.h"

namespace runnel::training {
namespace {

using Variables = std::vector<Variable>;

Status CheckMade(const Variables& weights) {
  if (weights.empty())
    return FailedPrecondition("the model has no weights; a layer makes them at its first call");
  for (const Variable& weight : weights) RUNNEL_RETURN_IF_ERROR(weight.handle().status());
  return OkStatus();
}

Status CheckAlike(const Variables& from, const Variables& to) {
  RUNNEL_RETURN_IF_ERROR(CheckMade(from).WithContext("`from`"));
  RUNNEL_RETURN_IF_ERROR(CheckMade(to).WithContext("`to`"));
  if (from.size() != to.size())
    return InvalidArgument("`from` has ", from.size(), " weights, but `to` has ", to.size());
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i].dtype() == to[i].dtype() && from[i].shape().IsCompatibleWith(to[i].shape()))
      continue;
    return InvalidArgument("'", from[i].name(), "' is ", from[i].dtype(), from[i].shape(),
                           ", but '", to[i].name(), "' is ", to[i].dtype(), to[i].shape());
  }
  return OkStatus();
}

Status CheckShare(const char* name, double share) {
  if (share >= 0 && share <= 1) return OkStatus();
  return InvalidArgument(name, " must be in [0, 1], but is ", share);
}

Operation Group(const Scope& s, const std::vector<Operation>& effects) {
  return ops::NoOp(s.WithControlDependencies(effects));
}

}  // namespace

ModelWeights::ModelWeights(const Variables& variables)
    : variables_([variables] { return variables; }) {}

Variables ModelWeights::Get() const {
  Variables weights = variables_();
  std::erase_if(weights,
                [](const Variable& each) { return each.ok() && !IsFloating(each.dtype()); });
  return weights;
}

Operation CopyWeights(const Scope& scope, const ModelWeights& from, const ModelWeights& to,
                      Location location) {
  return BlendWeights(scope, from, to, 1, location);
}

Operation BlendWeights(const Scope& scope, const ModelWeights& from, const ModelWeights& to,
                       double share, Location location) {
  const Scope s = scope.At(location);
  const internal::UsingScope operators(s);
  const Variables sources = from.Get();
  const Variables targets = to.Get();
  for (const Status& check : {CheckShare("the share", share), CheckAlike(sources, targets)}) {
    if (!check.ok()) return s.Fail(check);
  }
  // All are read first, since the models may share some.
  std::vector<Output> values;
  values.reserve(sources.size());
  for (const Variable& source : sources) {
    if (!values.emplace_back(source.Read(s)).ok()) return values.back().operation();
  }
  std::vector<Operation> writes;
  writes.reserve(targets.size());
  for (size_t i = 0; i < targets.size(); ++i) {
    writes.push_back(share == 1 ? targets[i].Assign(s, values[i])
                                : targets[i].AssignAdd(s, (values[i] - targets[i]) * share));
  }
  return Group(s, writes);
}

MovingAverage::MovingAverage(const Scope& scope, const ModelWeights& model,
                             const MovingAverageOptions& options, Location location)
    : model_(model),
      decay_(options.decay),
      updates_(scope, "moving_average", int64_t{0}, {}, location),
      averages_(std::make_shared<WeightCopies>(updates_)) {}

Operation MovingAverage::Update(const Scope& scope, Location location) const {
  const Scope s = scope.At(location);
  const internal::UsingScope operators(s);
  const Variables weights = model_.Get();
  for (const Status& check : {CheckShare("the decay", decay_), CheckMade(weights)}) {
    if (!check.ok()) return s.Fail(check);
  }
  const Output is_first = updates_ == 0;
  std::vector<Operation> writes = {updates_.AssignAdd(s, 1)};
  for (const Variable& weight : weights) {
    const Variable average = averages_->Of(s, weight, /*is_eager_copy=*/true);
    const Output now = weight.Read(s);
    writes.push_back(
        average.Assign(s, ops::SelectV2(s, is_first, now, now + (average - now) * decay_)));
  }
  return Group(s, writes);
}

Operation MovingAverage::Swap(const Scope& scope, Location location) const {
  const Scope s = scope.At(location);
  const internal::UsingScope operators(s);
  const Variables weights = model_.Get();
  if (const Status made = CheckMade(weights); !made.ok()) return s.Fail(made);
  const Output has_begun = updates_ > 0;
  std::vector<Operation> writes;
  for (const Variable& weight : weights) {
    const Variable average = averages_->Of(s, weight, /*is_eager_copy=*/true);
    const Output now = weight.Read(s);
    writes.push_back(weight.Assign(s, ops::SelectV2(s, has_begun, average, now)));
    writes.push_back(average.Assign(s, now));
  }
  return Group(s, writes);
}

}  // namespace runnel::training
