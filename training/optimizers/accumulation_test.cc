// Sums of gradients, copies and averages of weights, and the settings that optimizers refuse.

#include <cmath>

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel::training {
namespace {

using test::Holds;
using Gradients = std::vector<GradientAndVariable>;
using Ids = std::vector<int>;

// The gradient of a table's row i is i + 1 times the share of the ids that are i.
struct Lookup {
  Gradients Of(const Scope& in, const Input& ids) const {
    const GradientTape tape(in);
    const Output rows = ops::ResourceGather(in, table, ids, DType::kFloat);
    return VariableGradients(in, ops::Mean(in, rows * rows / 2 + bias, 0), {{table, bias}});
  }

  const Scope s;
  const Variable table{s, "table", {1.0, 2.0, 3.0, 4.0}};
  const Variable bias{s, "bias", 0.0};
};

using SumsTest = test::BothModes;

TEST_P(SumsTest, TheMeanOfBatchesIsTheGradientOfThemAll) {
  const Lookup model = {s};
  const GradientAccumulator sums(s);
  for (int round = 0; round < 2; ++round) {
    const Ids first = round == 0 ? Ids{3, 0, 3} : Ids{1, 1, 1};
    ASSERT_OK(Run(sums.Add(s, model.Of(s, first), 3)));
    ASSERT_OK(Run(sums.Add(s, model.Of(s, {1}), 1)));
    const Gradients mean = sums.TakeMean(s);
    const Output all = ops::ConcatV2(
        s,
        {ops::Cast(s, mean[0].rows, DType::kFloat), mean[0].gradient, mean[1].gradient[kNewAxis]},
        0);
    EXPECT_TRUE(Holds(ValueOf(all),
                      round == 0 ? Literal{0, 1, 3, 0.25, 0.5, 2, 1} : Literal{1, 2, 1}, 1e-6));
  }
  EXPECT_ERROR(kInvalidArgument, "no gradients have been added",
               Run(Sgd().Apply(s, sums.TakeMean(s))));
  EXPECT_TRUE(Holds(ValueOf(model.table), {1, 2, 3, 4}));
}

TEST_P(SumsTest, RowsAndDenseGradientsMix) {
  const Lookup model = {s};
  const GradientAccumulator sums(s);
  ASSERT_OK(Run(sums.Add(s, model.Of(s, {2}))));
  ASSERT_OK(Run(sums.Add(s, {{s.AsOutput({1.0, 1.0, 1.0, 1.0}), model.table}})));
  ASSERT_OK(Run(Sgd({.learning_rate = 1}).Apply(s, sums.TakeMean(s))));
  EXPECT_TRUE(Holds(ValueOf(model.table), {0.5, 1.5, 1, 3.5}));
}

TEST_P(SumsTest, APlainSumIsRightOrFails) {
  const Lookup model = {s};
  const auto gradient = [&](const Ids& ids) { return model.Of(s, ids)[0].gradient; };
  EXPECT_TRUE(Holds(ValueOf(gradient({3, 0}) + gradient({3, 0})), {4, 1}));
  EXPECT_TRUE(Holds(ValueOf(gradient({3, 0, 2, 1}) + gradient({1, 2, 3, 0})), {0.5, 1, 1.5, 2}));
  EXPECT_ERROR(kInvalidArgument, "GradientAccumulator",
               ValueOf(gradient({3, 0}) + gradient({1, 2})));
  EXPECT_ERROR(kInvalidArgument, "hold different `rows`",
               ValueOf(ops::AddN(s, {gradient({3, 0}) * 0.5, gradient({0, 3}) / 2})));
}

TEST(Sums, OneRowIsNotBroadcastOverATable) {
  const Lookup model = {Scope::NewEagerScope()};
  const Output row = model.Of(model.s, {2})[0].gradient;
  EXPECT_ERROR(kInvalidArgument, "GradientAccumulator", ops::ZerosLike(model.s, model.table) + row);
}

TEST_P(SumsTest, WeightsAreCopiedAndBlended) {
  const auto network = [&](double value, int units) {
    return nn::Sequential{nn::Dropout(s, {}),
                          nn::Dense(s, {.units = units, .initializer = nn::Constant(value)})};
  };
  const nn::Layer online = network(8, 1);
  const nn::Layer target = network(4, 1);
  const nn::Layer wider = network(4, 2);
  ASSERT_OK(online(s, {{1.0}}, {.training = true}));
  EXPECT_ERROR(kFailedPrecondition, "`to`: the model has no weights",
               CopyWeights(s, online, target));
  ASSERT_OK(target(s, {{1.0}}));
  ASSERT_OK(wider(s, {{1.0}}));
  EXPECT_ERROR(kInvalidArgument, "'dense_2/kernel' is float[1,2]", CopyWeights(s, online, wider));
  EXPECT_ERROR(kInvalidArgument, "must be in [0, 1]", BlendWeights(s, online, target, 2));
  s.TakeStatus().IgnoreError();
  ASSERT_OK(Run(BlendWeights(s, online, target, 0.25)));
  EXPECT_TRUE(Holds(ValueOf(target(s, {{1.0}})), {{5}}));
  ASSERT_OK(Run(CopyWeights(s, online, target)));
  EXPECT_TRUE(Holds(ValueOf(target(s, {{1.0}})), {{8}}));
}

// The averages are those of Keras's SGD(use_ema=True, ema_momentum=0.75).
TEST_P(SumsTest, AMovingAverageFollowsKeras) {
  const Variable w(s, "w", 1.0);
  const MovingAverage average(s, {w}, {.decay = 0.75});
  ASSERT_OK(Run(average.Swap(s)));
  EXPECT_TRUE(Holds(ValueOf(w), 1));
  for (const auto& [now, expected] : {std::pair(4.0, 4.0), {8.0, 5.0}, {0.0, 3.75}}) {
    ASSERT_OK(Run(w.Assign(s, now)));
    ASSERT_OK(Run(average.Update(s)));
    ASSERT_OK(Run(average.Swap(s)));
    EXPECT_TRUE(Holds(ValueOf(w), expected));
    ASSERT_OK(Run(average.Swap(s)));
    EXPECT_TRUE(Holds(ValueOf(w), now));
  }
}

TEST_P(SumsTest, AWrongRateOrSettingChangesNothing) {
  const Variable w(s, "w", 1.0);
  const Variable negative(s, "negative", -0.5);
  const Schedule falling = [](const Scope&, const Output& step) { return step - 1; };
  const auto refuses = [&](auto optimizer) {
    EXPECT_ERROR(kInvalidArgument, "must be finite and not negative",
                 Run(optimizer.Apply(s, {{s.AsOutput(1.0), w}})));
    s.TakeStatus().IgnoreError();
    EXPECT_TRUE(Holds(ValueOf(w), 1));
  };
  for (const LearningRate& rate : std::vector<LearningRate>{
           -0.1, NAN, INFINITY, negative, test::TensorOf(-1.0), falling, LinearDecay(1, 5, -1),
           CosineDecay(NAN, 5), ExponentialDecay(1, -0.5, 5), PiecewiseConstant({9}, {1, -1}),
           WarmUp(3, LinearDecay(-1, 5))}) {
    refuses(AdamW({.learning_rate = rate}));
  }
  refuses(Sgd({.learning_rate = -1}));
  refuses(Momentum({.momentum = -1}));
  refuses(Adam({.epsilon = NAN}));
  refuses(AdamW({.weight_decay = -1}));
  refuses(Adagrad({.epsilon = -1}));
  refuses(RmsProp({.momentum = NAN}));
  refuses(Ftrl({.l1 = -1}));
  EXPECT_OK(Run(Sgd({.learning_rate = 0}).Apply(s, {{s.AsOutput(1.0), w}})));
}

RUNNEL_IN_BOTH_MODES(SumsTest);

TEST(Sums, WorkInFunctionsAndSurviveARestart) {
  const std::string folder = test::NewFolder();
  for (const int id : {0, 1, 2, 3}) {
    const Lookup model = {Scope::NewEagerScope()};
    const Scope& s = model.s;
    const GradientAccumulator sums(s);
    const MovingAverage average(s, {model.table}, {.decay = 0.5});
    Sgd sgd({.learning_rate = 1});
    const Function add([&](const Scope& in, const std::vector<Output>& ids) {
      sums.Add(in, model.Of(in, ids[0]));
      return ids;
    });
    const Function step([&](const Scope& in, const std::vector<Output>&) {
      sgd.Apply(in, sums.TakeMean(in));
      average.Update(in);
      return std::vector<Output>();
    });
    const Saver saver(s);
    if (id > 0) {
      ASSERT_OK(saver.Restore(folder));
    }
    add(s, {Ids{id}});
    if (id % 2 == 1) step(s);
    ASSERT_OK(saver.Save(folder + "/model", id));
    if (id < 3) continue;
    EXPECT_TRUE(Holds(model.table.value(), {0.5, 1, 1.5, 2}));
    ASSERT_OK(average.Swap(s));
    EXPECT_TRUE(Holds(model.table.value(), {0.5, 1, 2.25, 3}));
  }
}

}  // namespace
}  // namespace runnel::training
