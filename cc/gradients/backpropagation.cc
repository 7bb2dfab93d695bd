#include "runnel/cc/gradients/backpropagation.h"

#include <algorithm>
#include <atomic>

#include "absl/cleanup/cleanup.h"
#include "runnel/cc/eager/tape.h"
#include "runnel/cc/gradients/registry.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/operators.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/resource_variable_ops.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::internal {
namespace {

constinit thread_local Backpropagation* running = nullptr;

Endpoint KeyOf(const Output& value) { return GraphAccess::EndpointOf(value); }

// What a value's gradient must look like: the value, or the variable behind it.
HandleType GradientTypeOf(const ValueInfo& value) {
  return value.dtype == DType::kResource ? value.handle : HandleType{value.dtype, value.shape};
}

// A function's argument may not tell what is behind a handle, and a list may hold anything.
bool CarriesGradient(const ValueInfo& value) {
  const DType dtype = GradientTypeOf(value).dtype;
  return !IsValid(dtype) || IsFloating(dtype) || dtype == DType::kVariant;
}

bool IsDense(const Term& term) { return term.rows.empty(); }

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

Output GradientShape(const Scope& scope, const Output& value) {
  const Shape shape = GradientTypeOf(KeyOf(value).info()).shape;
  if (shape.is_fully_defined())
    return scope.AsOutput(std::vector(shape.dims().begin(), shape.dims().end()));
  return value.dtype() == DType::kResource
             ? ops::VariableShape(scope, value, {.out_type = DType::kInt64})
             : ops::Shape(scope, value, {.out_type = DType::kInt64});
}

Output ZeroGradient(const Scope& scope, const Output& value, DType dtype) {
  if (value.dtype() != DType::kResource) return ops::ZerosLike(scope, value);
  return ops::Fill(scope, GradientShape(scope, value), scope.AsOutput(0, dtype));
}

Term JoinRows(const Scope& scope, const std::vector<Term>& terms) {
  if (terms.size() == 1) return terms[0];
  std::vector<Output> values, rows;
  for (const Term& term : terms) {
    values.push_back(term.values);
    rows.push_back(term.rows);
  }
  return {ops::ConcatV2(scope, values, 0), ops::ConcatV2(scope, rows, 0)};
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
  std::vector<Output> dense;
  std::vector<Term> sparse;
  for (const Term& term : found->second)
    IsDense(term) ? dense.push_back(term.values) : sparse.push_back(term);
  if (!sparse.empty()) {
    const Term all = JoinRows(scope_, sparse);
    dense.push_back(ops::UnsortedSegmentSum(
        scope_, all.values, all.rows, ops::GatherV2(scope_, GradientShape(scope_, source), 0, 0)));
  }
  found->second = {{dense.size() == 1 ? dense[0] : ops::AddN(scope_, dense)}};
  return found->second[0].values;
}

Status Backpropagation::Run() {
  Backpropagation* const enclosing = std::exchange(running, this);
  const absl::Cleanup restore = [&] { running = enclosing; };
  // Letting go of each op in turn frees what an eager one held.
  for (; !operations_.empty(); operations_.pop_back())
    RUNNEL_RETURN_IF_ERROR(PassThrough(operations_.back()));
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
  if (outputs.size() == 1 && !std::ranges::all_of(terms_[outputs[0]], IsDense)) {
    const StatusOr<GradientFunction> function = FindGradient(op.type());
    if (function.ok() && *function == PassGradient) {
      for (const Term& term : TermsOf(op.output(0))) RUNNEL_RETURN_IF_ERROR(Add(op.input(0), term));
      return OkStatus();
    }
  }

  std::vector<Output> dy(outputs.size());
  for (int i = 0; i < std::ssize(dy); ++i) dy[i] = Dense(op.output(i));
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

bool Backpropagation::IsWanted(int input) {
  return running->Depends(KeyOf(running->current_->input(input)));
}

void Backpropagation::AddRows(int input, const Output& values, const Output& rows) {
  if (running->rows_status_.ok())
    running->rows_status_ = running->Add(running->current_->input(input), {values, rows});
}

const std::string& Backpropagation::Name() { return running->name_; }

}  // namespace runnel::internal
