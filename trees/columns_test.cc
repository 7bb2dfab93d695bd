// What a model makes of columns that are not plain floats or a few categories.

#include <algorithm>
#include <cmath>
#include <random>

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel::trees {
namespace {

using test::Holds;
using Doubles = std::vector<double>;
using Floats = std::vector<float>;
using Strings = std::vector<std::string>;

template <typename Make>
auto ListOf(int rows, Make make) {
  std::vector<decltype(make(0))> list;
  list.reserve(rows);
  for (int row = 0; row < rows; ++row) list.push_back(make(row));
  return list;
}

// It has been through a file.
TreeModel Fit(const Table& table, TreeOptions options = {}) {
  options.label = "y";
  const std::string folder = test::NewFolder();
  EXPECT_OK(BoostedTreesRegressor(options).Train(table)->Save(folder));
  return *TreeModel::Load(folder);
}

Doubles Predicted(const TreeModel& model, const Column& column) {
  const Tensor values = model.Predict({{column}})->values;
  return {values.values<double>()->begin(), values.values<double>()->end()};
}

Tensor Exported(const TreeModel& model, const std::map<std::string, Literal>& inputs) {
  const std::string folder = test::NewFolder();
  EXPECT_OK(model.Export(folder));
  return SavedModel::Load(folder)->Run(inputs)->at("predictions");
}

Tensor DoublesOf(const Doubles& values) {
  return *Tensor::FromValues<double>({std::ssize(values)}, values);
}

TEST(Categories, MatchByValueInEveryWayToPredict) {
  const Strings names = {"1", "2.5", "100000", "Na", "1.0", "12345678901234567890"};
  const Floats labels = {10, 20, 30, 40, 10, 50};
  const Table table = {
      {Column::OfTexts("x", ListOf(700, [&](int i) { return i % 7 < 6 ? names[i % 7] : ""; })),
       Column::OfNumbers("y",
                         ListOf(700, [&](int i) { return i % 7 < 6 ? labels[i % 7] : 0.0F; }))}};
  const TreeModel model = Fit(table, {.learning_rate = 0.5});
  EXPECT_EQ(model.features()[0].categories.size(), 5);
  const Strings asked = {"1.00",
                         "01",
                         "+1",
                         "2.50",
                         "2,5",
                         "1e+05",
                         " na",
                         "NA",
                         "3",
                         "12345678901234567890.0",
                         "12345678901234567891"};
  const Literal expected = {{10.0}, {10.0}, {10.0}, {20.0}, {20.0}, {30.0},
                            {40.0}, {0.0},  {0.0},  {50.0}, {0.0}};
  const Tensor logits = model.Predict({{Column::OfTexts("x", asked)}})->logits;
  EXPECT_TRUE(Holds(logits, expected, 0.01));
  EXPECT_TRUE(Holds(Exported(model, {{"x", asked}}), logits, 1e-4));
  EXPECT_TRUE(
      Holds(model.Predict({{Column::OfNumbers("x", {2.5, 1})}})->logits, {{20.0}, {10.0}}, 0.01));
  EXPECT_ERROR(kInvalidArgument, "'x' has none of the model's categories",
               model.Predict({{Column::OfTexts("x", {"one", "", "two"})}}));

  const Table two = {{table.columns[1], Column::OfTexts("class", ListOf(700, [](int i) {
                                                          return std::string(i % 3 == 0   ? "0"
                                                                             : i % 3 == 1 ? "1"
                                                                                          : "1.0");
                                                        }))}};
  EXPECT_EQ(BoostedTreesClassifier({.label = "class", .rounds = 1}).Train(two)->classes(),
            (Strings{"0", "1"}));
}

TEST(Categories, MatchInAnyCaseAndFormOfTheirAccents) {
  const TreeModel model = Fit({{Column::OfTexts("x", {"Köln", "Ko\u0308ln", "Ulm", "Ulm", "Ulm"}),
                                Column::OfNumbers("y", {1, 1, 0, 0, 0})}});
  EXPECT_EQ(model.features()[0].categories, (Strings{"Köln", "Ulm"}));
  const Strings asked = {"KÖLN", "ko\u0308ln", "Koln"};
  const Tensor logits = model.Predict({{Column::OfTexts("x", asked)}})->logits;
  EXPECT_TRUE(Holds(logits, {{1.0}, {1.0}, {0.0}}, 0.01));
  EXPECT_TRUE(Holds(Exported(model, {{"x", asked}}), logits, 1e-5));
}

TEST(Categories, OfIdentifiersNeedNotMatch) {
  const Table table = {
      {Column::OfTexts("id", ListOf(40, [](int i) { return "n" + std::to_string(i); })),
       Column::OfNumbers("y", ListOf(40, [](int i) { return static_cast<float>(i); }))}};
  EXPECT_OK(Fit(table).Predict({{Column::OfTexts("id", {"a", "b", "c"})}}));
}

// The label depends on which of 3,000 shops it is, and on "x" in a way that differs by shop.
// "noise" has as many categories.
Table Shops(int seed, int rows) {
  std::mt19937 random(seed);
  Strings shops;
  Strings noise;
  Floats x;
  Floats y;
  for (int row = 0; row < rows; ++row) {
    const auto shop = random() % 3000;
    shops.push_back("s" + std::to_string(shop));
    noise.push_back("n" + std::to_string(random() % 3000));
    x.push_back(static_cast<float>(random() % 2));
    y.push_back(static_cast<float>(shop % 2 * 4) + (shop % 3 == 0 ? 3 : -3) * x.back() +
                std::normal_distribution<float>(0, 0.5)(random));
  }
  return {{Column::OfTexts("shop", shops), Column::OfTexts("noise", noise),
           Column::OfNumbers("x", x), Column::OfNumbers("y", y)}};
}

TEST(Categories, AreLearnedByTheThousandButNotFromNoise) {
  const Table table = Shops(1, 60'000);
  TreeOptions options = {.rounds = 20, .depth = 4, .learning_rate = 0.3, .threads = 1};
  const TreeModel model = Fit(table, options);
  const Table unseen = Shops(2, 1000);
  EXPECT_LT(model.Evaluate(unseen)->at("rmse"), 0.6);
  EXPECT_LT(model.features()[1].importance, 0.001);

  const Tensor logits = model.Predict(unseen)->logits;
  options.threads = 3;
  EXPECT_TRUE(Holds(Fit(table, options).Predict(unseen)->logits, logits, 0));
  const auto texts = [&](int place) {
    const Column& column = unseen.columns[place];
    return ListOf(1000,
                  [&](int i) { return column.categories[static_cast<size_t>(column.values[i])]; });
  };
  const Strings shops = texts(0);
  EXPECT_TRUE(Holds(
      Exported(model, {{"shop", shops}, {"noise", texts(1)}, {"x", unseen.columns[2].values}}),
      logits, 1e-4));
  const Strings noise = texts(1);
  const auto place = [&](int feature, const std::string& text) {
    const Strings& known = model.features()[feature].categories;
    return static_cast<float>(std::ranges::find(known, text) - known.begin());
  };
  for (int i = 0; i < 1000; ++i) {
    float logit = 0;
    ASSERT_OK(model.PredictRow(
        Floats{place(0, shops[i]), place(1, noise[i]), unseen.columns[2].values[i]}, {&logit, 1}));
    ASSERT_EQ(logit, (*logits.values<float>())[i]);
  }
}

TEST(Numbers, KeepTheirDigitsAndTheirMissingValuesInEveryWayToPredict) {
  const Doubles seconds = {0, 1'700'000'001, 1'700'000'002, 1'700'000'003, -999};
  Column x =
      Column::OfDoubles("x", ListOf(500, [&](int i) { return i % 5 < 4 ? seconds[i % 5] : NAN; }));
  x.format.missing_values = {-999};
  const TreeModel model = Fit(
      {{x, Column::OfNumbers("y", ListOf(500, [](int i) { return static_cast<float>(i % 5); }))}});
  const Literal expected = {{0.0}, {1.0}, {2.0}, {3.0}, {4.0}};
  EXPECT_TRUE(Holds(model.Predict({{Column::OfDoubles("x", seconds)}})->logits, expected, 0.01));
  EXPECT_TRUE(Holds(Exported(model, {{"x", DoublesOf(seconds)}}), expected, 0.01));
  for (int i = 0; i < 5; ++i) {
    double logit = 0;
    ASSERT_OK(model.PredictPreciseRow({&seconds[i], 1}, {&logit, 1}));
    EXPECT_NEAR(logit, i, 0.01);
  }
  float logit = 0;
  ASSERT_OK(model.PredictRow(Floats{-999}, {&logit, 1}));
  EXPECT_NEAR(logit, 4, 0.01);

  Column edited = Column::OfDoubles("x", {1'700'000'003});
  edited.values[0] = 0;
  EXPECT_NEAR(Predicted(model, edited)[0], 0, 0.01);
}

TEST(Labels, LoseNothingToALargeOffset) {
  const Column x =
      Column::OfNumbers("x", ListOf(400, [](int i) { return static_cast<float>(i % 4); }));
  for (const double offset : {0.0, 1e6, -1.7e12}) {
    const Table table = {
        {x, Column::OfDoubles("y", ListOf(400, [&](int i) { return offset + 0.1 * (i % 4); }))}};
    const TreeModel model = Fit(table);
    EXPECT_LT(model.Evaluate(table)->at("rmse"), 2e-4) << offset;
    EXPECT_NEAR(Predicted(model, x)[3], offset + 0.3, 1e-3);
    if (offset == 0) continue;
    EXPECT_NEAR(Exported(model, {{"x", {3.0}}}).values<double>()->front(), offset + 0.3, 1e-3);
  }
}

TEST(Weights, OfAnySizeLeaveTheOtherRowsLearned) {
  const Floats x = ListOf(1000, [](int i) { return static_cast<float>(i % 4); });
  for (const auto& [first, others] : {std::pair(1e5F, 1.0F), {1e12F, 1.0F}, {1e-6F, 1e-6F}}) {
    Floats weights(1000, others);
    weights[0] = first;
    const TreeModel model = Fit(
        {{Column::OfNumbers("x", x), Column::OfNumbers("y", x), Column::OfNumbers("w", weights)}},
        {.weight = "w"});
    EXPECT_TRUE(Holds(model.Predict({{Column::OfNumbers("x", {0, 1, 2, 3})}})->logits,
                      {{0.0}, {1.0}, {2.0}, {3.0}}, 0.01))
        << first;
  }
}

TEST(Leaves, CountRowsAndNotWeight) {
  const Floats x = ListOf(100, [](int i) { return static_cast<float>(i); });
  const Column y = Column::OfNumbers("y", ListOf(100, [](int i) { return i < 3 ? 1.0F : 0.0F; }));
  const Column w = Column::OfNumbers("w", ListOf(100, [](int i) { return i < 3 ? 500.0F : 1.0F; }));
  const Column letters =
      Column::OfTexts("x", ListOf(100, [](int i) { return std::to_string(i / 10); }));
  for (const auto& [column, rows] : {std::pair(Column::OfNumbers("x", x), 15), {letters, 20}}) {
    const Doubles values = Predicted(
        Fit({{column, y, w}}, {.weight = "w", .rounds = 1, .depth = 1, .min_leaf_rows = 15}),
        column);
    EXPECT_EQ(std::ranges::count(values, values[0]), rows);
  }
  // The Hessians of a classifier differ after its first round.
  const Table table = {{Column::OfNumbers("x", x), y}};
  const Tensor logits = BoostedTreesClassifier({.label = "y", .min_leaf_rows = 15})
                            .Train(table)
                            ->Predict(table)
                            ->logits;
  EXPECT_EQ((*logits.values<float>())[0], (*logits.values<float>())[14]);
}

TEST(HoldOut, LeavesEachClassToTrainOnAndSomeWeightOnEachSide) {
  for (int seed = 0; seed < 30; ++seed) {
    Table table = {{Column::OfTexts("y", {"rare", "a", "a", "b", "b", "b"}),
                    Column::OfNumbers("w", {1, 0, 1, 0, 1, 1}),
                    Column::OfNumbers("x", {1, 2, 3, 4, 5, 6})}};
    const Table validation = *table.HoldOut(seed % 2 == 0 ? 0.01 : 0.9, seed, "y", "w");
    EXPECT_EQ(table.rows() + validation.rows(), 6);
    EXPECT_EQ(BoostedTreesClassifier({.label = "y", .weight = "w", .rounds = 1})
                  .Train(table, {.validation = validation})
                  ->classes()
                  .size(),
              3);
  }
}

TEST(EmptyRows, ArePredictedButNotLearnedOrMeasured) {
  const Table table = {{Column::OfNumbers("x", {1, NAN, 2}), Column::OfNumbers("y", {3, NAN, 5})}};
  const TreeModel model = Fit(table, {.l2 = 0});
  EXPECT_LT(model.Evaluate(table)->at("rmse"), 0.001);
  EXPECT_EQ(Predicted(model, table.columns[0]).size(), 3);
}

TEST(Export, HasKeysThatPythonTellsApart) {
  Table table = {{Column::OfNumbers("y", {1, 2})}};
  for (const char* name : {"tax ($)", "tax (%)", "a b", "a_b", "class", "m²", "größe", "1st"})
    table.columns.push_back(Column::OfNumbers(name, {1, 2}));
  const TreeModel model = Fit(table, {.rounds = 0});
  Strings keys;
  std::map<std::string, Literal> inputs;
  for (const Feature& feature : model.features())
    inputs.emplace(keys.emplace_back(feature.input), Floats{1});
  EXPECT_EQ(keys,
            (Strings{"tax ($)", "tax_____1", "a_b_1", "a_b", "class_1", "m_", "größe", "1st"}));
  EXPECT_TRUE(Holds(Exported(model, inputs), {{0}}));
}

}  // namespace
}  // namespace runnel::trees
