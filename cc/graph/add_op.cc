#include "runnel/cc/graph/add_op.h"

#include "runnel/cc/eager/eager.h"
#include "runnel/cc/eager/function_variables.h"
#include "runnel/cc/graph/find_op.h"
#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/row_gradients.h"
#include "runnel/cc/variables/use_recording.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/fork.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/graph/resource_nodes.h"

namespace runnel::internal {

namespace {

// An earlier op's error is passed on as it is, since it already says where it arose.
Status CheckUsable(const NodeDef& def, const Operation& operation) {
  return operation.empty() ? def.Blame(operation.status()) : operation.status();
}

class NodeAdder {
 public:
  NodeAdder(const ScopeState& scope, const OpDef& op, Location location)
      : scope_(scope), graph_(*scope.builder->graph()) {
    // A name may not begin with an underscore, as an internal op's type does.
    const std::string name =
        scope.prefix +
        (scope.op_name.empty() ? op.name.substr(op.is_internal() ? 1 : 0) : scope.op_name);
    def_->name = scope.name_is_claimed ? name : scope.root_state->UniqueNodeName(name);
    def_->op = &op;
    def_->location = location;
    def_->device = scope.device;
  }

  StatusOr<const Node*> Add(Arguments arguments, Attrs attrs) && {
    for (const Operation& dependency : scope_.control_dependencies) {
      RUNNEL_RETURN_IF_ERROR(CheckUsable(*def_, dependency));
    }
    for (const std::span<const Input> list : arguments) {
      for (const Input& input : list) {
        if (!input.literal()) RUNNEL_RETURN_IF_ERROR(CheckUsable(*def_, input.output()));
      }
    }
    RUNNEL_RETURN_IF_ERROR(def_->Blame(Connect(arguments, std::move(attrs))));
    return graph_.AddNode(std::move(def_), std::move(inputs_), std::move(controls_));
  }

 private:
  Status Connect(Arguments arguments, Attrs attrs) {
    if (scope_.builder->closed()) {
      return FailedPrecondition(
          "the Scope of a function, branch or loop was used after that returned");
    }
    for (const Operation& dependency : scope_.control_dependencies) {
      if (GraphAccess::IsEager(dependency)) continue;
      controls_.push_back(GraphAccess::NodeOf(dependency));
      if (controls_.back()->graph == &graph_) continue;
      return InvalidArgument("the control dependency '", dependency.name(),
                             "' belongs to another graph, or to the outside of this loop");
    }
    RUNNEL_ASSIGN_OR_RETURN(def_->attrs, BindAttrs(*def_->op, arguments, std::move(attrs)));
    for (size_t i = 0; i < arguments.size(); ++i) {
      const ArgDef& arg = def_->op->inputs[i];
      for (int position = 0; position < std::ssize(arguments[i]); ++position) {
        const StatusOr<Endpoint> value =
            Resolve(arguments[i][position], arg.TypeAt(def_->attrs, position), arg.name);
        if (!value.ok()) return value.status().WithContext("input '" + arg.name + "'");
        inputs_.push_back(*value);
      }
    }
    return OkStatus();
  }

  std::string HelperName(std::string_view role) const {
    return scope_.root_state->UniqueNodeName(absl::StrCat(def_->name, "/", role));
  }

  StatusOr<Endpoint> Resolve(const Input& input, DType wanted, std::string_view role) {
    if (const Literal* literal = input.literal()) {
      RUNNEL_ASSIGN_OR_RETURN(const Tensor value, literal->ToTensor(wanted));
      return graph_.AddConstant(HelperName(role), value);
    }
    RUNNEL_ASSIGN_OR_RETURN(const Output imported, scope_.Import(input.output()));
    const Endpoint value = GraphAccess::EndpointOf(imported);
    if (!input.is_variable() || wanted == DType::kResource) return value;
    RUNNEL_ASSIGN_OR_RETURN(const OpDef* read_op, FindOp("ReadVariableOp"));
    const NodeDef read = {
        HelperName("read"), read_op, {{"dtype", value.info().handle.dtype}}, def_->location};
    RUNNEL_ASSIGN_OR_RETURN(const Node* node,
                            graph_.AddNode(std::make_shared<NodeDef>(read), {value}, controls_));
    return Endpoint{node};
  }

  const ScopeState& scope_;
  Graph& graph_;
  std::shared_ptr<NodeDef> def_ = std::make_shared<NodeDef>();
  std::vector<Endpoint> inputs_;
  std::vector<const Node*> controls_;
};

Operation AddHere(const ScopeState& scope, std::string_view type, Arguments arguments,
                  Attrs&& attrs, Location location) {
  if (scope.builder->eager() != nullptr)
    return RunEagerly(scope, type, arguments, std::move(attrs), location);
  const StatusOr<const OpDef*> op = FindOpOrLoadPlugins(type);
  if (!op.ok()) return FailWith(scope, AtLocation(location, op.status()));
  const StatusOr<const Node*> node =
      NodeAdder(scope, **op, location).Add(arguments, std::move(attrs));
  if (!node.ok()) return FailWith(scope, node.status());
  return GraphAccess::Wrap(scope.builder->graph(), *node);
}

// Whether an op that is given a root Scope during a trace would be wrong to run only once.
bool BelongsInTrace(const ScopeState& root, std::string_view type, Arguments arguments) {
  for (const std::span<const Input> list : arguments) {
    for (const Input& input : list) {
      if (input.literal() != nullptr || !input.output().ok()) continue;
      const Graph* const graph = GraphAccess::NodeOf(input.output())->graph;
      const bool is_traced = graph != nullptr && graph != root.builder->graph().get();
      if (is_traced || input.output().dtype() == DType::kResource) return true;
    }
  }
  const StatusOr<const OpDef*> op = FindOp(type);
  return op.ok() && (*op)->Has(OpTrait::kStateful);
}

// Tables live in the root, as variables do, where each has a name of its own and can be saved.
Operation AddResource(const ScopeState& scope, const OpDef& op, const Attrs& attrs,
                      Location location) {
  const std::string name = scope.prefix + (scope.op_name.empty() ? op.name : scope.op_name);
  const auto create = [&](ScopeState root, const std::optional<StateKey>& key) {
    root.op_name = name;
    root.prefix.clear();
    Operation made = AddHere(root, op.name, {}, Attrs(attrs), location);
    if (!made.ok() || root.builder->eager() == nullptr ||
        !IsCheckpointed(*GraphAccess::NodeOf(made)))
      return made;
    const std::string& shared = made.attrs().Get<std::string>("shared_name");
    if (!shared.empty() && root.root_state->eager_resources().Has(shared)) return made;
    const std::string own_name = shared.empty() ? root.root_state->UniqueNodeName(name) : shared;
    const Status restored =
        RestoreWaiting(*root.builder, made.output(0), key.value_or(StateKey{.name = own_name}),
                       own_name, IsMutableTable(*GraphAccess::NodeOf(made)));
    if (!restored.ok()) return FailWith(scope, AtLocation(location, restored));
    root.root_state->AddEagerResource(own_name, made.output(0));
    if (key) root.root_state->job_state().Hold(*key, made.output(0));
    return made;
  };
  if (scope.builder->parent() == nullptr) return create(scope, std::nullopt);
  if (!MakesTable(op)) return AddHere(scope, op.name, {}, Attrs(attrs), location);
  if (scope.function_variables == nullptr)
    return create(ScopeState::Of(scope.Root()), std::nullopt);
  return scope.function_variables->FindOrCreateTable(scope, name, create);
}

Operation AddWhereItBelongs(const ScopeState& scope, std::string_view type, Arguments arguments,
                            Attrs&& attrs, Location location) {
  if (UseRecording::IsActive()) {
    for (const std::span<const Input> list : arguments) {
      for (const Input& input : list) UseRecording::Note(input.output());
    }
  }
  const ScopeState* const trace = UsingScope::TraceInside(*scope.builder);
  if (trace != nullptr && BelongsInTrace(scope, type, arguments)) {
    ScopeState inside = *trace;
    // Those outside the trace cannot be waited for in it.
    std::ranges::copy_if(scope.control_dependencies,
                         std::back_inserter(inside.control_dependencies),
                         [&](const Operation& each) { return BuilderOf(each) != scope.builder; });
    return AddHere(inside, type, arguments, std::move(attrs), location);
  }
  if (arguments.empty() && !scope.name_is_claimed) {
    const StatusOr<const OpDef*> op = FindOp(type);
    if (op.ok() && (*op)->FindAttr("shared_name")) return AddResource(scope, **op, attrs, location);
  }
  return AddHere(scope, type, arguments, std::move(attrs), location);
}

}  // namespace

Operation AddLike(const ScopeState& scope, const OpDef& op, std::span<const Output> inputs,
                  Attrs attrs) {
  const std::vector<Input> flat(inputs.begin(), inputs.end());
  std::vector<std::span<const Input>> arguments;
  std::span<const Input> rest = flat;
  for (const ArgDef& arg : op.inputs) {
    RUNNEL_DCHECK(arg.Size(attrs) <= std::ssize(rest));
    arguments.push_back(rest.first(arg.Size(attrs)));
    rest = rest.subspan(arguments.back().size());
  }
  return AddOp(scope, op.name, arguments, std::move(attrs), scope.location);
}

std::vector<Output> OutputsOf(const Operation& operation, size_t expected) {
  std::vector<Output> outputs(operation.ok() ? operation.num_outputs() : expected);
  for (int i = 0; i < std::ssize(outputs); ++i) outputs[i] = operation.output(i);
  return outputs;
}

Operation AddOp(const ScopeState& scope, std::string_view type, Arguments arguments, Attrs attrs,
                Location location) {
  const ForkGuard fork_guard;
  if (const Status entered = fork_guard.status(); !entered.ok()) return FailWith(scope, entered);
  const auto add = [&](const ScopeState& checked) {
    return AddWhereItBelongs(checked, type, arguments, std::move(attrs), location);
  };
  return MayMixRows(type) ? AddKeepingRows(scope, arguments, location, add) : add(scope);
}

}  // namespace runnel::internal
