#include "cli/flags.h"

namespace runnel::cli {
namespace {

constexpr const char* kReading = "Reading the table";

template <typename T>
void AddNumber(CLI::App& app, const char* name, T& value, T least, T greatest, const char* help) {
  app.add_option(name, value, help)
      ->type_name(std::is_integral_v<T> ? "N" : "X")
      ->capture_default_str()
      ->check(CLI::Range(least, greatest).description(""));
}

void AddReading(CLI::App& app, trees::TableOptions& table) {
  const auto add_character = [&](const char* name, char& value,
                                 const std::vector<std::string>& choices, const char* help) {
    app.add_option_function<std::string>(
           name, [&value](const std::string& text) { value = text == "tab" ? '\t' : text[0]; },
           help)
        ->type_name("C")
        ->check(CLI::IsMember(choices).description(""))
        ->group(kReading);
  };
  add_character("--delimiter", table.delimiter, {",", ";", "|", ":", " ", "tab", "\t"},
                "Between cells, such as ';' or tab; told from the file if not given");
  add_character("--decimal", table.decimal, {".", ","},
                "The decimal mark, '.' or ','; told from the file if not given");
  app.add_option("--date-order", table.date_order, "How to read 01/02/2024")
      ->type_name("dmy|mdy")
      ->check(CLI::IsMember({"dmy", "mdy"}).description(""))
      ->group(kReading);
  app.add_option("--encoding", table.encoding, "Such as windows-1252, if it is not UTF-8")
      ->type_name("NAME")
      ->group(kReading);
  AddRepeated(app, "--missing", table.missing, "WORD",
              "Also stands for a missing value, as NA does")
      ->group(kReading);
  AddRepeated(app, "--not-missing", table.not_missing, "WORD",
              "Is a category, though it is a word such as NA")
      ->group(kReading);
}

CLI::App& AddWithTable(CLI::App& trees, Command& command, const char* name,
                       Status (*action)(const Command&), const char* help) {
  CLI::App& app = AddAction(trees, command, name, action, help);
  app.add_option("--model", command.trees.model, "The model's folder")
      ->type_name("DIR")
      ->required();
  app.add_option("--data", command.trees.data, "A CSV or Parquet file")
      ->type_name("FILE")
      ->required(action != ExplainTrees);
  AddThreads(app, command.trees.options.threads);
  AddJson(app, command);
  AddReading(app, command.trees.table);
  return app;
}

void AddWeight(CLI::App& app, TreesCommand& command) {
  app.add_option("--weight", command.options.weight, "The column of the rows' weights")
      ->type_name("COLUMN");
}

CLI::Option* AddOut(CLI::App& app, TreesCommand& command) {
  return app.add_option("--out", command.out, "Writes the CSV there, and not to standard output")
      ->type_name("FILE");
}

void AddTraining(CLI::App& app, TreesCommand& command) {
  constexpr double kTiny = 1e-9;
  trees::TreeOptions& options = command.options;
  app.add_option("--label", options.label, "The column to predict")
      ->type_name("COLUMN")
      ->required();
  app.add_option("--objective", command.objective,
                 "Whether the label is one of two classes, one of more, or a number")
      ->type_name("binary|multiclass|regression")
      ->check(CLI::IsMember({"binary", "multiclass", "regression"}).description(""))
      ->required();
  AddWeight(app, command);
  AddNumber<int64_t>(app, "--trees", options.rounds, 0, INT32_MAX, "Rounds of boosting");
  AddNumber(app, "--depth", options.depth, 1, 24, "Of each tree");
  AddNumber(app, "--learning-rate", options.learning_rate, kTiny, 2.0, "Scales each tree");
  AddNumber(app, "--max-bins", options.max_bins, 2, 256, "For each numeric column");
  AddNumber(app, "--l1", options.l1, 0.0, 1e30, "Penalty on the leaves' values");
  AddNumber(app, "--l2", options.l2, 0.0, 1e30, "Penalty on their squares");
  AddNumber<int64_t>(app, "--min-leaf-rows", options.min_leaf_rows, 0, INT32_MAX,
                     "0 means 20, or fewer for a small table");
  AddNumber(app, "--row-share", options.row_share, kTiny, 1.0, "Of the rows, drawn for each tree");
  AddNumber(app, "--column-share", options.column_share, kTiny, 1.0,
            "Of the columns, drawn for each tree");
  AddNumber<int64_t>(app, "--seed", options.seed, 0, INT64_MAX, "Decides those draws");
  AddNumber(app, "--validation-share", command.validation_share, 0.0, 0.9,
            "Of the rows, held out to validate on");
  app.add_option("--validation", command.validation, "A table to validate on")
      ->type_name("FILE")
      ->excludes("--validation-share");
  AddNumber<int64_t>(app, "--patience", options.patience, 0, INT32_MAX,
                     "Unless 0, stops after so many rounds without a lower validation loss");
  app.add_option("--logdir", options.model_dir,
                 "For checkpoints and curves; a run of the same data and settings resumes there")
      ->type_name("DIR");
  app.add_option("--export", command.export_folder, "Also writes a SavedModel")->type_name("DIR");
  AddRepeated(app, "--categorical", command.categorical, "COLUMN",
              "Holds categories, even if they look like numbers")
      ->group(kReading);
  AddRepeated(app, "--ignore", command.ignored, "COLUMN", "Is left out")->group(kReading);
}

}  // namespace

void AddTreesCommands(CLI::App& app, Command& command) {
  CLI::App& trees = *app.add_subcommand("trees", "Trains and uses boosted trees on a table")
                         ->require_subcommand(1);
  AddTraining(AddWithTable(trees, command, "train", TrainTrees, "Trains a model"), command.trees);
  AddOut(
      AddWithTable(trees, command, "predict", PredictWithTrees, "Writes a prediction for each row"),
      command.trees);
  AddWeight(AddWithTable(trees, command, "evaluate", EvaluateTrees,
                         "Measures a model on rows that have labels"),
            command.trees);
  AddOut(
      AddWithTable(trees, command, "explain", ExplainTrees,
                   "Shows the features' importances or, with --data, what each adds to each row"),
      command.trees)
      ->needs("--data");
}

}  // namespace runnel::cli
