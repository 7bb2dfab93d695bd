// What the user asked `runnel trees` to do.

#pragma once

#include <string>
#include <vector>

#include "runnel/training/tables/read_table.h"
#include "runnel/trees/estimator.h"

namespace runnel::cli {

struct TreesCommand {
  std::string data;
  std::string model;
  std::string out;
  trees::TableOptions table;
  trees::TreeOptions options;

  std::string objective;
  std::vector<std::string> categorical;
  std::vector<std::string> ignored;
  std::string validation;
  double validation_share = 0;
  int folds = 0;
  bool drops_unlabeled = false;
  std::string export_folder;
  std::string report;
  // The columns that predictions begin with.
  std::vector<std::string> ids;
};

struct Command;

Status TrainTrees(const Command& command);
Status PredictWithTrees(const Command& command);
Status EvaluateTrees(const Command& command);
Status ExplainTrees(const Command& command);
Status ExportTrees(const Command& command);

}  // namespace runnel::cli
