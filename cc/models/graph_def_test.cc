#include "absl/strings/str_cat.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;

constexpr const char* kFloat = "attr { key: 'T' value { type: DT_FLOAT } }";
constexpr const char* kX =
    "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }";

std::string NodeText(std::string_view name, std::string_view op, std::string_view inputs,
                     std::string_view attrs = kFloat) {
  return absl::StrCat("{ name: '", name, "' op: '", op, "' input: [", inputs, "] ", attrs, " }\n");
}

std::string CallText(std::string_view name, std::string_view function, std::string_view input) {
  return NodeText(name, "PartitionedCall", input,
                  absl::StrCat("attr { key: 'f' value { func { name: '", function, "' } } }",
                               "attr { key: 'Tin' value { list { type: DT_FLOAT } } }",
                               "attr { key: 'Tout' value { list { type: DT_FLOAT } } }"));
}

// y = f0(x), where each function calls the next `calls` times, and the last negates.
std::string NestedCalls(int depth, int calls) {
  std::string text = absl::StrCat(kX, "node ", CallText("y", "f0", "'x'"), "library {");
  for (int i = 0; i <= depth; ++i) {
    absl::StrAppend(
        &text, "function { signature { name: 'f", i,
        "' input_arg { name: 'a' type: DT_FLOAT } output_arg { name: 'b' type: DT_FLOAT } }");
    std::string last = "'a'";
    for (int call = 0; call < calls && i < depth; ++call) {
      absl::StrAppend(&text, "node_def ",
                      CallText(absl::StrCat("c", call), absl::StrCat("f", i + 1), last));
      last = absl::StrCat("'c", call, ":output:0'");
    }
    absl::StrAppend(&text, "node_def ", NodeText("n", i < depth ? "Identity" : "Neg", last),
                    "ret { key: 'b' value: 'n:", i < depth ? "output" : "y", ":0' } }");
  }
  return text + "}";
}

StatusOr<Tensor> YOf(const std::string& text, const Literal& x) {
  const Scope s = Scope::NewRootScope();
  RUNNEL_ASSIGN_OR_RETURN(const ImportedGraph graph,
                          ImportGraphDef(s, text, {.inputs = {"x"}, .outputs = {"y"}}));
  return test::NewSession(s).Fetch(graph.outputs[0], {{graph.inputs[0], x}});
}

TEST(GraphDef, NodesMayComeInAnyOrderAndTextInAnyStyle) {
  const std::string text = "node " + NodeText("y", "Neg", "'x:0'") + "# The input.\r\n" + kX;
  EXPECT_TRUE(Holds(YOf(text, 2), -2));
  EXPECT_TRUE(Holds(YOf("\xEF\xBB\xBF" + text, 2), -2));
}

TEST(GraphDef, JoinsTheScopesGraph) {
  const Scope s = Scope::NewRootScope();
  const ImportedGraph graph =
      *ImportGraphDef(s.NewSubScope("old"), kX + ("node " + NodeText("y", "Square", "'x'")),
                      {.inputs = {"x"}, .outputs = {"y"}});
  EXPECT_EQ(graph.outputs[0].name(), "old/y");
  EXPECT_TRUE(Holds(
      test::NewSession(s).Fetch(Gradients(s, graph.outputs, graph.inputs)[0], {{"old/x", 3}}), 6));
}

TEST(GraphDef, OnlyWhatIsNeededMustBeSupported) {
  const std::string others =
      kX + ("node " + NodeText("a", "Zeta9", "'x'") + "node " + NodeText("b", "Alpha9", "'a'"));
  EXPECT_TRUE(Holds(YOf(others + "node " + NodeText("y", "Neg", "'x'"), 1), -1));
  EXPECT_ERROR(kUnimplemented, "Alpha9, Zeta9",
               YOf(others + "node " + NodeText("y", "Neg", "'b'"), 1));
}

TEST(GraphDef, ExplainsInconsistentGraphs) {
  const auto with = [](const std::string& nodes) { return YOf(kX + ("node " + nodes), 1); };
  EXPECT_ERROR(kInvalidArgument, "'z', which does not exist", with(NodeText("y", "Neg", "'z'")));
  EXPECT_ERROR(kInvalidArgument, "has no output 3", with(NodeText("y", "Neg", "'x:3'")));
  EXPECT_ERROR(kInvalidArgument, "two nodes are named 'x'", with(NodeText("x", "Neg", "'x'")));
  EXPECT_ERROR(kInvalidArgument, "cycle", with(NodeText("y", "Neg", "'y'")));
  EXPECT_ERROR(kInvalidArgument, "inputs", with(NodeText("y", "Neg", "'x', 'x'")));
  EXPECT_ERROR(kInvalidArgument, "is not in the library", with(CallText("y", "f", "'x'")));
  EXPECT_ERROR(kNotFound, "its placeholders are: x", with(NodeText("z", "Neg", "'x'")));
  EXPECT_ERROR(kDataLoss, "line 1", with("{ name: 'y"));
  EXPECT_ERROR(kInvalidArgument, "empty", YOf("", 1));
}

TEST(GraphDef, RefusesWhatIsPastALimit) {
  EXPECT_TRUE(Holds(YOf(NestedCalls(50, 1), 1), -1));
  EXPECT_ERROR(kResourceExhausted, "64", YOf(NestedCalls(1000, 1), 1));
  EXPECT_ERROR(kResourceExhausted, "2000000 nodes", YOf(NestedCalls(40, 2), 1));

  std::string recursive = NestedCalls(1, 1);
  recursive.replace(recursive.find("'f1'"), 4, "'f0'");
  EXPECT_ERROR(kUnimplemented, "calls itself", YOf(recursive, 1));

  const std::string huge =
      NodeText("y", "Const", "",
               "attr { key: 'dtype' value { type: DT_FLOAT } } attr { key: 'value' value { tensor {"
               "dtype: DT_FLOAT tensor_shape { dim { size: 100000000000 } } float_val: 1 } } }");
  EXPECT_ERROR(kResourceExhausted, "repeats one value", YOf(kX + ("node " + huge), 1));
}

TEST(GraphDef, ReadsFilesOnlyUnderTheFoldersAllowed) {
  const Scope writer = Scope::NewRootScope();
  const Variable v(writer, "v", 7.0);
  const std::string folder = test::NewFolder();
  ASSERT_OK(training::Saver(writer).Save(test::InitializedSession(writer), folder + "/model"));

  const Scope s = Scope::NewRootScope();
  const Output path = ops::Placeholder(s, DType::kString);
  const Output restored = ops::RestoreV2(s, path, {"v"}, {""}, {DType::kFloat})[0];
  const auto read = [&](const std::string& prefix, const std::vector<std::string>& allowed) {
    return test::NewSession(s, {.readable_folders = allowed}).Fetch(restored, {{path, prefix}});
  };
  EXPECT_TRUE(Holds(read(folder + "/model", {folder}), 7));
  EXPECT_ERROR(kPermissionDenied, folder, read(folder + "/model", {}));
  const std::string other = test::NewFolder();
  EXPECT_ERROR(kPermissionDenied, "model",
               read(other + "/.." + folder.substr(folder.rfind('/')) + "/model", {other}));
}

}  // namespace
}  // namespace runnel
