// Makes sure that the variables of a model that is being loaded have their values.

#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "runnel/cc/models/signature.h"
#include "runnel/cc/session/session.h"
#include "runnel/cc/variables/resource_store.h"
#include "runnel/core/graph/graph.h"

namespace runnel::internal {

class RestoredVariables {
 public:
  // The session must outlive it.
  RestoredVariables(const Session& session, std::shared_ptr<Graph> graph);

  // A Keras 3 layer in a tf.Module is saved with two nodes for each variable: the restore op fills
  // one, and the signatures read the other. Which object each node is tells where its value is.
  Status FillFromObjects(const std::string& checkpoint, const std::map<std::string, int>& objects);

  // The same in place of the restore op, for only the variables that are named. Returns whether
  // that was enough: there is no other kind of resource, and the checkpoint had them all.
  StatusOr<bool> FillOnly(const std::set<std::string>& names, const std::string& checkpoint,
                          const std::map<std::string, int>& objects);
  // Fails if the signature would use a variable that has no value, and names them all.
  Status CheckReady(const Signature& signature, const std::string& checkpoint);

  // Frees those that no checked signature needs, such as Keras 3's second copy of every weight.
  Status ReleaseUnused() const;

 private:
  // Those of the names whose variables have no value.
  StatusOr<std::vector<const Node*>> EmptyAmong(const std::set<std::string>& names) const;

  const ResourceStore store_;
  const std::shared_ptr<Graph> graph_;
  // The VarHandleOps, by name.
  std::map<std::string, const Node*> handles_;
  // By resource name, since two nodes may name one variable.
  std::set<std::string> used_;
};

// The names of the VarHandleOps of a function.
std::set<std::string> VariablesOf(const FunctionBody& function);

// The part of a graph that a signature needs, with its inputs and outputs in the order of their
// keys.
StatusOr<FunctionBody> ExtractSignature(const std::shared_ptr<const Graph>& graph,
                                        const Signature& signature);

}  // namespace runnel::internal
