// Serializes a job's graph for graph.pbtxt and for TensorBoard.

#pragma once

#include "runnel/cc/graph/scope_state.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/io/saved_model/model_writer.h"

namespace runnel::training {

inline StatusOr<GraphBytes> RecordOfGraph(const Scope& scope) {
  if (scope.is_eager()) return InvalidArgument("an eager Scope has no graph");
  return WriteWholeGraph(internal::ScopeState::Of(scope).builder->graph());
}

}  // namespace runnel::training
