// Runs the command as a user would.

#include <filesystem>

#include "runnel/core/io/npy/npy.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"
#include "runnel/testing/onnx_text.h"
#include "runnel/testing/process.h"

namespace runnel {
namespace {

using test::Holds;

constexpr const char* kDense = "cc/models/testdata/keras_export";
constexpr const char* kLegacy = "cc/models/testdata/legacy";

test::Process Runnel(const std::vector<std::string>& arguments) {
  return {"cli/runnel", arguments};
}

std::string InputOf(const std::string& name, const Literal& value, DType dtype) {
  const std::string path = test::NewFolder() + "/input.npy";
  EXPECT_OK(WriteNpy(path, test::TensorOf(value, dtype)));
  return name + "=" + path;
}

TEST(Run, WritesOrPrintsTheOutputs) {
  const std::string out = test::NewFolder() + "/new";
  const std::string input = InputOf("x", {{1.5, 2}}, DType::kFloat);
  const test::Process quiet = Runnel({"run", kDense, "--input", input, "--out", out});
  ASSERT_EQ(quiet.Wait(), 0) << quiet.output();
  EXPECT_TRUE(Holds(ReadNpy(out + "/y.npy"), {{3.5}}));
  EXPECT_TRUE(Runnel({"run", "--input", input, kDense, "--no-optimize"}).Ends(0, "3.5"));
}

TEST(Run, NarrowsAnInputUnlessThatChangesAnInteger) {
  EXPECT_TRUE(Runnel({"run", kDense, "--input", InputOf("x", {{0.25, 2}}, DType::kDouble)})
                  .Ends(0, "2.25"));
  EXPECT_TRUE(
      Runnel({"run", kLegacy, "--input", InputOf("start", 27, DType::kInt64)}).Ends(0, "111"));
  EXPECT_TRUE(Runnel({"run", kLegacy, "--input", InputOf("start", int64_t{1} << 40, DType::kInt64)})
                  .Ends(1, "1099511627776"));
}

TEST(Run, TellsAFailureFromAMisuse) {
  EXPECT_TRUE(Runnel({"run", "nowhere"}).Ends(1, "NOT_FOUND"));
  EXPECT_TRUE(Runnel({"run", kDense, "--input", InputOf("z", 1, DType::kFloat)})
                  .Ends(1, "its inputs are: x"));
  EXPECT_TRUE(Runnel({"run", "cc/models/testdata/unsupported"}).Ends(1, "Lu, SelfAdjointEigV2"));
  EXPECT_TRUE(Runnel({"run", kDense, "--input", "x"}).Ends(2, "NAME=FILE.npy"));
  EXPECT_TRUE(Runnel({}).Ends(2, "a subcommand is needed"));
  EXPECT_TRUE(Runnel({"--help"}).Ends(0, "inspect"));
  EXPECT_TRUE(Runnel({"--version"}).Ends(0, "runnel 0."));
}

TEST(Run, NamesAModelOfAnotherFormat) {
  const std::string path = test::NewFolder() + "/model";
  test::WriteBytes(path, "....ORTM....");
  const std::string named = "INVALID_ARGUMENT: " + path + " is an ONNX Runtime model, not a";
  for (const char* action : {"run", "bench", "inspect"})
    EXPECT_TRUE(Runnel({action, path}).Ends(1, named));
  EXPECT_TRUE(Runnel({"run", path, "--output", "y"}).Ends(1, named));
  EXPECT_TRUE(Runnel({"inspect", path, "--tensor", "w"}).Ends(1, named));
  EXPECT_TRUE(Runnel({"run", kDense, "--input", "x=" + path}).Ends(1, named));
}

// y = op(x * w)
std::string OnnxFileWith(const std::string& op) {
  return test::OnnxFile(R"(
      input { name: "x" type { tensor_type { elem_type: 1
          shape { dim { dim_param: "batch" } dim { dim_value: 2 } } } } }
      initializer { name: "w" data_type: 1 dims: 2 float_data: [2, -3] }
      node { op_type: "Mul" name: "scale" input: ["x", "w"] output: "inner/h" }
      output { name: "y" }
      node { input: "inner/h" output: "y" op_type: ")" +
                        op + "\" }");
}

TEST(Run, TakesAnOnnxFileAndAnyOfItsTensors) {
  const std::string model = OnnxFileWith("Relu");
  const std::string out = test::NewFolder();
  const std::string input = InputOf("x", {{1, 2}}, DType::kDouble);
  ASSERT_TRUE(Runnel({"run", model, "--input", input, "--out", out}).Ends(0, ""));
  EXPECT_TRUE(Holds(ReadNpy(out + "/y.npy"), {{2, 0}}));
  ASSERT_TRUE(
      Runnel({"run", model, "--input", input, "--output", "inner/h", "--out", out}).Ends(0, ""));
  EXPECT_TRUE(Holds(ReadNpy(out + "/inner_h.npy"), {{2, -6}}));
  EXPECT_TRUE(Runnel({"run", model}).Ends(1, "input 'x' (float[?,2]) is missing"));
  EXPECT_TRUE(Runnel({"run", model, "--input", InputOf("z", 1, DType::kFloat)})
                  .Ends(1, "the inputs are: x"));
}

TEST(Run, WritesEachItemOfASequence) {
  const std::string model = test::OnnxFile(R"(
      input { name: "o" type { optional_type { elem_type { tensor_type { elem_type: 1 } } } } }
      node { op_type: "OptionalGetElement" input: "o" output: "x" }
      node { op_type: "SplitToSequence" input: "x" output: "rows" }
      node { op_type: "Optional" input: "rows" output: "y" }
      node { op_type: "Neg" input: "x" output: "y_0" }
      output { name: "y" })");
  const std::string out = test::NewFolder();
  const std::string input = InputOf("o", {{1, 2}, {3, 4}}, DType::kFloat);
  ASSERT_TRUE(Runnel({"run", model, "--input", input, "--out", out}).Ends(0, ""));
  EXPECT_TRUE(Holds(ReadNpy(out + "/y_0.npy"), {{1, 2}}));
  EXPECT_TRUE(Holds(ReadNpy(out + "/y_1.npy"), {{3, 4}}));
  EXPECT_TRUE(Runnel({"run", model, "--input", input, "--output", "y", "--output", "y_0"})
                  .Ends(1, "would be named 'y_0'"));
}

TEST(Bench, MakesARunOfAFolderOfRequests) {
  const std::string requests = test::NewFolder();
  const std::string out = test::NewFolder();
  const std::vector<std::string> call = {
      "bench", OnnxFileWith("Relu"), "--requests", requests, "--seconds", "0", "--out", out};
  EXPECT_TRUE(Runnel(call).Ends(1, "no request"));
  for (const char* name : {"/b", "/a"}) std::filesystem::create_directory(requests + name);
  ASSERT_OK(WriteNpy(requests + "/b/x.npy", test::TensorOf({{1.0, 1.0}, {3.0, -1.0}})));
  EXPECT_TRUE(Runnel(call).Ends(1, "/a has no .npy file"));
  ASSERT_OK(WriteNpy(requests + "/a/x.npy", test::TensorOf({{1.0, 2.0, 3.0}})));
  EXPECT_TRUE(Runnel(call).Ends(1, "but got [1,3]"));
  ASSERT_OK(WriteNpy(requests + "/a/x.npy", test::TensorOf({{1.0, 2.0}})));
  ASSERT_TRUE(Runnel(call).Ends(0, "median run"));
  EXPECT_TRUE(Holds(ReadNpy(out + "/y.npy"), {{2, 0}, {6, 3}}));
}

TEST(Inspect, DescribesOnnxFiles) {
  const std::string model = OnnxFileWith("Relu");
  EXPECT_TRUE(Runnel({"inspect", model}).Ends(0, "x  float[batch,2]"));
  EXPECT_TRUE(Runnel({"inspect", model}).Ends(0, "y  float[?,2]"));
  EXPECT_TRUE(Runnel({"inspect", model, "--nodes"}).Ends(0, "scale  inner/h = Mul(x, w)"));
  EXPECT_TRUE(Runnel({"inspect", model, "--json"}).Ends(0, "\"batch\""));
  EXPECT_TRUE(Runnel({"inspect", model, "--tensor", "w"}).Ends(0, "-3"));
  EXPECT_TRUE(Runnel({"inspect", OnnxFileWith("Unheard")}).Ends(0, "Not supported\n  Unheard"));
}

TEST(Bench, TracesToStandardOutput) {
  const std::string link = test::NewFolder() + "/stdout";
  std::filesystem::create_symlink("/proc/self/fd/1", link);
  const test::Process bench =
      Runnel({"bench", kDense, "--input", InputOf("x", {{1, 2}}, DType::kFloat), "--seconds", "0",
              "--profile", "--trace", link});
  ASSERT_TRUE(bench.Ends(0, "median run"));
  EXPECT_NE(bench.output().find(R"({"traceEvents":)"), std::string::npos);
}

TEST(Bench, ProfilesTracesAndDumps) {
  const std::string folder = test::NewFolder();
  const std::string input = InputOf("x", {{1, 2}}, DType::kFloat);
  EXPECT_TRUE(Runnel({"bench", kDense, "--input", input, "--seconds", "0", "--profile", "--trace",
                      folder + "/trace.json", "--dump", folder})
                  .Ends(0, "MatMul+"));
  EXPECT_TRUE(
      test::ReadBytes(folder + "/trace.json").starts_with(R"({"traceEvents":[{"name":"MatMul+)"));
  EXPECT_EQ(test::FilesIn(folder).front(), "keras_export.00000.prune.dot");
  EXPECT_TRUE(Runnel({"run", kDense, "--input", input, "--disable-pass", "matmuls,weights"})
                  .Ends(0, "y: float[1,1]"));
  EXPECT_TRUE(Runnel({"run", kDense, "--disable-pass", "fuse"}).Ends(2, "specialize"));
}

TEST(Bench, ReportsAsJson) {
  EXPECT_TRUE(Runnel({"bench", kDense, "--input", InputOf("x", {{1, 2}}, DType::kFloat),
                      "--seconds", "0", "--json"})
                  .Ends(0, "\"median_ms\""));
}

TEST(Bench, TellsWhoseKernelsRan) {
  const auto bench = [](const std::string& kernels) {
    return Runnel({"bench", kDense, "--input", InputOf("x", {{1, 2}}, DType::kFloat), "--seconds",
                   "0", "--json", "--kernels", kernels});
  };
  EXPECT_TRUE(bench("builtin").Ends(0, R"("providers":{"builtin":1.0,"onednn":0.0})"));
  EXPECT_TRUE(bench("fast").Ends(1, "INVALID_ARGUMENT"));
}

TEST(Inspect, DescribesModelsAndCheckpoints) {
  EXPECT_TRUE(Runnel({"inspect", kDense}).Ends(0, "float[?,2]"));
  EXPECT_TRUE(Runnel({"inspect", "cc/models/testdata/unsupported"})
                  .Ends(0, "Not supported\n  Lu\n  SelfAdjointEigV2"));
  const std::string out = test::NewFolder();
  ASSERT_TRUE(Runnel({"inspect", std::string(kLegacy) + "/variables/variables", "--tensor", "table",
                      "--out", out})
                  .Ends(0, ""));
  EXPECT_TRUE(Holds(ReadNpy(out + "/table.npy"), {{0, 1}, {2, 3}, {4, 5}, {6, 7}, {8, 9}}));
}

TEST(Ops, TheReferenceInTheDocsIsCurrent) {
  const test::Process reference = Runnel({"ops", "--reference"});
  ASSERT_EQ(reference.Wait(), 0);
  EXPECT_TRUE(reference.output() == test::ReadBytes("docs/ops.md"))
      << "run: tools/bazel run //cli:runnel -- ops --reference > docs/ops.md";
}

TEST(Ops, TheTablesOfOnnxOpsInTheDocsAreCurrent) {
  const test::Process tables = Runnel({"ops", "--onnx", "--reference"});
  ASSERT_TRUE(tables.Ends(0, "Relu"));
  EXPECT_TRUE(test::ReadBytes("docs/onnx.md").ends_with(tables.output()))
      << "end docs/onnx.md with: tools/bazel run //cli:runnel -- ops --onnx --reference";
}

}  // namespace
}  // namespace runnel
