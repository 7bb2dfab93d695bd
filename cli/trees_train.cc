// `runnel trees train`.

#include <cmath>
#include <cstdio>
#include <optional>

#include "cli/command.h"
#include "cli/json.h"
#include "cli/measure.h"
#include "cli/trees_report.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"

namespace runnel::cli {
namespace {

using trees::ColumnRequest;
using trees::Table;
using trees::TreeModel;

bool Classifies(const TreesCommand& command) {
  return command.objective == "binary" || command.objective == "multiclass";
}

trees::BoostedTrees EstimatorFor(const TreesCommand& command, const trees::TreeOptions& options) {
  if (Classifies(command)) return trees::BoostedTreesClassifier(options);
  return trees::BoostedTreesRegressor(options);
}

StatusOr<Table> ReadTrainingSet(const TreesCommand& command) {
  trees::TableOptions options = command.table;
  for (const std::string& name : command.categorical)
    options.columns.push_back({name, ColumnRequest::kText});
  for (const std::string& name : command.ignored)
    options.columns.push_back({name, ColumnRequest::kIgnored});
  RequestTargets(command,
                 {.name = command.options.label,
                  .kind = Classifies(command) ? ColumnRequest::kText : ColumnRequest::kNumbers,
                  .is_binary = command.objective == "binary"},
                 command.options.group, options);
  return ReadTable(command.data, options);
}

StatusOr<Table> ValidationSet(const TreesCommand& command, Table& training) {
  const trees::TreeOptions& given = command.options;
  if (command.validation_share > 0) {
    if (!given.group.empty())
      return training.HoldOutGroups(command.validation_share, given.seed, given.group);
    return training.HoldOut(command.validation_share, given.seed,
                            Classifies(command) ? given.label : "", given.weight);
  }
  if (command.validation.empty()) return Table();
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> places,
                          trees::internal::FindColumns(training, {&given.label, 1}));
  trees::TableOptions options = command.table;
  options.reads_other_columns = false;
  for (const trees::Column& column : training.columns)
    options.columns.push_back({.name = column.name, .format = column.format});
  ColumnRequest& label = options.columns[command.table.columns.size() + places[0]];
  label.may_be_missing = false;
  label.drops_rows = command.drops_unlabeled;
  return ReadTable(command.validation, options);
}

// For a report, since training uses the table up.
Table SampleOf(Table table) {
  constexpr double kRows = 20'000;
  return table.SplitOff(kRows / static_cast<double>(table.rows()), 0);
}

class Training {
 public:
  explicit Training(const Command& command)
      : given_(command.trees), is_json_(command.json), options_(given_.options), report_(given_) {}

  Status Run();

 private:
  Status CrossValidate(const Table& table);
  StatusOr<TreeModel> Boost(Table table);
  Status Measure(const TreeModel& model);
  void ShowRound(const trees::RoundReport& round);
  void PrintResult(const TreeModel& model) const;

  bool reports() const { return !given_.report.empty(); }
  bool validates() const { return !extras_.validation.columns.empty(); }

  const TreesCommand& given_;
  const bool is_json_;
  trees::TreeOptions options_;
  trees::TreeTrainOptions extras_;
  TreesReport report_;
  std::unique_ptr<training::ProgressBar> bar_;

  double read_ms_ = 0;
  double train_ms_ = 0;
  int64_t rows_ = 0;
  int64_t resumed_from_ = 0;
  // Of the validation set, or of the folds.
  Metrics metrics_;
  Metrics deviations_;
};

void Training::ShowRound(const trees::RoundReport& round) {
  if (is_json_) return;
  const bool has_validation = !std::isnan(round.validation_loss);
  const training::ProgressBarOptions look = {
      .last_step = options_.rounds,
      .items = "rounds",
      .loss_name = has_validation ? "validation loss" : "training loss",
      .averages_loss = false};
  if (bar_ == nullptr) bar_ = std::make_unique<training::ProgressBar>(look, round.round - 1);
  bar_->Update(round.round, has_validation ? round.validation_loss : round.training_loss);
}

// It also settles the rounds of the model.
Status Training::CrossValidate(const Table& table) {
  if (!is_json_) PrintLine(absl::StrCat("Cross-validating on ", given_.folds, " folds"));
  trees::CrossValidationOptions options = {.folds = given_.folds};
  options.after_round = [&](const trees::RoundReport& round) {
    ShowRound(round);
    report_.AddRound(round);
  };
  options.after_fold = [&](const TreeModel& model, const Table& held_out) {
    return reports() ? report_.AddRows(model, held_out) : OkStatus();
  };
  const StatusOr<trees::CrossValidation> result =
      EstimatorFor(given_, options_).CrossValidate(table, options);
  bar_.reset();
  RUNNEL_RETURN_IF_ERROR(result.status());
  metrics_ = result->mean;
  deviations_ = result->deviation;
  options_.rounds = result->rounds;
  options_.patience = 0;
  return OkStatus();
}

StatusOr<TreeModel> Training::Boost(Table table) {
  if (!is_json_) {
    PrintLine(absl::StrCat(
        "Training on ", rows_, " rows",
        validates() ? absl::StrCat(", and validating on ", extras_.validation.rows()) : ""));
  }
  extras_.for_earlier_round = [this](const trees::RoundReport& round) {
    if (given_.folds == 0) report_.AddRound(round);
  };
  if (!is_json_ || reports()) {
    extras_.after_round = [this](const trees::RoundReport& round) {
      ShowRound(round);
      extras_.for_earlier_round(round);
    };
  }
  extras_.after_resume = [this](int64_t rounds) {
    resumed_from_ = rounds;
    const std::string line =
        absl::StrCat("Resuming from round ", rounds, " in ", options_.model_dir);
    std::fprintf(is_json_ ? stderr : stdout, "%s\n", Printable(line).c_str());
  };
  const Stopwatch boosting;
  StatusOr<TreeModel> model = EstimatorFor(given_, options_).Train(std::move(table), extras_);
  train_ms_ = boosting.Milliseconds();
  bar_.reset();
  return model;
}

Status Training::Measure(const TreeModel& model) {
  RUNNEL_ASSIGN_OR_RETURN(metrics_,
                          model.Evaluate(extras_.validation, options_.weight, options_.threads));
  return reports() ? report_.AddRows(model, extras_.validation) : OkStatus();
}

void Training::PrintResult(const TreeModel& model) const {
  if (is_json_) {
    Json json = {{"read_ms", read_ms_},
                 {"train_ms", train_ms_},
                 {"trees", model.rounds()},
                 {"resumed_from", resumed_from_},
                 {"peak_rss_mb", PeakMegabytes()},
                 {"rows", rows_}};
    if (validates()) {
      json["validation"] = metrics_;
      json["validation"]["rows"] = extras_.validation.rows();
    }
    if (given_.folds > 0)
      json["cross_validation"] = {
          {"folds", given_.folds}, {"mean", metrics_}, {"deviation", deviations_}};
    return PrintJson(json);
  }
  PrintLine(Printable(absl::StrCat("Saved ", model.rounds(), " rounds in ", given_.model)) + "\n");
  PrintTable(validates() ? "On the validation rows" : "Mean and standard deviation over the folds",
             RowsOf(metrics_, deviations_));
  if (!given_.export_folder.empty()) PrintUnusualInputs(model);
  PrintImportances(model, 10);
}

Status Training::Run() {
  const Stopwatch reading;
  RUNNEL_ASSIGN_OR_RETURN(Table table, ReadTrainingSet(given_));
  RUNNEL_ASSIGN_OR_RETURN(extras_.validation, ValidationSet(given_, table));
  read_ms_ = reading.Milliseconds();
  rows_ = table.rows();
  // What cannot be written should fail now, not after the training.
  RUNNEL_RETURN_IF_ERROR(CreateFolder(given_.model));
  std::optional<ReplacingFile> page;
  if (reports()) {
    RUNNEL_ASSIGN_OR_RETURN(ReplacingFile file, ReplacingFile::Create(given_.report));
    page.emplace(std::move(file));
  }

  if (given_.folds > 0) RUNNEL_RETURN_IF_ERROR(CrossValidate(table));
  const Table sample = reports() && !validates() && given_.folds == 0 ? SampleOf(table) : Table();
  RUNNEL_ASSIGN_OR_RETURN(const TreeModel model, Boost(std::move(table)));
  RUNNEL_RETURN_IF_ERROR(model.Save(given_.model));
  if (!given_.export_folder.empty()) RUNNEL_RETURN_IF_ERROR(ExportTo(model, given_.export_folder));
  if (validates()) RUNNEL_RETURN_IF_ERROR(Measure(model));
  if (!sample.columns.empty()) RUNNEL_RETURN_IF_ERROR(report_.AddRows(model, sample));
  if (page) {
    RUNNEL_RETURN_IF_ERROR(page->Append(report_.Page(model, rows_, metrics_, deviations_)));
    RUNNEL_RETURN_IF_ERROR(page->Commit());
  }
  PrintResult(model);
  return OkStatus();
}

}  // namespace

Status TrainTrees(const Command& command) { return LineByLine(Training(command).Run()); }

}  // namespace runnel::cli
