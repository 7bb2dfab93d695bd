// What the exports to all formats share: the functions to write, with their variables' values.

#pragma once

#include <map>
#include <memory>
#include <string>

#include "runnel/cc/eager/function.h"
#include "runnel/cc/graph/root_state.h"
#include "runnel/cc/models/signature.h"
#include "runnel/cc/session/session.h"
#include "runnel/core/io/saved_model/model_writer.h"

namespace runnel::internal {

// Of Functions that declare their inputs. The scope must be eager.
StatusOr<ModelToSave> ModelOf(const Scope& scope,
                              const std::map<std::string, Function>& signatures);
// With no tables.
StatusOr<ModelToSave> ModelOf(const Session& session, const Signature& signature);

// The nodes that stand for eager resources in an exported graph. Each is like the node that made
// its resource, with a name of its own.
class StandIns {
 public:
  // For the name of a resource that the graph has already.
  void Avoid(const std::string& name) { names_.Claim(name); }

  StatusOr<Endpoint> Add(Graph& graph, const Output& handle);
  // Empty unless the node is a stand-in.
  Output HandleOf(const Node& node) const;

 private:
  NameTable names_;
  std::map<std::shared_ptr<Resource>, std::shared_ptr<NodeDef>> defs_;
  std::map<const NodeDef*, Output> handles_;
};

}  // namespace runnel::internal
