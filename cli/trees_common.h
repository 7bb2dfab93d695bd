// What the actions of `runnel trees` share.

#pragma once

#include <map>
#include <string>

#include "cli/trees_command.h"

namespace runnel::cli {

using Metrics = std::map<std::string, double>;

// Asks for the label, and for the weights and the groups if there are any.
void RequestTargets(const TreesCommand& command, trees::ColumnRequest label,
                    const std::string& group, trees::TableOptions& options);

// From the most important down.
std::vector<trees::Feature> ByImportance(const trees::TreeModel& model);

void PrintImportances(const trees::TreeModel& model, size_t most);

// As ONNX if the path ends in ".onnx", and otherwise as a SavedModel.
Status ExportTo(const trees::TreeModel& model, const std::string& path);

// The inputs of an export that differ from their columns in name, or take doubles.
void PrintUnusualInputs(const trees::TreeModel& model);

// The name and the value of each, and its deviation if that is given.
std::vector<std::vector<std::string>> RowsOf(const Metrics& metrics,
                                             const Metrics& deviations = {});

// An error about a table has a line for each problem. This prints all but the last, and returns it.
Status LineByLine(const Status& status);

}  // namespace runnel::cli
