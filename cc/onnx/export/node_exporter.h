// Writes the nodes of a function that has no calls but those of loaded models.

#pragma once

#include <set>
#include <unordered_map>

#include "runnel/cc/onnx/export/exporter.h"
#include "runnel/cc/onnx/export/rules.h"
#include "runnel/cc/onnx/export/sources.h"
#include "runnel/cc/onnx/folder.h"

namespace runnel::onnx {

// An op that cannot be written becomes a node of this domain, whose op is the complaint. It is an
// error only if an output needs it, which is not so of what only computes a shape or an axis that
// is known anyway.
inline constexpr const char* kRefusedDomain = "refused";

class NodeExporter {
 public:
  // Lowerings add nodes to the function's graph.
  NodeExporter(const ExportRequest& request, const FunctionBody& function, StoredModel& written,
               ValueNames& names, Sources& sources);

  // Gives the names of the function's results.
  Names ExportAll();

  // The complaints about ops with effects, which no output needs.
  const std::set<std::string>& refused_effects() const { return refused_effects_; }

 private:
  using Values = std::vector<ExportedValue>;

  // Exports its node if that is still to do.
  const ExportedValue& ValueOf(Endpoint value);
  Values ValuesOf(std::span<const Endpoint> values);
  Values Export(const Node& node);
  Values ExportVariable(const Node& node);
  Values ExportCall(const Node& node, const OnnxOrigin& origin, const Values& inputs);
  // Empty unless all its outputs are constant.
  Values Fold(const Node& node);
  // Empty if the op has no lowering.
  std::vector<Endpoint> Lower(const Node& node) const;
  Values Refused(const Node& node, const Values& inputs, std::string_view reason);
  // Whether a loaded model gives it a type that Runnel holds in another form.
  bool IsForeign(const ExportedValue& value) const;

  const ExportRequest& request_;
  const FunctionBody& function_;
  const std::shared_ptr<Graph> graph_;
  StoredGraph& written_;
  ValueNames& names_;
  Sources& sources_;
  GraphWriter writer_;
  const Scope eager_ = Scope::NewEagerScope({.threads = 1, .use_plugins = false});
  ConstantFolder folder_;
  std::unordered_map<const Node*, Values> values_;
  // Of the variables that are a loaded model's weights.
  std::unordered_map<const Node*, std::string> weight_names_;
  std::set<std::string> refused_effects_;
};

// Whether Runnel holds values of the type in another form: a wider type, a list, or a map's values.
bool IsForeign(const ValueType& type);

}  // namespace runnel::onnx
