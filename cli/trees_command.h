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
  std::string export_folder;
};

struct Command;

Status TrainTrees(const Command& command);
Status PredictWithTrees(const Command& command);
Status EvaluateTrees(const Command& command);
Status ExplainTrees(const Command& command);

}  // namespace runnel::cli
