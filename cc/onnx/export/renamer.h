// Copies ONNX nodes under new names.

#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_map>

#include "runnel/core/io/onnx/stored_model.h"

namespace runnel::onnx {

// Calls `visit` with each name that the graph or a subgraph gives to a value.
void ForEachName(const StoredGraph& graph, const std::function<void(const std::string&)>& visit);

struct Renamer {
  // Names that are not listed stay.
  std::unordered_map<std::string, std::string> values = {};
  // By the domain and the name.
  std::map<std::pair<std::string, std::string>, std::string> ops = {};
  // Gives the new name of a subgraph's own value. If it is unset, they stay.
  std::function<std::string(const std::string&)> define = {};
  bool drops_dim_names = false;

  std::string operator()(const std::string& name) const;
  NamedValue operator()(NamedValue value) const;
  StoredNode operator()(StoredNode node) const;
  StoredGraph operator()(StoredGraph graph) const;

  // For a subgraph, whose own names hide those around it.
  const Renamer* outer = nullptr;
};

}  // namespace runnel::onnx
