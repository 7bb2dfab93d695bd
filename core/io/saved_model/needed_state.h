// Cuts a model's restore op and init op down to the variables and tables that are needed.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runnel/core/io/graph_def/source_graph.h"

namespace runnel {

// `wanted` names the values and nodes that the model is loaded for, and `restore_op` and `init_op`
// are empty if there is none. What only fills or reads other resources is removed, with the entries
// of the checkpoint that it would read, so it cannot keep the model from loading.
void KeepNeededState(SourceModule& module, const std::vector<std::string>& wanted,
                     const std::string& restore_op, const std::string& init_op);

// The rest are its steps that serve a cut too.

// The nodes of its inputs and controls.
std::vector<int> EarlierNodes(const SourceNode& node);

struct InlinedCall {
  // The first of the new nodes.
  int first;
  std::vector<SourceEdge> results = {};
  std::vector<int> targets = {};
};
// If that node of the main graph is a call, adds its function's nodes there, under their own names.
std::optional<InlinedCall> AddCalledNodes(SourceModule& module, int call);

// Removes the nodes and the functions that `roots` do not need.
void RemoveAllBut(SourceModule& module, const std::vector<int>& roots);

}  // namespace runnel
