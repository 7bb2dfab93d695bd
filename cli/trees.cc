// `runnel trees`.

#include <algorithm>
#include <cstdio>
#include <numeric>

#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>

#include "cli/command.h"
#include "cli/csv_writer.h"
#include "cli/json.h"
#include "cli/measure.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"

namespace runnel::cli {
namespace {

using trees::ColumnRequest;
using trees::Table;
using trees::TreeModel;

ColumnRequest LabelRequest(const std::string& name, bool is_class) {
  return {name, is_class ? ColumnRequest::kText : ColumnRequest::kNumbers,
          /*may_be_missing=*/false};
}

StatusOr<Table> ReadFor(const TreeModel& model, const TreesCommand& command, bool with_label) {
  trees::TableOptions options = command.table;
  if (with_label) options.columns.push_back(LabelRequest(model.label(), !model.classes().empty()));
  if (!command.options.weight.empty())
    options.columns.push_back(LabelRequest(command.options.weight, false));
  return ReadTableFor(model, command.data, options);
}

StatusOr<Table> ReadTrainingSet(const TreesCommand& command) {
  trees::TableOptions options = command.table;
  for (const std::string& name : command.categorical)
    options.columns.push_back({name, ColumnRequest::kText});
  for (const std::string& name : command.ignored)
    options.columns.push_back({name, ColumnRequest::kIgnored});
  options.columns.push_back(LabelRequest(command.options.label, command.objective != "regression"));
  options.columns.back().is_binary = command.objective == "binary";
  if (!command.options.weight.empty())
    options.columns.push_back(LabelRequest(command.options.weight, false));
  return ReadTable(command.data, options);
}

StatusOr<Table> ValidationSet(const TreesCommand& command, Table& training) {
  const trees::TreeOptions& given = command.options;
  if (command.validation_share > 0) {
    return training.HoldOut(command.validation_share, given.seed,
                            command.objective == "regression" ? "" : given.label, given.weight);
  }
  if (command.validation.empty()) return Table();
  trees::TableOptions options = command.table;
  options.reads_other_columns = false;
  for (const trees::Column& column : training.columns)
    options.columns.push_back({.name = column.name, .format = column.format});
  return ReadTable(command.validation, options);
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
    if (model.offset() != 0 && classes.empty()) {
      out.Number((*predictions.values.values<double>())[row]);
    } else {
      out.Numbers(numbers.values<float>()->subspan(row * width, width));
    }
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
    const std::span<const float> parts =
        contributions.values<float>()->subspan((row * model.logits() + logit) * width, width);
    if (model.offset() != 0 && !classifies) {
      const double prediction = (*predictions.values.values<double>())[row];
      out.Number(prediction);
      out.Numbers(parts.first(width - 1));
      out.Number(prediction - std::accumulate(parts.begin(), parts.end() - 1, 0.0));
    } else {
      out.Numbers(predictions.logits.values<float>()->subspan(row * model.logits() + logit, 1));
      out.Numbers(parts);
    }
    RUNNEL_RETURN_IF_ERROR(out.EndRow());
  }
  return out.Close();
}

// The inputs of an export that differ from their columns in name, or take doubles.
void PrintUnusualInputs(const TreeModel& model) {
  std::vector<std::vector<std::string>> rows;
  for (const trees::Feature& feature : model.features()) {
    if (feature.input != feature.name || feature.is_precise)
      rows.push_back({feature.name, "as " + feature.input, feature.is_precise ? "in doubles" : ""});
  }
  PrintTable("The export takes", rows);
}

Status Train(const Command& command) {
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
  int64_t resumed_from = 0;
  extras.after_resume = [&](int64_t rounds) {
    resumed_from = rounds;
    const std::string line =
        absl::StrCat("Resuming from round ", rounds, " in ", given.options.model_dir);
    std::fprintf(command.json ? stderr : stdout, "%s\n", Printable(line).c_str());
  };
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
               {"resumed_from", resumed_from},
               {"peak_rss_mb", PeakMegabytes()}});
    return OkStatus();
  }
  PrintLine(Printable(absl::StrCat("Saved ", model->rounds(), " rounds in ", given.model)) + "\n");
  if (!given.export_folder.empty()) PrintUnusualInputs(*model);
  PrintImportances(*model, 10);
  return OkStatus();
}

Status Predict(const Command& command) {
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

Status Evaluate(const Command& command) {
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
  if (command.json) {
    PrintJson(json);
  } else {
    PrintTable(absl::StrCat("On ", table.rows(), " rows"), rows);
  }
  return OkStatus();
}

Status Explain(const Command& command) {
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

// An error about a table has a line for each problem. This prints all but the last, and returns it.
Status LineByLine(const Status& status) {
  if (status.ok()) return status;
  const std::vector<std::string> lines = absl::StrSplit(status.message(), '\n');
  for (size_t i = 0; i + 1 < lines.size(); ++i) PrintError({status.code(), lines[i]});
  return {status.code(), lines.back()};
}

}  // namespace

Status TrainTrees(const Command& command) { return LineByLine(Train(command)); }

Status PredictWithTrees(const Command& command) { return LineByLine(Predict(command)); }

Status EvaluateTrees(const Command& command) { return LineByLine(Evaluate(command)); }

Status ExplainTrees(const Command& command) { return LineByLine(Explain(command)); }

}  // namespace runnel::cli
