#include "runnel/cc/onnx/trainable.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include <absl/strings/str_join.h>

#include "runnel/cc/onnx/node.h"
#include "runnel/cc/onnx/survey.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/io/onnx/dependencies.h"

namespace runnel::onnx {
namespace {

using Names = std::set<std::string_view>;

// Finds the values that some op takes as a setting or a statistic.
class SettingFinder {
 public:
  explicit SettingFinder(const StoredModel& model) : functions_(model) {}

  // Readers come first, so a setting is followed back through the nodes that only hand it on.
  void Add(std::span<const StoredNode* const> nodes, Names& settings) {
    for (const StoredNode* each : std::views::reverse(nodes)) {
      const StoredNode& node = *each;
      for (const StoredGraph* graph : SubgraphsOf(node)) Add(*graph, settings);
      const auto is_setting = [&](const std::string& name) { return settings.contains(name); };
      if (std::ranges::all_of(node.outputs, is_setting) && node.inputs.size() == 1)
        settings.insert(node.inputs[0]);
      for (const size_t index : UntrainedInputsOf(node)) {
        if (index < node.inputs.size()) settings.insert(node.inputs[index]);
      }
    }
  }

 private:
  void Add(const StoredGraph& graph, Names& settings) {
    Add(*NeededNodes(graph, NamesOf(graph.outputs)), settings);
  }

  // A survey has bounded the recursion.
  const std::vector<int>& UntrainedInputsOf(const StoredNode& node) {
    const StoredFunction* const function = functions_.Find(node);
    if (function == nullptr) return FindOnnxOp(node)->traits.untrained_inputs;
    const auto [entry, is_new] = of_functions_.try_emplace(function);
    Names inner;
    if (is_new) Add(function->graph, inner);
    for (int i = 0; i < std::ssize(function->graph.inputs); ++i) {
      if (inner.contains(function->graph.inputs[i].name)) entry->second.push_back(i);
    }
    return entry->second;
  }

  const LocalFunctions functions_;
  std::map<const StoredFunction*, std::vector<int>> of_functions_;
};

struct Candidate {
  const StoredTensor* tensor;
  // Its own, and those of the nodes that read it. Exporters often leave only the latter readable.
  std::vector<const std::string*> names;
  // Whether a pattern may choose it.
  bool is_weight;
  bool is_chosen = false;
};

// Exporters store the numbers of formulas, such as an epsilon, as scalar initializers.
bool LooksLearned(const StoredTensor& tensor) { return tensor.shape.rank() > 0; }

std::vector<Candidate> CandidatesOf(const StoredModel& model,
                                    std::span<const StoredNode* const> nodes) {
  std::map<std::string_view, std::vector<const std::string*>> readers;
  for (const StoredNode* node : nodes) {
    for (const std::string_view name : ValuesReadBy(*node)) readers[name].push_back(&node->name);
  }
  Names settings;
  SettingFinder(model).Add(nodes, settings);
  std::vector<Candidate> candidates;
  for (const StoredTensor& tensor : model.graph.initializers) {
    const ElementTraits traits = *TraitsOfElement(tensor.type);
    auto found = readers.extract(tensor.name);
    if (found.empty() || traits.is_emulated || !IsFloating(traits.dtype)) continue;
    found.mapped().push_back(&tensor.name);
    candidates.push_back({&tensor, std::move(found.mapped()),
                          LooksLearned(tensor) && !settings.contains(tensor.name)});
  }
  return candidates;
}

Status NothingMatches(const std::string& pattern, const std::vector<Candidate>& candidates) {
  constexpr size_t kMostListed = 10;
  std::vector<std::string_view> names;
  for (const Candidate& candidate : candidates) {
    if (candidate.is_weight) names.push_back(candidate.tensor->name);
  }
  const size_t count = names.size();
  names.resize(std::min(count, kMostListed));
  return NotFound("no weight that the outputs use matches '", pattern, "'; they use ", count,
                  count > 0 ? ": " : "", absl::StrJoin(names, ", "),
                  count > kMostListed ? ", ... (`runnel inspect` lists all)" : "");
}

}  // namespace

StatusOr<std::vector<const StoredTensor*>> ChooseTrainable(const StoredModel& model,
                                                           std::span<const StoredNode* const> nodes,
                                                           std::span<const std::string> patterns) {
  std::vector<const StoredTensor*> chosen;
  if (patterns.empty()) return chosen;
  std::vector<Candidate> candidates = CandidatesOf(model, nodes);
  for (const std::string& given : patterns) {
    const bool removes = given.starts_with('!');
    const std::string pattern = given.substr(removes ? 1 : 0);
    const auto matches = [&](const std::string* name) {
      return *name == pattern || fnmatch(pattern.c_str(), name->c_str(), FNM_NOESCAPE) == 0;
    };
    bool is_used = false;
    for (Candidate& candidate : candidates) {
      if (candidate.tensor->name != pattern &&
          (!candidate.is_weight || std::ranges::none_of(candidate.names, matches)))
        continue;
      candidate.is_chosen = !removes;
      is_used = true;
    }
    if (!is_used) return NothingMatches(pattern, candidates);
  }
  for (const Candidate& candidate : candidates) {
    if (candidate.is_chosen) chosen.push_back(candidate.tensor);
  }
  return chosen;
}

}  // namespace runnel::onnx
