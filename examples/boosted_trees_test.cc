#include "runnel/testing/files.h"
#include "runnel/testing/process.h"

namespace {

TEST(BoostedTreesExample, LearnsATable) {
  std::string table = "hour,day,open\n";
  for (int i = 0; i < 24 * 7 * 10; ++i) {
    const bool is_sunday = i / 24 % 7 == 0;
    table += std::to_string(i % 24) + (is_sunday ? ",Sunday," : ",other,") +
             (i % 24 >= 9 && !is_sunday ? "yes\n" : "no\n");
  }
  const std::string path = runnel::test::NewFolder() + "/hours.csv";
  runnel::test::WriteBytes(path, table);
  EXPECT_TRUE(
      runnel::test::Process("examples/boosted_trees", {path, "open"}).Ends(0, " rounds: 1.0000"));
}

}  // namespace
