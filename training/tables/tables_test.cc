#include <cmath>

#include "runnel/testing/files.h"
#include "runnel/testing/status.h"
#include "runnel/training/tables/read_table.h"

namespace runnel::trees {
namespace {

StatusOr<Table> Read(const std::string& bytes, TableOptions options = {}) {
  const std::string path = test::NewFolder() + "/table.csv";
  test::WriteBytes(path, bytes);
  options.columns.push_back({"size"});
  return ReadTable(path, options);
}

std::string Spelled(const StatusOr<Table>& table) {
  if (!table.ok()) return table.status().ToString();
  std::ostringstream text;
  for (const Column& column : table->columns) {
    text << column.name << (column.is_text ? "$" : "#");
    for (const float value : column.values) {
      if (column.is_text && !std::isnan(value)) {
        text << column.categories[static_cast<size_t>(value)] << '|';
      } else {
        text << value << '|';
      }
    }
  }
  return text.str();
}

constexpr const char* kClean = "size#1.5|nan|-2000|town$Köln|a, b|nan|day#19723|19754|nan|";

TEST(Csv, IsTheSameHoweverItWasSaved) {
  for (const char* file : {
           "size,town,day\n1.5,Köln,2024-01-01\n,\"a, b\",2024-02-01\n-2000,,\n",
           "\xEF\xBB\xBFsize,town,day\r\n1.5,Köln,2024/01/01\r\nNA,\"a, "
           "b\",2024/02/01\r\n-2e3,n/a,NULL",
           "size;town;day\r1,5;Köln;1 Jan 2024\r;a, b;1 Feb 2024\r-2.000;;\r",
           "size\ttown\tday\n 1.5 \t Köln\t2024-01-01 00:00\n\ta, "
           "b\t2024-02-01T00:00:00\n(2,000)\t\t\n",
           "Sizes of 2024\n\nsize,town,day\n\n150%,Köln,2024-01-01\n , ,\n,\"a, "
           "b\",2024-02-01\n\"-$2,000.00\",,\n\n",
           "size,,\nMade on,Monday,\n\"size\",\"town\",\"day\"\n+1.5,Köln,2024-01-01\n,\"a, "
           "b\",2024-02-01\n-2000,,\n",
           "sep=;\nsize;town;day\n1,5;Köln;2024-01-01;\n;a, b;2024-02-01;\n-2000;;;\n",
       }) {
    EXPECT_EQ(Spelled(Read(file)), kClean) << file;
  }
  const std::string latin =
      "size,town,day\n1.5,K\xF6ln,01/01/2024\n,\"a, b\",01/02/2024\n-2000,,\n";
  EXPECT_EQ(Spelled(Read(latin, {.date_order = "dmy", .encoding = "windows-1252"})), kClean);
  EXPECT_EQ(Spelled(Read(std::string("\xFF\xFES\0i\0z\0e\0\n\0"
                                     "7\0",
                                     14))),
            "Size#7|");
  EXPECT_EQ(Spelled(Read("size\n1,5\n2\n2,25\n")), "size#1.5|2|2.25|");
}

TEST(Csv, NamesTheLineTheColumnAndTheRemedy) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"size,a\n1,\"x\ny\"\n\n2,z\nbig,z\n", "line 6, column 'size' has 'big'", "--missing 'big'"},
      {"size,a\n?,x\n?,x\n1,x\n", "line 2, column 'size' has '?'", "--categorical 'size'"},
      {"size;a\n1.234;x\n", "line 2, column 'size' has '1.234'", "--decimal"},
      {"size;a\n1.5;2,5\n", "but line 2, column 'a' has '2,5'", "--decimal"},
      {"size,day\n1,01/02/2024\n", "line 2, column 'day'", "--date-order"},
      {"size,day\n1,2024-01-02\n2,soon\n", "line 3, column 'day' has 'soon'", "not a date"},
      {"size,a\n1,K\xF6ln\n", "line 2, column 'a'", "--encoding"},
      {"size,a\n1,2\n1,2\n1,2,3\n", "line 4 has 3 cells", "2 columns"},
      {"size,a\nx,1,2\ny,1,2\n", "line 2", "more cells than the header"},
      {"size,a\n1,x\n2,\"y\n3,z\n", "line 3", "never closed"},
      {"size\n0 m\n1 m\n2 m\n3 m\n4 m\n5 m\n6 m\n7 m\n8 m\n9 m\n", "line 2", "a unit"},
      {"size,a,a\n1,2,3\n", "two columns", "'a'"},
      {"sice,a\n1,2\n", "no column 'size'", "did you mean 'sice'"},
      {"", "table.csv", "empty"},
  };
  for (const auto& [file, place, remedy] : cases) {
    EXPECT_ERROR(kInvalidArgument, place, Read(file));
    EXPECT_ERROR(kInvalidArgument, remedy, Read(file));
  }
}

TEST(Csv, TakesTheRemedies) {
  EXPECT_EQ(Spelled(Read("size;a\n1.234;?\n2;5\n", {.decimal = ',', .missing = {"?"}})),
            "size#1234|2|a#nan|5|");
  EXPECT_EQ(
      Spelled(Read("size,a,b\n1,01,x\n2,2+,1\n",
                   {.columns = {{"A", ColumnRequest::kText}, {"b", ColumnRequest::kIgnored}}})),
      "size#1|2|a$01|2+|");
}

TEST(Csv, CountsLinesThroughALargeFile) {
  std::string file = "size,a\r\n";
  for (int i = 0; i < 200'000; ++i)
    file += std::to_string(i) + (i % 2 == 0 ? ",x\r\n" : ",\"y\r\nz\"\r\n");
  EXPECT_EQ(Read(file)->columns[0].values.back(), 199'999);
  EXPECT_ERROR(kInvalidArgument, "line 300002,", Read(file + "oops,x"));
}

TEST(Parquet, GivesWhatCsvDoes) {
  const std::string file = test::ReadBytes("training/tables/testdata/towns.parquet");
  EXPECT_EQ(Spelled(Read(file)), kClean);
  EXPECT_ERROR(kDataLoss, "table.csv", Read(file.substr(0, file.size() / 2)));
}

}  // namespace
}  // namespace runnel::trees
