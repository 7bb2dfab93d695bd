// What Keras's answers do not cover of the recurrent layers and CTC.

#include <cmath>
#include <limits>

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/testing/instruction_sets.h"

namespace runnel::nn {
namespace {

using test::Holds;
using Outputs = std::vector<Output>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Output Random(const Scope& s, const Shape& shape, uint64_t seed) {
  return s.AsOutput(test::RandomTensor(DType::kFloat, shape, seed));
}

void ExpectSame(const Outputs& actual, const Outputs& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i)
    EXPECT_TRUE(Holds(actual[i], expected[i].tensor(), 1e-4)) << "result " << i;
}

class FusedLstm : public test::EachInstructionSet {
 protected:
  const Scope s = Scope::NewEagerScope({.threads = 3});
};
RUNNEL_ON_EACH_INSTRUCTION_SET(FusedLstm);

// A Function has the plain loop. The sizes end within a vector, and the last needs several blocks.
TEST_P(FusedLstm, AgreesWithTheLoop) {
  for (const auto& [batch, units] : {std::pair(1, 1), {2, 16}, {13, 37}, {17, 150}}) {
    const LSTM lstm(s, {.units = units});
    const Output mask = Random(s, {batch, 6}, 1) > -0.5;
    const Function::Body body = [&](const Scope& in, const Outputs& x) {
      const GradientTape tape(in);
      const auto [sequence, states] = lstm.Run(in, x[0], {x[1], x[2]}, mask);
      EXPECT_EQ(states[0].operation().type() == "_WithGradient", in.is_eager());
      std::vector<Input> sources(x.begin(), x.end());
      for (const Variable& weight : lstm.variables()) sources.emplace_back(weight);
      Outputs results = tape.Gradients(
          {ops::Sin(in, sequence), ops::Cos(in, states[0]), ops::Sin(in, states[1])}, sources);
      results.insert(results.end(), {sequence, states[0], states[1]});
      return results;
    };
    const Outputs x = {Random(s, {batch, 6, 5}, 2), Random(s, {batch, units}, 3),
                       Random(s, {batch, units}, 4)};
    ExpectSame(body(s, x), Function(body)(s, x));
  }
}

TEST_P(FusedLstm, HasSecondDerivatives) {
  const LSTM lstm(s, {.units = 3});
  const Function::Body body = [&](const Scope& in, const Outputs& x) {
    const GradientTape outer(in);
    const GradientTape inner(in);
    const Output slope = inner.Gradients({lstm.Run(in, x[0], {x[1], x[1]}).sequence}, {x[1]})[0];
    return outer.Gradients({slope * slope}, {x[0], x[1], lstm.variables().at(1)});
  };
  const Outputs x = {Random(s, {2, 5, 4}, 1), Random(s, {2, 3}, 2)};
  ExpectSame(body(s, x), Function(body)(s, x));
}

// With zeros for all sums, each gate is half open and the candidate is 0.
TEST_P(FusedLstm, OpsHalveTheCellAndCheckTheirShapes) {
  const auto zeros = [&](const Input& shape) { return ops::Fill(s, shape, 0.0); };
  const Output kernel = zeros({1, 4});
  const Output mask = s.AsOutput({{true}, {false}, {true}});
  const Output none = zeros({1, 1});
  const Operation steps =
      s.Call("_LstmSteps", {zeros({3, 1, 4}), kernel, mask, none, none + 4, zeros({4})});
  EXPECT_TRUE(Holds(steps.output(1), {{std::tanh(1) / 2}}, 1e-6));
  EXPECT_TRUE(Holds(steps.output(2), {{1}}, 1e-6));
  const auto gradient = [&](const Output& d_sequence) {
    return s.Call("_LstmStepsGrad",
                  {steps.output(3), kernel, mask, none, none + 4, d_sequence, steps.output(5)});
  };
  EXPECT_TRUE(Holds(gradient(zeros({3, 1, 1})).output(2), {{1}}, 1e-6));
  EXPECT_ERROR(kInvalidArgument, "d_sequence", gradient(zeros({2, 1, 1})));
  EXPECT_ERROR(
      kInvalidArgument, "[units, 4 * units]",
      s.Call("_LstmSteps", {zeros({3, 1, 3}), zeros({1, 3}), mask, none, none, zeros({3})}));
}

TEST(Bidirectional, IsExportedWithItsMaskAndCtc) {
  const Scope s = Scope::NewEagerScope();
  const Bidirectional<LSTM> layer(s, {.units = 2, .return_sequences = true});
  const Function::Body body = [&](const Scope& in, const Outputs& x) {
    const Output y = layer(in, x[0], {.mask = x[1]});
    return Outputs{y, CtcLoss(in, y, {{1, 2}, {3, 0}})};
  };
  const Function function(
      body, {.inputs = {{{"x", DType::kFloat, {-1, -1, 3}}, {"mask", DType::kBool, {-1, -1}}}}});
  const std::string folder = test::NewFolder();
  ASSERT_OK(ExportSavedModel(s, {{kDefaultSignature, function}}, folder));
  const Output x = Random(s, {2, 5, 3}, 1);
  const Output mask = Random(s, {2, 5}, 2) > 0;
  const SavedModel model = *SavedModel::Load(folder);
  const auto results = *model.Run({{"x", x.tensor()}, {"mask", mask.tensor()}});
  ExpectSame(body(s, {x, mask}),
             {s.AsOutput(results.at("output_0")), s.AsOutput(results.at("output_1"))});
  EXPECT_ERROR(kInvalidArgument, "the mask of Bidirectional must have the shape",
               model.Run({{"x", x.tensor()}, {"mask", mask[Slice{.end = 1}].tensor()}}));
}

class SequenceTest : public test::BothModes {};
RUNNEL_IN_BOTH_MODES(SequenceTest);

TEST_P(SequenceTest, PaddingChangesNoResultAndNoGradient) {
  const Sequential model = {Bidirectional<GRU>(s, {.units = 2, .return_sequences = true}),
                            Bidirectional<LSTM>(s, {.units = 2})};
  const auto all_of = [&](const Output& x, const Output& mask) {
    const GradientTape tape(s);
    const Output y = model(s, x, {.mask = mask});
    Outputs parts = tape.Gradients({y}, model.variables());
    parts.push_back(y);
    for (Output& part : parts) part = ops::Reshape(s, part, {-1});
    return ValueOf(ops::ConcatV2(s, parts, 0));
  };
  const Output x = Random(s, {1, 4, 3}, 1);
  const Output padded = ops::PadV2(s, x, {{0, 0}, {2, 1}, {0, 0}}, std::nan(""));
  EXPECT_TRUE(Holds(all_of(padded, s.AsOutput({{0, 0, 1, 1, 1, 1, 0}})), all_of(x, {}), 1e-5));
}

TEST_P(SequenceTest, CtcIsSafeWhereNoAlignmentExists) {
  // Of two steps, the first example has three alignments and the last has one. The second needs a
  // third step for a blank between its labels, and the third has a label that cannot occur.
  const Output logits = ops::SelectV2(s,
                                      s.AsOutput({{{false, false, false}},
                                                  {{false, false, false}},
                                                  {{false, false, true}},
                                                  {{false, false, false}}}),
                                      -kInfinity, ops::Fill(s, {4, 2, 3}, 0.0));
  const Input labels = {{1, 0}, {2, 2}, {2, 0}, {0, 0}};
  EXPECT_TRUE(Holds(ValueOf(CtcLoss(s, logits, labels, {.reduction = Reduction::kNone})),
                    {std::log(3), kInfinity, kInfinity, std::log(9)}, 1e-6));
  for (const bool zeroes : {false, true}) {
    const GradientTape tape(s);
    const Output loss =
        CtcLoss(s, logits, labels, {.zero_infinity = zeroes, .reduction = Reduction::kSum});
    EXPECT_TRUE(Holds(ValueOf(loss), zeroes ? std::log(27) : kInfinity, 1e-6));
    const Output sizes = ops::Sum(s, ops::Abs(s, tape.Gradients({loss}, {logits})[0]), {1, 2});
    EXPECT_TRUE(Holds(ValueOf(sizes), {4.0 / 3, 0.0, 0.0, 8.0 / 3}, 1e-5));
  }
  EXPECT_TRUE(Holds(ValueOf(CtcLoss(s, logits[Slice{.end = 2}], {{0}, {1}},
                                    {.logit_lengths = {0, 0}, .reduction = Reduction::kNone})),
                    {0.0, kInfinity}));
}

TEST_P(SequenceTest, CtcRefusesWrongLabelsAndLengths) {
  const Output logits = ops::Fill(s, {1, 4, 3}, 0.0);
  const std::tuple<const char*, Input, CtcOptions> cases[] = {
      {"CtcLoss needs labels that are classes", {{1, 3}}, {}},
      {"CtcLoss needs labels that are classes", {{0, 1}}, {}},
      {"CtcLoss needs labels that are classes", {{1, 0}}, {.label_lengths = {2}}},
      {"CtcLoss needs lengths from 0", {{1, 2}}, {.label_lengths = {3}}},
      {"CtcLoss needs lengths from 0", {{1, 2}}, {.logit_lengths = {-1}}},
      {"CtcLoss needs a blank", {{1, 2}}, {.blank = 3}},
  };
  for (const auto& [text, labels, options] : cases)
    EXPECT_ERROR(kInvalidArgument, text, ValueOf(CtcLoss(s, logits, labels, options)));
}

}  // namespace
}  // namespace runnel::nn
