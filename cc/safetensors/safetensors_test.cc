#include "runnel/cc/safetensors/safetensors.h"

#include <gmock/gmock.h>

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel::nn {
namespace {

using test::Holds;
using test::TensorOf;

Sequential NewModel(const Scope& s) {
  return {Dense(s, {.units = 3}), BatchNorm(s), Dense(s.WithName("head"), {.units = 2})};
}

TEST(Weights, GoFromAnEagerModelToAGraphAndBack) {
  const std::string path = test::NewFolder() + "/model.safetensors";
  const Scope eager = Scope::NewEagerScope({.seed = 1});
  const Sequential model = NewModel(eager);
  EXPECT_ERROR(kInvalidArgument, "first call", SaveWeights(eager, model.variables(), path));
  const Tensor expected = *model(eager, {{1.0, 2.0}}).tensor();
  ASSERT_OK(SaveWeights(eager, model.variables(), path));
  EXPECT_EQ(ReadSafetensors(path)->at("head/kernel").shape(), Shape({3, 2}));

  const Scope graph = Scope::NewRootScope({.seed = 2});
  const Sequential twin = NewModel(graph);
  const Output y = twin(graph, {{1.0, 2.0}});
  const Session session = test::NewSession(graph);
  ASSERT_OK(LoadWeights(session, twin.variables(), path));
  EXPECT_TRUE(Holds(session.Fetch(y), expected, 1e-6));

  const std::string again = test::NewFolder() + "/again.safetensors";
  ASSERT_OK(SaveWeights(session, twin.variables(), again));
  EXPECT_EQ(test::ReadBytes(again), test::ReadBytes(path));
  EXPECT_ERROR(kInvalidArgument, "pass its Session", SaveWeights(graph, twin.variables(), again));
  EXPECT_ERROR(kInvalidArgument, "pass its Session", LoadWeights(eager, twin.variables(), again));
  EXPECT_FALSE(LoadWeights(session, model.variables(), again).ok());
}

TEST(Weights, LoadWhollyOrNotAtAll) {
  const std::string path = test::NewFolder() + "/model.safetensors";
  const Scope s = Scope::NewEagerScope();
  const Variable a(s, "a", {0.0, 0.0});
  const Variable b(s, "b", 0.0);
  const Tensor pair = TensorOf({1.5, 2.0}, DType::kBFloat16);
  const auto load = [&](const std::map<std::string, Tensor>& tensors,
                        const LoadWeightsOptions& options = {}) {
    EXPECT_OK(WriteSafetensors(path, tensors));
    return LoadWeights(s, {a, b}, path, options);
  };
  EXPECT_ERROR(kNotFound, "'b' is missing", load({{"a", pair}}));
  EXPECT_ERROR(kInvalidArgument, "bfloat16[2] in the file", load({{"a", pair}, {"b", pair}}));
  EXPECT_ERROR(kInvalidArgument, "int32[] in the file", load({{"a", pair}, {"b", TensorOf(1)}}));
  EXPECT_ERROR(kInvalidArgument, "no variable takes 'c'",
               load({{"a", pair}, {"b", TensorOf(1.0)}, {"c", pair}}));
  EXPECT_ERROR(kNotFound, "none of the variables", load({{"c", pair}}, {.partial = true}));
  EXPECT_ERROR(kInvalidArgument, "two variables",
               load({}, {.rename = [](const std::string&) { return "same"; }}));
  EXPECT_TRUE(Holds(a.value(), {0, 0}));

  ASSERT_OK(load({{"a", pair}, {"c", pair}}, {.partial = true}));
  ASSERT_OK(load({{"bias", TensorOf(3.0)}},
                 {.rename = [](const std::string& name) { return name == "b" ? "bias" : ""; }}));
  // The variables no longer need the file.
  test::WriteBytes(path, "");
  EXPECT_TRUE(Holds(a.value(), TensorOf({1.5, 2.0})));
  EXPECT_TRUE(Holds(b.value(), 3));
}

}  // namespace
}  // namespace runnel::nn
