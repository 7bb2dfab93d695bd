// The page that `runnel trees train --report` writes. It has no script, and loads nothing.

#pragma once

#include <string>
#include <vector>

#include "cli/svg_chart.h"
#include "cli/trees_common.h"

namespace runnel::cli {

class TreesReport {
 public:
  explicit TreesReport(const TreesCommand& command) : command_(command) {}

  void AddRound(const trees::RoundReport& round) { rounds_.push_back(round); }

  // Sets the model's predictions for these rows beside their labels.
  Status AddRows(const trees::TreeModel& model, const trees::Table& table);

  // The metrics are of the validation rows or the folds, if there are any. `rows` were trained on.
  std::string Page(const trees::TreeModel& model, int64_t rows, const Metrics& metrics,
                   const Metrics& deviations) const;

 private:
  // For a classifier: the probability of the second of two classes or else of the likeliest, and 1
  // if the row is of that class.
  struct Outcome {
    double predicted;
    double actual;
    double weight;
  };

  std::string Curves(const trees::TreeModel& model) const;
  std::vector<ChartPoint> MeansOfTenths() const;
  std::string Calibration(const trees::TreeModel& model) const;
  std::string Residuals() const;
  // What the outcomes are of.
  std::string Source() const;

  const TreesCommand& command_;
  std::vector<trees::RoundReport> rounds_;
  std::vector<Outcome> outcomes_;
};

}  // namespace runnel::cli
