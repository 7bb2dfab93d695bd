// Trains boosted trees on a table, stops when the rows that it held out stop improving, and says
// what the model rests on.
//
//   boosted_trees TABLE.csv LABEL

#include <cstdio>

#include "runnel/runnel.h"
#include "runnel/training/tables/read_table.h"

namespace {

namespace trees = runnel::trees;

runnel::Status Main(const std::string& path, const std::string& label) {
  RUNNEL_ASSIGN_OR_RETURN(
      trees::Table table,
      trees::ReadTable(path, {.columns = {{label, trees::ColumnRequest::kText}}}));
  RUNNEL_ASSIGN_OR_RETURN(const trees::Table test, table.HoldOut(0.2, /*seed=*/0, label));
  RUNNEL_ASSIGN_OR_RETURN(const trees::Table validation, table.HoldOut(0.2, /*seed=*/1, label));

  const trees::BoostedTreesClassifier classifier({.label = label, .rounds = 1000, .patience = 20});
  RUNNEL_ASSIGN_OR_RETURN(const trees::TreeModel model,
                          classifier.Train(std::move(table), {.validation = validation}));

  for (const trees::Feature& feature : model.features())
    std::printf("%5.1f%%  %s\n", 100 * feature.importance, feature.name.c_str());
  RUNNEL_ASSIGN_OR_RETURN(const auto metrics, model.Evaluate(test));
  std::printf("test accuracy after %ld rounds: %.4f\n", model.rounds(), metrics.at("accuracy"));
  return runnel::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: boosted_trees TABLE.csv LABEL\n", stderr);
    return 2;
  }
  const runnel::Status status = Main(argv[1], argv[2]);
  if (!status.ok()) std::fprintf(stderr, "error: %s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
