// Steps that stand for several ops, and the short cuts that they take.

#include <cmath>

#include <gmock/gmock.h>

#include "runnel/testing/compiler_fixture.h"

namespace runnel {
namespace {

using test::Holds;

class JoinedSteps : public test::CompilerFixture {
 protected:
  // A tenth of them are not ordinary numbers.
  Output Hostile(const Shape& shape) {
    constexpr std::array kOdd = {NAN, INFINITY, -INFINITY, 0.0F, -0.0F, 1e30F, -90.0F};
    Tensor values = Random(shape);
    for (float& value : *values.mutable_values<float>())
      value = random() % 10 == 0 ? kOdd[random() % kOdd.size()] : 4 * value;
    return Fed(values);
  }

  Output Ids(const Shape& shape, int64_t low, int64_t high, DType dtype = DType::kInt32) {
    return Fed(test::RandomTensor(dtype, shape, random(), low, high));
  }

  Output FromEitherEnd(const Output& table, const Output& ids, int limit) {
    return ops::GatherV2(s, table, ops::SelectV2(s, ops::Less(s, ids, 0), ids + limit, ids), 0);
  }

  void ExpectSameBits(const Outputs& values) {
    const std::vector<Tensor> expected = RunPlain(values);
    const std::vector<Tensor> actual = Run(values);
    for (size_t i = 0; i < values.size(); ++i)
      EXPECT_TRUE(Holds(actual[i], expected[i])) << values[i].name() << values[i].shape();
  }
};
RUNNEL_ON_EACH_INSTRUCTION_SET(JoinedSteps);

TEST_P(JoinedSteps, AChainOnAFewVectorsGivesWhatItsOpsGive) {
  for (int round = 0; round < 100; ++round) {
    feeds.clear();
    const int64_t rows = Between(1, 3);
    const int64_t columns = round % 2 == 0 ? Between(1, 70) : int64_t{4} << Between(0, 4);
    Outputs values = {Hostile({rows, columns})};
    const Outputs others = {Hostile({columns}), Hostile({rows, int64_t{1}}), s.AsOutput(0.3F)};
    for (int link = 0; link < 2 + round % 11; ++link) {
      Output x = random() % 4 == 0 ? values[random() % values.size()] : values.back();
      const std::array unary = {ops::Neg(s, x),  ops::Abs(s, x),        ops::Square(s, x),
                                ops::Sqrt(s, x), ops::Rsqrt(s, x),      ops::Relu(s, x),
                                ops::Exp(s, x),  ops::Tanh(s, x),       ops::Sigmoid(s, x),
                                ops::Erf(s, x),  ops::Reciprocal(s, x), ops::Floor(s, x)};
      Output y = random() % 2 == 0 ? values[random() % values.size()] : others[random() % 3];
      if (random() % 8 == 0) y = ops::Max(s, y + x, -1, {.keep_dims = true});
      if (random() % 2 == 0) std::swap(x, y);
      const std::array<Output, 7> binary = {x + y,
                                            x - y,
                                            x * y,
                                            x / y,
                                            ops::Maximum(s, x, y),
                                            ops::Minimum(s, x, y),
                                            ops::SquaredDifference(s, x, y)};
      values.push_back(random() % 3 == 0 ? unary[random() % unary.size()]
                                         : binary[random() % binary.size()]);
    }
    ExpectSameBits({values.back(), values[random() % values.size()]});
  }
}

TEST_P(JoinedSteps, ThreadsKeepTheirRowsWhateverTheirNumber) {
  for (const int64_t rows : {23, 37, 50, 147, 301}) {
    feeds.clear();
    const Variable weights = Weight({96, 96});
    Output state = Fed({rows, int64_t{96}});
    for (int step = 0; step < 8; ++step) state = ops::Tanh(s, ops::MatMul(s, state, weights));
    StepsOf({ops::MatMul(s, state, Weight({96, 701})) + Fed({rows, int64_t{701}})});
  }
}

TEST_P(JoinedSteps, ShortRowsBroadcastEitherWay) {
  for (const int64_t columns : {4, 8, 16, 24, 32, 64}) {
    const Output x = Hostile({int64_t{37}, columns});
    const Output bias = Hostile({columns}), scale = Hostile({37, 1});
    ExpectSameBits({scale / ((bias - x) * scale + bias)});
  }
}

TEST_P(JoinedSteps, ARowOfASoftmaxThatIsNaNTakesTheFiller) {
  for (const int64_t columns : {3, 16, 19, 50, 1030, 2070}) {
    feeds.clear();
    Tensor mask = Random({int64_t{7}, columns});
    const std::span<float> elements = *mask.mutable_values<float>();
    std::ranges::fill(elements.subspan(columns, columns), -INFINITY);
    elements[3 * columns - 1] = NAN;
    elements[3 * columns] = -INFINITY;
    elements[5 * columns] = INFINITY;
    const Output y = ops::Softmax(s, Fed(mask.shape()) + Fed(mask));
    const Output is_nan = ops::IsNan(s, y);
    ExpectSameBits({ops::SelectV2(s, is_nan, 0.0F, y)});
    ExpectSameBits({ops::SelectV2(s, is_nan, Fed({7, 1}), y)});
    ExpectSameBits({ops::SelectV2(s, is_nan, Fed({columns}), y)});
    ExpectSameBits({ops::SelectV2(s, is_nan, y, 0.0F)});
    ExpectSameBits({ops::SelectV2(s, is_nan, 0.0F, y), y});
    ExpectSameBits({ops::SelectV2(s, is_nan, 0.0F, y), is_nan});
  }
}

TEST_P(JoinedSteps, ASoftmaxIsRightWhereItsRowsEndInZeros) {
  for (const int64_t columns : {9, 32, 77, 1100}) {
    Tensor logits = Random({int64_t{9}, columns});
    const std::span<float> x = *logits.mutable_values<float>();
    std::vector<float> expected;
    for (int64_t row = 0; row < 9; ++row) {
      const std::span<float> own = x.subspan(row * columns, columns);
      std::ranges::fill(own.subspan(Between(1, columns / 2)), row == 2 ? -80 : -1e9F);
      if (row == 5) own.back() = 0;
      double sum = 0;
      for (const double logit : own) sum += std::exp(logit);
      for (const double logit : own) expected.push_back(static_cast<float>(std::exp(logit) / sum));
    }
    const Tensor softmax = Run({ops::Softmax(s, Fed(logits))})[0];
    const std::span<const float> actual = *softmax.values<float>();
    for (size_t i = 0; i < expected.size(); ++i)
      ASSERT_NEAR(actual[i], expected[i], 1e-5 * expected[i]) << i << " of rows of " << columns;
  }
}

TEST_P(JoinedSteps, AttentionLeavesOutMaskedKeysUnlessTheirValuesAreNotFinite) {
  for (const auto& [keys, width] : {std::pair<int64_t, int64_t>(70, 70), {530, 8}, {33, 20}}) {
    for (const float last_value : {1.0F, INFINITY}) {
      feeds.clear();
      constexpr int64_t kQueries = 64;
      Tensor mask = Random({int64_t{2}, kQueries, keys});
      const std::span<float> terms = *mask.mutable_values<float>();
      // The first sequence is padded, and the second causal.
      for (int64_t i = 0; i < std::ssize(terms); ++i) {
        const int64_t row = i / keys;
        if (i % keys > (row < kQueries ? keys / 3 : row - kQueries)) terms[i] = -INFINITY;
      }
      Tensor values = Random({int64_t{2}, keys, width});
      (*values.mutable_values<float>())[keys * width - 1] = last_value;
      const Output scores =
          ops::BatchMatMulV2(s, Fed({2, 64, 8}), Fed({int64_t{2}, int64_t{8}, keys}));
      const Output y = ops::BatchMatMulV2(s, ops::Softmax(s, scores + Fed(mask)), Fed(values));
      const Tensor expected = RunPlain({y})[0];
      EXPECT_TRUE(Holds(Run({y}, {.threads = 3, .use_plugins = false})[0], expected, 1e-5)) << keys;
      EXPECT_EQ(StepsWith("_Attention"), 1);
    }
  }
}

TEST_P(JoinedSteps, LookupsGoStraightIntoTheirStack) {
  for (const int64_t rows : {1, 5, 1500}) {
    feeds.clear();
    const Output ids = Ids({rows, int64_t{3}}, -9, 9);
    const Outputs columns = ops::Unpack(s, ids, 3, {.axis = 1});
    const Output stacked =
        ops::Pack(s,
                  {Fed({rows, int64_t{20}}), FromEitherEnd(Fed({9, 20}), columns[2], 9),
                   FromEitherEnd(Fed({11, 20}), columns[0], 11),
                   ops::GatherV2(s, Fed({4, 20}), Ids({rows}, 0, 4, DType::kInt64), 0)},
                  {.axis = 1});
    EXPECT_EQ(StepsOf({stacked}, {}, 0), Steps({"_Lookups"}));
    const Output bags = ops::Reshape(s, FromEitherEnd(Fed({9, 2, 2}), ids, 9), {-1, 12});
    EXPECT_EQ(StepsOf({ops::ConcatV2(s, {bags, Fed({rows, int64_t{7}})}, -1)}, {}, 0),
              Steps({"_Lookups"}));
  }
}

TEST_P(JoinedSteps, OtherGathersStayApart) {
  const Output table = Fed({6, 6}), ids = Ids({6}, 0, 6);
  const auto beside = [&](const Output& part) { return ops::ConcatV2(s, {table, part}, 1); };
  const Output rows = ops::GatherV2(s, table, ids, 0);
  EXPECT_EQ(StepsOf({beside(rows), rows}), Steps({"GatherV2", "ConcatV2"}));
  EXPECT_EQ(StepsOf({beside(ops::GatherV2(s, table, ids, 1))}), Steps({"GatherV2", "ConcatV2"}));
  const Output halves = ops::Reshape(s, ops::GatherV2(s, table, Ids({3}, 0, 6), 0), {6, 3});
  EXPECT_EQ(StepsOf({beside(halves)}), Steps({"GatherV2", "ConcatV2"}));
  EXPECT_EQ(StepsOf({beside(FromEitherEnd(table, Ids({6}, -5, 0), 5))}),
            Steps({"_Elementwise", "_Lookups"}));
}

TEST_P(JoinedSteps, ALookupOutsideItsTableIsAnError) {
  for (const auto& [id, message] : {std::pair(4, "indices[1] = 4 is not in [0, 4)"),
                                    std::pair(-5, "indices[1] = -1 is not in [0, 4)")}) {
    feeds.clear();
    const Output rows = FromEitherEnd(Fed({4, 2}), Fed(test::TensorOf({0, id, 1})), 4);
    const Output joined = ops::ConcatV2(s, {rows, Fed({3, 1})}, 1);
    EXPECT_THAT(test::NewSession(s).Run({.feeds = feeds, .fetches = {joined}}).status().message(),
                testing::HasSubstr(message));
  }
}

}  // namespace
}  // namespace runnel
