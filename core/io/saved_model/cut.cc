#include "runnel/core/io/saved_model/cut.h"

#include <algorithm>
#include <optional>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/graph_def/graph_reader.h"
#include "runnel/core/io/graph_def/source_ops.h"
#include "runnel/core/io/saved_model/needed_state.h"

namespace runnel {
namespace {

using Names = std::map<std::string, std::string>;

// Whether it is `stem` with a number after it, as "dense_1".
bool IsNumbered(std::string_view name, std::string_view stem) {
  return absl::ConsumePrefix(&name, stem) && absl::ConsumePrefix(&name, "_") && !name.empty() &&
         std::ranges::all_of(name, absl::ascii_isdigit);
}

std::string_view Parent(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string_view LastPart(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// As TensorFlow names the call of a tf.function.
bool IsCallName(std::string_view part) { return absl::StrContains(part, "PartitionedCall"); }

// Whether the node is in a name scope, other than those of the calls that were inlined.
bool IsInLayer(std::string_view node) {
  const std::vector<std::string_view> scopes = absl::StrSplit(Parent(node), '/', absl::SkipEmpty());
  return !std::ranges::all_of(scopes, IsCallName);
}

std::string Listed(std::vector<std::string> names) {
  constexpr size_t kMaxListed = 40;
  if (names.size() > kMaxListed) {
    names.erase(names.begin() + kMaxListed / 2, names.end() - kMaxListed / 2);
    names.insert(names.begin() + kMaxListed / 2, "...");
  }
  return names.empty() ? "none" : absl::StrJoin(names, ", ");
}

// The main graph, in which the nodes of the signature's functions can be found by name.
class OpenedGraph {
 public:
  OpenedGraph(SourceModule& module, const StoredSignature& signature)
      : module_(module), nodes_(module.main.nodes), signature_(signature) {
    for (int id = 0; id < std::ssize(nodes_); ++id) ids_.emplace(nodes_[id].name, id);
  }

  // A call becomes an IdentityN of its results, and a NoOp takes its place as a control input.
  Status InlineCalls() {
    std::vector<int> pending;
    for (const auto& [key, output] : signature_.outputs) {
      if (const std::optional<int> id = IdOf(output.name)) pending.push_back(*id);
    }
    while (!pending.empty()) {
      const int id = pending.back();
      pending.pop_back();
      if (!reached_.insert(id).second) continue;
      RUNNEL_RETURN_IF_ERROR((ExpandedSize{std::ssize(nodes_), depths_[id]}.Check()));
      if (const std::optional<int> done = Inline(id)) {
        effects_[id] = *done;
        pending.push_back(*done);
      }
      std::ranges::copy(EarlierNodes(nodes_[id]), std::back_inserter(pending));
    }
    for (SourceNode& node : nodes_) {
      for (int& control : node.controls)
        control = effects_.contains(control) ? effects_[control] : control;
      for (SourceEdge& input : node.inputs) input = InsideCall(input);
    }
    return OkStatus();
  }

  // Keras 3 exports the ops of its layer "dense" as "dense_1/...", and those of "dense_1" as
  // "dense_1_2/...". The names of the variables tell whether that has been done.
  void DetectNumbering(const Names& variable_names) {
    for (const int id : reached_) {
      if (nodes_[id].inputs.empty()) continue;
      const auto variable = variable_names.find(nodes_[nodes_[id].inputs[0].node].name);
      if (variable == variable_names.end()) continue;
      const std::string_view layer = LastPart(Parent(variable->second));
      for (const std::string_view part : absl::StrSplit(Parent(nodes_[id].name), '/'))
        numbers_layers_ |= IsNumbered(part, layer);
    }
  }

  // The value that a key of the signature, a layer or a tensor stands for.
  StatusOr<SignatureEntry> Find(const std::string& name) const {
    if (signature_.inputs.contains(name)) return signature_.inputs.at(name);
    SignatureEntry entry =
        signature_.outputs.contains(name) ? signature_.outputs.at(name) : SignatureEntry{name};
    if (const std::optional<int> id = IdOf(entry.name); id && reached_.contains(*id)) {
      const auto [node, index] = InsideCall({*id, SplitValueName(entry.name).second});
      entry.name = absl::StrCat(nodes_[node].name, ":", index);
      return entry;
    }
    std::vector<std::string> scopes = ScopesCalled(name, numbers_layers_);
    if (scopes.empty()) scopes = ScopesCalled(name, !numbers_layers_);
    if (scopes.empty()) {
      return NotFound("it has no layer or tensor named '", name,
                      "'; a layer that changes nothing, as dropout, is not in the file; the layers "
                      "are: ",
                      Listed(Layers()));
    }
    if (scopes.size() > 1)
      return InvalidArgument("'", name, "' may be any of these, so name one: ", Listed(scopes));
    const std::vector<std::string> results = ResultsOf(scopes[0] + "/");
    if (results.size() == 1) return SignatureEntry{results[0]};
    return InvalidArgument("'", name, "' gives several tensors, so name one: ", Listed(results));
  }

  std::optional<int> IdOf(const std::string& value) const {
    const auto found = ids_.find(SplitValueName(value).first);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  // A result of an inlined call, without the IdentityN that would keep its other results too.
  SourceEdge InsideCall(SourceEdge value) const {
    const std::vector<SourceEdge>& results = nodes_[value.node].inputs;
    const bool is_result =
        effects_.contains(value.node) && value.index >= 0 && value.index < std::ssize(results);
    return is_result ? results[value.index] : value;
  }

  // Its own name where that is free, so that it is the one that TensorFlow shows. But what a
  // layer calls stays in that layer's name scope.
  std::string ClaimName(const std::string& caller, const std::string& own, int id) {
    if (!IsInLayer(caller) && ids_.emplace(own, id).second) return own;
    std::string name = absl::StrCat(caller, "/", own);
    while (!ids_.emplace(name, id).second) absl::StrAppend(&name, "_", id);
    return name;
  }

  // Returns the node that stands for the call's effects, if it was one.
  std::optional<int> Inline(int call) {
    const SourceNode caller = nodes_[call];
    if (!caller.lost_gradient.empty() || !caller.unsupported.empty()) return std::nullopt;
    const std::optional<InlinedCall> inlined = AddCalledNodes(module_, call);
    if (!inlined) return std::nullopt;
    // A result waits for every read in the function, and so would keep all the variables.
    for (const SourceEdge result : inlined->results) {
      if (result.node >= inlined->first && IsIdentityOp(nodes_[result.node].op))
        nodes_[result.node].controls.clear();
    }
    nodes_[call] = {.name = caller.name,
                    .op = "IdentityN",
                    .inputs = inlined->results,
                    .position = caller.position};
    const int done = module_.main.Add({.name = "PartitionedCall_done",
                                       .op = "NoOp",
                                       .controls = inlined->targets,
                                       .position = caller.position});
    const int depth = depths_[call] + 1;
    for (int id = inlined->first; id <= done; ++id) {
      nodes_[id].name = ClaimName(caller.name, nodes_[id].name, id);
      depths_[id] = depth;
    }
    return done;
  }

  // The name scopes that end in `name`, or in that with a number.
  std::vector<std::string> ScopesCalled(const std::string& name, bool is_numbered) const {
    std::set<std::string> scopes;
    for (const int id : reached_) {
      if (!nodes_[id].resource.empty()) continue;
      for (std::string_view scope = Parent(nodes_[id].name); !scope.empty();
           scope = Parent(scope)) {
        const bool matches = is_numbered ? IsNumbered(LastPart(scope), name)
                                         : scope == name || LastPart(scope) == name;
        if (matches) scopes.emplace(scope);
      }
    }
    return {scopes.begin(), scopes.end()};
  }

  // The values that are computed in a name scope and used outside it.
  std::vector<std::string> ResultsOf(const std::string& prefix) const {
    std::set<std::string> results;
    for (const int id : reached_) {
      if (nodes_[id].name.starts_with(prefix)) continue;
      for (const auto [node, index] : nodes_[id].inputs) {
        if (nodes_[node].name.starts_with(prefix) && nodes_[node].resource.empty())
          results.insert(absl::StrCat(nodes_[node].name, ":", index));
      }
    }
    for (const auto& [key, output] : signature_.outputs) {
      const auto [node, index] = SplitValueName(output.name);
      if (node.starts_with(prefix)) results.insert(absl::StrCat(node, ":", index));
    }
    return {results.begin(), results.end()};
  }

  // The name scopes just inside the model's own, in the order of the file.
  std::vector<std::string> Layers() const {
    std::vector<std::string> layers;
    std::set<std::string_view> seen;
    for (const int id : reached_) {
      const std::vector<std::string_view> parts = absl::StrSplit(nodes_[id].name, '/');
      if (parts.size() < 3 || nodes_[id].inputs.empty() || IsCallName(parts[1]) ||
          !seen.insert(parts[1]).second)
        continue;
      const std::string_view stem = parts[1].substr(0, parts[1].rfind('_'));
      layers.emplace_back(numbers_layers_ && IsNumbered(parts[1], stem) ? stem : parts[1]);
    }
    return layers;
  }

  SourceModule& module_;
  std::vector<SourceNode>& nodes_;
  const StoredSignature& signature_;
  std::map<std::string, int, std::less<>> ids_;
  // For each inlined call, the node that stands for its effects.
  std::map<int, int> effects_;
  // In how many calls each inlined node was.
  std::map<int, int> depths_;
  // The nodes that the signature's outputs need.
  std::set<int> reached_;
  bool numbers_layers_ = false;
};

}  // namespace

StatusOr<StoredSignature> CutSignature(SourceModule& module, const StoredSignature& whole,
                                       const ModelChoice& choice, std::vector<std::string> kept,
                                       const Names& variable_names) {
  OpenedGraph graph(module, whole);
  RUNNEL_RETURN_IF_ERROR(graph.InlineCalls());
  graph.DetectNumbering(variable_names);
  StoredSignature part;
  for (const std::string& name : choice.inputs) {
    RUNNEL_ASSIGN_OR_RETURN(part.inputs[name], graph.Find(name));
  }
  for (const std::string& name : choice.outputs) {
    RUNNEL_ASSIGN_OR_RETURN(part.outputs[name], graph.Find(name));
  }
  if (choice.outputs.empty()) part.outputs = whole.outputs;

  // What comes before an input stays, since its type and shape follow from that.
  for (const auto* entries : {&part.inputs, &part.outputs}) {
    for (const auto& [key, entry] : *entries) kept.push_back(entry.name);
  }
  std::vector<int> roots;
  for (const std::string& name : kept) {
    if (const std::optional<int> id = graph.IdOf(name)) roots.push_back(*id);
  }
  RemoveAllBut(module, roots);
  if (!choice.inputs.empty()) return part;
  for (const auto& [key, input] : whole.inputs) {
    const std::optional<int> id = graph.IdOf(input.name);
    if (id && module.main.nodes[*id].op != kRemovedOp) part.inputs[key] = input;
  }
  return part;
}

}  // namespace runnel
