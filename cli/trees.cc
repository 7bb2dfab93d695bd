// `runnel trees`.

#include <algorithm>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "cli/command.h"
#include "cli/csv_writer.h"
#include "cli/json.h"
#include "cli/measure.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/training/trees/features.h"

namespace runnel::cli {
namespace {

using trees::ColumnRequest;
using trees::Table;
using trees::TreeModel;

ColumnRequest LabelRequest(const std::string& name, bool is_class) {
  return {name, is_class ? ColumnRequest::kText : ColumnRequest::kNumbers,
          /*may_be_missing=*/false};
}

// Just these columns, and the weights if there are any.
StatusOr<Table> ReadColumns(const TreesCommand& command, const std::string& path,
                            std::vector<ColumnRequest> columns) {
  trees::TableOptions options = command.table;
  options.reads_other_columns = false;
  options.columns = std::move(columns);
  if (!command.options.weight.empty())
    options.columns.push_back(LabelRequest(command.options.weight, false));
  return ReadTable(path, options);
}

StatusOr<Table> ReadFor(const TreeModel& model, const TreesCommand& command, bool with_label) {
  std::vector<ColumnRequest> columns;
  for (const trees::Feature& feature : model.features())
    columns.push_back(
        {feature.name, feature.is_categorical ? ColumnRequest::kText : ColumnRequest::kNumbers});
  if (with_label) columns.push_back(LabelRequest(model.label(), !model.classes().empty()));
  return ReadColumns(command, command.data, std::move(columns));
}

StatusOr<Table> ReadTrainingSet(const TreesCommand& command) {
  trees::TableOptions options = command.table;
  for (const std::string& name : command.categorical)
    options.columns.push_back({name, ColumnRequest::kText});
  for (const std::string& name : command.ignored)
    options.columns.push_back({name, ColumnRequest::kIgnored});
  options.columns.push_back(LabelRequest(command.options.label, command.objective != "regression"));
  if (!command.options.weight.empty())
    options.columns.push_back(LabelRequest(command.options.weight, false));
  RUNNEL_ASSIGN_OR_RETURN(Table table, ReadTable(command.data, options));
  if (command.objective != "binary") return table;
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> label,
                          trees::FindColumns(table, {&command.options.label, 1}));
  const std::vector<std::string>& classes = table.columns[label[0]].categories;
  if (classes.size() <= 2) return table;
  return InvalidArgument("'", command.options.label, "' has ", classes.size(),
                         " classes, such as '", absl::StrJoin(std::span(classes).first(3), "', '"),
                         "'; correct them, or give --objective multiclass");
}

StatusOr<Table> ValidationSet(const TreesCommand& command, Table& training) {
  if (command.validation_share > 0)
    return training.SplitOff(command.validation_share, command.options.seed);
  if (command.validation.empty()) return Table();
  std::vector<ColumnRequest> columns;
  columns.reserve(training.columns.size());
  for (const trees::Column& column : training.columns)
    columns.push_back(
        {column.name, column.is_text ? ColumnRequest::kText : ColumnRequest::kNumbers});
  return ReadColumns(command, command.validation, std::move(columns));
}

void PrintImportances(const TreeModel& model, size_t most) {
  constexpr int kBarWidth = 40;
  std::vector<trees::Feature> features = model.features();
  std::ranges::stable_sort(features, std::greater(), &trees::Feature::importance);
  std::vector<std::vector<std::string>> rows;
  for (const trees::Feature& feature : std::span(features).first(std::min(most, features.size()))) {
    std::string bar;
    for (int i = 0; (i + 0.5) * features[0].importance < kBarWidth * feature.importance; ++i)
      bar += "█";
    rows.push_back({feature.name, absl::StrFormat("%5.1f%%", 100 * feature.importance), bar});
  }
  PrintTable(most < features.size() ? absl::StrCat("Importance of the top ", most, " of ",
                                                   features.size(), " features")
                                    : "Importance",
             rows);
}

Status WritePredictions(const TreeModel& model, const trees::Predictions& predictions,
                        const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(CsvWriter out, CsvWriter::Open(path));
  const std::vector<std::string>& classes = model.classes();
  out.Text("prediction");
  for (const std::string& name : classes) out.Text("p_" + name);
  RUNNEL_RETURN_IF_ERROR(out.EndRow());
  const Tensor& numbers = classes.empty() ? predictions.logits : predictions.probabilities;
  const int64_t width = numbers.shape().dim(1);
  for (int64_t row = 0; row < numbers.shape().dim(0); ++row) {
    if (!classes.empty()) out.Text(classes[(*predictions.class_ids.values<int64_t>())[row]]);
    out.Numbers(numbers.values<float>()->subspan(row * width, width));
    RUNNEL_RETURN_IF_ERROR(out.EndRow());
  }
  return out.Close();
}

// A row for each row of the table, about its prediction. For two classes, that is the second's
// logit.
Status WriteContributions(const TreeModel& model, const Table& table, const TreesCommand& command) {
  RUNNEL_ASSIGN_OR_RETURN(const trees::Predictions predictions,
                          model.Predict(table, command.options.threads));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor contributions,
                          model.Explain(table, command.options.threads));
  RUNNEL_ASSIGN_OR_RETURN(CsvWriter out, CsvWriter::Open(command.out));
  const bool classifies = !model.classes().empty();
  if (classifies) out.Text("class");
  out.Text(classifies ? "logit" : "prediction");
  for (const trees::Feature& feature : model.features()) out.Text(feature.name);
  out.Text("(bias)");
  RUNNEL_RETURN_IF_ERROR(out.EndRow());
  const int64_t width = contributions.shape().dim(2);
  for (int64_t row = 0; row < table.rows(); ++row) {
    const int64_t logit = model.logits() == 1 ? 0 : (*predictions.class_ids.values<int64_t>())[row];
    if (classifies) out.Text(model.classes()[model.logits() == 1 ? 1 : logit]);
    out.Numbers(predictions.logits.values<float>()->subspan(row * model.logits() + logit, 1));
    out.Numbers(
        contributions.values<float>()->subspan((row * model.logits() + logit) * width, width));
    RUNNEL_RETURN_IF_ERROR(out.EndRow());
  }
  return out.Close();
}

}  // namespace

Status TrainTrees(const Command& command) {
  const TreesCommand& given = command.trees;
  const Stopwatch reading;
  RUNNEL_ASSIGN_OR_RETURN(Table table, ReadTrainingSet(given));
  trees::TreeTrainOptions extras;
  RUNNEL_ASSIGN_OR_RETURN(extras.validation, ValidationSet(given, table));
  const double read_ms = reading.Milliseconds();
  // A folder that cannot be made should fail now, not after the training.
  RUNNEL_RETURN_IF_ERROR(CreateFolder(given.model));

  const bool validates = !extras.validation.columns.empty();
  std::unique_ptr<training::ProgressBar> bar;
  if (!command.json) {
    PrintLine(absl::StrCat(
        "Training on ", table.rows(), " rows",
        validates ? absl::StrCat(", and validating on ", extras.validation.rows()) : ""));
    extras.after_round = [&](const trees::RoundReport& report) {
      const training::ProgressBarOptions look = {
          .last_step = given.options.rounds,
          .items = "rounds",
          .loss_name = validates ? "validation loss" : "training loss",
          .averages_loss = false};
      if (bar == nullptr) bar = std::make_unique<training::ProgressBar>(look, report.round - 1);
      bar->Update(report.round, validates ? report.validation_loss : report.training_loss);
    };
  }
  const Stopwatch boosting;
  const StatusOr<TreeModel> model =
      given.objective == "regression"
          ? trees::BoostedTreesRegressor(given.options).Train(std::move(table), extras)
          : trees::BoostedTreesClassifier(given.options).Train(std::move(table), extras);
  const double train_ms = boosting.Milliseconds();
  bar.reset();
  RUNNEL_RETURN_IF_ERROR(model.status());
  RUNNEL_RETURN_IF_ERROR(model->Save(given.model));
  if (!given.export_folder.empty()) RUNNEL_RETURN_IF_ERROR(model->Export(given.export_folder));
  if (command.json) {
    PrintJson({{"read_ms", read_ms},
               {"train_ms", train_ms},
               {"trees", model->rounds()},
               {"peak_rss_mb", PeakMegabytes()}});
    return OkStatus();
  }
  PrintLine(Printable(absl::StrCat("Saved ", model->rounds(), " rounds in ", given.model)) + "\n");
  PrintImportances(*model, 10);
  return OkStatus();
}

Status PredictWithTrees(const Command& command) {
  const TreesCommand& given = command.trees;
  RUNNEL_ASSIGN_OR_RETURN(const TreeModel model, TreeModel::Load(given.model));
  const Stopwatch reading;
  RUNNEL_ASSIGN_OR_RETURN(const Table table, ReadFor(model, given, /*with_label=*/false));
  const double read_ms = reading.Milliseconds();
  const Stopwatch predicting;
  RUNNEL_ASSIGN_OR_RETURN(const trees::Predictions predictions,
                          model.Predict(table, given.options.threads));
  const double predict_ms = predicting.Milliseconds();
  if (!command.json || !given.out.empty())
    RUNNEL_RETURN_IF_ERROR(WritePredictions(model, predictions, given.out));
  if (command.json)
    PrintJson({{"read_ms", read_ms}, {"predict_ms", predict_ms}, {"rows", table.rows()}});
  return OkStatus();
}

Status EvaluateTrees(const Command& command) {
  const TreesCommand& given = command.trees;
  RUNNEL_ASSIGN_OR_RETURN(const TreeModel model, TreeModel::Load(given.model));
  RUNNEL_ASSIGN_OR_RETURN(const Table table, ReadFor(model, given, /*with_label=*/true));
  RUNNEL_ASSIGN_OR_RETURN(const auto metrics,
                          model.Evaluate(table, given.options.weight, given.options.threads));
  Json json = {{"rows", table.rows()}};
  std::vector<std::vector<std::string>> rows;
  for (const auto& [name, value] : metrics) {
    json[name] = value;
    rows.push_back({name, absl::StrCat(value)});
  }
  command.json ? PrintJson(json) : PrintTable(absl::StrCat("On ", table.rows(), " rows"), rows);
  return OkStatus();
}

Status ExplainTrees(const Command& command) {
  const TreesCommand& given = command.trees;
  RUNNEL_ASSIGN_OR_RETURN(const TreeModel model, TreeModel::Load(given.model));
  if (!given.data.empty()) {
    RUNNEL_ASSIGN_OR_RETURN(const Table table, ReadFor(model, given, /*with_label=*/false));
    if (!command.json || !given.out.empty())
      RUNNEL_RETURN_IF_ERROR(WriteContributions(model, table, given));
    if (!command.json && given.out.empty()) return OkStatus();
  }
  Json::object_t importances;
  for (const trees::Feature& feature : model.features())
    importances.push_back({feature.name, feature.importance});
  command.json ? PrintJson({{"importances", importances}})
               : PrintImportances(model, model.features().size());
  return OkStatus();
}

}  // namespace runnel::cli
