// Runs `runnel trees` as a user would.

#include <algorithm>
#include <fstream>

#include "runnel/testing/files.h"
#include "runnel/testing/process.h"

namespace runnel {
namespace {

using Strings = std::vector<std::string>;

class TreesCommand : public testing::Test {
 protected:
  test::Process Trees(const std::string& action, const std::string& table,
                      Strings more = {}) const {
    const std::string data = test::NewFolder() + "/data.csv";
    test::WriteBytes(data, table);
    more.insert(more.begin(), {"trees", action, "--model", model_, "--data", data});
    return {"cli/runnel", more};
  }

  static std::string Shapes() {
    std::string table = "corners,colour,kind\n";
    for (int i = 0; i < 100; ++i)
      table += i % 2 == 0 ? "0,red,=round\n" : "4,red,\"box, square\"\n";
    return table;
  }

 private:
  const std::string model_ = test::NewFolder();
};

TEST_F(TreesCommand, TrainsPredictsEvaluatesAndExplains) {
  const test::Process train = Trees(
      "train", Shapes(), {"--label", "kind", "--objective", "binary", "--validation-share", "0.2"});
  ASSERT_TRUE(train.Ends(0, "validation loss"));
  EXPECT_NE(train.output().find("corners  100.0%  ███"), std::string::npos) << train.output();

  const test::Process predict = Trees("predict", "Colour;extra;corners\nblue;x;0\nred;y;4\n");
  ASSERT_TRUE(predict.Ends(0, "prediction,p_=round,\"p_box, square\"\n'=round,0.9"));
  EXPECT_NE(predict.output().find("\n\"box, square\",0.0"), std::string::npos);
  EXPECT_TRUE(Trees("predict", Shapes(), {"--json"}).Ends(0, "\"rows\":100}"));
  EXPECT_TRUE(Trees("evaluate", Shapes(), {"--json"}).Ends(0, "\"accuracy\":1.0"));
  EXPECT_TRUE(Trees("explain", Shapes()).Ends(0, "class,logit,corners,colour,(bias)\n"));
  EXPECT_TRUE(Trees("predict", "colour,sides\nred,1\n").Ends(1, "there is no column 'corners'"));
}

TEST_F(TreesCommand, UsesAndExportsTheModelsOfOtherLibraries) {
  const std::string folder = test::NewFolder();
  const std::string data = folder + "/rows.csv";
  test::WriteBytes(data,
                   "debt ratio,debt,member,city,shop,size,paid\n0.5,0,True,Lima,107,large,1\n");
  const auto run = [&](const char* action, const std::string& model, Strings more) {
    more.insert(more.begin(), {"trees", action, "--model", "trees/import/testdata/" + model});
    return test::Process("cli/runnel", more);
  };
  EXPECT_TRUE(run("predict", "xgboost_forest.ubj", {"--data", data})
                  .Ends(0, "prediction,p_0,p_1,p_2\n1,0.1901"));
  EXPECT_TRUE(run("predict", "xgboost_share.json", {"--data", data}).Ends(0, "prediction\n0."));
  EXPECT_TRUE(run("explain", "xgboost_share.json", {"--data", data}).Ends(0, "logit,debt ratio,"));
  EXPECT_TRUE(run("evaluate", "lightgbm_pandas.txt", {"--data", data, "--label", "paid", "--json"})
                  .Ends(0, "\"accuracy\":1.0"));
  const std::string onnx = folder + "/trees.onnx";
  ASSERT_TRUE(run("export", "lightgbm_pandas.txt", {"--out", onnx}).Ends(0, "in doubles"));
  EXPECT_TRUE(test::Process("cli/runnel", {"inspect", onnx}).Ends(0, "TreeEnsembleRegressor"));
}

TEST_F(TreesCommand, ExplainsMistakes) {
  EXPECT_TRUE(Trees("predict", Shapes()).Ends(1, "NOT_FOUND: there is no model"));
  EXPECT_TRUE(Trees("train", Shapes(), {"--label", "knid", "--objective", "binary"})
                  .Ends(1, "did you mean 'kind'"));
  EXPECT_TRUE(
      Trees("train", Shapes() + "3,red,other\n", {"--label", "kind", "--objective", "binary"})
          .Ends(1, "--objective multiclass"));
  EXPECT_TRUE(Trees("train", Shapes() + "3,red,\n", {"--label", "kind", "--objective", "binary"})
                  .Ends(1, "line 102, column 'kind'"));
  EXPECT_TRUE(Trees("train", Shapes(), {"--label", "kind", "--objective", "binary", "--depth", "0"})
                  .Ends(2, "--depth"));
}

TEST_F(TreesCommand, PredictsAsItWasTrainedAndRowForRow) {
  std::string table = "day,a,y\n";
  for (int i = 0; i < 200; ++i)
    table += i % 2 == 0 ? "1/13/2024,-999,1700000000\n" : "6/13/2024,5,1700000001\n";
  ASSERT_TRUE(Trees("train", table,
                    {"--label", "y", "--objective", "regression", "--missing=-999", "--l2", "0",
                     "--learning-rate", "1"})
                  .Ends(0, "Saved"));
  EXPECT_TRUE(Trees("predict", "day,a\n1/6/2024,-999\n,\n\n6/1/2024,5\n,\n", {"--json"})
                  .Ends(0, "\"rows\":3}"));
  EXPECT_TRUE(Trees("predict", "day,a\n1/6/2024,-999\n6/1/2024,5\n")
                  .Ends(0, "prediction\n1700000000\n1700000001\n"));
}

TEST_F(TreesCommand, DropsUnlabeledRowsAndCarriesIds) {
  const std::string table = Shapes() + "3,red,\n";
  const test::Process train = Trees("train", table,
                                    {"--label", "kind", "--objective", "binary", "--drop-unlabeled",
                                     "--class-weight", "=round=2", "--folds", "4", "--json"});
  ASSERT_TRUE(train.Ends(0, "'kind' is missing in 1 of 101 rows"));
  EXPECT_NE(
      train.output().find(R"("rows":100,"cross_validation":{"folds":4,"mean":{"accuracy":1.0)"),
      std::string::npos)
      << train.output();
  EXPECT_TRUE(Trees("evaluate", table, {"--drop-unlabeled"}).Ends(0, "On 100 rows"));
  const test::Process predict =
      Trees("predict", "key,corners,colour\n007,0,red\n,,\nNA,4.0,red\n=A1,4,red\n",
            {"--id", "corners", "--id", "Key"});
  ASSERT_TRUE(predict.Ends(0, "corners,key,prediction,"));
  for (const char* start : {"\n0,007,'=round,", "\n,,", "\n4.0,NA,\"box", "\n4,'=A1,"})
    EXPECT_TRUE(predict.output().find(start) != std::string::npos) << start << predict.output();
  EXPECT_TRUE(Trees("explain", "corners,colour,key\n0,red,007\n", {"--id", "key"})
                  .Ends(0, "key,class,logit,corners,colour,(bias)\n007,"));
}

TEST_F(TreesCommand, ReportsOnEachObjectiveAndKeepsNamesAsText) {
  std::string table = "<i>&x,query,<b>y\n";
  for (int i = 0; i < 200; ++i)
    table +=
        std::to_string(i % 4) + ",q" + std::to_string(i / 4) + "," + std::to_string(i % 2) + "\n";
  const std::string page = test::NewFolder() + "/report.html";
  const std::vector<std::tuple<Strings, std::string, std::string>> cases = {
      {{"binary"}, "\"auc\":1.0", "Perfect calibration"},
      {{"absolute-error", "--increasing", "<i>&x"}, "\"mae\":", "Mean absolute error"},
      {{"quantile", "--quantile", "0.3"}, "\"coverage\":", "Pinball loss"},
      {{"poisson"}, "\"rmse\":0.0", "Residuals"},
      {{"ranking", "--group", "query"}, "\"ndcg@10\":1.0", "Mean relevance"}};
  for (auto [flags, metric, text] : cases) {
    flags.insert(flags.begin(), {"--label", "<b>y", "--validation-share", "0.2", "--json",
                                 "--report", page, "--objective"});
    ASSERT_TRUE(Trees("train", table, flags).Ends(0, metric));
    EXPECT_TRUE(Trees("evaluate", table, {"--json"}).Ends(0, metric));
    const std::string html = test::ReadBytes(page);
    for (const std::string& wanted : Strings{text, "&lt;i&gt;&amp;x", "&lt;b&gt;y"})
      EXPECT_NE(html.find(wanted), std::string::npos) << wanted;
    for (const char* unwanted : {"<i>", "<b>", "nan "})
      EXPECT_EQ(html.find(unwanted), std::string::npos) << unwanted;
  }
}

TEST_F(TreesCommand, ReplacesItsOutputInOneStep) {
  ASSERT_TRUE(
      Trees("train", Shapes(), {"--label", "kind", "--objective", "binary"}).Ends(0, "Saved"));
  const std::string out = test::NewFolder() + "/out.csv";
  for (const char* action : {"predict", "explain"}) {
    test::WriteBytes(out, "old");
    std::ifstream reader(out);
    ASSERT_TRUE(Trees(action, Shapes(), {"--out", out}).Ends(0, ""));
    EXPECT_EQ(std::string(std::istreambuf_iterator<char>(reader), {}), "old");
    EXPECT_EQ(std::ranges::count(test::ReadBytes(out), '\n'), 101);
  }
}

TEST_F(TreesCommand, SaysThatItResumesAndTellsEveryProblem) {
  const Strings flags = {"--label", "kind", "--objective", "binary", "--logdir", test::NewFolder()};
  ASSERT_TRUE(Trees("train", Shapes(), flags).Ends(0, "Saved"));
  EXPECT_TRUE(Trees("train", Shapes(), flags).Ends(0, "Resuming from round 100"));
  EXPECT_TRUE(Trees("train", Shapes() + "1,red,=round\n", flags).Ends(1, "other training rows"));
  const test::Process train = Trees("train", Shapes() + "?,red,=round\n3,red,\n", flags);
  EXPECT_TRUE(train.Ends(1, "--categorical 'corners'\nerror: INVALID_ARGUMENT: "));
  EXPECT_NE(train.output().find("line 103, column 'kind'"), std::string::npos);
}

}  // namespace
}  // namespace runnel
