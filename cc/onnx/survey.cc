#include "runnel/cc/onnx/survey.h"

#include <algorithm>

#include <absl/strings/str_split.h>

#include "runnel/cc/onnx/node.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/io/onnx/dependencies.h"

namespace runnel::onnx {
namespace {

class Surveyor {
 public:
  explicit Surveyor(const StoredModel& model) : model_(model), functions_(model) {}

  // Gives how many nodes they come to.
  int64_t Visit(std::span<const StoredNode* const> nodes, const Opsets& opsets, int depth) {
    if (depth > kMaxNesting) {
      throw StatusError(ResourceExhausted("functions, branches and loops are nested more than ",
                                          kMaxNesting, " deep; does one call itself?"));
    }
    int64_t count = 0;
    for (const StoredNode* node : nodes) {
      count += 1 + Visit(*node, opsets, depth);
      if (count > kMaxNodes)
        throw StatusError(ResourceExhausted("it has more than ", kMaxNodes, " nodes"));
    }
    return count;
  }

  Survey survey;

 private:
  int64_t Visit(const StoredGraph& graph, const Opsets& opsets, int depth) {
    const std::vector<const StoredNode*> needed = *NeededNodes(graph, NamesOf(graph.outputs));
    // Each import of the graph looks at the others too.
    return Visit(needed, opsets, depth + 1) + std::ssize(graph.nodes) - std::ssize(needed);
  }

  int64_t Visit(const StoredNode& node, const Opsets& opsets, int depth) {
    const std::string name = QualifiedName(node.domain, node.op);
    ++survey.op_counts[name];
    int64_t count = 0;
    for (const StoredGraph* graph : SubgraphsOf(node)) count += Visit(*graph, opsets, depth);
    if (const StoredFunction* function = functions_.Find(node)) {
      if (!sizes_.contains(function))
        sizes_[function] = Visit(function->graph, function->opsets, depth);
      return count + sizes_[function];
    }
    const OnnxOp* const op = FindOnnxOp(node);
    if (op == nullptr) {
      survey.unsupported.insert(name);
      return count;
    }
    CheckOpset(node.domain, opsets);
    const std::vector<std::string_view> known = absl::StrSplit(op->traits.attributes, ' ');
    for (const auto& [attribute, value] : node.attributes) {
      // Tools keep notes of their own under such names.
      if (!attribute.starts_with("_") && std::ranges::count(known, attribute) == 0)
        survey.unsupported.insert(absl::StrCat(name, " with the attribute '", attribute, "'"));
    }
    return count;
  }

  // A later version may give an op another meaning.
  void CheckOpset(const std::string& domain, const Opsets& opsets) {
    const Opsets& imported = opsets.contains(domain) ? opsets : model_.opsets;
    const std::string name = domain.empty() ? "ai.onnx" : domain;
    if (!imported.contains(domain))
      throw StatusError(InvalidArgument("it imports no opset of the domain ", name));
    if (imported.at(domain) <= NewestOpsets().at(domain)) return;
    survey.unsupported.insert(absl::StrCat("opset ", imported.at(domain), " of ", name,
                                           " (the newest is ", NewestOpsets().at(domain), ")"));
  }

  const StoredModel& model_;
  const LocalFunctions functions_;
  std::map<const StoredFunction*, int64_t> sizes_;
};

}  // namespace

LocalFunctions::LocalFunctions(const StoredModel& model) {
  for (const StoredFunction& function : model.functions)
    functions_[{function.domain, function.graph.name, function.overload}] = &function;
}

const StoredFunction* LocalFunctions::Find(const StoredNode& node) const {
  const auto found = functions_.find({node.domain, node.op, node.overload});
  return found == functions_.end() || FindOnnxOp(node) != nullptr ? nullptr : found->second;
}

StatusOr<Survey> SurveyNodes(const StoredModel& model, std::span<const StoredNode* const> nodes) {
  return CatchExceptions([&]() -> StatusOr<Survey> {
    Surveyor surveyor(model);
    surveyor.Visit(nodes, model.opsets, 0);
    return std::move(surveyor.survey);
  });
}

const Opsets& NewestOpsets() {
  static const auto* const kNewest = new Opsets{{"", 26}, {kMlDomain, 5}, {kMicrosoftDomain, 1}};
  return *kNewest;
}

}  // namespace runnel::onnx
