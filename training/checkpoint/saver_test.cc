#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel::training {
namespace {

using test::Holds;
using test::InitializedSession;

TEST(Saver, RestoresGlobalVariablesIntoAnotherGraph) {
  const std::string folder = test::NewFolder() + "/not/yet";
  {
    const Scope s = Scope::NewRootScope();
    const Variable weights(s, "weights", {{1.5, 2.5}});
    const Variable words(s, "words", {"a", "bc"});
    const Variable local(s, "local", 1, {.local = true});
    EXPECT_EQ(*Saver(s).Save(InitializedSession(s), folder + "/model", 12), folder + "/model-12");
  }
  const Scope s = Scope::NewRootScope();
  const Variable words(s, "words", {"", ""});
  const Variable weights(s, "weights", ops::Placeholder(s, DType::kFloat, {.shape = {-1, 2}}));
  const Session session = test::NewSession(s);
  ASSERT_OK(Saver(s).Restore(session, *LatestCheckpoint(folder)));
  EXPECT_TRUE(Holds(session.Fetch(weights), {{1.5, 2.5}}));
  EXPECT_TRUE(Holds(session.Fetch(words), {"a", "bc"}));
  EXPECT_ERROR(
      kNotFound, "'local' is missing",
      Saver(s, {.variables = {{Variable(s, "local", 1)}}}).Restore(session, folder + "/model-12"));
}

TEST(Saver, KeepsTheNewestAcrossRestarts) {
  const std::string folder = test::NewFolder();
  for (int step = 0; step < 4; ++step) {
    const Scope s = Scope::NewRootScope();
    const Variable v(s, "v", step);
    ASSERT_OK(Saver(s, {.max_to_keep = 2}).Save(InitializedSession(s), folder + "/m", step));
  }
  EXPECT_EQ(test::FilesIn(folder),
            (std::vector<std::string>{"checkpoint", "m-2.data-00000-of-00001", "m-2.index",
                                      "m-3.data-00000-of-00001", "m-3.index"}));
}

TEST(Saver, ARestoreThatDoesNotFitListsEveryMismatchAndChangesNothing) {
  const Scope old = Scope::NewRootScope();
  for (const char* name : {"fits", "longer", "integer"}) Variable(old, name, {1.0, 2.0}).ok();
  const std::string path = *Saver(old).Save(InitializedSession(old), test::NewFolder() + "/model");

  const Scope s = Scope::NewRootScope();
  const Variable fits(s, "fits", {0.0, 0.0});
  const Variable longer(s, "longer", {0.0, 0.0, 0.0});
  const Variable integer(s, "integer", {0, 0});
  const Variable added(s, "added", 0);
  const Session session = InitializedSession(s);
  EXPECT_ERROR(kInvalidArgument,
               "'longer' is float[2] there, but float[3] here; 'integer' is float[2] there, but "
               "int32[2] here; 'added' is missing",
               Saver(s).Restore(session, path));
  EXPECT_TRUE(Holds(session.Fetch(fits), {0, 0}));
}

TEST(Saver, ExplainsWhatItCannotDo) {
  const std::string folder = test::NewFolder();
  const Scope s = Scope::NewRootScope();
  const Variable v(s, "v", 1);
  const Saver saver(s);
  EXPECT_ERROR(kFailedPrecondition, "'v' is uninitialized",
               saver.Save(test::NewSession(s), folder + "/model"));
  const Session session = InitializedSession(s);
  EXPECT_ERROR(kInvalidArgument, "not a checkpoint's prefix", saver.Save(session, folder + "/"));
  EXPECT_ERROR(kNotFound, "absent.index", saver.Restore(session, folder + "/absent"));
  test::WriteBytes(folder + "/file", "");
  EXPECT_ERROR(kFailedPrecondition, "cannot create the folder",
               saver.Save(session, folder + "/file/model"));
  EXPECT_ERROR(kInvalidArgument, "max_to_keep",
               Saver(s, {.max_to_keep = -1}).Save(session, folder + "/model"));
}

TEST(Saver, WarmStartsWhatItFindsUnderOtherNames) {
  const std::string folder = test::NewFolder();
  const Scope before = Scope::NewEagerScope();
  const Variable body(before, "old/body", 1);
  const Variable head(before, "old/head", {2, 2});
  ASSERT_OK(Saver(before).Save(folder + "/model"));

  const Scope s = Scope::NewRootScope();
  const std::vector<Variable> variables = {Variable(s, "body", 10), Variable(s, "head", 20),
                                           Variable(s, "extra", 30)};
  const Saver saver(s);
  const Output all = ops::Pack(s, variables);
  const Session session = test::InitializedSession(s);
  const auto rename = [](const std::string& name) { return "old/" + name; };
  EXPECT_ERROR(kNotFound, "has none of the variables", saver.WarmStart(session, folder));
  EXPECT_ERROR(kInvalidArgument, "'old/head' is int32[2] there",
               saver.WarmStart(session, folder, {.rename = rename}));
  EXPECT_TRUE(test::Holds(session.Fetch(all), {10, 20, 30}));
  EXPECT_EQ(*saver.WarmStart(session, folder, {.rename = rename, .skip_mismatched = true}),
            std::vector<std::string>{"body"});
  EXPECT_TRUE(test::Holds(session.Fetch(all), {1, 20, 30}));
}

TEST(Saver, ASnapshotKeepsItsValuesWhileTrainingGoesOn) {
  const std::string folder = test::NewFolder();
  const Scope s = Scope::NewEagerScope();
  const Variable v(s, "v", {1, 2});
  const Saver saver(s);
  const Snapshot snapshot = *saver.Capture();
  v.AssignAdd(s, {10, 10});
  ASSERT_OK(snapshot.Save(folder + "/model", 3));
  EXPECT_EQ(*saver.RestoreLatest(folder), folder + "/model-3");
  EXPECT_TRUE(test::Holds(v.value(), {1, 2}));
}

}  // namespace
}  // namespace runnel::training
