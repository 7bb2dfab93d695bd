// The README's program is examples/xor.cc, and prints what the README says.

#include <filesystem>

#include <gtest/gtest.h>

#include "runnel/testing/files.h"
#include "runnel/testing/process.h"

namespace {

namespace fs = std::filesystem;
namespace test = runnel::test;

TEST(Readme, ShowsTheProgramThatIsBuiltAndWhatItPrints) {
  const std::string readme = test::ReadBytes("README.md");
  EXPECT_NE(readme.find("```cpp\n" + test::ReadBytes("examples/xor.cc") + "```\n"),
            std::string::npos);

  const fs::path program = fs::absolute("examples/xor");
  fs::current_path(test::NewFolder());
  const test::Process process(program.lexically_relative(fs::current_path()), {});
  ASSERT_TRUE(process.Ends(0, "[False  True  True False]"));
  EXPECT_NE(readme.find("```text\n" + process.output() + "```\n"), std::string::npos)
      << process.output();
  EXPECT_TRUE(fs::exists("xor_checkpoint/model.index"));
}

}  // namespace
