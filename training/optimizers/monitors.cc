#include "runnel/training/optimizers/monitors.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/runtime/eager_context.h"
#include "runnel/training/optimizers/checks.h"
#include "runnel/training/optimizers/monitor_state.h"

namespace runnel::training {
namespace {

using internal::GraphAccess;
using internal::ResourceStore;
using internal::ScopeState;

constexpr VariableOptions kUntrainedDouble = {.trainable = false, .dtype = DType::kDouble};

Status CheckPatience(int64_t patience, double margin) {
  if (patience < 1) return InvalidArgument("the patience must be at least 1, not ", patience);
  return std::isnan(margin) ? InvalidArgument("the margin must be a number") : OkStatus();
}

Status CheckPlateau(const PlateauOptions& options) {
  RUNNEL_RETURN_IF_ERROR(CheckPatience(options.patience, options.margin));
  RUNNEL_RETURN_IF_ERROR(CheckNotNegative("the learning rate", options.learning_rate));
  RUNNEL_RETURN_IF_ERROR(CheckNotNegative("min_learning_rate", options.min_learning_rate));
  RUNNEL_RETURN_IF_ERROR(CheckNotNegative("the cooldown", static_cast<double>(options.cooldown)));
  if (options.factor > 0 && options.factor < 1) return OkStatus();
  return InvalidArgument("the factor must be between 0 and 1, but is ", options.factor);
}

std::array<const Node*, 1> HandleOf(const Variable& variable) {
  return {GraphAccess::NodeOf(variable.handle())};
}

Status Copy(const ResourceStore& store, ResourceStore::Handles from, ResourceStore::Handles to) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> values, store.Read(from));
  return store.Assign(to, values);
}

// Calls `body` with the monitor's state loaded. An error is also the Scope's.
Status Eagerly(Monitor& monitor, Location location,
               FunctionRef<Status(const Scope&, const ResourceStore&)> body) {
  const Scope s = monitor.scope().At(location);
  const Status status = [&] {
    if (!s.is_eager() || internal::UsingScope::TraceInside(*ScopeState::Of(s).builder) != nullptr) {
      return FailedPrecondition(
          "this call is for an eager loop, outside any Function; a supervised job has "
          "EarlyStoppingHook and ReduceOnPlateauHook");
    }
    const ResourceStore store(ScopeState::Of(s).builder->eager()->host());
    RUNNEL_RETURN_IF_ERROR(monitor.Load(store));
    return body(s, store);
  }();
  return status.ok() ? status : s.Fail(status).status();
}

StatusOr<double> NumberOf(const Scope& s, const Input& figure) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor value, AsScalar(s, figure, "the figure").tensor());
  return value.scalar<double>();
}

}  // namespace

Monitor::Monitor(const Scope& scope, std::string_view name, size_t num_numbers,
                 bool higher_is_better, double margin, const Status& mistake)
    : scope_(ScopeState::For(ScopeState::Of(scope).builder).ToScope()),
      higher_is_better_(higher_is_better),
      margin_(margin),
      mistake_(mistake),
      numbers_(num_numbers) {
  numbers_[kLeast] = INFINITY;
  saved_ = Variable(scope, name, numbers_, kUntrainedDouble);
  if (!mistake.ok()) scope.Fail(mistake);
}

Status Monitor::Load(const ResourceStore& store) {
  RUNNEL_RETURN_IF_ERROR(mistake_);
  RUNNEL_RETURN_IF_ERROR(saved_.handle().status());
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> state, store.Read(HandleOf(saved_)));
  const std::span<const double> numbers = *state[0].values<double>();
  numbers_.assign(numbers.begin(), numbers.end());
  return OkStatus();
}

bool Monitor::Count(double figure) {
  const double cost = higher_is_better_ ? -figure : figure;
  const bool is_better = cost < numbers_[kLeast] - margin_;
  if (is_better) numbers_[kLeast] = cost;
  numbers_[kMisses] = is_better ? 0 : numbers_[kMisses] + 1;
  return is_better;
}

Status Monitor::Store(const ResourceStore& store) const {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor state,
                          Tensor::FromValues<double>({std::ssize(numbers_)}, numbers_));
  return store.Assign(HandleOf(saved_), {&state, 1});
}

Stopper::Stopper(const Scope& scope, const StoppingOptions& options)
    : Monitor(scope, "early_stopping", 2, options.higher_is_better, options.margin,
              CheckPatience(options.patience, options.margin)),
      patience_(options.patience),
      model_(options.keep_best),
      all_copies_(saved_) {}

Status Stopper::MakeCopies(const Scope& scope) {
  if (!model_) return OkStatus();
  weights_.clear();
  copies_.clear();
  for (const Variable& weight : model_->Get()) {
    RUNNEL_RETURN_IF_ERROR(weight.handle().status());
    const Variable copy = all_copies_.Of(scope, weight, /*is_eager_copy=*/true);
    RUNNEL_RETURN_IF_ERROR(copy.handle().status());
    weights_.push_back(HandleOf(weight)[0]);
    copies_.push_back(HandleOf(copy)[0]);
  }
  if (!weights_.empty()) return OkStatus();
  return FailedPrecondition("`keep_best` has no weights yet; call the model once first");
}

Status Stopper::Record(const ResourceStore& store, double figure, bool owns_model) {
  const bool was_out = is_out_of_patience();
  if (Count(figure) && owns_model) RUNNEL_RETURN_IF_ERROR(Copy(store, weights_, copies_));
  if (is_out_of_patience() && !was_out && owns_model) RUNNEL_RETURN_IF_ERROR(RestoreBest(store));
  return Store(store);
}

Status Stopper::RestoreBest(const ResourceStore& store) const {
  if (!model_ || numbers_[kLeast] == INFINITY) return OkStatus();
  RUNNEL_RETURN_IF_ERROR(all_copies_.CheckNoneWaits(scope_));
  return Copy(store, copies_, weights_);
}

RateReducer::RateReducer(const Scope& scope, const PlateauOptions& options)
    : Monitor(scope, "plateau", 3, options.higher_is_better, options.margin, CheckPlateau(options)),
      options_(options),
      rate_(scope, "plateau_learning_rate", options.learning_rate, kUntrainedDouble) {}

Status RateReducer::Record(const ResourceStore& store, double figure) {
  RUNNEL_RETURN_IF_ERROR(rate_.handle().status());
  numbers_[kCooldown] = std::max(numbers_[kCooldown] - 1, 0.0);
  Count(figure);
  if (numbers_[kCooldown] > 0) numbers_[kMisses] = 0;
  if (numbers_[kMisses] < static_cast<double>(options_.patience)) return Store(store);

  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> now, store.Read(HandleOf(rate_)));
  const double rate = *now[0].scalar<double>();
  if (rate > options_.min_learning_rate) {
    const Tensor next =
        Tensor::Scalar(std::max(rate * options_.factor, options_.min_learning_rate));
    RUNNEL_RETURN_IF_ERROR(store.Assign(HandleOf(rate_), {&next, 1}));
  }
  numbers_[kMisses] = 0;
  numbers_[kCooldown] = static_cast<double>(options_.cooldown);
  return Store(store);
}

EarlyStopping::EarlyStopping(const Scope& scope, const StoppingOptions& options, Location location)
    : stopper_(std::make_shared<Stopper>(scope.At(location), options)) {}

Status EarlyStopping::Update(const Input& figure, Location location) const {
  return Eagerly(*stopper_, location, [&](const Scope& s, const ResourceStore& store) {
    RUNNEL_ASSIGN_OR_RETURN(const double number, NumberOf(s, figure));
    RUNNEL_RETURN_IF_ERROR(stopper_->MakeCopies(s));
    return stopper_->Record(store, number, /*owns_model=*/true);
  });
}

bool EarlyStopping::ShouldStop(Location location) const {
  const Status loaded =
      Eagerly(*stopper_, location, [](const Scope&, const ResourceStore&) { return OkStatus(); });
  return !loaded.ok() || stopper_->is_out_of_patience();
}

double EarlyStopping::best(Location location) const {
  ShouldStop(location);
  return stopper_->best();
}

Status EarlyStopping::RestoreBest(Location location) const {
  return Eagerly(*stopper_, location, [&](const Scope& s, const ResourceStore& store) {
    const Status made = stopper_->MakeCopies(s);
    // A job that has stopped was saved with its best weights, so its model need not be built.
    if (stopper_->is_out_of_patience() && made.code() == StatusCode::kFailedPrecondition)
      return OkStatus();
    RUNNEL_RETURN_IF_ERROR(made);
    return stopper_->RestoreBest(store);
  });
}

ReduceOnPlateau::ReduceOnPlateau(const Scope& scope, const PlateauOptions& options,
                                 Location location)
    : reducer_(std::make_shared<RateReducer>(scope.At(location), options)) {}

const Variable& ReduceOnPlateau::rate() const { return reducer_->rate(); }

Status ReduceOnPlateau::Update(const Input& figure, Location location) const {
  return Eagerly(*reducer_, location, [&](const Scope& s, const ResourceStore& store) {
    RUNNEL_ASSIGN_OR_RETURN(const double number, NumberOf(s, figure));
    return reducer_->Record(store, number);
  });
}

}  // namespace runnel::training
