#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using Outputs = std::vector<Output>;

// y is x doubled until it passes a variable, negated if x is odd.
class ExportTest : public testing::Test {
 protected:
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kInt32, {.shape = Shape()});
  const Variable limit = Variable(s, "limit", 10);
  const Output doubled = ops::While(
      s, {x}, [&](const Scope& in, const Outputs& v) { return ops::Less(in, v[0], limit); },
      [](const Scope& in, const Outputs& v) { return Outputs{ops::Mul(in, v[0], 2)}; })[0];
  const Output y = ops::If(
      s, ops::Equal(s, ops::FloorMod(s, x, 2), 1),
      [&](const Scope& in) { return Outputs{ops::Neg(in, doubled)}; },
      [&](const Scope&) { return Outputs{doubled}; })[0];
  const Signature signature = {.inputs = {{"x", x}}, .outputs = {{"y", y}}};
  const Session session = test::InitializedSession(s);
  const std::string folder = test::NewFolder();
};

TEST_F(ExportTest, ASavedModelHasTheValuesOfNowAndReplacesAnEarlierOne) {
  ASSERT_OK(ExportSavedModel(session, {{kDefaultSignature, signature}}, folder));
  EXPECT_TRUE(Holds(SavedModel::Load(folder)->Run({{"x", 3}})->at("y"), -12));

  ASSERT_OK(session.RunTarget(limit.Assign(s, 100)));
  const Output raised = limit.Read(s.WithControlDependencies({limit.AssignAdd(s, 100)}));
  ASSERT_OK(ExportSavedModel(
      session, {{kDefaultSignature, signature}, {"raise", {.outputs = {{"limit", raised}}}}},
      folder));
  const SavedModel model = *SavedModel::Load(folder);
  EXPECT_TRUE(Holds(model.Run({{"x", 2}})->at("y"), 128));
  EXPECT_TRUE(Holds(model.Run({}, {.signature = "raise"})->at("limit"), 200));
  EXPECT_TRUE(Holds(model.Run({{"x", 2}})->at("y"), 256));
}

TEST_F(ExportTest, AFrozenGraphNeedsNoVariables) {
  for (const char* name : {"/graph.pb", "/graph.pbtxt"}) {
    ASSERT_OK(ExportFrozenGraph(session, signature, folder + name));
    const Scope other = Scope::NewRootScope();
    ASSERT_OK(LoadGraphDef(other, folder + name));
    EXPECT_TRUE(Holds(test::NewSession(other).Fetch("y", {{"x", 3}}), -12));
  }
}

TEST_F(ExportTest, TheInitializerRunsAtLoad) {
  const Output table = ops::HashTableV2(s, DType::kInt32, DType::kString);
  const Operation fill = ops::LookupTableImportV2(s, table, {1, 2}, {"one", "two"});
  const Signature names = {.inputs = {{"x", x}},
                           .outputs = {{"y", ops::LookupTableFindV2(s, table, x, "?")}}};
  ASSERT_OK(ExportSavedModel(session, {{kDefaultSignature, names}}, folder, {.initializer = fill}));
  EXPECT_TRUE(Holds(SavedModel::Load(folder)->Run({{"x", 2}})->at("y"), "two"));
}

TEST_F(ExportTest, AMistakeWritesNothing) {
  EXPECT_ERROR(kInvalidArgument, "Placeholder",
               ExportSavedModel(session, {{"a", {.outputs = signature.outputs}}}, folder));
  EXPECT_ERROR(kFailedPrecondition, "limit",
               ExportSavedModel(test::NewSession(s), {{"a", signature}}, folder));
  const Output changed = limit.Read(s.WithControlDependencies({limit.AssignAdd(s, 1)}));
  EXPECT_ERROR(kInvalidArgument, "variable",
               ExportFrozenGraph(session, {.outputs = {{"y", changed}}}, folder + "/a.pb"));
  EXPECT_TRUE(test::FilesIn(folder).empty());
}

}  // namespace
}  // namespace runnel
