// Every op against TensorFlow's answers in testdata/, on each way of running a graph.

#include <cmath>
#include <cstdlib>

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/testing/op_cases.h"

namespace runnel {
namespace {

using test::OpCase;

// OP_CASES names another folder from the same generator.
std::string Folder() {
  const char* other = std::getenv("OP_CASES");
  return other != nullptr ? other : "kernels/testdata";
}

testing::AssertionResult Matches(const Tensor& actual, const OpCase::Fetch& fetch) {
  const Tensor& expected = fetch.expected;
  if (fetch.relative_tolerance == 0 && fetch.absolute_tolerance == 0)
    return test::Holds(actual, expected);
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return testing::AssertionFailure() << "it is " << actual.dtype() << actual.shape();
  }
  const std::vector<double> got = test::Numbers(actual);
  const std::vector<double> want = test::Numbers(expected);
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
    const double allowed = fetch.absolute_tolerance + fetch.relative_tolerance * std::abs(want[i]);
    if (std::isfinite(want[i]) && std::abs(got[i] - want[i]) <= allowed) continue;
    return testing::AssertionFailure()
           << "element " << i << " is " << got[i] << ", not " << want[i];
  }
  return testing::AssertionSuccess();
}

bool KnowsAsMuch(const Shape& ours, const Shape& theirs) {
  if (!theirs.has_rank()) return true;
  for (int axis = 0; axis < theirs.rank(); ++axis) {
    if (theirs.dim(axis) != kUnknownDim && ours.dim(axis) == kUnknownDim) return false;
  }
  return ours.has_rank();
}

StatusOr<std::vector<Tensor>> ImportAndRun(const OpCase& each, const SessionOptions& options) {
  ImportOptions names = {.targets = each.targets};
  for (const auto& [name, value] : each.feeds) names.inputs.push_back(name);
  for (const OpCase::Fetch& fetch : each.fetches) names.outputs.push_back(fetch.name);
  const Scope s = Scope::NewRootScope();
  RUNNEL_ASSIGN_OR_RETURN(const ImportedGraph graph, ImportGraphDef(s, each.graph_def, names));

  for (size_t i = 0; i < each.fetches.size() && each.error_code.empty(); ++i) {
    const OpCase::Fetch& fetch = each.fetches[i];
    const Shape inferred = graph.outputs[i].shape();
    EXPECT_TRUE(inferred.IsCompatibleWith(fetch.expected.shape()))
        << each.name << " infers " << inferred;
    EXPECT_TRUE(KnowsAsMuch(inferred, fetch.static_shape))
        << each.name << " infers " << inferred << ", and TensorFlow " << fetch.static_shape;
  }
  RunRequest request = {.fetches = {graph.outputs.begin(), graph.outputs.end()},
                        .targets = {graph.targets.begin(), graph.targets.end()}};
  for (size_t i = 0; i < each.feeds.size(); ++i)
    request.feeds.push_back({graph.inputs[i], each.feeds[i].second});
  return test::NewSession(s, options).Run(request);
}

class TensorFlowTest : public testing::TestWithParam<std::string> {};

TEST_P(TensorFlowTest, Agrees) {
  const std::vector<OpCase> cases = test::ReadOpCases(Folder() + "/" + GetParam());
  ASSERT_FALSE(cases.empty());
  for (const OpCase& each : cases) {
    for (const SessionOptions& options :
         std::vector<SessionOptions>{{}, {.use_plugins = false}, {.optimize = false}}) {
      const StatusOr<std::vector<Tensor>> results = ImportAndRun(each, options);
      const std::string outcome = results.status().ToString();
      EXPECT_TRUE(outcome.starts_with(each.error_code.empty() ? "OK" : each.error_code))
          << each.name << " gives " << outcome;
      for (size_t i = 0; results.ok() && each.error_code.empty() && i < results->size(); ++i) {
        EXPECT_TRUE(Matches((*results)[i], each.fetches[i]))
            << each.name << ", " << each.fetches[i].name;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, TensorFlowTest, testing::ValuesIn(test::FilesIn(Folder())),
                         [](const auto& each) {
                           return each.param.substr(0, each.param.find('.'));
                         });

}  // namespace
}  // namespace runnel
