// Functions written out for people, and for Graphviz.

#pragma once

#include <string>

#include "runnel/core/graph/graph.h"

namespace runnel {

// "name=value, ...", or the params. Two nodes of one op do the same if their texts are equal.
std::string SettingsText(const NodeDef& node);

// A line for each node that must run.
std::string FunctionText(const FunctionBody& function);

std::string FunctionDot(const FunctionBody& function, std::string_view title);

}  // namespace runnel
