// The models in testdata come from tools/oracle/write_tree_models.py, with their libraries'
// answers.

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <sstream>

#include "runnel/core/io/tfrecord/records.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/training/tables/read_table.h"
#include "runnel/trees/features.h"

namespace runnel::trees {
namespace {

using test::Holds;
using Doubles = std::vector<double>;
using namespace std::string_literals;

const std::string kFolder = "trees/import/testdata/";

std::string NewFile(const std::string& bytes) {
  std::string path = test::NewFolder() + "/file";
  test::WriteBytes(path, bytes);
  return path;
}

// The file, with the first of a text replaced.
std::string Edited(const std::string& name, const std::string& from, const std::string& to) {
  std::string bytes = test::ReadBytes(kFolder + name);
  return NewFile(bytes.replace(bytes.find(from), from.size(), to));
}

Tensor Flat(const Doubles& numbers) {
  return test::FromNumbers(DType::kDouble, {std::ssize(numbers)}, numbers);
}

Tensor Flat(const Tensor& tensor) { return Flat(test::Numbers(tensor)); }

Tensor PredictionsOf(const TreeModel& model, const Table& rows) {
  const Predictions predictions = *model.Predict(rows);
  return Flat(model.classes().empty() ? predictions.values : predictions.probabilities);
}

// The rows must have the features in order.
void ExpectRowsAndExportsToAgree(const TreeModel& model, const Table& rows) {
  std::map<std::string, Literal> inputs;
  std::vector<Doubles> by_row(rows.rows());
  for (size_t f = 0; const Feature& feature : model.features()) {
    const Column& column = rows.columns[f++];
    std::vector<std::string> texts;
    Doubles numbers;
    for (size_t row = 0; row < by_row.size(); ++row) {
      const double number = numbers.emplace_back(column.NumberAt(row));
      const bool has_text = column.is_text && !std::isnan(number);
      texts.push_back(has_text ? column.categories[static_cast<size_t>(number)] : "");
      const auto place = std::ranges::find(feature.categories, texts[row]);
      by_row[row].push_back(has_text ? static_cast<double>(place - feature.categories.begin())
                                     : number);
    }
    const DType dtype = feature.is_precise ? DType::kDouble : DType::kFloat;
    inputs.emplace(feature.input, feature.is_categorical
                                      ? Literal(texts)
                                      : Literal(test::FromNumbers(dtype, {rows.rows()}, numbers)));
  }
  Doubles logits(by_row.size() * model.logits());
  for (size_t row = 0; row < by_row.size(); ++row)
    ASSERT_OK(model.PredictPreciseRow(
        by_row[row], std::span(logits).subspan(row * model.logits(), model.logits())));
  EXPECT_TRUE(Holds(Flat(logits), Flat(model.Predict(rows)->logits), 1e-7));

  const std::string folder = test::NewFolder();
  ASSERT_OK(model.Export(folder + "/saved"));
  ASSERT_OK(model.ExportOnnx(folder + "/model.onnx"));
  for (const char* const name : {"/saved", "/model.onnx"}) {
    const auto outputs = *models::Model::Load(folder + name)->Run(inputs);
    EXPECT_TRUE(Holds(Flat(outputs.at(model.classes().empty() ? "predictions" : "probabilities")),
                      PredictionsOf(model, rows), 1e-5))
        << name;
  }
}

class ImportedModel : public testing::TestWithParam<std::pair<const char*, const char*>> {};

TEST_P(ImportedModel, GivesItsLibrarysPredictionsAndShapValuesInEveryForm) {
  const std::string name = GetParam().first;
  std::istringstream file(test::ReadBytes(kFolder + name.substr(0, name.find('.')) + ".answers"));
  Doubles answers[2];
  for (Doubles& numbers : answers) {
    std::string line;
    std::getline(file, line);
    std::istringstream words(line);
    numbers.assign(std::istream_iterator<double>(words), {});
    ASSERT_GE(numbers.size(), 35);
  }
  const std::string folder = test::NewFolder();
  ASSERT_OK(TreeModel::Load(kFolder + name)->Save(folder));
  for (const std::string& path : {kFolder + name, folder}) {
    const TreeModel model = *TreeModel::Load(path);
    const Table rows = *ReadTableFor(model, kFolder + GetParam().second);
    // A tolerance is relative, so it would hide an error near an offset.
    EXPECT_TRUE(
        Holds(PredictionsOf(model, rows), Flat(answers[0]), model.offset() == 0 ? 1e-5 : 1e-10));
    Doubles shap = test::Numbers(*model.Explain(rows));
    shap.resize(answers[1].size());
    EXPECT_TRUE(Holds(Flat(shap), Flat(answers[1]), 1e-5));
    if (path == folder) ExpectRowsAndExportsToAgree(model, rows);
  }
}

INSTANTIATE_TEST_SUITE_P(Files, ImportedModel,
                         testing::Values(std::pair("xgboost_dart.json", "rows.csv"),
                                         std::pair("xgboost_codes.ubj", "codes.csv"),
                                         std::pair("xgboost_forest.ubj", "rows.csv"),
                                         std::pair("xgboost_pair.json", "rows.csv"),
                                         std::pair("xgboost_share.json", "rows.csv"),
                                         std::pair("lightgbm_pandas.txt", "rows.csv"),
                                         std::pair("lightgbm_zeros.txt", "codes.csv"),
                                         std::pair("lightgbm_forest.txt", "rows.csv"),
                                         std::pair("lightgbm_each.txt", "rows.csv"),
                                         std::pair("lightgbm_far.txt", "rows.csv")));

TEST(Import, RefusesByName) {
  using enum StatusCode;
  struct Case {
    const char* file;
    const char* from;
    const char* to;
    StatusCode code;
    const char* message;
  };
  const char* const xgboost = "xgboost_share.json";
  const char* const lightgbm = "lightgbm_pandas.txt";
  const Case cases[] = {
      {xgboost, "reg:logistic", "binary:hinge", kUnimplemented, "objective 'binary:hinge'"},
      {xgboost, R"("name":"gbtree")", R"("name":"gblinear")", kUnimplemented, "'gblinear'"},
      {xgboost, R"(target":"1)", R"(target":"2)", kUnimplemented, "several targets"},
      {xgboost, R"(vector":"1)", R"(vector":"3)", kUnimplemented, "vector leaves"},
      {xgboost, R"("version":[3,4)", R"("version":[3,2)", kUnimplemented, "'city' that are not"},
      {xgboost, R"(left_children":[1)", R"(left_children":[0)", kDataLoss, "in a cycle"},
      {xgboost, R"(left_children":[1)", R"(left_children":[99)", kDataLoss, "out of range"},
      {xgboost, R"(left_children":[1)", R"(left_children":[1,1)", kDataLoss, "not as long"},
      {xgboost, R"(tree_info":[0)", R"(tree_info":[1)", kDataLoss, "tree_info has 1"},
      {xgboost, R"(6","num_target)", R"(2000000000","num_target)", kDataLoss, "num_feature has"},
      {xgboost, R"(base_score":"[)", R"(base_score":"[-)", kDataLoss, "base_score is"},
      {xgboost, R"(offsets":[0,)", R"(offsets":["n/a",)", kDataLoss, "text where numbers"},
      {xgboost, R"("learner")", R"("other")", kInvalidArgument, "no model of XGBoost's"},
      {lightgbm, "=binary", "=cross_entropy_lambda", kUnimplemented, "'cross_entropy_lambda'"},
      {lightgbm, "=binary", "=regression sqrt", kUnimplemented, "reg_sqrt"},
      {lightgbm, "is_linear=0", "is_linear=1", kUnimplemented, "linear trees"},
      {lightgbm, "categorical:[", "categorical:[[1],", kUnimplemented, "leaves open"},
      {lightgbm, "num_leaves=12", "num_leaves=1000000000", kDataLoss, "has 12 numbers"},
      {lightgbm, "split_feature=", "split_feature=9", kDataLoss, "split_feature has 9"},
      {lightgbm, "end of trees", "", kDataLoss, "ends before"}};
  for (const Case& each : cases) {
    const Status status = TreeModel::Load(Edited(each.file, each.from, each.to)).status();
    EXPECT_EQ(status.code(), each.code) << each.to;
    EXPECT_NE(status.message().find(each.message), std::string::npos) << status.message();
  }
  const auto load = [](const std::string& bytes) { return TreeModel::Load(NewFile(bytes)); };
  EXPECT_ERROR(kDataLoss, "nested", load("{\"a\":" + std::string(1'000'000, '[')));
  EXPECT_ERROR(kDataLoss, "nested", load("{i\1a" + std::string(1'000'000, '[')));
  EXPECT_ERROR(kDataLoss, "more values than bytes", load("{i\1a[$Z#L\0\0\x7F\0\0\0\0\0}"s));
  EXPECT_ERROR(kInvalidArgument, "pickle", load("\x80\x04\x95 and so on"));
}

TEST(Import, RefusesAFileThatWasCutShort) {
  for (const char* const name : {"xgboost_dart.json", "xgboost_codes.ubj", "lightgbm_far.txt"}) {
    const std::string bytes = test::ReadBytes(kFolder + name);
    for (size_t size = 0; size + 2 < bytes.size(); size += 211)
      EXPECT_FALSE(TreeModel::Load(NewFile(bytes.substr(0, size))).ok()) << name << size;
  }
}

TEST(Import, KeepsTheBestRoundsOnlyOfAnEstimatorForScikitLearn) {
  const auto rounds = [](const std::string& more) {
    return TreeModel::Load(Edited("xgboost_share.json", R"("attributes":{)",
                                  R"("attributes":{"NaN":NaN,"best_iteration":"0")" + more))
        ->rounds();
  };
  EXPECT_EQ(rounds(""), 2);
  EXPECT_EQ(rounds(R"(,"scikit_learn":"{}")"), 1);
}

TEST(Import, AModelWithoutNamesTakesItsColumnsInOrder) {
  const TreeModel model = *TreeModel::Load(kFolder + "xgboost_codes.ubj");
  const auto read = [&](const std::string& text) { return ReadTableFor(model, NewFile(text)); };
  EXPECT_TRUE(Holds(PredictionsOf(model, *read("a,b,c,d,e,f\n2,0,1,1,50,2\n")),
                    PredictionsOf(model, *read("f5,f4,f3,f2,f1,f0\n2,50,1,1,0,2\n"))));
  EXPECT_ERROR(kInvalidArgument, "but there are 7", read("y,a,b,c,d,e,f\n1,2,0,1,1,50,2\n"));
  EXPECT_ERROR(kInvalidArgument, "where a header belongs", read("2,0,1,1,50,2\n2,0,1,1,50,2\n"));
  EXPECT_ERROR(kInvalidArgument, "'Oslo'", read("a,b,c,d,e,f\n2,0,1,Oslo,50,2\n"));
}

// One tree with Windows's line ends, which gives x rounded up, from 0 to `depth`.
StatusOr<TreeModel> Staircase(int depth) {
  std::string text = "tree\r\nnum_tree_per_iteration=1\r\nmax_feature_idx=0\r\nfeature_names=x\r\n";
  text += "Tree=0\r\nnum_cat=0\r\nnum_leaves=" + std::to_string(depth + 1);
  const auto add = [&](const std::string& key, int count, const std::function<int(int)>& value) {
    text += "\r\n" + key + "=";
    for (int i = 0; i < count; ++i) text += std::to_string(value(i)) + " ";
  };
  for (const char* const key : {"split_feature", "decision_type", "split_gain", "internal_count"})
    add(key, depth, [](int) { return 0; });
  add("threshold", depth, [](int i) { return i; });
  add("left_child", depth, [](int i) { return ~i; });
  add("right_child", depth, [&](int i) { return i + 1 < depth ? i + 1 : ~depth; });
  add("leaf_value", depth + 1, [](int i) { return i; });
  add("leaf_count", depth + 1, [](int) { return 1; });
  return TreeModel::Load(NewFile(text + "\r\nend of trees\r\nend of parameters\r\n"));
}

TEST(Import, TakesDeepTreesUpToItsLimit) {
  const Table rows = {{Column::OfDoubles("x", {-1, 30, 30 + 1e-12, 999.5, 1e9, NAN})}};
  EXPECT_TRUE(
      Holds(PredictionsOf(*Staircase(1024), rows), Flat(Doubles{0, 30, 31, 1000, 1024, 0})));
  const Table floats = {{Column::OfNumbers("x", {-INFINITY, 3, 3.0001F, INFINITY, NAN})}};
  EXPECT_TRUE(Holds(PredictionsOf(*Staircase(9), floats), Flat(Doubles{0, 3, 4, 9, 0})));
  EXPECT_ERROR(kResourceExhausted, "1024 levels", Staircase(1025));
}

// The label comes last, and depends on all four features.
Table Tangled(int rows, int seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  Table table = {{{"a", {}}, {"b", {}}, {"c", {}}, {"d", {}, true}, {"y", {}}}};
  for (int i = 0; i < 40; ++i) table.columns[3].categories.push_back("d" + std::to_string(i));
  for (int i = 0; i < rows; ++i) {
    const float a = normal(random);
    const float b = normal(random);
    const float c = normal(random);
    const auto d = static_cast<float>(random() % 40);
    const float row[] = {a, i % 5 == 0 ? NAN : b, i % 7 == 0 ? NAN : c, d,
                         a * b + std::sin(c * 2 + d) + (i % 5 == 0 ? 2.0F : 0.0F)};
    for (int f = 0; f < 5; ++f) table.columns[f].values.push_back(row[f]);
  }
  return table;
}

StoredForest ForestOf(const TreeModel& model) {
  const std::string folder = test::NewFolder();
  EXPECT_OK(model.Save(folder));
  return *ParseForest(RecordReader::Open(folder + "/trees.runnel")->Next()->value_or(""));
}

TEST(OwnModel, WithLargeTreesAgreesInEveryForm) {
  // A set of 31 is the longest that fits a word.
  for (const int categories : {32, 31, 0}) {
    Table table = Tangled(3000, 1);
    for (float& place : table.columns[3].values)
      place = std::fmod(place, static_cast<float>(std::max(categories, 1)));
    if (categories == 0) table.columns.erase(table.columns.begin() + 3);
    const TreeModel model =
        *BoostedTreesRegressor({.label = "y", .rounds = 2, .depth = 14, .min_leaf_rows = 1})
             .Train(table);
    // With over 20 splits for each level, it gets a LevelWalk.
    ASSERT_GT(ForestOf(model).trees[0].nodes.size() / 2, 20 * 14);
    ExpectRowsAndExportsToAgree(model, Tangled(300, 2));
  }
}

// The tree's mean if only the features in `known` are.
double MeanGiven(const ForestTree& tree, int id, unsigned known, const FeatureColumns& columns,
                 int64_t row) {
  const ForestNode& node = tree.nodes[id];
  if (node.is_leaf()) return node.value;
  if ((known >> node.feature & 1) != 0)
    return MeanGiven(tree, ChildOf(tree, node, columns, row), known, columns, row);
  double sum = 0;
  for (const int child : {node.left, node.left + 1})
    sum += tree.nodes[child].cover * MeanGiven(tree, child, known, columns, row);
  return sum / node.cover;
}

TEST(OwnModel, HasTheShapValuesOfTheirDefinition) {
  const TreeModel model =
      *BoostedTreesRegressor({.label = "y", .rounds = 3, .depth = 8, .l2 = 0, .min_leaf_rows = 2})
           .Train(Tangled(500, 1));
  StoredForest forest = ForestOf(model);
  ASSERT_FLOAT_EQ(forest.trees[0].nodes[0].cover, 500);
  const Table rows = Tangled(8, 2);
  const FeatureColumns columns = *MatchFeatures(rows, forest.features);
  // By the number of the other features that are known.
  constexpr double kWeights[] = {1.0 / 4, 1.0 / 12, 1.0 / 12, 1.0 / 4};
  Doubles expected;
  for (int64_t row = 0; row < rows.rows(); ++row) {
    Doubles means(16, forest.bias[0]);
    for (unsigned known = 0; known < 16; ++known) {
      for (const ForestTree& tree : forest.trees)
        means[known] += MeanGiven(tree, 0, known, columns, row);
    }
    for (const unsigned bit : {1, 2, 4, 8}) {
      double& value = expected.emplace_back();
      for (unsigned known = 0; known < 16; ++known) {
        if ((known & bit) == 0)
          value += kWeights[std::popcount(known)] * (means[known | bit] - means[known]);
      }
    }
    expected.push_back(means[0]);
  }
  EXPECT_TRUE(Holds(Flat(*model.Explain(rows)), Flat(expected), 1e-6));

  // As Release 1 stored it. Without a penalty, the values tell the covers.
  for (ForestTree& tree : forest.trees) {
    for (ForestNode& node : tree.nodes) node.cover = 0;
  }
  std::string record;
  AppendRecord(record, *SerializeForest(forest));
  const std::string folder = test::NewFolder();
  test::WriteBytes(folder + "/trees.runnel", record);
  EXPECT_TRUE(Holds(Flat(*TreeModel::Load(folder)->Explain(rows)), Flat(expected), 1e-4));
}

}  // namespace
}  // namespace runnel::trees
