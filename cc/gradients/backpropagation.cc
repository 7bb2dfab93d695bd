#include "runnel/cc/gradients/backpropagation.h"

#include <algorithm>
#include <atomic>

#include "absl/cleanup/cleanup.h"
#include "runnel/cc/eager/tape.h"
#include "runnel/cc/gradients/registry.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/operators.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::internal {
namespace {

// The innermost sweep on this thread. A gradient function may start another.
constinit thread_local Backpropagation* running = nullptr;

Endpoint KeyOf(const Output& value) { return GraphAccess::EndpointOf(value); }

// A function's argument may not tell what is behind a handle, and a list may hold anything.
bool CarriesGradient(const ValueInfo& value) {
  const DType dtype = GradientTypeOf(value).dtype;
  return !IsValid(dtype) || IsFloating(dtype) || IsComplex(dtype) || dtype == DType::kVariant;
}

std::string NewName() {
  static std::atomic<int64_t> count = 0;
  return absl::StrCat("gradients_", count++);
}

}  // namespace

std::vector<Operation> OperationsOf(const std::shared_ptr<const Graph>& graph, int first) {
  std::vector<Operation> operations;
  for (const Node* node : graph->nodes()) {
    if (node->id >= first) operations.push_back(GraphAccess::Wrap(graph, node));
  }
  return operations;
}

std::vector<Output> PassGradient(const Scope& /*scope*/, const Operation& /*op*/,
                                 std::span<const Output> dy) {
  return {dy[0]};
}

Backpropagation::Backpropagation(const Scope& scope, std::vector<Operation> operations,
                                 const std::vector<Output>& sources)
    : scope_(scope),
      operations_(std::move(operations)),
      name_(running != nullptr ? running->name_ : NewName()) {
  for (const Output& source : sources) sources_.insert(KeyOf(source));
  std::erase_if(operations_, [&](const Operation& op) {
    bool depends = false;
    for (int i = 0; i < op.num_inputs() && !depends; ++i) depends = Depends(KeyOf(op.input(i)));
    if (depends) dependents_.insert(GraphAccess::NodeOf(op));
    return !depends;
  });
}

bool Backpropagation::Depends(Endpoint value) const {
  return CarriesGradient(value.info()) &&
         (sources_.contains(value) || dependents_.contains(value.node));
}

Status Backpropagation::Add(const Output& value, const Term& term) {
  if (term.values.empty() || !Depends(KeyOf(value))) return OkStatus();
  RUNNEL_RETURN_IF_ERROR(term.values.status());
  if (!IsDense(term)) RUNNEL_RETURN_IF_ERROR(term.rows.status());
  RUNNEL_DCHECK(IsDense(term) || term.rows.dtype() == DType::kInt64);
  const HandleType expected = GradientTypeOf(KeyOf(value).info());
  if (IsValid(expected.dtype) &&
      (term.values.dtype() != expected.dtype ||
       (IsDense(term) && !term.values.shape().IsCompatibleWith(expected.shape)))) {
    return scope_
        .Fail(InvalidArgument("the gradient for '", value.name(), "' must be ", expected.dtype,
                              expected.shape, ", but is ", term.values.dtype(),
                              term.values.shape()))
        .status();
  }
  terms_[KeyOf(value)].push_back(term);
  return OkStatus();
}

std::vector<Term> Backpropagation::TermsOf(const Output& source) const {
  const auto found = terms_.find(KeyOf(source));
  return found == terms_.end() ? std::vector<Term>() : found->second;
}

Output Backpropagation::Dense(const Output& source) {
  const auto found = terms_.find(KeyOf(source));
  if (found == terms_.end()) return {};
  // The sum replaces the terms, so that asking again adds no ops.
  const Term sum = {DenseSum(scope_, found->second, source)};
  found->second.assign(1, sum);
  return sum.values;
}

Status Backpropagation::Run() {
  Backpropagation* const enclosing = std::exchange(running, this);
  const absl::Cleanup restore = [&] { running = enclosing; };
  // Letting go of each op in turn frees what an eager one held.
  for (; !operations_.empty(); operations_.pop_back())
    RUNNEL_RETURN_IF_ERROR(PassThrough(operations_.back()));
  // A term for any other value would have come after its op's turn, and be lost.
  RUNNEL_DCHECK(std::all_of(terms_.begin(), terms_.end(),
                            [&](const auto& entry) { return sources_.contains(entry.first); }));
  return OkStatus();
}

StatusOr<std::vector<Output>> Backpropagation::CallGradientFunction(const Operation& op,
                                                                    const std::vector<Output>& dy) {
  Scope scope = scope_;
  if (!scope.is_eager()) {
    scope = scope.NewSubScope(absl::StrCat(op.name(), "_grad"));
    const std::string& device = GraphAccess::NodeOf(op)->def->device;
    if (!device.empty()) scope = scope.WithDevice(device);
  }
  const UsingScope operators(scope);
  current_ = &op;
  const TapeEntry* entry = GraphAccess::EntryOf(op);
  if (entry != nullptr && entry->backward) return entry->backward(scope, dy);
  const StatusOr<GradientFunction> function = FindGradient(op.type());
  if (function.ok()) return (*function)(scope, op, dy);
  return scope_
      .Fail(function.status().WithContext(absl::StrCat("cannot differentiate '", op.name(), "'")))
      .status();
}

Status Backpropagation::PassThrough(const Operation& op) {
  const Node* node = GraphAccess::NodeOf(op);
  const std::vector<Endpoint> outputs = OutputsOf(*node);
  if (std::ranges::none_of(outputs, [&](Endpoint output) { return terms_.contains(output); }))
    return OkStatus();
  const absl::Cleanup forget = [&] {
    for (const Endpoint output : outputs) {
      if (!sources_.contains(output)) terms_.erase(output);
    }
  };
  // Sparse terms go past an op that only hands its input on, without being summed.
  if (outputs.size() == 1 && !std::ranges::all_of(terms_[outputs[0]], IsDense)) {
    const StatusOr<GradientFunction> function = FindGradient(op.type());
    if (function.ok() && *function == PassGradient) {
      for (const Term& term : TermsOf(op.output(0))) RUNNEL_RETURN_IF_ERROR(Add(op.input(0), term));
      return OkStatus();
    }
  }

  std::vector<Output> dy(outputs.size());
  for (int i = 0; i < std::ssize(dy); ++i) dy[i] = Dense(op.output(i));
  RUNNEL_DCHECK(!std::ranges::all_of(dy, &Output::empty));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Output> dx, CallGradientFunction(op, dy));
  RUNNEL_RETURN_IF_ERROR(rows_status_);
  if (std::ssize(dx) != op.num_inputs()) {
    return scope_
        .Fail(InvalidArgument("the gradient of op ", op.type(), " gave ", dx.size(),
                              " results for ", op.num_inputs(), " inputs"))
        .status();
  }
  for (int i = 0; i < op.num_inputs(); ++i) RUNNEL_RETURN_IF_ERROR(Add(op.input(i), {dx[i]}));
  return OkStatus();
}

Output Backpropagation::CurrentInput(int input) {
  RUNNEL_DCHECK(running != nullptr && running->current_ != nullptr);
  RUNNEL_DCHECK(input >= 0 && input < running->current_->num_inputs());
  return running->current_->input(input);
}

bool Backpropagation::IsWanted(int input) {
  const Output value = CurrentInput(input);
  return running->Depends(KeyOf(value));
}

void Backpropagation::AddRows(int input, const Output& values, const Output& rows) {
  const Output value = CurrentInput(input);
  if (running->rows_status_.ok()) running->rows_status_ = running->Add(value, {values, rows});
}

const std::string& Backpropagation::Name() {
  RUNNEL_DCHECK(running != nullptr);
  return running->name_;
}

}  // namespace runnel::internal
