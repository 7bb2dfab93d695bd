// A loaded model's signatures as Functions of its own variables and tables.

#pragma once

#include <map>
#include <set>

#include "runnel/cc/eager/function.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/cc/models/signature.h"
#include "runnel/cc/session/session.h"

namespace runnel::onnx {
struct StoredModel;
}

namespace runnel::internal {

// What a file says about its variables, by the names of their nodes.
struct VariableFacts {
  // Those that are not trained.
  std::set<std::string> frozen = {};
  std::map<std::string, std::string> names = {};
};

class ModelResources {
 public:
  // Those that the signatures use.
  static StatusOr<ModelResources> Of(const Session& session,
                                     const std::map<std::string, Signature>& signatures,
                                     const VariableFacts& facts, const SessionOptions& options);

  const std::vector<Variable>& variables() const { return variables_; }

  // That of the eager Scope which the handles belong to.
  const std::shared_ptr<GraphBuilder>& builder() const { return ScopeState::Of(scope_).builder; }

  // With a `source`, the function remembers which part of that it is.
  Function FunctionFor(const Signature& signature,
                       const std::shared_ptr<const onnx::StoredModel>& source) const;

 private:
  explicit ModelResources(const Scope& scope) : scope_(scope) {}

  // Operators on the variables need one.
  Scope scope_;
  std::shared_ptr<const Graph> graph_;
  // The nodes that give handles, and an eager handle for each.
  std::vector<Endpoint> nodes_;
  std::vector<Output> handles_;
  std::vector<Variable> variables_;
};

}  // namespace runnel::internal
