#include "runnel/cc/graph/scope.h"

#include <algorithm>

#include <absl/strings/ascii.h>

#include "absl/container/inlined_vector.h"
#include "runnel/cc/eager/eager.h"
#include "runnel/cc/graph/add_op.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/prepare_to_run.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/graph/task_name.h"
#include "runnel/core/runtime/eager_context.h"

namespace runnel {
namespace {

using internal::GraphAccess;
using internal::GraphBuilder;
using internal::RootState;
using internal::ScopeState;

// TensorFlow's rule, so that graphs and checkpoints can be handed to it.
Status CheckName(std::string_view name) {
  const auto is_allowed = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_./-").find(c) != std::string_view::npos;
  };
  if (!name.empty() && (absl::ascii_isalnum(name[0]) || name[0] == '.') &&
      std::ranges::all_of(name, is_allowed)) {
    return OkStatus();
  }
  return InvalidArgument("'", name,
                         "' is not a valid name: begin with a letter or a digit, and go "
                         "on with those or _ . / -");
}

}  // namespace

Scope::Scope(std::shared_ptr<const ScopeState> state) : state_(std::move(state)) {}
Scope::Scope(const Scope&) = default;
Scope& Scope::operator=(const Scope&) = default;
Scope::~Scope() = default;

Scope Scope::NewRootScope(const GraphOptions& options) {
  return ScopeState::For(GraphBuilder::Create(std::make_shared<RootState>(options.seed),
                                              std::make_shared<Graph>()))
      .ToScope();
}

Scope Scope::NewEagerScope(const EagerOptions& options) {
  const auto root_state = std::make_shared<RootState>(options.seed);
  StatusOr<HostOptions> ready =
      internal::PrepareToRun(options.threads, options.use_plugins, options.compiler);
  root_state->KeepFirstError(ready.status());
  HostOptions host = ready.ok() ? std::move(*ready) : *internal::PrepareToRun(0, false, {});
  host.readable_folders = options.readable_folders;
  host.seed = options.seed;
  return ScopeState::For(
             std::make_shared<GraphBuilder>(root_state, std::make_shared<EagerContext>(host)))
      .ToScope();
}

bool Scope::is_eager() const { return state_->builder->eager() != nullptr; }

Scope Scope::NewSubScope(std::string_view name) const {
  ScopeState state = *state_;
  state.root_state->KeepFirstError(AtLocation(state.location, CheckName(name)));
  absl::StrAppend(&state.prefix, state.sub_scopes->Claim(std::string(name)), "/");
  state.sub_scopes = std::make_shared<internal::NameTable>();
  state.op_name.clear();
  return std::move(state).ToScope();
}

Scope Scope::WithName(std::string_view name) const {
  ScopeState state = *state_;
  state.root_state->KeepFirstError(AtLocation(state.location, CheckName(name)));
  state.op_name = name;
  return std::move(state).ToScope();
}

Scope Scope::WithDevice(std::string_view device) const {
  ScopeState state = *state_;
  const StatusOr<TaskName> task = TaskName::Parse(device);
  if (!device.empty()) state.root_state->KeepFirstError(AtLocation(state.location, task.status()));
  state.device = task.ok() ? task->ToString() : "";
  state.variable_placer = nullptr;
  return std::move(state).ToScope();
}

Scope Scope::WithControlDependencies(const std::vector<Operation>& dependencies) const {
  ScopeState state = *state_;
  state.control_dependencies.insert(state.control_dependencies.end(), dependencies.begin(),
                                    dependencies.end());
  return std::move(state).ToScope();
}

Scope Scope::At(Location location) const {
  ScopeState state = *state_;
  state.location = state.Blamed(location);
  return std::move(state).ToScope();
}

bool Scope::ok() const { return state_->root_state->ok(); }
Status Scope::status() const { return state_->root_state->status(); }
Status Scope::TakeStatus() const { return state_->root_state->TakeStatus(); }

Operation Scope::Fail(const Status& error, Location location) const {
  return internal::FailWith(*state_,
                            AtLocation(state_->Blamed(location), internal::ErrorOrInternal(error)));
}

Operation Scope::AddOp(std::string_view type,
                       std::initializer_list<std::span<const Input>> arguments, Attrs attrs,
                       Location location) const {
  return internal::AddOp(*state_, type, arguments, std::move(attrs), state_->Blamed(location));
}

Operation Scope::Call(std::string_view type, std::initializer_list<Input> inputs, Attrs attrs,
                      Location location) const {
  absl::InlinedVector<std::span<const Input>, 8> arguments;
  for (const Input& input : inputs) arguments.emplace_back(&input, 1);
  return internal::AddOp(*state_, type, arguments, std::move(attrs), state_->Blamed(location));
}

Output Scope::AsOutput(const Input& input, DType dtype, Location location) const {
  if (const Literal* literal = input.literal()) {
    const StatusOr<Tensor> value =
        literal->ToTensor(dtype == DType::kInvalid ? literal->dtype() : dtype);
    if (!value.ok()) return Fail(value.status(), location).output(0);
    if (is_eager()) return internal::EagerConstant(*state_, *value);
    return Call("Const", {}, {{"value", *value}, {"dtype", value->dtype()}}, location).output(0);
  }
  if (!input.is_variable() || !input.output().ok()) return input.output();
  const DType held = GraphAccess::EndpointOf(input.output()).info().handle.dtype;
  return Call("ReadVariableOp", {input}, {{"dtype", held}}, location).output(0);
}

void Scope::AddToCollection(std::string_view key, const Output& value) const {
  state_->root_state->AddToCollection(key, value);
}

std::vector<Output> Scope::GetCollection(std::string_view key) const {
  return state_->root_state->GetCollection(key);
}

}  // namespace runnel
