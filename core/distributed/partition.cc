#include "runnel/core/distributed/partition.h"

#include <algorithm>
#include <deque>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_join.h>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/graph/function_shapes.h"
#include "runnel/core/graph/intermediates.h"
#include "runnel/core/runtime/resource_manager.h"

namespace runnel::cluster {
namespace {

bool IsHandle(Endpoint value) { return value.info().dtype == DType::kResource; }
// Whether it points into the memory of its task, as handles and lists do, so that its users must
// run there.
bool IsBound(Endpoint value) { return !CanCrossNetwork(value.info().dtype); }

bool IsKnown(const Node& node) {
  return node.num_outputs() > 0 && std::ranges::all_of(node.outputs, [](const ValueInfo& output) {
           return output.constant.has_value() && CanCrossNetwork(output.dtype);
         });
}

// Whether it is on no task, and is copied to each that uses it: a feed, a constant, or what starts
// a list.
bool IsReplicated(const Node& node) {
  if (node.effects.any() || !node.control_inputs.empty()) return false;
  const bool starts_list = node.num_outputs() == 1 && node.outputs[0].dtype == DType::kVariant &&
                           std::ranges::none_of(node.inputs, IsBound);
  return node.is_argument() || IsKnown(node) || starts_list;
}

bool HandsOnHandle(const Node& node, int index) {
  return IsLoop(node) && IsHandle({&node, index}) && HandsOn(*BranchesOf(node)[0], index);
}

// Looks through what only passes a handle on.
Endpoint Origin(Endpoint value) {
  while (IsHandle(value)) {
    const Node& node = *value.node;
    if (HandsOnHandle(node, value.index)) {
      value = node.inputs[value.index];
    } else if (node.Is(OpRole::kIdentity)) {
      value = node.inputs[0];
    } else {
      break;
    }
  }
  return value;
}

bool IsVariable(Endpoint value) { return Origin(value).node->Is(OpRole::kVariableHandle); }

// A loop or a branch that only reads its variables can as well read copies of them.
bool MayReadCopies(const Node& node) {
  return node.effects.calls_functions && !node.effects.writes_resources &&
         std::ranges::all_of(OutputsOf(node), [&](Endpoint output) {
           return !IsHandle(output) || HandsOnHandle(node, output.index);
         });
}

// Whether it takes a part of a variable's value, which is then all that has to travel.
bool PicksFromVariable(const Node& node) {
  return node.op().algebra.is_subscript && node.inputs[0].node->Is(OpRole::kVariableRead);
}

// Goes through the nodes in order, and copies each to the graph of its task. An edge between two
// tasks becomes a _Send and a _Recv, made when the value is first needed there:
//
//   ps: w = Read(v)     worker: y = MatMul(x, w)
//
//   ps: w = Read(v); _Send(w)     worker: w = _Recv(); y = MatMul(x, w)
class Partitioner {
 public:
  Partitioner(const FunctionBody& function, std::string home, const std::set<std::string>& tasks)
      : function_(function), home_(std::move(home)), known_tasks_(tasks) {}

  // Failures are thrown as StatusError.
  Partition Run() && {
    for (const Node* node : function_.graph->nodes()) {
      if (!IsReplicated(*node)) Place(*node, TaskNamed(ChooseTask(*node).value()));
    }
    for (size_t i = 0; i < function_.results.size(); ++i) {
      Task& task = OwnerOrHome(*function_.results[i].node);
      task.part.function.results.push_back(ValueOn(task, function_.results[i]));
      task.part.results.push_back(i);
    }
    for (const Node* target : function_.targets) {
      Task& task = OwnerOrHome(*target);
      task.part.function.targets.push_back(NodeOn(task, *target));
    }
    for (Task& task : tasks_) partition_.parts.push_back(std::move(task.part));
    return std::move(partition_);
  }

 private:
  struct Task {
    size_t number;
    std::shared_ptr<Graph> graph;
    Part part;
    // What stands here for the values and the nodes of the whole function.
    absl::flat_hash_map<Endpoint, Endpoint> values = {};
    absl::flat_hash_map<const Node*, const Node*> nodes = {};
  };

  Task& TaskNamed(const std::string& name) {
    const auto [known, is_new] = numbers_.try_emplace(name, tasks_.size());
    if (is_new) {
      const auto graph = std::make_shared<Graph>();
      tasks_.push_back({tasks_.size(), graph, {name, {graph, {}, {}, {}}}});
    }
    return tasks_[known->second];
  }

  Task* Owner(const Node& node) const {
    const auto found = owners_.find(&node);
    return found == owners_.end() ? nullptr : found->second;
  }

  Task& OwnerOrHome(const Node& node) { return Owner(node) ? *Owner(node) : TaskNamed(home_); }

  // The tasks of the handles and lists among the inputs.
  std::set<std::string> Ties(const Node& node, bool counts_variables) const {
    std::set<std::string> ties;
    for (const Endpoint input : node.inputs) {
      if (!IsBound(input) || (!counts_variables && IsVariable(input))) continue;
      if (const Task* owner = Owner(*Origin(input).node)) ties.insert(owner->part.task);
    }
    return ties;
  }

  StatusOr<std::string> ChooseTask(const Node& node) const {
    const NodeDef& def = *node.def;
    if (node.Is(OpRole::kTransfer))
      return def.Blame(Unimplemented("a session on a cluster sends and receives by itself"));
    std::set<std::string> ties = Ties(node, /*counts_variables=*/true);
    // A loop is work for a worker. A branch stays if it can, since it may guard a read.
    if (MayReadCopies(node) && (IsLoop(node) || ties.size() > 1))
      ties = Ties(node, /*counts_variables=*/false);
    if (ties.size() == 1) return *ties.begin();
    if (ties.size() > 1) {
      return def.Blame(InvalidArgument("it uses variables, tables or lists of ",
                                       absl::StrJoin(ties, " and "),
                                       " at once; put them on one task with Scope::WithDevice"));
    }
    const AttrValue* container = def.attrs.Find("container");
    if (container && *container->As<std::string>() == kLocalContainer) return home_;
    if (known_tasks_.contains(def.device)) return def.device;
    if (!def.device.empty()) {
      return def.Blame(InvalidArgument("it asks for ", def.device, ", but the cluster has ",
                                       absl::StrJoin(known_tasks_, ", ")));
    }
    if (PicksFromVariable(node)) return Owner(*node.inputs[0].node)->part.task;
    const bool only_waits = node.Is(OpRole::kNoOp) && !node.control_inputs.empty();
    const Task* awaited = only_waits ? Owner(*node.control_inputs.back()) : nullptr;
    return awaited != nullptr ? awaited->part.task : home_;
  }

  static const Node* Add(Task& task, const std::string& name, const char* op_name, Attrs attrs,
                         std::vector<Endpoint> inputs, std::vector<const Node*> controls = {}) {
    const OpDef* const op = *FindOp(op_name);
    const auto def = std::make_shared<NodeDef>(name, op, *op->CompleteAttrs(std::move(attrs)));
    return *task.graph->AddNode(def, std::move(inputs), std::move(controls));
  }

  Endpoint Transfer(Task& from, Endpoint value, Task& to, std::vector<const Node*> controls = {}) {
    const std::string key = absl::StrCat(partition_.receivers.size());
    partition_.receivers[key] = to.number;
    const ValueInfo& info = value.info();
    Add(from, value.name() + "/send", "_Send", {{"tensor_name", key}, {"T", info.dtype}}, {value},
        std::move(controls));
    return {Add(to, value.name() + "/receive", "_Recv",
                {{"tensor_name", key}, {"tensor_type", info.dtype}, {"shape", info.shape}}, {})};
  }

  // One message from each other task says that all that is awaited there has run.
  std::vector<const Node*> Await(Task& task, const std::vector<const Node*>& awaited) {
    std::vector<const Node*> controls;
    std::map<size_t, std::vector<const Node*>> elsewhere;
    for (const Node* node : awaited) {
      if (IsReplicated(*node) || task.nodes.contains(node)) {
        controls.push_back(NodeOn(task, *node));
      } else {
        elsewhere[Owner(*node)->number].push_back(node);
      }
    }
    for (const auto& [number, nodes] : elsewhere) {
      Task& from = tasks_[number];
      const Endpoint signal = from.graph->AddConstant("signal", Tensor::Scalar(true));
      controls.push_back(Transfer(from, signal, task, Await(from, nodes)).node);
      for (const Node* node : nodes) task.nodes[node] = controls.back();
    }
    return controls;
  }

  // A variable of the session's own on `task`, with the value that the other has at this point.
  Endpoint CopyOfVariable(Task& task, Endpoint handle, const std::vector<const Node*>& awaited) {
    RUNNEL_DCHECK(Owner(*handle.node) != nullptr && Owner(*handle.node) != &task);
    Task& owner = *Owner(*handle.node);
    const HandleType& type = handle.info().handle;
    const std::string name = absl::StrCat(handle.name(), "/copy_of_", owner.part.task);
    const Node* read =
        Add(owner, handle.name() + "/read", "ReadVariableOp", {{"dtype", type.dtype}},
            {ValueOn(owner, handle)}, Await(owner, awaited));
    const Node* copy =
        Add(task, name, "VarHandleOp", {{"dtype", type.dtype}, {"shape", type.shape}}, {});
    Add(task, name + "/assign", "AssignVariableOp", {{"dtype", type.dtype}},
        {{copy}, Transfer(owner, {read}, task)});
    return {copy};
  }

  void Place(const Node& node, Task& task) {
    std::vector<const Node*> awaited = node.control_inputs;
    for (const Endpoint input : node.inputs) {
      if (Origin(input) != input) awaited.push_back(input.node);
    }
    std::vector<Endpoint> inputs;
    for (const Endpoint given : node.inputs) {
      const Endpoint input = Origin(given);
      const bool is_foreign = IsHandle(input) && Owner(*input.node) != &task;
      inputs.push_back(is_foreign ? CopyOfVariable(task, input, awaited) : ValueOn(task, input));
    }
    const Node* copy = task.graph->AddCopy(node, std::move(inputs), Await(task, awaited));
    task.nodes[&node] = copy;
    for (const Endpoint output : OutputsOf(node)) task.values[output] = {copy, output.index};
    if (!IsReplicated(node)) owners_[&node] = &task;
  }

  void Replicate(const Node& node, Task& task) {
    if (node.is_argument()) {
      const Endpoint argument = task.graph->AddArgument(node.name(), node.outputs[0]);
      task.part.function.arguments.push_back(argument);
      task.part.arguments.push_back(std::ranges::find(function_.arguments, Endpoint{&node}) -
                                    function_.arguments.begin());
      task.values[Endpoint{&node}] = argument;
    } else if (IsKnown(node)) {
      for (const Endpoint output : OutputsOf(node))
        task.values[output] = task.graph->AddConstant(output.name(), output.info().constant);
    } else {
      Place(node, task);
    }
    task.nodes[&node] = task.values.at(Endpoint{&node}).node;
  }

  // For a node that is replicated, or that the task has or has awaited.
  const Node* NodeOn(Task& task, const Node& node) {
    if (!task.nodes.contains(&node)) Replicate(node, task);
    return task.nodes.at(&node);
  }

  Endpoint ValueOn(Task& task, Endpoint value) {
    if (IsReplicated(*value.node)) NodeOn(task, *value.node);
    if (!task.values.contains(value)) {
      RUNNEL_DCHECK(Owner(*value.node) != nullptr);
      Task& owner = *Owner(*value.node);
      task.values[value] = Transfer(owner, owner.values.at(value), task);
    }
    return task.values.at(value);
  }

  const FunctionBody& function_;
  const std::string home_;
  const std::set<std::string>& known_tasks_;
  std::deque<Task> tasks_;
  std::map<std::string, size_t> numbers_;
  absl::flat_hash_map<const Node*, Task*> owners_;
  Partition partition_;
};

}  // namespace

bool CanCrossNetwork(DType dtype) { return IsTriviallyCopyable(dtype) || dtype == DType::kString; }

StatusOr<Partition> PartitionFunction(const FunctionBody& function, const std::string& home,
                                      const std::set<std::string>& tasks) {
  for (const auto* values : {&function.arguments, &function.results}) {
    const auto bound = std::ranges::find_if(*values, IsBound);
    if (bound == values->end()) continue;
    return InvalidArgument("'", bound->name(), "' is a ", bound->info().dtype,
                           ", which a session on a server can neither feed nor fetch");
  }
  return CatchExceptions(
      [&]() -> StatusOr<Partition> { return Partitioner(function, home, tasks).Run(); });
}

}  // namespace runnel::cluster
