#include "cli/trees_report.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_format.h>

#include "runnel/core/base/errors.h"
#include "runnel/trees/categories.h"
#include "runnel/trees/chance.h"

namespace runnel::cli {
namespace {

using trees::Loss;
using trees::TreeModel;

// These keep a page small, whatever the table and the rounds.
constexpr size_t kMostDots = 2000;
constexpr size_t kMostFeatures = 20;

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1180px; margin: 2em auto; padding: 0 1em; }
main { display: grid; gap: 1em 3em; grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); }
h1, p, th { overflow-wrap: anywhere; }
h1 { margin-bottom: 0; font-size: 1.7em; }
h2 { margin-bottom: 0; font-size: 1.15em; }
p { margin: .3em 0 .8em; opacity: .75; }
table { border-collapse: collapse; width: 100%; }
th, td { padding: .25em .8em .25em 0; border-top: 1px solid #8883; }
th { font-weight: normal; text-align: left; width: 42%; }
td { white-space: nowrap; font-variant-numeric: tabular-nums; }
td:has(div) { width: 46%; }
td div { height: .8em; background: #0072b2; }
</style>
)";

// `body` is HTML.
std::string Section(std::string_view title, std::string_view note, std::string_view body) {
  return absl::StrCat("<section><h2>", HtmlText(title), "</h2>\n<p>", HtmlText(note), "</p>\n",
                      body, "</section>\n");
}

std::string NameOfLoss(const TreeModel& model) {
  constexpr const char* kNames[] = {"Mean squared error", "Mean absolute error", "Pinball loss",
                                    "Poisson deviance", "1 − NDCG@10"};
  return model.classes().empty() ? kNames[static_cast<int>(model.loss())] : "Cross-entropy";
}

std::string TableOf(const std::vector<std::vector<std::string>>& rows) {
  std::string table = "<table>\n";
  for (const std::vector<std::string>& row : rows) {
    absl::StrAppend(&table, "<tr><th>", HtmlText(row[0]));
    for (const std::string& cell : std::span(row).subspan(1))
      absl::StrAppend(&table, "<td>", HtmlText(cell));
    table += '\n';
  }
  return table + "</table>\n";
}

std::string Importances(const TreeModel& model) {
  const std::vector<trees::Feature> features = ByImportance(model);
  const double greatest = std::max(features[0].importance, 1e-9);
  std::string table = "<table>\n";
  for (size_t i = 0; i < std::min(features.size(), kMostFeatures); ++i) {
    absl::StrAppendFormat(&table, "<tr><th>%s<td>%.1f%%<td><div style='width:%.1f%%'></div>\n",
                          HtmlText(features[i].name), 100 * features[i].importance,
                          100 * features[i].importance / greatest);
  }
  return Section(
      "Importance",
      absl::StrCat("Each feature's share of what the splits took off the loss",
                   features.size() > kMostFeatures
                       ? absl::StrCat(", for the top ", kMostFeatures, " of ", features.size())
                       : "",
                   "."),
      table + "</table>\n");
}

std::string Settings(const trees::TreeOptions& options) {
  std::vector<std::vector<std::string>> rows = {
      {"Depth", absl::StrCat(options.depth)},
      {"Learning rate", absl::StrCat(options.learning_rate)},
      {"L1 and L2", absl::StrCat(options.l1, " and ", options.l2)},
      {"Shares of rows and columns",
       absl::StrCat(options.row_share, " and ", options.column_share)},
      {"Seed", absl::StrCat(options.seed)}};
  if (options.loss == Loss::kQuantile) rows.push_back({"Quantile", absl::StrCat(options.quantile)});
  if (options.balances_classes) rows.push_back({"Class weights", "balanced"});
  for (const auto& [name, weight] : options.class_weights)
    rows.push_back({"Weight of " + name, absl::StrCat(weight)});
  for (const std::string& name : options.increasing) rows.push_back({name, "increasing"});
  for (const std::string& name : options.decreasing) rows.push_back({name, "decreasing"});
  return Section("Settings", "", TableOf(rows));
}

}  // namespace

Status TreesReport::AddRows(const TreeModel& model, const trees::Table& table) {
  const std::string& weight = command_.options.weight;
  const std::string names[] = {model.label(), weight.empty() ? model.label() : weight};
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> places,
                          trees::internal::FindColumns(table, names));
  RUNNEL_ASSIGN_OR_RETURN(const trees::Predictions predictions,
                          model.Predict(table, command_.options.threads));
  const trees::Column& labels = table.columns[places[0]];
  const int64_t count = std::ssize(model.classes());
  trees::CategoryIndex classes(model.classes());
  for (int64_t row = 0; row < table.rows(); ++row) {
    Outcome outcome = {0, labels.NumberAt(row),
                       weight.empty() ? 1 : table.columns[places[1]].NumberAt(row)};
    if (std::isnan(outcome.actual) || outcome.weight == 0) continue;
    if (count == 0) {
      outcome.predicted = (*predictions.values.values<double>())[row];
    } else {
      const int64_t id = count == 2 ? 1 : (*predictions.class_ids.values<int64_t>())[row];
      outcome.predicted = (*predictions.probabilities.values<float>())[row * count + id];
      outcome.actual =
          classes.Find(labels.categories[static_cast<size_t>(outcome.actual)]) == id ? 1 : 0;
    }
    if (std::isfinite(outcome.predicted)) outcomes_.push_back(outcome);
  }
  return OkStatus();
}

std::string TreesReport::Source() const {
  if (command_.folds > 0) return "rows, each predicted by the model that had not seen it";
  return command_.validation.empty() && command_.validation_share == 0
             ? "training rows, on which a model does better than on new ones"
             : "validation rows";
}

std::string TreesReport::Curves(const TreeModel& model) const {
  ChartSeries training = {"Training", ChartSeries::kLine, {}};
  ChartSeries validation = {"Validation", ChartSeries::kLine, {}};
  ChartSeries end = {"The model's last round", ChartSeries::kGuide, {}};
  const size_t step = rounds_.size() / kMostDots + 1;
  for (size_t i = 0; i < rounds_.size(); i += step) {
    const auto round = static_cast<double>(rounds_[i].round);
    training.points.push_back({round, rounds_[i].training_loss});
    validation.points.push_back({round, rounds_[i].validation_loss});
  }
  if (model.rounds() < std::ssize(rounds_)) {
    const auto last = static_cast<double>(model.rounds());
    end.points = {{last, std::max(rounds_[0].training_loss, rounds_[0].validation_loss)},
                  {last, std::min(rounds_.back().training_loss, rounds_.back().validation_loss)}};
  }
  return Section("Learning curves",
                 absl::StrCat(command_.folds > 0 ? "Means over the folds. " : "",
                              "The training loss is estimated from a sample of the rows."),
                 ToSvg({"Round", NameOfLoss(model), {training, validation, end}, true}));
}

// In the order of the predictions. Rows with the same prediction stay together.
std::vector<ChartPoint> TreesReport::MeansOfTenths() const {
  std::vector<Outcome> sorted = outcomes_;
  std::ranges::sort(sorted, {}, &Outcome::predicted);
  std::vector<ChartPoint> means;
  Outcome sum = {};
  for (size_t i = 0, first = 0; i < sorted.size(); ++i) {
    const auto [predicted, actual, weight] = sorted[i];
    sum = {sum.predicted + weight * predicted, sum.actual + weight * actual, sum.weight + weight};
    if (i + 1 < sorted.size() && (10 * (i + 1) / sorted.size() == 10 * first / sorted.size() ||
                                  sorted[i + 1].predicted == predicted))
      continue;
    means.push_back({sum.predicted / sum.weight, sum.actual / sum.weight});
    sum = {};
    first = i + 1;
  }
  return means;
}

std::string TreesReport::Calibration(const TreeModel& model) const {
  Chart chart = {"Score",
                 "Mean relevance",
                 {{"A tenth of the rows", ChartSeries::kMarkedLine, MeansOfTenths()}}};
  std::string note = absl::StrCat("On ", outcomes_.size(), " ", Source(), ".");
  if (!model.classes().empty()) {
    const bool is_binary = model.logits() == 1;
    chart.x_title = "Predicted probability";
    chart.y_title = "Observed share";
    absl::StrAppend(
        &note, " For ",
        is_binary ? "the class “" + model.classes()[1] + "”" : "each row's likeliest class", ".");
    double top = 0;
    for (const ChartPoint& point : chart.series[0].points) top = std::max({top, point.x, point.y});
    chart.series.push_back({"Perfect calibration", ChartSeries::kGuide, {{0, 0}, {top, top}}});
  }
  return Section("Calibration", note, ToSvg(std::move(chart)));
}

std::string TreesReport::Residuals() const {
  ChartSeries dots = {"A row", ChartSeries::kDots, {}};
  const double share = kMostDots / static_cast<double>(outcomes_.size());
  for (uint64_t i = 0; const Outcome& outcome : outcomes_) {
    if (trees::Chance(0, i++) < share)
      dots.points.push_back({outcome.predicted, outcome.actual - outcome.predicted});
  }
  ChartSeries zero = {"No error", ChartSeries::kGuide, {}};
  if (!dots.points.empty()) {
    const auto [least, greatest] = std::ranges::minmax(dots.points, {}, &ChartPoint::x);
    zero.points = {{least.x, 0}, {greatest.x, 0}};
  }
  return Section("Residuals", absl::StrCat("On ", dots.points.size(), " ", Source(), "."),
                 ToSvg({"Prediction", "Label less prediction", {dots, zero}}));
}

std::string TreesReport::Page(const TreeModel& model, int64_t rows, const Metrics& metrics,
                              const Metrics& deviations) const {
  const std::string title = HtmlText("Boosted trees for “" + model.label() + "”");
  const std::string summary =
      absl::StrCat(model.rounds(), " rounds with the objective ", command_.objective, ", on ", rows,
                   " rows and ", model.features().size(), " features of ", command_.data);
  std::string measures;
  if (!metrics.empty()) {
    measures = Section("Metrics",
                       command_.folds > 0 ? absl::StrCat("Mean and standard deviation over ",
                                                         command_.folds, " folds.")
                                          : "On the validation rows.",
                       TableOf(RowsOf(metrics, deviations)));
  }
  const bool predicts_labels = model.classes().empty() && model.loss() != Loss::kRanking;
  return absl::StrCat(kHead, "<title>", title, "</title>\n<h1>", title, "</h1>\n<p>",
                      HtmlText(summary), "</p>\n<main>\n", Curves(model),
                      predicts_labels ? Residuals() : Calibration(model), Importances(model),
                      "<div>\n", measures, Settings(command_.options),
                      "</div>\n</main>\n</html>\n");
}

}  // namespace runnel::cli
