// The ops for which no answer of TensorFlow's can be recorded: it lacks them or a CPU kernel for
// them, or they use files, or only Runnel adds them to a graph.

#include <algorithm>
#include <cmath>
#include <limits>

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using Outputs = std::vector<Output>;

// Whether the op is in the graph after any pass that was dumped into the folder.
bool IsInDumps(const std::string& folder, const std::string& op) {
  const std::string prefix = folder + "/";
  const std::string call = " = " + op + "(";
  return std::ranges::any_of(test::FilesIn(folder), [&](const std::string& file) {
    return test::ReadBytes(prefix + file).find(call) != std::string::npos;
  });
}

TEST(UnrecordedOps, SegmentSumFillsTheRowsThatWereAskedFor) {
  const Scope s = Scope::NewEagerScope();
  const Output data = s.AsOutput({{1, 2}, {10, 20}, {100, 200}});
  EXPECT_TRUE(
      Holds(ops::SegmentSumV2(s, data, {0, 0, 2}, 4), {{11, 22}, {0, 0}, {100, 200}, {0, 0}}));
}

TEST(UnrecordedOps, RowsAreSortedLexicographically) {
  const Scope s = Scope::NewEagerScope();
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const auto order = [](std::vector<int64_t> indices) { return indices; };
  EXPECT_TRUE(Holds(ops::ArgSortRows(s, {{2, 1}, {1, 5}, {2, 0}, {1, 5}}), order({1, 3, 2, 0})));
  EXPECT_TRUE(Holds(ops::ArgSortRows(s, {nan, 1.0F, nan, -1.0F}), order({3, 1, 0, 2})));
  EXPECT_TRUE(Holds(ops::ArgSortRows(s, {"b", "ab", ""}), order({2, 1, 0})));
  EXPECT_TRUE(Holds(ops::ArgSortRows(s, Tensor::Zeros(DType::kHalf, {2, 0})), order({0, 1})));
}

// The transform is linear in the images, so <transform(x), dy> = <x, gradient(dy)>.
TEST(UnrecordedOps, TheGradientOfAProjectionIsItsTranspose) {
  const Scope s = Scope::NewEagerScope();
  const Output x = s.AsOutput(test::RandomTensor(DType::kFloat, {2, 3, 4, 2}, 1));
  const Output dy = s.AsOutput(test::RandomTensor(DType::kFloat, {2, 5, 4, 2}, 2));
  const Output transforms = s.AsOutput(
      {{1.9, 0.3, -1.2, -0.2, 1.1, -0.9, 0.02, 0.01}, {0.6, -0.4, 0.7, 0.3, 0.8, 0.2, 0.0, -0.03}});
  const Output size = s.AsOutput({5, 4});
  for (const char* interpolation : {"NEAREST", "BILINEAR"}) {
    for (const char* fill_mode : {"CONSTANT", "REFLECT", "WRAP", "NEAREST"}) {
      const Attrs attrs = {{"interpolation", interpolation}, {"fill_mode", fill_mode}};
      const Output y =
          s.Call("ImageProjectiveTransformV3", {x, transforms, size, 0.0}, attrs).output(0);
      const Output dx =
          s.Call("RunnelImageProjectiveTransformGrad", {dy, x, transforms}, attrs).output(0);
      const Tensor expected = *ops::Sum(s, y * dy, {0, 1, 2, 3}).tensor();
      EXPECT_TRUE(Holds(ops::Sum(s, x * dx, {0, 1, 2, 3}), expected, 1e-4))
          << interpolation << ", " << fill_mode;
    }
  }
}

TEST(UnrecordedOps, PrintWritesTheStringAndItsEnd) {
  const Scope s = Scope::NewEagerScope();
  const Output text = s.AsOutput("loss");
  testing::internal::CaptureStderr();
  s.Call("PrintV2", {text}, {{"end", ", "}});
  s.Call("PrintV2", {text});
  const std::string printed = testing::internal::GetCapturedStderr();
  EXPECT_OK(s);
  EXPECT_TRUE(printed.ends_with("loss, loss\n")) << printed;
}

TEST(UnrecordedOps, RestoreReadsATensorOrASliceOfIt) {
  const std::string folder = test::NewFolder();
  const std::string prefix = folder + "/model";
  const Tensor matrix = test::TensorOf({{1.0, 2.0}, {3.0, 4.0}, {5.0, 6.0}});
  const Scope writer = Scope::NewRootScope();
  const Variable v(writer, "v", matrix);
  ASSERT_OK(training::Saver(writer).Save(test::InitializedSession(writer), prefix));

  const Scope s = Scope::NewEagerScope({.readable_folders = {folder}});
  const auto read = [&](const char* name, const char* slice) -> Output {
    return ops::RestoreV2(s, prefix, {name}, {slice}, {DType::kFloat})[0];
  };
  EXPECT_TRUE(Holds(read("v", ""), matrix));
  EXPECT_TRUE(Holds(read("v", "3 2 1,2:-"), {{3, 4}, {5, 6}}));
  EXPECT_TRUE(Holds(read("v", "3 2 -:1,1"), {{2}, {4}, {6}}));
  EXPECT_ERROR(kInvalidArgument, "does not describe a slice", read("v", "3 2 -"));
}

TEST(UnrecordedOps, ATableIsFilledFromTheLinesOfAFile) {
  const std::string folder = test::NewFolder();
  const std::string path = folder + "/vocabulary.txt";
  test::WriteBytes(path, "ash,7\nelm,8\r\noak,9\n");
  const Scope s = Scope::NewEagerScope({.readable_folders = {folder}});
  const auto fill = [&](int key_index, int value_index, int vocab_size) -> Output {
    Output table = ops::HashTableV2(s, DType::kString, DType::kInt64);
    EXPECT_TRUE(Holds(s.Call("_LookupTableIsFilled", {table}).output(0), false));
    EXPECT_OK(s.Call("InitializeTableFromTextFileV2", {table, path},
                     {{"key_index", key_index},
                      {"value_index", value_index},
                      {"vocab_size", vocab_size},
                      {"delimiter", ","},
                      {"offset", 100}}));
    EXPECT_TRUE(Holds(s.Call("_LookupTableIsFilled", {table}).output(0), true));
    return table;
  };
  constexpr int kLineNumber = -1;
  constexpr int kWholeLine = -2;
  const Output keys = s.AsOutput({"oak", "elm", "elm,8"});
  const Output missing = s.AsOutput(int64_t{-1});
  EXPECT_TRUE(Holds(ops::LookupTableFindV2(s, fill(0, 1, -1), keys, missing), {9, 8, -1}));
  EXPECT_TRUE(
      Holds(ops::LookupTableFindV2(s, fill(0, kLineNumber, 2), keys, missing), {-1, 101, -1}));
  EXPECT_TRUE(
      Holds(ops::LookupTableFindV2(s, fill(kWholeLine, 1, -1), keys, missing), {-1, -1, 8}));
}

TEST(UnrecordedOps, RandomStreamsGoBackToTheirSavedPositions) {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::RandomUniform(s, {4});
  const Output positions = s.Call("_RandomPositions", {}).output(0);
  const Output saved = ops::Placeholder(s, DType::kInt64);
  const Operation seek = s.Call("_SetRandomPositions", {saved});
  const Session session = test::NewSession(s);

  const Tensor at_start = *session.Fetch(positions);
  const Tensor first = *session.Fetch(x);
  const Tensor after_first = *session.Fetch(positions);
  const Tensor second = *session.Fetch(x);
  EXPECT_EQ(at_start.shape(), Shape({0, 2}));
  EXPECT_EQ(after_first.shape(), Shape({1, 2}));
  EXPECT_FALSE(Holds(second, first));

  ASSERT_OK(session.RunTarget(seek, {{saved, after_first}}));
  EXPECT_TRUE(Holds(session.Fetch(x), second));
  ASSERT_OK(session.RunTarget(seek, {{saved, at_start}}));
  EXPECT_TRUE(Holds(session.Fetch(x), first));
}

TEST(UnrecordedOps, AnUnsafeReadGivesTheVariablesValue) {
  const Scope s = Scope::NewEagerScope();
  const Variable v(s, "v", 1.5);
  ASSERT_OK(v.AssignAdd(s, 2.0));
  EXPECT_TRUE(Holds(s.Call("_UnsafeReadVariable", {v}, {{"dtype", DType::kFloat}}).output(0), 3.5));
}

TEST(UnrecordedOps, AHostReceivesWhatTheCallerSent) {
  const Scope s = Scope::NewRootScope();
  const Output received =
      s.Call("_HostRecv", {}, {{"tensor_type", DType::kInt32}, {"tensor_name", "ids"}}).output(0);
  const Rendezvous rendezvous;
  ASSERT_OK(rendezvous.Send("ids", test::TensorOf({4, 5})));
  const std::vector<Tensor> results =
      *test::NewSession(s).Run({.fetches = {received}, .rendezvous = &rendezvous});
  EXPECT_TRUE(Holds(results.at(0), {4, 5}));
}

// A bfloat16 number has 8 significant bits, so the one after 1 is 1 + 2^-7.
TEST(UnrecordedOps, AFloatSplitsIntoTwoBfloat16Numbers) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Scope s = Scope::NewEagerScope();
  const auto call = [&](const char* op, const Output& x) { return s.Call(op, {x}).output(0); };

  // The first two are ties, which go to the even neighbour. Rounding the last would overflow.
  const Output x = s.AsOutput({1 + 0x1p-8, 1 + 0x3p-8, -1 - 0x1p-10 - 0x1p-20, 0x1.FFp127});
  EXPECT_TRUE(Holds(call("_Bfloat16High", x), {1.0, 1 + 0x1p-6, -1.0, 0x1.FEp127}));
  EXPECT_TRUE(Holds(call("_Bfloat16Low", x), {0x1p-8, -0x1p-8, -0x1p-10, 0x1p119}));

  const Output sums = s.AsOutput({1.0, kInfinity, -kInfinity});
  const Output corrections = s.AsOutput({0.25, std::nan(""), kInfinity});
  EXPECT_TRUE(Holds(call("_Bfloat16High", sums), {1.0, kInfinity, -kInfinity}));
  EXPECT_TRUE(Holds(s.Call("_AddCorrection", {sums, corrections}).output(0),
                    {1.25, kInfinity, -kInfinity}));
}

TEST(UnrecordedOps, ALargeNarrowTensorIsWidenedInPieces) {
  const Shape shape = {1100, 1001};
  const Tensor values = test::RandomTensor(DType::kInt32, shape, 1, 0, 15);
  std::vector<double> squares = test::Numbers(values);
  for (double& number : squares) number *= number;

  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kUInt8, {.shape = shape});
  const Output y = ops::Cast(s, x * x, DType::kInt32);
  const Tensor narrow = *values.ConvertTo(DType::kUInt8);
  std::vector<StepProfile> profile;
  const std::vector<Tensor> results =
      *test::NewSession(s, {.optimize = false})
           .Run({.feeds = {{x, narrow}}, .fetches = {y}, .profile = &profile});
  EXPECT_TRUE(Holds(results.at(0), test::FromNumbers(DType::kInt32, shape, squares)));
  EXPECT_TRUE(std::ranges::any_of(
      profile, [](const StepProfile& step) { return step.kernel.op == "_Piecewise"; }));
}

TEST(UnrecordedOps, PackedWeightsFollowTheirVariable) {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = {2, 2}});
  const Variable w(s, "w", test::TensorOf({{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}}));
  const Output y = ops::MatMul(s, x, w);
  const Operation doubled = w.AssignAdd(s, w.Read(s));
  const std::string dumps = test::NewFolder();
  const Session session =
      test::InitializedSession(s, {.use_plugins = false, .compiler = {.dump_folder = dumps}});

  const Tensor rows = test::TensorOf({{1.0, 0.0}, {1.0, 10.0}});
  EXPECT_TRUE(Holds(session.Fetch(y, {{x, rows}}), {{1, 2, 3}, {41, 52, 63}}));
  EXPECT_TRUE(IsInDumps(dumps, "_Pack"));
  EXPECT_TRUE(IsInDumps(dumps, "_Weight"));
  ASSERT_OK(session.RunTarget(doubled));
  EXPECT_TRUE(Holds(session.Fetch(y, {{x, rows}}), {{2, 4, 6}, {82, 104, 126}}));
}

TEST(UnrecordedOps, AGradientGetsAValueFromInsideABranch) {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat, {.shape = {}});
  const Outputs y = ops::If(
      s, ops::Greater(s, x, 0.0),
      [&](const Scope& in) { return Outputs{ops::Square(in, ops::Square(in, x))}; },
      [&](const Scope& in) { return Outputs{ops::Neg(in, x)}; });
  const Output gradient = Gradients(s, y, {x})[0];
  const std::string dumps = test::NewFolder();
  const Session session = test::NewSession(s, {.compiler = {.dump_folder = dumps}});
  EXPECT_TRUE(Holds(session.Fetch(gradient, {{x, 2.0}}), 32));
  EXPECT_TRUE(Holds(session.Fetch(gradient, {{x, -2.0}}), -1));
  EXPECT_TRUE(IsInDumps(dumps, "_Intermediate"));
}

TEST(UnrecordedOps, ACustomGradientLeavesTheValueAlone) {
  const Scope s = Scope::NewRootScope();
  const Output x = s.AsOutput(1.25);
  const Output y = WithGradient(s, {ops::Round(s, x)}, {x}, [](const Scope&, const Outputs& dy) {
    return Outputs{dy[0] * 5};
  })[0];
  const Output gradient = Gradients(s, {y}, {x})[0];
  const Session session = test::NewSession(s);
  EXPECT_TRUE(y.operation().type() == "_WithGradient") << y.name();
  EXPECT_TRUE(Holds(session.Fetch(y), 1));
  EXPECT_TRUE(Holds(session.Fetch(gradient), 5));
}

}  // namespace
}  // namespace runnel
