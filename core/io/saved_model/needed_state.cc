#include "runnel/core/io/saved_model/needed_state.h"

#include <algorithm>

#include <absl/strings/str_cat.h>

#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/io/graph_def/graph_reader.h"
#include "runnel/core/io/graph_def/source_ops.h"

namespace runnel {
namespace {

using Nodes = std::vector<SourceNode>;

// Marks all that `pending` leads to, and that is not marked yet. `next` gives where a node leads.
template <typename Next>
void Mark(std::vector<int> pending, std::vector<bool>& marks, const Next& next) {
  while (!pending.empty()) {
    const int id = pending.back();
    pending.pop_back();
    if (marks[id]) continue;
    marks[id] = true;
    std::ranges::copy(next(id), std::back_inserter(pending));
  }
}

// Calls `visit` with each node of the functions that a node calls, but for those in `seen`.
template <typename Visit>
void VisitCalled(const SourceModule& module, const SourceNode& caller, std::set<std::string>& seen,
                 const Visit& visit) {
  for (std::vector pending = {&caller}; !pending.empty();) {
    const SourceNode& node = *pending.back();
    pending.pop_back();
    if (&node != &caller) visit(node);
    for (const auto& [attr, names] : node.functions) {
      for (const std::string& name : names) {
        if (!seen.insert(name).second) continue;
        for (const SourceNode& inner : module.library.at(name).nodes) pending.push_back(&inner);
      }
    }
  }
}

// TensorFlow 2 restores everything in one call. That becomes a NoOp after the function's nodes.
void InlineCall(SourceModule& module, int call) {
  const std::optional<InlinedCall> inlined = AddCalledNodes(module, call);
  if (!inlined) return;
  Nodes& nodes = module.main.nodes;
  SourceNode done = {.name = nodes[call].name, .op = "NoOp", .position = nodes[call].position};
  for (int id = inlined->first; id < std::ssize(nodes); ++id) {
    SourceNode& node = nodes[id];
    node.name = absl::StrCat(done.name, "/", node.name);
    // Waiting for a RestoreV2, or for what hands its values on, would keep them all.
    const bool is_awaited = node.op != kRemovedOp && !IsConstOp(node.op) &&
                            !IsIdentityOp(node.op) && !IsRestoreOp(node.op);
    if (is_awaited) done.controls.push_back(id);
  }
  nodes[call] = std::move(done);
}

// Marks the nodes that only serve resources which the wanted ones never come to use. A resource is
// needed if a needed node uses it, and then so is all that depends on its handle.
std::vector<bool> FindNeedless(const SourceModule& module, const std::vector<int>& wanted) {
  const Nodes& nodes = module.main.nodes;
  std::vector<std::vector<int>> users(nodes.size());
  std::map<std::string, std::vector<int>> handles;
  for (int id = 0; id < std::ssize(nodes); ++id) {
    for (const SourceEdge input : nodes[id].inputs) users[input.node].push_back(id);
    if (!nodes[id].resource.empty()) handles[nodes[id].resource].push_back(id);
  }
  std::vector<bool> is_needed(nodes.size());
  std::vector<bool> depends_on_needed(nodes.size());
  std::set<std::string> functions;
  Mark(wanted, is_needed, [&](int id) {
    std::vector<int> next = EarlierNodes(nodes[id]);
    const auto need_resource = [&](const SourceNode& node) {
      auto named = handles.extract(node.resource);
      if (!named) return;
      Mark(named.mapped(), depends_on_needed, [&](int each) -> const std::vector<int>& {
        next.push_back(each);
        return users[each];
      });
    };
    need_resource(nodes[id]);
    VisitCalled(module, nodes[id], functions, need_resource);
    return next;
  });

  std::vector<bool> is_needless(nodes.size());
  for (const auto& [name, ids] : handles)
    Mark(ids, is_needless, [&](int id) -> const std::vector<int>& { return users[id]; });
  for (size_t id = 0; id < nodes.size(); ++id) is_needless[id] = is_needless[id] && !is_needed[id];
  return is_needless;
}

// Null unless the input is a constant vector of that many strings.
const Tensor* StringsAt(const Nodes& nodes, SourceEdge input, size_t count) {
  const SourceNode& node = nodes[input.node];
  const AttrValue* const value = IsConstOp(node.op) ? node.attrs.Find("value") : nullptr;
  const Tensor* const tensor = value != nullptr ? value->As<Tensor>() : nullptr;
  return tensor != nullptr && tensor->dtype() == DType::kString &&
                 tensor->shape() == Shape({static_cast<int64_t>(count)})
             ? tensor
             : nullptr;
}

// Has a RestoreV2 read only the entries of `uses`, which are all the edges that come from it.
void NarrowRestore(SourceFunction& function, int id, const std::vector<SourceEdge*>& uses,
                   std::vector<SourceNode>& added) {
  SourceNode& node = function.nodes[id];
  if (node.inputs.size() != 3 || node.attrs.Find("dtypes") == nullptr) return;
  const std::vector<DType> all_dtypes = node.attrs.Get<std::vector<DType>>("dtypes");
  const std::array lists = {StringsAt(function.nodes, node.inputs[1], all_dtypes.size()),
                            StringsAt(function.nodes, node.inputs[2], all_dtypes.size())};
  std::map<int, int> places;
  for (const SourceEdge* use : uses) places[use->index] = 0;
  if (lists[0] == nullptr || lists[1] == nullptr || places.size() == all_dtypes.size() ||
      places.rbegin()->first >= std::ssize(all_dtypes))
    return;

  std::vector<DType> dtypes;
  for (auto& [index, place] : places) {
    place = static_cast<int>(dtypes.size());
    dtypes.push_back(all_dtypes[index]);
  }
  for (SourceEdge* use : uses) use->index = places[use->index];
  node.attrs.Set("dtypes", dtypes);
  if (std::ranges::all_of(dtypes, IsValid)) node.unsupported.clear();
  for (int list = 0; list < 2; ++list) {
    std::vector<std::string> kept;
    kept.reserve(places.size());
    for (const auto& [index, place] : places)
      kept.push_back((*lists.at(list)->values<std::string>())[index]);
    node.inputs[list + 1] = {static_cast<int>(function.nodes.size() + added.size()), 0};
    added.push_back(
        {.name = absl::StrCat(node.name, "/_needed_", list),
         .op = "Const",
         .attrs = {{"value", *Tensor::FromValues<std::string>({std::ssize(kept)}, kept)},
                   {"dtype", DType::kString}}});
  }
}

void NarrowRestores(SourceFunction& function, const std::vector<int>& wanted) {
  std::map<int, std::vector<SourceEdge*>> uses;
  for (SourceNode& node : function.nodes) {
    for (SourceEdge& input : node.inputs) {
      if (IsRestoreOp(function.nodes[input.node].op)) uses[input.node].push_back(&input);
    }
  }
  for (const int id : wanted) uses.erase(id);
  std::vector<SourceNode> added;
  for (const auto& [id, edges] : uses) NarrowRestore(function, id, edges, added);
  for (SourceNode& node : added) function.Add(std::move(node));
}

}  // namespace

std::vector<int> EarlierNodes(const SourceNode& node) {
  std::vector<int> earlier = node.controls;
  for (const SourceEdge input : node.inputs) earlier.push_back(input.node);
  return earlier;
}

std::optional<InlinedCall> AddCalledNodes(SourceModule& module, int call) {
  const SourceNode caller = module.main.nodes[call];
  const StatusOr<const OpDef*> op = FindOp(caller.op);
  if (!op.ok() || !(*op)->Has(OpTrait::kCall) || !caller.functions.contains("f"))
    return std::nullopt;
  const SourceFunction& function = module.library.at(caller.functions.at("f").at(0));
  if (function.arguments.size() != caller.inputs.size()) return std::nullopt;
  InlinedCall inlined = {static_cast<int>(module.main.nodes.size())};
  std::map<int, SourceEdge> given;
  for (size_t i = 0; i < caller.inputs.size(); ++i) given[function.arguments[i]] = caller.inputs[i];
  const auto moved = [&](SourceEdge edge) {
    return given.contains(edge.node) ? given[edge.node]
                                     : SourceEdge{inlined.first + edge.node, edge.index};
  };
  for (SourceNode node : function.nodes) {
    node.position = caller.position;
    for (SourceEdge& input : node.inputs) input = moved(input);
    for (int& control : node.controls) control = moved({control}).node;
    node.controls.insert(node.controls.end(), caller.controls.begin(), caller.controls.end());
    if (node.op == kArgumentOp) node.op = kRemovedOp;
    module.main.Add(std::move(node));
  }
  for (const SourceEdge result : function.results) inlined.results.push_back(moved(result));
  for (const int target : function.targets) inlined.targets.push_back(moved({target}).node);
  return inlined;
}

void RemoveAllBut(SourceModule& module, const std::vector<int>& roots) {
  Nodes& nodes = module.main.nodes;
  std::vector<bool> is_kept(nodes.size());
  Mark(roots, is_kept, [&](int id) { return EarlierNodes(nodes[id]); });
  std::set<std::string> called;
  for (size_t id = 0; id < nodes.size(); ++id) {
    if (!is_kept[id]) nodes[id] = {.name = nodes[id].name, .op = std::string(kRemovedOp)};
    VisitCalled(module, nodes[id], called, [](const SourceNode&) {});
  }
  std::erase_if(module.library, [&](const auto& each) { return !called.contains(each.first); });
}

void KeepNeededState(SourceModule& module, const std::vector<std::string>& wanted,
                     const std::string& restore_op, const std::string& init_op) {
  Nodes& nodes = module.main.nodes;
  std::map<std::string, int, std::less<>> ids;
  for (int id = 0; id < std::ssize(nodes); ++id) ids.emplace(nodes[id].name, id);
  const auto find = [&](const std::vector<std::string>& names) {
    std::vector<int> found;
    for (const std::string& name : names) {
      if (const auto id = ids.find(SplitValueName(name).first); id != ids.end() && !name.empty())
        found.push_back(id->second);
    }
    return found;
  };
  for (const int id : find({restore_op})) InlineCall(module, id);

  const std::vector<int> wanted_ids = find(wanted);
  const std::vector<bool> is_needless = FindNeedless(module, wanted_ids);
  for (SourceNode& node : nodes)
    std::erase_if(node.controls, [&](int control) { return is_needless[control]; });
  std::vector<int> roots = wanted_ids;
  for (const int id : find({restore_op, init_op})) {
    if (is_needless[id])
      nodes[id] = {.name = nodes[id].name, .op = "NoOp", .controls = nodes[id].controls};
    roots.push_back(id);
  }
  RemoveAllBut(module, roots);
  NarrowRestores(module.main, wanted_ids);
  RemoveAllBut(module, roots);
}

}  // namespace runnel
