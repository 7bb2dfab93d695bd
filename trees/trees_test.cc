#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <thread>

#include "runnel/core/io/tfrecord/records.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/testing/instruction_sets.h"
#include "runnel/trees/stored_forest.h"

namespace runnel::trees {
namespace {

using test::Holds;
using Floats = std::vector<float>;
using Strings = std::vector<std::string>;

// "y" is 2 where "a" is positive, plus 3 where "b" is missing, plus 5 for every third colour. The
// rest is noise.
Table Synthetic(int rows, int seed, int noise_columns = 1) {
  std::mt19937 random(seed);
  const auto normal = [&] {
    Floats values(rows);
    for (float& value : values) value = std::normal_distribution<float>()(random);
    return values;
  };
  const Floats a = normal();
  Floats b = normal();
  Floats y(rows);
  Strings colours(rows);
  for (int i = 0; i < rows; ++i) {
    const auto colour = random() % 40;
    colours[i] = "colour" + std::to_string(colour);
    if (random() % 4 == 0) b[i] = NAN;
    y[i] = (a[i] > 0 ? 2.0F : 0.0F) + (std::isnan(b[i]) ? 3.0F : 0.0F) +
           (colour % 3 == 0 ? 5.0F : 0.0F);
  }
  Table table = {{Column::OfNumbers("y", y), Column::OfNumbers("a", a), Column::OfNumbers("b", b),
                  Column::OfTexts("colour", colours)}};
  for (int i = 0; i < noise_columns; ++i)
    table.columns.push_back(Column::OfNumbers("noise" + std::to_string(i), normal()));
  return table;
}

Table WithTwoClasses(Table table) {
  for (float& y : table.columns[0].values) y = y > 4 ? 1 : 0;
  return table;
}

std::string BytesOf(const TreeModel& model) {
  const std::string folder = test::NewFolder();
  EXPECT_OK(model.Save(folder));
  return test::ReadBytes(folder + "/trees.runnel");
}

// A regression, two classes and several.
std::vector<TreeModel> EachKind(const Table& table, TreeOptions options) {
  options.label = "y";
  return {*BoostedTreesRegressor(options).Train(table),
          *BoostedTreesClassifier(options).Train(WithTwoClasses(table)),
          *BoostedTreesClassifier(options).Train(table)};
}

TEST(Trees, LearnThresholdsMissingValuesAndCategoriesOnEachInstructionSet) {
  for (const test::InstructionSet& set : test::SupportedInstructionSets()) {
    SCOPED_TRACE(set.name);
    const test::ScopedInstructionSet chosen(set);
    const std::vector<TreeModel> models =
        EachKind(Synthetic(3000, 1), {.rounds = 30, .depth = 3, .learning_rate = 0.3});
    const Table unseen = Synthetic(500, 2);
    EXPECT_LT(models[0].Evaluate(unseen)->at("mae"), 0.05);
    EXPECT_GT(models[1].Evaluate(WithTwoClasses(unseen))->at("auc"), 0.995);
    EXPECT_GT(models[2].Evaluate(unseen)->at("accuracy"), 0.985);
    EXPECT_EQ(models[2].classes(), (Strings{"0", "2", "3", "5", "7", "8", "10"}));
    EXPECT_GT(models[0].features()[2].importance, 0.6);
    EXPECT_LT(models[0].features()[3].importance, 0.001);
  }
}

TEST(Trees, OneSplitTakesTheNewtonStep) {
  Table table = {{Column::OfNumbers("x", {1, 2, 3, 4}), Column::OfNumbers("y", {0, 0, 8, 8}),
                  Column::OfNumbers("w", {1, 1, 1, 5})}};
  const auto predictions = [&](TreeOptions options) {
    options.label = "y";
    options.weight = "w";
    options.rounds = options.depth = 1;
    return BoostedTreesRegressor(options).Train(table)->Predict(table)->logits;
  };
  // The mean is 6, so the gradients sum to 12 and -12, and the Hessians to 2 and 6.
  EXPECT_TRUE(Holds(predictions({.learning_rate = 1, .l2 = 0}), {{0}, {0}, {8}, {8}}, 1e-6));
  EXPECT_TRUE(Holds(predictions({.learning_rate = 0.5, .l1 = 4, .l2 = 2}),
                    {{5.0}, {5.0}, {6.5}, {6.5}}, 1e-6));
  EXPECT_TRUE(Holds(predictions({.min_leaf_rows = 3}), {{6}, {6}, {6}, {6}}, 1e-6));
}

TEST(Trees, AreTheSameOnAnyNumberOfThreads) {
  // Threads share the rows of the first, and the columns of the second.
  for (const Table& table : {Synthetic(12000, 3), Synthetic(4500, 3, 200)}) {
    const auto train = [&](int threads) {
      Strings all;
      for (const TreeModel& model : EachKind(
               table, {.rounds = 3, .row_share = 0.8, .column_share = 0.8, .threads = threads}))
        all.push_back(BytesOf(model));
      return all;
    };
    const Strings alone = train(1);
    for (const int threads : {2, 5}) EXPECT_TRUE(train(threads) == alone) << threads;
  }
}

TEST(Trees, AllWaysToPredictAgreeAndContributionsAddUp) {
  Table rows = Synthetic(300, 5);
  std::ranges::copy(Floats{INFINITY, -INFINITY, NAN, -0.0F}, rows.columns[1].values.begin());
  std::ranges::copy(Floats{INFINITY, -INFINITY}, rows.columns[2].values.begin());
  rows.columns[3].categories[0] = "never seen";
  std::map<std::string, Literal> inputs;
  Strings colours;
  for (const float place : rows.columns[3].values)
    colours.push_back(rows.columns[3].categories[static_cast<size_t>(place)]);
  for (const Column& column : std::span(rows.columns).subspan(1))
    inputs.emplace(column.name, column.is_text ? Literal(colours) : Literal(column.values));

  for (const TreeModel& trained :
       EachKind(Synthetic(2000, 4), {.rounds = 11, .min_leaf_rows = 2})) {
    const std::string folder = test::NewFolder();
    ASSERT_OK(trained.Save(folder));
    ASSERT_OK(trained.Export(folder));
    const TreeModel model = *TreeModel::Load(folder);
    const Predictions batch = *model.Predict(rows);
    const auto exported = *SavedModel::Load(folder)->Run(inputs);
    EXPECT_TRUE(
        Holds(exported.at(model.classes().empty() ? "predictions" : "logits"), batch.logits, 1e-5));
    if (!model.classes().empty()) {
      EXPECT_TRUE(Holds(exported.at("probabilities"), batch.probabilities, 1e-5));
    }
    const Scope s = Scope::NewEagerScope();
    EXPECT_TRUE(Holds(ops::Sum(s, *model.Explain(rows), 2), batch.logits, 1e-5));

    const Strings& known = model.features()[2].categories;
    Floats one_by_one(batch.logits.num_elements());
    for (size_t i = 0; i < colours.size(); ++i) {
      const auto colour = static_cast<float>(std::ranges::find(known, colours[i]) - known.begin());
      const Floats row = {rows.columns[1].values[i], rows.columns[2].values[i], colour,
                          rows.columns[4].values[i]};
      ASSERT_OK(
          model.PredictRow(row, std::span(one_by_one).subspan(i * model.logits(), model.logits())));
    }
    EXPECT_TRUE(std::ranges::equal(one_by_one, *batch.logits.values<float>()));
  }
}

TEST(Trees, TheStepZeroCheckpointHasNoTreesAndPredictsClassZero) {
  const Table table = {
      {Column::OfNumbers("x", {1, 2, 3, 4, 5}), Column::OfNumbers("y", {0, 1, 1, 0, 0})}};
  const std::string folder = test::NewFolder();
  const BoostedTreesClassifier classifier({.label = "y", .model_dir = folder});
  ASSERT_OK(classifier.Train(table, {.hooks = {training::StopAtStepHook(0)}}));
  EXPECT_EQ(*training::LatestCheckpoint(folder), folder + "/model.ckpt-0");
  EXPECT_EQ(classifier.LatestModel()->rounds(), 0);
  const training::Evaluation evaluation = *classifier.Evaluate(table);
  EXPECT_EQ(evaluation.step, 0);
  EXPECT_DOUBLE_EQ(evaluation.metrics.at("accuracy"), 0.6);
  EXPECT_NEAR(evaluation.metrics.at("loss"), std::log(2), 1e-6);
  EXPECT_TRUE(Holds(classifier.Predict(table)->class_ids, {0, 0, 0, 0, 0}));
  ASSERT_OK(classifier.Export(folder + "/export"));
  EXPECT_TRUE(Holds(SavedModel::Load(folder + "/export")->Run({{"x", {1.0, 2.0}}})->at("logits"),
                    {{0}, {0}}));
}

TEST(Trees, AConstantFeatureGivesOneFiniteValue) {
  const Table table = {{Column::OfNumbers("x", {7, 7, 7}),
                        Column::OfNumbers("none", {NAN, NAN, NAN}),
                        Column::OfNumbers("y", {1, 2, 6})}};
  EXPECT_TRUE(Holds(BoostedTreesRegressor({.label = "y"}).Train(table)->Predict(table)->logits,
                    {{3}, {3}, {3}}, 1e-6));
}

TEST(Trees, ResumeToTheSameModel) {
  const Table table = Synthetic(1000, 6);
  const Table validation = Synthetic(100, 7);
  TreeOptions options = {.label = "y", .rounds = 9, .row_share = 0.5};
  const TreeModel whole = *BoostedTreesClassifier(options).Train(table, {.validation = validation});
  options.model_dir = test::NewFolder();
  const BoostedTreesClassifier classifier(options);
  for (const int64_t last : {0, 4, 5})
    ASSERT_OK(classifier.Train(
        table, {.validation = validation, .hooks = {training::StopAtStepHook(last)}}));
  EXPECT_TRUE(BytesOf(*classifier.Train(table, {.validation = validation})) == BytesOf(whole));
  EXPECT_ERROR(kFailedPrecondition, "other features", classifier.Train(Synthetic(1000, 6, 2)));
}

TEST(Trees, ResumeOnlyTheSameDataAndSettings) {
  Table table = Synthetic(200, 6);
  TreeOptions options = {.label = "y", .rounds = 4, .model_dir = test::NewFolder()};
  ASSERT_OK(BoostedTreesRegressor(options).Train(table));
  EXPECT_ERROR(kFailedPrecondition, "other validation rows",
               BoostedTreesRegressor(options).Train(table, {.validation = table}));
  options.depth = 3;
  table.columns[0].values[199] += 1;
  EXPECT_ERROR(kFailedPrecondition, "depth 6, not 3, and other training rows",
               BoostedTreesRegressor(options).Train(table));

  options.depth = 6;
  options.threads = 1;
  for (const int64_t rounds : {2, 6}) {
    options.rounds = rounds;
    int64_t resumed = 0;
    const TreeModel model = *BoostedTreesRegressor(options).Train(
        Synthetic(200, 6), {.after_resume = [&](int64_t from) { resumed = from; }});
    EXPECT_EQ(resumed, std::min<int64_t>(rounds, 4));
    EXPECT_TRUE(
        BytesOf(model) ==
        BytesOf(*BoostedTreesRegressor({.label = "y", .rounds = rounds}).Train(Synthetic(200, 6))));
  }
}

TEST(Trees, StopEarlyAndKeepTheBestRound) {
  Table table = Synthetic(600, 8);
  for (size_t i = 0; i < 600; ++i) table.columns[0].values[i] += 3 * table.columns[4].values[i];
  table.columns.pop_back();
  const Table validation = table.SplitOff(0.3, 1);
  std::vector<double> losses;
  const TreeModel model =
      *BoostedTreesRegressor({.label = "y", .rounds = 500, .min_leaf_rows = 1, .patience = 5})
           .Train(table, {.validation = validation, .after_round = [&](const RoundReport& report) {
                            losses.push_back(report.validation_loss);
                          }});
  EXPECT_EQ(std::ssize(losses), model.rounds() + 5);
  EXPECT_NEAR(model.Evaluate(validation)->at("loss"), std::ranges::min(losses), 1e-5);
}

TEST(Trees, ExplainMistakes) {
  const Table table = Synthetic(50, 9);
  EXPECT_ERROR(kInvalidArgument, "did you mean 'colour'",
               BoostedTreesClassifier({.label = "color"}).Train(table));
  EXPECT_ERROR(kInvalidArgument, "must hold numbers",
               BoostedTreesRegressor({.label = "colour"}).Train(table));
  EXPECT_ERROR(kInvalidArgument, "is nan in row",
               BoostedTreesRegressor({.label = "b"}).Train(table));
  EXPECT_ERROR(kInvalidArgument, "'a' must be from 0",
               BoostedTreesRegressor({.label = "y", .weight = "a"}).Train(table));
  EXPECT_ERROR(kInvalidArgument, "needs a validation set",
               BoostedTreesRegressor({.label = "y", .patience = 1}).Train(table));
  const TreeModel model = *BoostedTreesRegressor({.label = "y", .rounds = 1}).Train(table);
  EXPECT_ERROR(kInvalidArgument, "no column 'colour' or 'noise0'",
               model.Predict({{table.columns[1], table.columns[2]}}));
  Table odd = table;
  odd.columns[3].values[0] = 1000;
  EXPECT_ERROR(kInvalidArgument, "not the place of a category", model.Predict(odd));
}

TEST(Trees, RefuseAMalformedModel) {
  const auto load = [](const ForestNode& root) {
    const StoredForest forest = {"y", {}, {{"x"}}, {0}, {{{root, {}, {}}, {}}}, {NAN}};
    std::string record;
    AppendRecord(record, *SerializeForest(forest));
    const std::string folder = test::NewFolder();
    test::WriteBytes(folder + "/trees.runnel", record);
    return TreeModel::Load(folder);
  };
  EXPECT_OK(load({.feature = 0, .left = 1}));
  EXPECT_ERROR(kDataLoss, "in a cycle", load({.feature = 0, .left = 0}));
  EXPECT_ERROR(kDataLoss, "out of range", load({.feature = 0, .left = 2}));
  EXPECT_ERROR(kDataLoss, "feature or threshold", load({.feature = 1, .left = 1}));
}

}  // namespace
}  // namespace runnel::trees
