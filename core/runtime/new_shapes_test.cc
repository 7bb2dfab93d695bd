// What a shape that has no plan yet costs, and that its results are those of a full plan.

#include <malloc.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "runnel/core/framework/tensor_storage.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using Outputs = std::vector<Output>;
using test::RandomTensor;

constexpr int64_t kWidth = 32;
constexpr int kLayers = 8;

// The sanitizers have allocators of their own, for which this is 0.
double HeapBytes() { return static_cast<double>(mallinfo2().uordblks + mallinfo2().hblkhd); }

class NewShapes : public testing::Test {
 protected:
  // What the session plans is counted by NodesPlanned.
  Session CountedSession() const {
    return test::InitializedSession(s, {.threads = 2, .compiler = {.dump_folder = dumps_}});
  }

  // Since the last call, as the pass that comes first after unrolling saw them.
  int64_t NodesPlanned() const {
    int64_t nodes = 0;
    for (const auto& file : std::filesystem::directory_iterator(dumps_)) {
      std::ifstream text(file.path());
      if (file.path().string().ends_with(".unroll.txt"))
        nodes += std::count(std::istreambuf_iterator<char>(text), {}, '\n');
      std::filesystem::remove(file.path());
    }
    return nodes;
  }

  RunRequest Request(const Outputs& fetches, int64_t batch, int64_t length) const {
    return {.feeds = {{x, RandomTensor(DType::kFloat, {batch, length, kWidth}, length)}},
            .fetches = {fetches.begin(), fetches.end()}};
  }

  // The first run of a session has a full plan.
  void ExpectAsInANewSession(const Session& session, const RunRequest& request) const {
    const std::vector<Tensor> results = *session.Run(request);
    const std::vector<Tensor> wanted = *test::InitializedSession(s, {.threads = 2}).Run(request);
    for (size_t i = 0; i < wanted.size(); ++i)
      EXPECT_TRUE(SameBits(results[i], wanted[i])) << "result " << i << wanted[i].shape();
  }

  Output Dense(const Output& y, int64_t inputs = kWidth, int64_t units = kWidth) const {
    return nn::Dense(s, {.inputs = inputs, .units = units})(s, y);
  }
  Output Norm(const Output& y) const { return nn::LayerNorm(s)(s, y); }
  Output Attend(const Output& y) const { return nn::MultiHeadAttention(s, {.heads = 2})(s, y); }
  Output Encoder() const {
    Output y = Norm(x);
    for (int layer = 0; layer < kLayers; ++layer) {
      y = Norm(y + Attend(y));
      y = Norm(y + Dense(nn::Gelu(s, Dense(y, kWidth, 2 * kWidth)), 2 * kWidth));
    }
    return y;
  }

  // Expects a new shape to cost a fraction of the first, and to give the same bits.
  void ExpectLayersToBeShared(const Outputs& fetches) const {
    const Session session = CountedSession();
    NodesPlanned();
    ASSERT_OK(session.Run(Request(fetches, 1, 9)));
    const int64_t full = NodesPlanned();
    ASSERT_OK(session.Run(Request(fetches, 1, 10)));
    NodesPlanned();
    for (const auto& [batch, length] : {std::pair(1, 1), {1, 5}, {3, 33}, {2, 0}}) {
      ExpectAsInANewSession(session, Request(fetches, batch, length));
      EXPECT_LT(NodesPlanned(), full / 2) << batch << " x " << length;
    }
  }

  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = {-1, -1, kWidth}});

 private:
  const std::string dumps_ = test::NewFolder();
};

TEST_F(NewShapes, AnEncodersLayerIsPlannedOnce) { ExpectLayersToBeShared({Encoder()}); }

TEST_F(NewShapes, LayersMayShareInputsAndHaveResultsAndConstantsOfTheirOwn) {
  const Output mask =
      ops::BroadcastTo(s, ops::Mean(s, x, 2, {.keep_dims = true}), ops::Shape(s, x));
  Outputs fetches = {x, s.AsOutput(1.5)};
  Output y = ops::Tanh(s, Dense(x));
  for (int layer = 0; layer < kLayers; ++layer) {
    fetches.push_back(Dense(Norm(y)));
    y = y + Dense(ops::Tanh(s, Attend(fetches.back()) * (0.5 + layer) + mask));
  }
  fetches.push_back(y);
  ExpectLayersToBeShared(fetches);
}

// Each layer has one of two bodies, so only some are alike, and may change the length.
TEST_F(NewShapes, RandomLayersGiveTheResultsOfAFullPlan) {
  const std::vector<std::function<Output(const Output&, const Output&, int layer)>> steps = {
      [&](const Output& a, const Output& b, int) { return Dense(a) + b; },
      [&](const Output& a, const Output&, int) { return Norm(a); },
      [&](const Output& a, const Output& b, int layer) { return ops::Tanh(s, a) * layer - b; },
      [&](const Output& a, const Output& b, int) { return ops::Softmax(s, a) * b; },
      [&](const Output& a, const Output&, int layer) { return ops::Roll(s, a, layer % 2, 1); },
      [&](const Output& a, const Output&, int) { return a + ops::Mean(s, x, {0, 1}); },
      [&](const Output& a, const Output&, int) { return ops::CheckNumerics(s, a, "a"); },
      [&](const Output& a, const Output& b, int) {
        return ops::Reshape(s, Attend(a), ops::Shape(s, b));
      }};
  std::mt19937 random(19);
  for (int model = 0; model < 12; ++model) {
    const std::array seeds = {random(), random()};
    Output y = x;
    for (int layer = 0; layer < kLayers; ++layer) {
      std::mt19937 choices(seeds[layer % 4 == 3 ? 1 : 0]);
      Outputs values = {ops::EnsureShape(s, y, x.shape())};
      for (int i = 0; i < 5; ++i) {
        const Output other = values[choices() % values.size()];
        const Output next = steps[choices() % steps.size()](values.back(), other, layer);
        values.push_back(ops::EnsureShape(s, next, x.shape()));
      }
      y = Norm(values.back() + y);
      if (model % 3 == 0 && layer == 4) y = ops::ConcatV2(s, {y, y}, 1);
    }
    SCOPED_TRACE(model);
    const Session session = test::InitializedSession(s, {.threads = 2});
    for (const int64_t length : {6, 7, 1, 20})
      ExpectAsInANewSession(session, Request({y}, 2, length));
  }
}

TEST_F(NewShapes, ALayerSeesAWriteOfItsOwnWeights) {
  std::vector<Variable> weights;
  Output y = x;
  for (int layer = 0; layer < 2 * kLayers; ++layer) {
    weights.emplace_back(s, "w" + std::to_string(layer),
                         RandomTensor(DType::kFloat, {kWidth, kWidth}, layer));
    y = Norm(y + ops::BatchMatMulV2(s, y, weights.back()));
  }
  const Operation write = weights[5].Assign(s, weights[2]);
  const Session session = test::InitializedSession(s);
  const Session other = test::InitializedSession(s);
  for (const int64_t length : {3, 4, 5}) ASSERT_OK(session.Run(Request({y}, 1, length)));
  for (const Session& each : {session, other}) ASSERT_OK(each.RunTarget(write));
  EXPECT_TRUE(SameBits((*session.Run(Request({y}, 1, 5)))[0], (*other.Run(Request({y}, 1, 5)))[0]));
}

TEST_F(NewShapes, AShapeThatDominatesGetsItsFullPlanOnce) {
  const Output y = Encoder();
  const Session session = CountedSession();
  NodesPlanned();
  ASSERT_OK(session.Run(Request({y}, 1, 9)));
  const int64_t full = NodesPlanned();
  ASSERT_OK(session.Run(Request({y}, 1, 10)));
  NodesPlanned();
  for (const auto& [runs, nodes] : {std::pair<int, int64_t>(20, 0), {20, full}, {60, 0}}) {
    for (int i = 0; i < runs; ++i) ASSERT_OK(session.Run(Request({y}, 1, 10)));
    EXPECT_EQ(NodesPlanned(), nodes);
  }
}

TEST_F(NewShapes, AnErrorNamesTheNodeAtFault) {
  const Output y = ops::Reshape(s.WithName("pairs"), Encoder(), {2, -1, kWidth});
  const Session session = test::InitializedSession(s);
  for (const int64_t length : {2, 4}) ASSERT_OK(session.Run(Request({y}, 1, length)));
  EXPECT_ERROR(kInvalidArgument, "pairs", session.Run(Request({y}, 1, 3)));
  ExpectAsInANewSession(session, Request({y}, 1, 6));
}

TEST_F(NewShapes, ManyCallersMayBringThem) {
  const Output y = Encoder();
  const Session alone = test::InitializedSession(s, {.threads = 1});
  const Session shared = test::InitializedSession(s, {.threads = 1});
  std::vector<Tensor> wanted;
  for (int length = 2; length < 14; ++length)
    wanted.push_back((*alone.Run(Request({y}, 1, length)))[0]);
  std::vector<std::jthread> callers(4);
  for (int caller = 0; caller < 4; ++caller) {
    callers[caller] = std::jthread([&, caller] {
      for (int i = 0; i < 120; ++i) {
        const int choice = (i + caller / 2 * 5) % 12;
        EXPECT_TRUE(SameBits((*shared.Run(Request({y}, 1, choice + 2)))[0], wanted[choice]));
      }
    });
  }
}

TEST_F(NewShapes, ALoopIsUnrolledOnlyIfItsLengthIsDeclared) {
  const nn::Layer lstm = nn::LSTM(s, {.units = 16});
  const Output fixed = ops::Placeholder(s, DType::kFloat, {.shape = {-1, 40, kWidth}});
  const Output of_any_length = lstm(s, x);
  const Output of_one_length = lstm(s, fixed);
  const Session session = CountedSession();
  NodesPlanned();
  ASSERT_OK(session.Run(Request({of_any_length}, 1, 6)));
  const int64_t rolled = NodesPlanned();
  const RunRequest request = Request({of_any_length}, 7, 40);
  const Tensor result = session.Run(request)->at(0);
  EXPECT_LE(NodesPlanned(), rolled + rolled / 10);
  const Tensor input = RandomTensor(DType::kFloat, {7, 40, kWidth}, 40);
  EXPECT_TRUE(test::Holds(session.Fetch(of_one_length, {{fixed, input}}), result, 1e-5));
  EXPECT_GT(NodesPlanned(), 4 * rolled);
}

// As in Keras's recurrent layers, the list is made without the batch's size.
TEST_F(NewShapes, WhatFollowsARolledLoopIsFused) {
  const Output steps = ops::Transpose(s, x, {1, 0, 2});
  const Output length = ops::Shape(s, steps)[0];
  const Output blank = ops::TensorListReserve(s, {-1, -1}, length, DType::kFloat);
  const Outputs filled = ops::While(
      s, {s.AsOutput(0), blank}, [&](const Scope&, const Outputs& v) { return v[0] < length; },
      [&](const Scope& in, const Outputs& v) -> Outputs {
        const Output item = ops::Tanh(in, ops::GatherV2(in, steps, v[0], 0));
        return {v[0] + 1, ops::TensorListSetItem(in, v[1], v[0], item)};
      });
  const Output y = ops::Exp(s, ops::TensorListStack(s, filled[1], {-1, -1}, DType::kFloat)) * 2;
  std::vector<StepProfile> profile;
  RunRequest request = Request({y, ops::Exp(s, ops::Tanh(s, steps)) * 2}, 3, 5);
  request.profile = &profile;
  const std::vector<Tensor> results = *test::NewSession(s).Run(request);
  EXPECT_TRUE(SameBits(results[0], results[1]));
  const auto op_of = [](const StepProfile& step) { return step.kernel.op; };
  EXPECT_EQ(std::ranges::count(profile, "While", op_of), 1);
  EXPECT_EQ(std::ranges::count(profile, "Exp", op_of), 0);
}

// A resumed job meets its shapes in another order, and must end with the same weights.
TEST_F(NewShapes, GradientsOfLoopsDoNotDependOnEarlierOnes) {
  const Output states = nn::LSTM(s, {.units = 48, .return_sequences = true})(s, x);
  const Output loss = ops::L2Loss(s, nn::GRU(s, {.inputs = 48, .units = 16})(s, states));
  Outputs gradients;
  for (const auto& each : VariableGradients(s, loss)) gradients.push_back(each.gradient);
  const Session session = CountedSession();
  for (const int64_t length : {2, 3, 4, 5}) ASSERT_OK(session.Run(Request(gradients, 2, length)));
  for (const auto& [batch, length] : {std::pair(1, 6), {8, 9}, {33, 12}})
    ExpectAsInANewSession(session, Request(gradients, batch, length));
}

TEST_F(NewShapes, AFeedThatDecidesAShapeIsInTheKey) {
  const Output rows = ops::Placeholder(s, DType::kInt32, {.shape = Shape()});
  const Output part = ops::Slice(s, x, {0, 0, 0}, ops::Pack(s, {1, rows, kWidth}));
  const Output y = ops::Exp(s, part) * part + part;
  const Session session = CountedSession();
  const auto request = [&](int value) {
    RunRequest made = Request({y}, 1, 40);
    made.feeds.emplace_back(rows, value);
    return made;
  };
  std::vector<StepProfile> profile;
  RunRequest profiled = request(3);
  profiled.profile = &profile;
  ASSERT_OK(session.Run(profiled));
  EXPECT_EQ(std::ranges::count(profile, "_Elementwise",
                               [](const StepProfile& step) { return step.kernel.op; }),
            1);
  for (int value = 0; value < 8; ++value) ExpectAsInANewSession(session, request(value));
  NodesPlanned();
  for (int value = 0; value < 8; ++value) ASSERT_OK(session.Run(request(value)));
  EXPECT_EQ(NodesPlanned(), 0);
  EXPECT_ERROR(kInvalidArgument, "Slice", session.Run(request(41)));
}

TEST_F(NewShapes, MemoryIsFlatOverManyOfThem) {
  const Output y = Encoder();
  const Session session = test::InitializedSession(s, {.threads = 1});
  const auto heap_after = [&](std::initializer_list<int64_t> batches) {
    for (const int64_t batch : batches) {
      for (int64_t length = 1; length <= 24; ++length)
        EXPECT_OK(session.Run(Request({y}, batch, length)));
    }
    return HeapBytes();
  };
  const double before = heap_after({12, 1, 2});
  EXPECT_LE(heap_after({3, 4, 5, 6, 7, 8, 9, 10, 11}), before + (1 << 20));
}

TEST(NewShapesInTraining, HoldLittleMoreThanTheLongestAlone) {
  const Scope s = Scope::NewEagerScope({.threads = 1});
  std::vector<nn::Layer> layers;
  for (int layer = 0; layer < 4; ++layer)
    layers.insert(layers.end(), {nn::MultiHeadAttention(s, {.heads = 2}), nn::LayerNorm(s)});
  training::Adam adam;
  const Function step([&](const Scope& in, const Outputs& inputs) {
    Output y = inputs[0];
    for (const nn::Layer& layer : layers) y = layer(in, y);
    const Output loss = ops::L2Loss(in, y);
    adam.Minimize(in, loss);
    return Outputs{loss};
  });
  const auto heap_after = [&](int64_t length) {
    EXPECT_OK(step(s, {RandomTensor(DType::kFloat, {2, length, kWidth}, 0)})[0].status());
    return HeapBytes();
  };
  const double longest = heap_after(24);
  for (int64_t length = 23; length > 4; --length)
    EXPECT_LE(heap_after(length), longest + (3 << 20));
}

TEST(NewShapesInTraining, AStepThatHasRunAloneCanStillRunUnderATape) {
  const Scope s = Scope::NewEagerScope();
  const Variable w(s, "w", 3.0);
  training::Sgd sgd({.learning_rate = 0.25});
  const Function step([&](const Scope& in, const Outputs& inputs) {
    const Output loss = ops::Square(in, ops::Mul(in, w, inputs[0]));
    sgd.Minimize(in, loss);
    return Outputs{loss};
  });
  EXPECT_TRUE(test::Holds(step(s, {1.0})[0], 9.0));
  {
    const GradientTape tape(s);
    EXPECT_TRUE(test::Holds(step(s, {1.0})[0], 2.25));
  }
  EXPECT_TRUE(test::Holds(step(s, {1.0})[0], 0.5625));
}

}  // namespace
}  // namespace runnel
