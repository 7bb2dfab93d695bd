// Writes a function to files, for people to see what a pass did.

#pragma once

#include <string>

#include "runnel/core/graph/graph.h"

namespace runnel {

// Writes GRAPH.NUMBER.PASS.txt and .dot directly in the folder, with a number that no file of that
// name has. A failure is only a warning on standard error, given once for each folder.
void DumpFunction(const std::string& folder, std::string_view graph_name, std::string_view pass,
                  const FunctionBody& function);

}  // namespace runnel
