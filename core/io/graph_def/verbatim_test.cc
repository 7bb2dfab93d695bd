// A function survives the way to a server, and what a server must not build is refused. The ops are
// the test's own, so that it links no kernels.

#include <memory>
#include <string>
#include <vector>

#include <absl/strings/str_cat.h>

#include "runnel/core/framework/op.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/io/graph_def/graph_writer.h"
#include "runnel/core/io/graph_def/importer.h"
#include "runnel/core/io/messages.h"
#include "runnel/testing/status.h"

namespace runnel {
namespace {

void Unary(OpBuilder& op) {
  op.Doc("Gives a value of any shape.");
  op.Input("x: float").Output("y: float");
  op.ShapeFn([](ShapeContext& c) { return c.SetOutputs({Shape::UnknownRank()}); });
}

RUNNEL_OP("Plain").With(Unary);
RUNNEL_OP("Calling").With(Unary).Attr("f: func");
RUNNEL_OP("Twice").With(Unary).Attr("f: func").Attr("g: func");
RUNNEL_OP("Legacy").With(Unary).Trait(OpTrait::kLegacy);
RUNNEL_OP("CompilerOnly").With(Unary).Trait(OpTrait::kCompilerOnly);
RUNNEL_OP("Fed").With(Unary).Trait(OpTrait::kFed);

const Node* Add(Graph& graph, const std::string& name, const char* op, Endpoint input,
                const Attrs& attrs = {}, const std::vector<const Node*>& controls = {}) {
  auto def = std::make_shared<NodeDef>();
  def->name = name;
  def->op = *FindOp(op);
  def->attrs = attrs;
  return *graph.AddNode(def, {input}, controls);
}

FunctionPtr OneNode() {
  const auto graph = std::make_shared<Graph>();
  const Endpoint x = graph->AddArgument("x", {DType::kFloat, Shape::UnknownRank()});
  const Endpoint y = {Add(*graph, "inner", "Plain", x), 0};
  return std::make_shared<const FunctionBody>(FunctionBody{graph, {x}, {y}, {}});
}

TEST(Verbatim, KeepsNamesOrderEdgesAndShapes) {
  const auto graph = std::make_shared<Graph>();
  const Shape shape = {2, -1};
  const Endpoint x = graph->AddArgument("x", {DType::kFloat, shape});
  // Nothing needs the first. A GraphDef allows neither its name nor two of one name.
  Add(*graph, "^not: a name", "Plain", x);
  const Node* const target = Add(*graph, "same", "Plain", x);
  const Node* const call = Add(*graph, "same", "Calling", x, {{"f", OneNode()}}, {target});
  const Endpoint result = {call, 0};

  const StatusOr<std::string> bytes = SerializeFunction({graph, {x}, {result}, {target}});
  ASSERT_OK(bytes);
  const StatusOr<FunctionBody> read = ParseFunction(*bytes);
  ASSERT_OK(read);
  const std::vector<const Node*> nodes = read->graph->nodes();
  ASSERT_EQ(nodes.size(), 4U);
  EXPECT_TRUE(read->arguments.at(0).info().shape == shape);
  EXPECT_EQ(nodes[1]->name(), "^not: a name");
  EXPECT_EQ(nodes[2]->name(), "same");
  EXPECT_EQ(nodes[3]->name(), "same");
  EXPECT_EQ(nodes[3]->control_inputs.at(0), nodes[2]);
  EXPECT_EQ(read->targets.at(0), nodes[2]);
  EXPECT_EQ(read->results.at(0).node, nodes[3]);
  EXPECT_EQ(nodes[3]->def->attrs.Get<FunctionPtr>("f")->results.at(0).node->name(), "inner");
}

// Its argument is "x", and its one node is "n", with those further fields.
std::string FunctionText(const std::string& name, const std::string& node) {
  return absl::StrCat("function { signature { name: '", name,
                      "' input_arg { name: 'x' type: DT_FLOAT } }"
                      " attr { key: '_input_shapes' value { list { shape {} } } }"
                      " node_def { name: 'n' ",
                      node, " } } ");
}

std::string Calls(const std::string& attr, const std::string& function) {
  return absl::StrCat(" attr { key: '", attr, "' value { func { name: '", function, "' } } }");
}

Status Parse(const std::string& functions) {
  proto::GraphDef graph;
  EXPECT_OK(ParseTextMessage("library { " + functions + " }", graph));
  return ParseFunction(graph.SerializeAsString()).status();
}

Status ParseNode(const std::string& node) { return Parse(FunctionText("main", node)); }

TEST(Verbatim, RefusesOpsThatNoFinishedFunctionHolds) {
  EXPECT_OK(ParseNode("op: 'Plain' input: 'x'"));
  for (const char* op : {"Legacy", "CompilerOnly", "Fed", "_Arg"}) {
    const Status status = ParseNode(absl::StrCat("op: '", op, "' input: 'x'"));
    EXPECT_ERROR(kInvalidArgument, "cannot hold the op", status) << op;
  }
}

TEST(Verbatim, RefusesWhatIsMalformed) {
  EXPECT_ERROR(kDataLoss, "corrupt", ParseFunction("\xff\xff"));
  EXPECT_ERROR(kInvalidArgument, "has no function", Parse(""));
  EXPECT_ERROR(kInvalidArgument, "shape of each argument", Parse("function {}"));
  EXPECT_ERROR(kInvalidArgument, "does not exist", ParseNode("op: 'Plain' input: 'absent'"));
  EXPECT_ERROR(kInvalidArgument, "has no output 1", ParseNode("op: 'Plain' input: 'x:1'"));
  EXPECT_ERROR(kInvalidArgument, "cycle", ParseNode("op: 'Plain' input: 'n:y:0'"));
  const std::string calling = "op: 'Calling' input: 'x'";
  EXPECT_ERROR(kInvalidArgument, "not in the library", ParseNode(calling + Calls("f", "absent")));
  EXPECT_ERROR(kUnimplemented, "calls itself", ParseNode(calling + Calls("f", "main")));
}

// Each function calls the next twice, so it stands for twice as many nodes.
std::string Doubling(int levels) {
  std::string functions;
  for (int i = 0; i < levels; ++i) {
    const std::string next = absl::StrCat("f", i + 1);
    const std::string node =
        absl::StrCat("op: 'Twice' input: 'x'", Calls("f", next), Calls("g", next));
    functions += FunctionText(absl::StrCat("f", i), node);
  }
  return functions + FunctionText(absl::StrCat("f", levels), "op: 'Plain' input: 'x'");
}

TEST(Verbatim, RefusesASmallRequestThatStandsForAVastOne) {
  EXPECT_OK(Parse(Doubling(3)));
  EXPECT_ERROR(kResourceExhausted, "functions expanded", Parse(Doubling(30)));
  EXPECT_ERROR(kResourceExhausted, "nested", Parse(Doubling(100)));
  const Status repeated = ParseNode(
      "op: 'Const' attr { key: 'dtype' value { type: DT_FLOAT } } attr { key: 'value' value {"
      " tensor { dtype: DT_FLOAT tensor_shape { dim { size: 1000 } } float_val: 1 } } }");
  EXPECT_ERROR(kResourceExhausted, "repeats one value", repeated);
}

}  // namespace
}  // namespace runnel
