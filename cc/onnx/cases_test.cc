// Compares the translators with recorded answers. ONNX_CASES names another folder of them.

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <set>

#include <gmock/gmock.h>

#include "runnel/cc/onnx/import.h"
#include "runnel/cc/onnx/node.h"
#include "runnel/cc/onnx/survey.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/io/onnx/dependencies.h"
#include "runnel/core/io/onnx/reader.h"
#include "runnel/testing/graphs.h"
#include "runnel/testing/onnx_cases.h"

namespace runnel::onnx {
namespace {

using test::OnnxCase;
using Tensors = std::map<std::string, Tensor>;

const std::vector<OnnxCase>& AllCases() {
  const char* const folder = std::getenv("ONNX_CASES");
  static const auto* const kCases =
      new std::vector(test::ReadOnnxCases(folder != nullptr ? folder : "cc/onnx/testdata"));
  return *kCases;
}

std::vector<Feed> FeedsFor(const ImportedModel& imported, const Tensors& inputs) {
  std::vector<Feed> feeds;
  feeds.reserve(imported.inputs.size());
  for (const auto& [name, input] : imported.inputs) feeds.push_back({input, inputs.at(name)});
  return feeds;
}

StatusOr<Tensors> RunModel(const StoredModel& model, const Tensors& inputs, bool optimize) {
  const Scope s = Scope::NewRootScope();
  RUNNEL_ASSIGN_OR_RETURN(const ImportedModel imported, ImportModel(s, model));
  RunRequest request = {.feeds = FeedsFor(imported, inputs)};
  for (const auto& [name, output] : imported.outputs) request.fetches.emplace_back(output);
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> values,
                          test::NewSession(s, {.optimize = optimize}).Run(request));
  Tensors outputs;
  for (size_t i = 0; const auto& [name, output] : imported.outputs) outputs[name] = values[i++];
  return outputs;
}

// A vector of integers keeps its length, since a rank may follow from that.
StoredModel WithOpenSizes(StoredModel model) {
  for (auto& [name, type] : model.graph.inputs) {
    if (type.shape.rank() != 1 || !IsInteger(TraitsOfElement(type.element)->dtype))
      type.shape = Shape::OfRank(type.shape.rank());
  }
  return model;
}

StoredModel WithConstantInputs(StoredModel model, const Tensors& inputs) {
  for (const auto& [name, value] : inputs) model.graph.initializers.push_back(*Encode(name, value));
  return model;
}

// Integers must be exact, unless the case allows them to be off by a hundredth or more.
void ExpectSame(const Tensor& found, const Tensor& expected, double tolerance) {
  ASSERT_EQ(found.dtype(), expected.dtype());
  ASSERT_EQ(found.shape(), expected.shape());
  if (found.dtype() == DType::kString) {
    EXPECT_THAT(*found.values<std::string>(),
                testing::ElementsAreArray(*expected.values<std::string>()));
  } else if (IsFloating(found.dtype()) || tolerance >= 0.01) {
    EXPECT_TRUE(test::Holds(found, expected, tolerance));
  } else {
    EXPECT_TRUE(SameBits(found, expected)) << found << " is not " << expected;
  }
}

void ExpectAnswers(const OnnxCase& each, const StoredModel& model) {
  for (const bool optimize : {true, false}) {
    SCOPED_TRACE(optimize ? "optimized" : "op by op");
    const StatusOr<Tensors> outputs = RunModel(model, each.inputs, optimize);
    if (!each.error.empty()) {
      EXPECT_THAT(outputs.status().message(), testing::HasSubstr(each.error));
      EXPECT_NE(outputs.status().code(), StatusCode::kInternal);
      continue;
    }
    ASSERT_OK(outputs);
    ASSERT_EQ(outputs->size(), each.outputs.size());
    for (const auto& [name, expected] : each.outputs) {
      SCOPED_TRACE(name);
      ExpectSame(outputs->at(name), expected, each.tolerance);
    }
  }
}

// Along one random direction for each float input, of a random combination of the outputs.
void ExpectGradients(const OnnxCase& each, const StoredModel& model) {
  constexpr double kStep = 2e-3;
  const Scope s = Scope::NewRootScope();
  const ImportedModel imported = *ImportModel(s, model);
  Output loss = s.AsOutput(0.0, DType::kDouble);
  for (const auto& [name, output] : imported.outputs) {
    if (!IsFloating(output.dtype())) continue;
    const Output weighted = ops::Cast(s, output, DType::kDouble) *
                            test::RandomTensor(DType::kDouble, each.outputs.at(name).shape(), 1);
    loss = loss + ops::Sum(s, ops::Reshape(s, weighted, {-1}), 0);
  }
  const Session session = test::NewSession(s);
  int checked = 0;
  for (const auto& [name, input] : imported.inputs) {
    if (!IsFloating(input.dtype())) continue;
    const Tensor& at = each.inputs.at(name);
    const std::vector<double> direction =
        test::Numbers(test::RandomTensor(DType::kDouble, at.shape(), 2));
    const auto loss_at = [&](double step) {
      std::vector<double> moved = test::Numbers(at);
      for (size_t i = 0; i < moved.size(); ++i) moved[i] += step * direction[i];
      Tensors inputs = each.inputs;
      inputs[name] = test::FromNumbers(at.dtype(), at.shape(), moved);
      return *session.Fetch(loss, FeedsFor(imported, inputs))->scalar<double>();
    };
    const Output gradient = Gradients(s, {loss}, {input})[0];
    ASSERT_OK(s);
    const double expected = (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
    double found = 0;
    if (!gradient.empty()) {
      const std::vector<double> slopes =
          test::Numbers(*session.Fetch(gradient, FeedsFor(imported, each.inputs)));
      ASSERT_EQ(slopes.size(), direction.size()) << name;
      found = std::inner_product(slopes.begin(), slopes.end(), direction.begin(), 0.0);
      ++checked;
    }
    EXPECT_NEAR(found, expected, 1e-2 * std::max(1.0, std::abs(expected))) << name;
  }
  EXPECT_GT(checked, 0);
}

class OnnxCases : public testing::TestWithParam<size_t> {};

TEST_P(OnnxCases, GivesTheRecordedAnswers) {
  const OnnxCase& each = AllCases()[GetParam()];
  const StoredModel model = *ParseModel(each.model);
  ExpectAnswers(each, model);
  if (each.is_differentiable)
    ExpectGradients(each, each.only_as_declared ? model : WithOpenSizes(model));
  if (each.only_as_declared || !each.error.empty()) return;
  {
    SCOPED_TRACE("with open sizes");
    ExpectAnswers(each, WithOpenSizes(model));
  }
  SCOPED_TRACE("with constant inputs");
  ExpectAnswers(each, WithConstantInputs(model, each.inputs));
}

INSTANTIATE_TEST_SUITE_P(All, OnnxCases, testing::Range<size_t>(0, AllCases().size()),
                         [](const auto& each) { return AllCases()[each.param].name; });

TEST(OnnxOps, EachHasACase) {
  std::set<std::string> untested;
  for (const auto& [name, op] : AllOnnxOps()) untested.insert(name);
  for (const OnnxCase& each : AllCases()) {
    if (!each.error.empty()) continue;
    const StoredModel model = *ParseModel(each.model);
    const Survey survey =
        *SurveyNodes(model, *NeededNodes(model.graph, NamesOf(model.graph.outputs)));
    for (const auto& [name, count] : survey.op_counts) untested.erase(name);
  }
  EXPECT_THAT(untested, testing::IsEmpty());
}

}  // namespace
}  // namespace runnel::onnx
