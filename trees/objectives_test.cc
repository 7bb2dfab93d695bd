// Losses, class weights, monotone constraints and cross-validation.

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/testing/instruction_sets.h"
#include "runnel/trees/stored_forest.h"

namespace runnel::trees {
namespace {

using test::Holds;
using Floats = std::vector<float>;

Table TableOf(const std::vector<std::pair<std::string, Floats>>& columns) {
  Table table;
  for (const auto& [name, values] : columns)
    table.columns.push_back(Column::OfNumbers(name, values));
  return table;
}

// "y" is a count up to 30, whose mean waves as it rises with "a", and falls with "b". Each "query"
// has ten rows, which lie far apart.
Table Counts(int rows, int seed) {
  std::mt19937 random(seed);
  Table table = TableOf({{"y", {}}, {"a", {}}, {"b", {}}, {"query", {}}});
  for (int i = 0; i < rows; ++i) {
    const float a = std::uniform_real_distribution<float>()(random);
    const float b = std::uniform_real_distribution<float>()(random);
    std::poisson_distribution<int> count(std::exp(2 * a - b + 0.4 * std::sin(20 * a)));
    const Floats row = {static_cast<float>(std::min(count(random), 30)), a, i % 9 == 0 ? NAN : b,
                        static_cast<float>(i % (rows / 10))};
    for (size_t c = 0; c < row.size(); ++c) table.columns[c].values.push_back(row[c]);
  }
  return table;
}

std::vector<TreeOptions> EachLoss() {
  return {{.label = "y"},
          {.label = "y", .loss = Loss::kAbsoluteError},
          {.label = "y", .loss = Loss::kQuantile, .quantile = 0.8},
          {.label = "y", .loss = Loss::kPoisson},
          {.label = "y", .loss = Loss::kRanking, .group = "query"}};
}

std::string BytesOf(const TreeModel& model, const std::string& folder = test::NewFolder()) {
  EXPECT_OK(model.Save(folder));
  return test::ReadBytes(folder + "/trees.runnel");
}

TEST(Objectives, ALeafTakesTheStatisticThatItsLossAsksFor) {
  const Table table = TableOf({{"x", {0, 0, 0, 0, 1, 1, 1, 1}},
                               {"y", {1, 2, 3, 10, 20, 30, 40, 910}},
                               {"w", {1, 1, 1, 4, 1, 1, 1, 1}}});
  const Table unweighted = {{table.columns[0], table.columns[1]}};
  const std::vector<std::pair<TreeOptions, std::vector<double>>> cases = {
      {{.loss = Loss::kAbsoluteError, .rounds = 1}, {2.5, 35}},
      {{.weight = "w", .loss = Loss::kAbsoluteError, .rounds = 1}, {10, 35}},
      {{.loss = Loss::kQuantile, .quantile = 0.7, .rounds = 1}, {3, 40}},
      {{.loss = Loss::kPoisson, .rounds = 60}, {4, 250}}};
  for (const test::InstructionSet& set : test::SupportedInstructionSets()) {
    const test::ScopedInstructionSet chosen(set);
    for (auto [options, expected] : cases) {
      options.label = "y";
      options.learning_rate = 1;
      options.l2 = 0;
      const TreeModel model =
          *BoostedTreesRegressor(options).Train(options.weight.empty() ? unweighted : table);
      EXPECT_TRUE(Holds(model.Predict(TableOf({{"x", {0, 1}}}))->values,
                        *Tensor::FromValues<double>({2}, expected), 1e-2))
          << set.name << " " << expected[0];
    }
  }
}

TEST(Objectives, MetricsAreAsTheirDefinitionsSay) {
  // With nothing to split on, every prediction is the best constant.
  const Table table = TableOf({{"x", {0, 0, 0, 0}}, {"y", {0, 1, 2, 5}}});
  const auto metrics = [&](Loss loss, double quantile = 0.5) {
    return *BoostedTreesRegressor({.label = "y", .loss = loss, .quantile = quantile, .rounds = 1})
                .Train(table)
                ->Evaluate(table);
  };
  EXPECT_NEAR(metrics(Loss::kAbsoluteError).at("loss"), 1.5, 1e-6);
  EXPECT_NEAR(metrics(Loss::kQuantile, 0.7).at("loss"), (0.3 * 3 + 0.7 * 3) / 4, 1e-6);
  EXPECT_EQ(metrics(Loss::kQuantile, 0.7).at("coverage"), 0.75);
  EXPECT_NEAR(metrics(Loss::kPoisson).at("loss"), (std::log(0.5) + 5 * std::log(2.5)) / 2, 1e-5);
}

TEST(Objectives, APoissonTreeDoesNotOvershootARareLargeCount) {
  Table table = TableOf({{"x", Floats(2000, 0)}, {"y", Floats(2000, 0.01F)}});
  table.columns[0].values[0] = 1;
  table.columns[1].values[0] = 1e6;
  const TreeModel model = *BoostedTreesRegressor({.label = "y",
                                                  .loss = Loss::kPoisson,
                                                  .rounds = 30,
                                                  .learning_rate = 1,
                                                  .min_leaf_rows = 1})
                               .Train(table);
  EXPECT_NEAR(model.Predict(table)->values.values<double>()->front(), 1e6, 1e3);
}

TEST(Objectives, RankingLearnsTheOrderWithinGroups) {
  // Across the groups, "y" falls with "x". Within each it rises.
  Table table = TableOf({{"y", {}}, {"x", {}}, {"query", {}}});
  for (int i = 0; i < 300; ++i) {
    const int query = i % 150;
    const int better = i / 150;
    const int level = query % 3;
    table.columns[0].values.push_back(static_cast<float>(4 - 2 * level + better));
    table.columns[1].values.push_back(static_cast<float>(level + better));
    table.columns[2].values.push_back(static_cast<float>(query));
  }
  const TreeModel model = *BoostedTreesRegressor(EachLoss().back()).Train(table);
  EXPECT_EQ(model.features().size(), 1);
  EXPECT_DOUBLE_EQ(model.Evaluate(table)->at("ndcg@10"), 1);

  // The first group is reversed, the second is tied, and the third has nothing to gain.
  const auto metrics = *model.Evaluate(
      TableOf({{"y", {2, 1, 1, 0, 0}}, {"x", {0, 3, 1, 1, 0}}, {"query", {7, 7, 8, 8, 9}}}));
  const double second = 1 / std::log2(3);
  EXPECT_NEAR(metrics.at("ndcg@1"), (1.0 / 3 + 0.5 + 1) / 3, 1e-6);
  EXPECT_NEAR(1 - metrics.at("loss"), ((1 + 3 * second) / (3 + second) + (1 + second) / 2 + 1) / 3,
              1e-6);
}

TEST(Objectives, EachResumesIsStoredAndIsExported) {
  const Table table = Counts(5000, 1);
  const Table validation = Counts(3000, 2);
  for (TreeOptions options : EachLoss()) {
    SCOPED_TRACE(static_cast<int>(options.loss));
    options.rounds = 6;
    options.row_share = 0.8;
    options.increasing = {"a"};
    options.threads = 1;
    std::vector<double> curves[2];
    const auto note_in = [&](int i) {
      return [&, i](const RoundReport& round) {
        curves[i].insert(curves[i].end(), {round.training_loss, round.validation_loss});
      };
    };
    const std::string folder = test::NewFolder();
    const std::string bytes =
        BytesOf(*BoostedTreesRegressor(options).Train(
                    table, {.validation = validation, .after_round = note_in(0)}),
                folder);
    options.threads = 2;
    options.model_dir = test::NewFolder();
    const BoostedTreesRegressor regressor(options);
    ASSERT_OK(
        regressor.Train(table, {.validation = validation, .hooks = {training::StopAtStepHook(3)}}));
    EXPECT_TRUE(bytes == BytesOf(*regressor.Train(table, {.validation = validation,
                                                          .after_round = note_in(1),
                                                          .for_earlier_round = note_in(1)})));
    EXPECT_EQ(curves[0], curves[1]);

    const TreeModel model = *TreeModel::Load(folder);
    EXPECT_LT(curves[0].back(), curves[0][1]);
    EXPECT_NEAR(model.Evaluate(validation)->at("loss"), curves[0].back(), 1e-5);
    ASSERT_OK(model.Export(folder));
    std::map<std::string, Literal> inputs;
    for (size_t f = 0; f < model.features().size(); ++f)
      inputs.emplace(model.features()[f].input, Literal(validation.columns[f + 1].values));
    const Tensor exported = SavedModel::Load(folder)->Run(inputs)->at("predictions");
    const Tensor predicted = model.Predict(validation)->values;
    for (int row = 0; row < 200; row += 20)
      EXPECT_NEAR((*exported.values<float>())[row], (*predicted.values<double>())[row], 1e-4);

    options.increasing = {};
    EXPECT_ERROR(kFailedPrecondition, "increasing [a], not []",
                 BoostedTreesRegressor(options).Train(table, {.validation = validation}));
  }
}

// Whether the logit never falls along "a", and never rises along "b".
bool IsMonotone(const TreeModel& model) {
  constexpr int kSteps = 60;
  Table grid = TableOf({{"a", {}}, {"b", {}}, {"query", Floats(size_t{kSteps} * kSteps, 3)}});
  for (int a = 0; a < kSteps; ++a) {
    for (int b = 0; b < kSteps; ++b) {
      grid.columns[0].values.push_back(static_cast<float>(a) / kSteps);
      grid.columns[1].values.push_back(b == 0 ? NAN : static_cast<float>(b) / kSteps);
    }
  }
  const Tensor logits = model.Predict(grid)->logits;
  const std::span<const float> all = *logits.values<float>();
  for (size_t i = kSteps; i < all.size(); ++i) {
    if (all[i] < all[i - kSteps] || (i % kSteps > 1 && all[i] > all[i - 1])) return false;
  }
  return all[all.size() - kSteps + 1] > all[kSteps - 1];
}

TEST(Objectives, MonotoneConstraintsHoldForEachLoss) {
  Table table = Counts(2000, 3);
  for (TreeOptions options : EachLoss()) {
    SCOPED_TRACE(static_cast<int>(options.loss));
    options.rounds = 20;
    EXPECT_FALSE(IsMonotone(*BoostedTreesRegressor(options).Train(table)));
    options.increasing = {"a"};
    options.decreasing = {"B"};
    EXPECT_TRUE(IsMonotone(*BoostedTreesRegressor(options).Train(table)));
  }
  for (float& y : table.columns[0].values) y = y > 1 ? 1 : 0;
  EXPECT_TRUE(
      IsMonotone(*BoostedTreesClassifier({.label = "y", .increasing = {"a"}, .decreasing = {"b"}})
                      .Train(table)));
}

TEST(Objectives, ClassWeightsMultiplyThoseOfTheRows) {
  const Table table = TableOf({{"x", {0, 0, 0, 0}}, {"y", {0, 0, 0, 1}}, {"w", {1, 1, 2, 1}}});
  const auto chance_of_one = [&](TreeOptions options) {
    options.label = "y";
    options.weight = "w";
    const Predictions predictions = *BoostedTreesClassifier(options).Train(table)->Predict(table);
    return predictions.probabilities.values<float>()->back();
  };
  EXPECT_NEAR(chance_of_one({}), 0.2, 1e-5);
  EXPECT_NEAR(chance_of_one({.class_weights = {{"1", 12}}}), 0.75, 1e-5);
  EXPECT_NEAR(chance_of_one({.balances_classes = true}), 0.5, 1e-5);
}

TEST(CrossValidation, MeasuresEachRowOnceAndStopsAtTheLeastMeanLoss) {
  Table table = Counts(600, 4);
  for (float& y : table.columns[0].values) y = y > 4 ? 1 : 0;
  const auto positives = static_cast<double>(std::ranges::count(table.columns[0].values, 1));
  std::vector<double> losses;
  std::multiset<float> seen;
  const auto look = [&](const TreeModel& /*model*/, const Table& held_out) {
    seen.insert(held_out.columns[1].values.begin(), held_out.columns[1].values.end());
    EXPECT_NEAR(std::ranges::count(held_out.columns[0].values, 1), positives / 3, 1);
    return Status();
  };
  const CrossValidation result =
      *BoostedTreesClassifier({.label = "y", .rounds = 500, .patience = 4})
           .CrossValidate(table, {.folds = 3,
                                  .after_round =
                                      [&](const RoundReport& round) {
                                        losses.push_back(round.validation_loss);
                                      },
                                  .after_fold = look});
  EXPECT_EQ(seen, std::multiset(table.columns[1].values.begin(), table.columns[1].values.end()));
  EXPECT_EQ(std::ssize(losses), result.rounds + 4);
  EXPECT_NEAR(result.mean.at("loss"), std::ranges::min(losses), 1e-5);
  double squares = 0;
  for (const auto& fold : result.folds)
    squares += std::pow(fold.at("auc") - result.mean.at("auc"), 2);
  EXPECT_NEAR(result.deviation.at("auc"), std::sqrt(squares / 2), 1e-9);

  // A model that had seen its fold would find labels in noise.
  std::shuffle(table.columns[0].values.begin(), table.columns[0].values.end(), std::mt19937(5));
  EXPECT_LT(BoostedTreesClassifier({.label = "y"}).CrossValidate(table)->mean.at("auc"), 0.62);
}

TEST(CrossValidation, KeepsGroupsWholeAsHoldingOutDoes) {
  Table table = Counts(200, 5);
  const auto look = [](const TreeModel& /*model*/, const Table& held_out) {
    const Floats& queries = held_out.columns[3].values;
    EXPECT_EQ(std::set(queries.begin(), queries.end()).size(), 4);
    EXPECT_EQ(queries.size(), 40);
    return Status();
  };
  EXPECT_EQ(BoostedTreesRegressor(EachLoss().back())
                .CrossValidate(table, {.after_fold = look})
                ->folds.size(),
            5);
  EXPECT_EQ(table.HoldOutGroups(1e-9, 0, "query")->rows(), 10);
  EXPECT_EQ(table.HoldOutGroups(1, 0, "query")->rows(), 180);
  EXPECT_ERROR(kInvalidArgument, "too few groups", table.HoldOutGroups(0.5, 0, "query"));
}

TEST(Objectives, ExplainMistakes) {
  Table table = TableOf({{"y", {0, 1, 2}}, {"minus", {-1, 0, 1}}, {"gap", {1, NAN, 1}}});
  table.columns.push_back(Column::OfTexts("word", {"a", "b", "a"}));
  const std::vector<std::pair<TreeOptions, std::string>> regressors = {
      {{.label = "minus", .loss = Loss::kPoisson}, "'minus' must be from 0"},
      {{.label = "minus", .loss = Loss::kRanking, .group = "word"}, "from 0 to 30"},
      {{.label = "y", .loss = Loss::kRanking}, "needs a group"},
      {{.label = "y", .loss = Loss::kRanking, .group = "gap"}, "missing in row 2"},
      {{.label = "y", .loss = Loss::kRanking, .group = "minus"}, "nothing to rank"},
      {{.label = "y", .loss = Loss::kQuantile, .quantile = 1}, "below 1"},
      {{.label = "y", .quantile = 0.9}, "only the quantile loss"},
      {{.label = "y", .balances_classes = true}, "only a classifier"},
      {{.label = "y", .increasing = {"word"}}, "no order"},
      {{.label = "y", .increasing = {"mimus"}}, "did you mean 'minus'"},
      {{.label = "y", .increasing = {"gap"}, .decreasing = {"gap"}}, "both"}};
  for (const auto& [options, message] : regressors)
    EXPECT_ERROR(kInvalidArgument, message, BoostedTreesRegressor(options).Train(table));
  const std::vector<std::pair<TreeOptions, std::string>> classifiers = {
      {{.label = "y", .loss = Loss::kPoisson}, "no choice of loss"},
      {{.label = "y", .increasing = {"gap"}}, "has 3 classes"},
      {{.label = "word", .class_weights = {{"c", 2}}}, "no such class"},
      {{.label = "word", .class_weights = {{"a", -1}}}, "must be from 0"},
      {{.label = "word", .class_weights = {{"a", 0}, {"b", 0}}}, "weight is 0"}};
  for (const auto& [options, message] : classifiers)
    EXPECT_ERROR(kInvalidArgument, message, BoostedTreesClassifier(options).Train(table));
  EXPECT_ERROR(kInvalidArgument, "5 folds need",
               BoostedTreesRegressor({.label = "y"}).CrossValidate(table));

  StoredForest forest = {"y", {}, {{"x"}}, {0}, {}, {}};
  forest.loss = Loss::kQuantile;
  forest.quantile = NAN;
  EXPECT_ERROR(kDataLoss, "quantile", ParseForest(*SerializeForest(forest)));
}

}  // namespace
}  // namespace runnel::trees
