// The files that show a graph after each pass, and the names that switch passes off.

#include <algorithm>

#include "runnel/compiler/passes.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

StatusOr<Tensor> RunWith(const CompilerOptions& compiler) {
  const Scope s = Scope::NewRootScope();
  const Output x = ops::Placeholder(s, DType::kFloat);
  const Output y = ops::Relu(s, ops::MatMul(s.WithName("product"), x, {{2}}));
  RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(s, {.compiler = compiler}));
  return session.Fetch(y, {{x, {{3}}}});
}

TEST(Dump, AnyNameGivesFilesOfItsOwnDirectlyInTheFolder) {
  const std::string folder = test::NewFolder() + "/new";
  const std::vector<std::string> names = {"a/b", "a_b", std::string(300, 'x'), "../\"\n\xff",
                                          "a/b"};
  for (const std::string& name : names)
    EXPECT_TRUE(test::Holds(RunWith({.dump_folder = folder, .graph_name = name}), {{6}}));
  const std::vector<std::string> files = test::FilesIn(folder);
  const size_t stages = passes::AllPasses().size() + 3;
  EXPECT_EQ(files.size(), names.size() * stages * 2);
  const auto ending = [&](const char* end) {
    return test::ReadBytes(
        folder + "/" +
        *std::ranges::find_if(files, [&](const std::string& file) { return file.ends_with(end); }));
  };
  EXPECT_NE(ending(".lower.txt").find("= MatMul(%"), std::string::npos);
  EXPECT_NE(ending(".updates.txt").find("[1,1] packed >=0} # product"), std::string::npos);
  EXPECT_NE(ending(".updates.dot").find(R"(label="../\"\n\377 after updates")"), std::string::npos);
}

TEST(Dump, AFolderThatCannotBeWrittenIsAWarning) {
  const std::string file = test::NewFolder() + "/file";
  test::WriteBytes(file, "");
  testing::internal::CaptureStderr();
  EXPECT_TRUE(test::Holds(RunWith({.dump_folder = file + "/dumps"}), {{6}}));
  const std::string warnings = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(warnings.starts_with("warning: ")) << warnings;
  EXPECT_EQ(std::ranges::count(warnings, '\n'), 1);
}

TEST(Dump, TheEnvironmentCanAskForIt) {
  const std::string folder = test::NewFolder();
  setenv("RUNNEL_DUMP_FOLDER", folder.c_str(), 1);
  EXPECT_OK(RunWith({}));
  unsetenv("RUNNEL_DUMP_FOLDER");
  EXPECT_FALSE(test::FilesIn(folder).empty());
}

TEST(Pipeline, AnUnknownPassIsAnsweredWithTheKnownOnes) {
  EXPECT_ERROR(kInvalidArgument, "no pass 'fuse'; the passes are: specialize, unroll",
               RunWith({.disabled_passes = {"fuse"}}));
}

}  // namespace
}  // namespace runnel
