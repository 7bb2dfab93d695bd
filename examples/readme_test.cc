// The README's program is examples/fit_line.cc, and does what its comment says.

#include <array>
#include <cstdio>

#include <gtest/gtest.h>

#include "runnel/testing/files.h"

namespace {

using runnel::test::ReadBytes;

TEST(Readme, ShowsTheProgramThatIsBuilt) {
  const std::string block = "```cpp\n" + ReadBytes("examples/fit_line.cc") + "```\n";
  EXPECT_NE(ReadBytes("README.md").find(block), std::string::npos);
}

TEST(Readme, ItsProgramFitsTheLine) {
  FILE* program =
      popen("examples/fit_line", "r");  // NOLINT(bugprone-command-processor): a constant.
  ASSERT_NE(program, nullptr);
  std::array<char, 64> line = {};
  EXPECT_STREQ(fgets(line.data(), line.size(), program), "2\n");
  EXPECT_EQ(pclose(program), 0);
}

}  // namespace
