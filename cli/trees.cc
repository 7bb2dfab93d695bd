// `runnel trees`.

#include <cmath>
#include <numeric>

#include "cli/command.h"
#include "cli/csv_writer.h"
#include "cli/json.h"
#include "cli/measure.h"
#include "cli/trees_common.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"

namespace runnel::cli {
namespace {

using trees::ColumnRequest;
using trees::Table;
using trees::TreeModel;

StatusOr<Table> ReadFor(const TreeModel& model, const TreesCommand& command, bool with_label) {
  trees::TableOptions options = command.table;
  for (const std::string& name : command.ids)
    options.columns.push_back({name, ColumnRequest::kIgnored});
  const std::string& label = command.options.label.empty() ? model.label() : command.options.label;
  const auto kind = model.classes().empty() ? ColumnRequest::kNumbers : ColumnRequest::kText;
  if (with_label) RequestTargets(command, {label, kind}, model.group(), options);
  RUNNEL_ASSIGN_OR_RETURN(Table table, ReadTableFor(model, command.data, options));
  if (label == model.label()) return table;
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> places,
                          trees::internal::FindColumns(table, {&label, 1}));
  table.columns[places[0]].name = model.label();
  return table;
}

// In the order of the flags. They are read apart from the features, since one may be a feature too.
StatusOr<Table> ReadIds(const TreesCommand& command, int64_t rows) {
  Table ids;
  if (command.ids.empty()) return ids;
  trees::TableOptions options = command.table;
  options.reads_other_columns = false;
  for (const std::string& name : command.ids)
    options.columns.push_back({name, ColumnRequest::kVerbatim});
  RUNNEL_ASSIGN_OR_RETURN(const Table table, ReadTable(command.data, options));
  if (table.rows() != rows)
    return FailedPrecondition(command.data, " has ", rows, " rows of features, but ", table.rows(),
                              " of IDs");
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> places,
                          trees::internal::FindColumns(table, command.ids));
  for (const int place : places) ids.columns.push_back(table.columns[place]);
  return ids;
}

void WriteIds(const Table& ids, int64_t row, CsvWriter& out) {
  for (const trees::Column& id : ids.columns) {
    const float place = id.values[row];
    out.Text(std::isnan(place) ? "" : id.categories[static_cast<size_t>(place)]);
  }
}

Status WritePredictions(const TreeModel& model, const trees::Predictions& predictions,
                        const Table& ids, const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(CsvWriter out, CsvWriter::Open(path));
  const std::vector<std::string>& classes = model.classes();
  for (const trees::Column& id : ids.columns) out.Text(id.name);
  out.Text("prediction");
  for (const std::string& name : classes) out.Text("p_" + name);
  RUNNEL_RETURN_IF_ERROR(out.EndRow());
  const Tensor& numbers = classes.empty() ? predictions.logits : predictions.probabilities;
  const int64_t width = numbers.shape().dim(1);
  for (int64_t row = 0; row < numbers.shape().dim(0); ++row) {
    WriteIds(ids, row, out);
    if (!classes.empty()) out.Text(classes[(*predictions.class_ids.values<int64_t>())[row]]);
    if (model.offset() != 0 && classes.empty()) {
      out.Number((*predictions.values.values<double>())[row]);
    } else if (classes.empty()) {
      const auto value = static_cast<float>((*predictions.values.values<double>())[row]);
      out.Numbers({&value, 1});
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
  RUNNEL_ASSIGN_OR_RETURN(const Table ids, ReadIds(command, table.rows()));
  RUNNEL_ASSIGN_OR_RETURN(const trees::Predictions predictions,
                          model.Predict(table, command.options.threads));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor contributions,
                          model.Explain(table, command.options.threads));
  RUNNEL_ASSIGN_OR_RETURN(CsvWriter out, CsvWriter::Open(command.out));
  const bool classifies = !model.classes().empty();
  for (const trees::Column& id : ids.columns) out.Text(id.name);
  if (classifies) out.Text("class");
  out.Text(classifies || model.link() != trees::Link::kIdentity ? "logit" : "prediction");
  for (const trees::Feature& feature : model.features()) out.Text(feature.name);
  out.Text("(bias)");
  RUNNEL_RETURN_IF_ERROR(out.EndRow());
  const int64_t width = contributions.shape().dim(2);
  for (int64_t row = 0; row < table.rows(); ++row) {
    const int64_t logit = model.logits() == 1 ? 0 : (*predictions.class_ids.values<int64_t>())[row];
    WriteIds(ids, row, out);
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

Status Predict(const Command& command) {
  const TreesCommand& given = command.trees;
  RUNNEL_ASSIGN_OR_RETURN(const TreeModel model, TreeModel::Load(given.model));
  const Stopwatch reading;
  RUNNEL_ASSIGN_OR_RETURN(const Table table, ReadFor(model, given, /*with_label=*/false));
  RUNNEL_ASSIGN_OR_RETURN(const Table ids, ReadIds(given, table.rows()));
  const double read_ms = reading.Milliseconds();
  const Stopwatch predicting;
  RUNNEL_ASSIGN_OR_RETURN(const trees::Predictions predictions,
                          model.Predict(table, given.options.threads));
  const double predict_ms = predicting.Milliseconds();
  if (!command.json || !given.out.empty())
    RUNNEL_RETURN_IF_ERROR(WritePredictions(model, predictions, ids, given.out));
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
  json.update(Json(metrics));
  if (command.json) {
    PrintJson(json);
  } else {
    PrintTable(absl::StrCat("On ", table.rows(), " rows"), RowsOf(metrics));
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

}  // namespace

Status PredictWithTrees(const Command& command) { return LineByLine(Predict(command)); }

Status ExportTrees(const Command& command) {
  RUNNEL_ASSIGN_OR_RETURN(const TreeModel model, TreeModel::Load(command.trees.model));
  RUNNEL_RETURN_IF_ERROR(ExportTo(model, command.trees.out));
  PrintUnusualInputs(model);
  return OkStatus();
}

Status EvaluateTrees(const Command& command) { return LineByLine(Evaluate(command)); }

Status ExplainTrees(const Command& command) { return LineByLine(Explain(command)); }

}  // namespace runnel::cli
