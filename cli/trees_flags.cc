#include <absl/strings/numbers.h>

#include "cli/flags.h"

namespace runnel::cli {
namespace {

constexpr const char* kReading = "Reading the table";

template <typename T>
CLI::Option* AddNumber(CLI::App& app, const char* name, T& value, T least, T greatest,
                       const char* help) {
  return app.add_option(name, value, help)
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

void AddModelToLoad(CLI::App& app, TreesCommand& command) {
  app.add_option("--model", command.model,
                 "The model's folder, or a file of XGBoost (.json, .ubj) or LightGBM (.txt)")
      ->type_name("PATH")
      ->required();
}

CLI::App& AddWithTable(CLI::App& trees, Command& command, const char* name,
                       Status (*action)(const Command&), const char* help) {
  CLI::App& app = AddAction(trees, command, name, action, help);
  if (action == TrainTrees) {
    app.add_option("--model", command.trees.model, "The model's folder")
        ->type_name("DIR")
        ->required();
  } else {
    AddModelToLoad(app, command.trees);
  }
  if (action == EvaluateTrees) {
    app.add_option("--label", command.trees.options.label,
                   "The column of the labels, if it is not the model's own")
        ->type_name("COLUMN");
  }
  app.add_option("--data", command.trees.data, "A CSV or Parquet file")
      ->type_name("FILE")
      ->required(action != ExplainTrees);
  AddThreads(app, command.trees.options.threads);
  AddJson(app, command);
  AddReading(app, command.trees.table);
  return app;
}

void AddLabelling(CLI::App& app, TreesCommand& command) {
  app.add_flag("--drop-unlabeled", command.drops_unlabeled,
               "Leaves out the rows that have no label");
  app.add_option("--weight", command.options.weight, "The column of the rows' weights")
      ->type_name("COLUMN");
}

CLI::Option* AddOut(CLI::App& app, TreesCommand& command) {
  return app.add_option("--out", command.out, "Writes the CSV there, and not to standard output")
      ->type_name("FILE");
}

void SetClassWeights(const std::vector<std::string>& texts, trees::TreeOptions& options) {
  for (const std::string& text : texts) {
    const size_t sign = text.rfind('=');
    if (text == "balanced") {
      options.balances_classes = true;
    } else if (sign == std::string::npos ||
               !absl::SimpleAtod(text.substr(sign + 1),
                                 &options.class_weights[text.substr(0, sign)])) {
      throw CLI::ValidationError("--class-weight", "give LABEL=WEIGHT, or 'balanced'");
    }
  }
}

void AddObjective(CLI::App& app, TreesCommand& command) {
  using trees::Loss;
  constexpr const char* kGroup = "The objective";
  static const std::map<std::string, Loss> kLosses = {
      {"binary", Loss::kSquaredError},     {"multiclass", Loss::kSquaredError},
      {"regression", Loss::kSquaredError}, {"absolute-error", Loss::kAbsoluteError},
      {"quantile", Loss::kQuantile},       {"poisson", Loss::kPoisson},
      {"ranking", Loss::kRanking}};
  trees::TreeOptions& options = command.options;
  app.add_option_function<std::string>(
         "--objective",
         [&command](const std::string& name) {
           command.objective = name;
           command.options.loss = kLosses.at(name);
         },
         "For classes: binary or multiclass. For numbers: regression (the mean), absolute-error "
         "(the median), quantile or poisson (counts). For an order: ranking")
      ->type_name("NAME")
      ->check(CLI::IsMember(&kLosses).description(""))
      ->required()
      ->group(kGroup);
  AddNumber(app, "--quantile", options.quantile, 0.0, 1.0, "The one to predict, such as 0.9")
      ->group(kGroup);
  app.add_option("--group", options.group, "For ranking: rows with the same value there compete")
      ->type_name("COLUMN")
      ->group(kGroup);
  app.add_option_function<std::vector<std::string>>(
         "--class-weight",
         [&options](const std::vector<std::string>& texts) { SetClassWeights(texts, options); },
         "Multiplies the weights of a class; 'balanced' makes all classes weigh the same")
      ->type_name("LABEL=X")
      ->allow_extra_args(false)
      ->group(kGroup);
  AddRepeated(app, "--increasing", options.increasing, "COLUMN",
              "Predictions never fall as it rises")
      ->group(kGroup);
  AddRepeated(app, "--decreasing", options.decreasing, "COLUMN",
              "Predictions never rise as it rises")
      ->group(kGroup);
}

void AddTraining(CLI::App& app, TreesCommand& command) {
  constexpr double kTiny = 1e-9;
  trees::TreeOptions& options = command.options;
  app.add_option("--label", options.label, "The column to predict")
      ->type_name("COLUMN")
      ->required();
  AddObjective(app, command);
  AddLabelling(app, command);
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
  app.add_option("--folds", command.folds, "Cross-validates first, and then trains on all rows")
      ->type_name("N")
      ->check(CLI::Range(2, 20).description(""))
      ->excludes("--validation", "--validation-share");
  AddNumber<int64_t>(app, "--patience", options.patience, 0, INT32_MAX,
                     "Unless 0, stops after so many rounds without a lower validation loss");
  app.add_option("--logdir", options.model_dir,
                 "For checkpoints and curves; a run of the same data and settings resumes there")
      ->type_name("DIR");
  app.add_option("--export", command.export_folder, "Also writes a SavedModel, or FILE.onnx")
      ->type_name("PATH");
  app.add_option("--report", command.report,
                 "Also writes a page of curves, metrics and importances")
      ->type_name("FILE.html");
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
  CLI::App& predict =
      AddWithTable(trees, command, "predict", PredictWithTrees, "Writes a prediction for each row");
  AddOut(predict, command.trees);
  AddRepeated(predict, "--id", command.trees.ids, "COLUMN", "Is copied beside the predictions");
  AddLabelling(AddWithTable(trees, command, "evaluate", EvaluateTrees,
                            "Measures a model on rows that have labels"),
               command.trees);
  CLI::App& explain =
      AddWithTable(trees, command, "explain", ExplainTrees,
                   "Shows the features' importances or, with --data, each row's SHAP values");
  AddOut(explain, command.trees)->needs("--data");
  AddRepeated(explain, "--id", command.trees.ids, "COLUMN", "Is copied beside the SHAP values")
      ->needs("--data");
  CLI::App& exporting =
      AddAction(trees, command, "export", ExportTrees, "Writes a model for other runtimes");
  AddModelToLoad(exporting, command.trees);
  exporting.add_option("--out", command.trees.out, "FILE.onnx, or a folder for a SavedModel")
      ->type_name("PATH")
      ->required();
}

}  // namespace runnel::cli
