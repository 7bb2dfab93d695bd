#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "runnel/testing/files.h"
#include "runnel/testing/status.h"
#include "runnel/training/tables/read_table.h"
#include "runnel/trees/estimator.h"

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
           "Sizes of 2024\n\nsize,town,day\n\n150%,Köln,2024-01-01\n  \n,\"a, "
           "b\",2024-02-01\n\"-$2,000.00\",,\n , ,\n\n",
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
      {"size\n0.5 ell\n1 ell\n2 ells\n3 ells\n4 ells\n5 ells\n6 ells\n7 ells\n8 ells\n9 ells\n",
       "line 2", "a unit"},
      {"sice,a\n1,2\n", "no column 'size'", "did you mean 'sice'"},
      {"", "table.csv", "empty"},
  };
  for (const auto& [file, place, remedy] : cases) {
    EXPECT_ERROR(kInvalidArgument, place, Read(file));
    EXPECT_ERROR(kInvalidArgument, remedy, Read(file));
  }
}

TEST(Csv, AFileOfAnotherFormatIsNamed) {
  EXPECT_ERROR(kInvalidArgument, "is an Excel workbook, not a CSV or Parquet file",
               Read(std::string("PK\3\4\x14\0\xFF\xC1xl/workbook.xml\n\0\xFE", 26)));
}

TEST(Csv, TakesTheRemedies) {
  EXPECT_EQ(Spelled(Read("size;a\n1.234;?\n2;5\n", {.decimal = ',', .missing = {"?"}})),
            "size#1234|2|a#nan|5|");
  EXPECT_EQ(
      Spelled(Read("size,a,b\n1,01,x\n2,2+,1\n",
                   {.columns = {{"A", ColumnRequest::kText}, {"b", ColumnRequest::kIgnored}}})),
      "size#1|2|a$01|2+|");
}

// A quote anywhere in a small file sends all of it to Arrow.
TEST(Csv, IsCutAsArrowCutsIt) {
  constexpr const char* kPieces[] = {"1,2", "3.5,", ",4", ",",  "5",    " ",
                                     "\n",  "\n",   "\n", "\r", "\r\n", "\r\n"};
  const std::string path = test::NewFolder() + "/table.csv";
  const auto read = [&](const std::string& bytes) {
    test::WriteBytes(path, bytes);
    return Spelled(ReadTable(path, {.columns = {{"size"}}, .delimiter = ','}));
  };
  std::mt19937 random(1);
  int tables = 0;
  for (int i = 0; i < 300; ++i) {
    std::string rows = i % 4 == 0 ? "\n7\n8\n" : ",a\n7,7\n8,8\n";
    for (int j = 0; j < 8; ++j) rows += kPieces[random() % std::size(kPieces)];
    const std::string plain = read("size" + rows);
    ASSERT_EQ(plain, read("\"size\"" + rows)) << testing::PrintToString(rows);
    tables += plain.starts_with("size#") ? 1 : 0;
  }
  EXPECT_GT(tables, 50);
  EXPECT_LT(tables, 250);
}

TEST(Csv, GivesTheNearestDouble) {
  std::mt19937_64 random(1);
  std::string file = "size\n0.5\n";
  std::vector<double> expected = {0.5};
  for (int i = 0; i < 5000; ++i) {
    std::string cell = std::to_string(random()).substr(0, 1 + i % 18);
    if (i % 5 != 0) cell.insert(random() % (cell.size() + 1), ".");
    if (i % 7 == 0) cell.insert(0, "-");
    expected.push_back(std::stod(cell));
    file += cell + "\n";
  }
  EXPECT_EQ(Read(file)->columns[0].precise, expected);
}

TEST(Csv, CountsLinesThroughALargeFile) {
  std::string file = "size,a\r\n";
  for (int i = 0; i < 200'000; ++i)
    file += std::to_string(i) + (i % 2 == 0 ? ",x\r\n" : ",\"y\r\nz\"\r\n");
  EXPECT_EQ(Read(file)->columns[0].values.back(), 199'999);
  EXPECT_ERROR(kInvalidArgument, "line 300002,", Read(file + "oops,x"));
  std::erase(file, '"');
  std::replace(file.begin() + 4, file.end(), 'z', ',');
  EXPECT_EQ(Read(file)->rows(), 299'999);
  EXPECT_ERROR(kInvalidArgument, "line 300002,", Read(file + "oops,x"));
}

// The column "x" of a file that has these cells, so many times over.
StatusOr<Column> ColumnOf(const std::vector<std::string>& cells, int times = 1) {
  std::string file = "size\tx\n";
  for (int i = 0; i < times; ++i) {
    for (const std::string& cell : cells) file += "1\t" + cell + "\n";
  }
  RUNNEL_ASSIGN_OR_RETURN(const Table table, Read(file));
  return table.columns[1];
}

std::vector<double> NumbersOf(const StatusOr<Column>& column) {
  EXPECT_OK(column);
  std::vector<double> numbers;
  for (size_t row = 0; column.ok() && !column->is_text && row < column->values.size(); ++row)
    numbers.push_back(column->NumberAt(row));
  return numbers;
}

using Doubles = std::vector<double>;
using Strings = std::vector<std::string>;

TEST(Csv, ReadsAColumnAgainIfItsFirstRowsMisled) {
  const auto after = [](const std::string& usual, const Strings& last) {
    Strings cells(100, usual);
    cells.insert(cells.end(), last.begin(), last.end());
    return ColumnOf(cells);
  };
  EXPECT_EQ(NumbersOf(after("1", {"1700000001"})).back(), 1700000001);
  EXPECT_EQ(NumbersOf(after("1.250", {"2,5"})).front(), 1250);
  EXPECT_EQ(after("07", {"x", "x"})->categories, (Strings{"07", "x"}));
  EXPECT_EQ(after("", {"2024-01-01"})->values.back(), 19723);
  // Beside a wider range, floats are precise enough after all.
  EXPECT_TRUE(after("0.1", {"1000"})->precise.empty());
  EXPECT_FALSE(after("0.1", {})->precise.empty());
}

TEST(Csv, KeepsIdsAsTheyAreAndDropsRowsWhenAsked) {
  const std::string file = "size,id,kind\n1,007,a\n,NA,b\n3,?,\n4,,?\n5,1e3,a\n";
  const ColumnRequest kind = {.name = "kind", .may_be_missing = false, .drops_rows = true};
  EXPECT_EQ(
      Spelled(Read(file, {.columns = {{"id", ColumnRequest::kVerbatim}, kind}, .missing = {"?"}})),
      "size#1|nan|5|id$007|NA|1e3|kind$a|b|a|");
  EXPECT_EQ(Spelled(Read(file, {.columns = {{"id", ColumnRequest::kVerbatim}},
                                .reads_other_columns = false,
                                .missing = {"?"}})),
            "size#1|nan|3|4|5|id$007|NA|?|nan|1e3|");
  EXPECT_ERROR(kInvalidArgument, "no row has a 'y'",
               Read("size,y\n1,\n",
                    {.columns = {{.name = "y", .may_be_missing = false, .drops_rows = true}}}));
}

TEST(Csv, KeepsARowOfEmptyCellsBetweenOthers) {
  EXPECT_EQ(Spelled(Read("size,a\n,\n1,2\n\n,\n\n\"\",\"\"\n,,\n3,4\n,\n\n")),
            "size#nan|1|nan|nan|nan|3|a#nan|2|nan|nan|nan|4|");
  EXPECT_EQ(Spelled(Read("size\n1\n\"\"\n\n2\n\n")), "size#1|nan|nan|2|");
  EXPECT_EQ(
      Spelled(Read("size,a\n1,2\n,\n3,4\n", {.columns = {{"a", ColumnRequest::kAny, false}}})),
      "size#1|3|a#2|4|");
  std::string file = "size,a\n";
  for (int i = 0; i < 100'000; ++i) file += i < 99'999 && i > 0 ? ",\r\n\r\n" : "7,x\r\n";
  EXPECT_EQ(Read(file)->rows(), 100'000);
}

TEST(Csv, FindsAHeaderAboveAnIndexAndNumbersRepeatedNames) {
  EXPECT_EQ(Spelled(Read(",size\n0,5\n1,6\n")), "size#5|6|");
  EXPECT_EQ(Spelled(Read(",,size\na,0,5\nb,1,6\n")), "size#5|6|");
  EXPECT_EQ(Spelled(Read("size,a,a,a.1,a\n1,2,3,4,5\n")), "size#1|a#2|a.2#3|a.1#4|a.3#5|");
  EXPECT_EQ(Spelled(Read("size,a,a\n1,2,3\n", {.columns = {{"a", ColumnRequest::kIgnored}}})),
            "size#1|");
  EXPECT_ERROR(kInvalidArgument, "2 columns are named 'y'",
               Read("size,y,y\n1,2,2\n", {.columns = {{"y", ColumnRequest::kAny, false}}}));
}

TEST(Csv, TakesCodesAddressesAndIdentifiersAsCategories) {
  const auto numbered = [](const std::string& before, const Strings& after) {
    Strings cells;
    for (size_t i = 0; i < 60; ++i)
      cells.push_back(before + std::to_string(100 + i) + after[i % after.size()]);
    return cells;
  };
  for (const Strings& cells :
       {Strings{"f", "4", "f", "4", "r"}, Strings{"0", "1", "2", "0", "1", "3+"},
        Strings{"1999-00", "2001-02", "2012-13"}, Strings{"Na", "K", "Null"},
        numbered("", {" Elm Street"}), numbered("", {" Broadway", " Oak Rd"}),
        numbered("", {"A", "B", "D"}), numbered("5", {"", "", "", "X"}),
        numbered("02", {"", "", "-1234"})}) {
    const StatusOr<Column> column = ColumnOf(cells, 3);
    ASSERT_OK(column);
    EXPECT_EQ(std::set(column->categories.begin(), column->categories.end()),
              std::set(cells.begin(), cells.end()));
  }
  EXPECT_ERROR(kInvalidArgument, "--missing 'unknown'", ColumnOf({"1", "2", "unknown"}, 9));
  EXPECT_EQ(Spelled(Read("size,shop_id\n.,17\n2,18\n3,18A\n")), "size#nan|2|3|shop_id$17|18|18A|");
  EXPECT_ERROR(kInvalidArgument, "a unit", ColumnOf(numbered("", {"kg", " g"})));
}

TEST(Csv, TellsNamibiaFromAMissingValue) {
  EXPECT_EQ(ColumnOf({"ZA", "NA", ""})->categories, (Strings{"ZA", "NA"}));
  EXPECT_EQ(ColumnOf({"cat", "NA", "dog"})->categories, (Strings{"cat", "dog"}));
  TableOptions options = {.columns = {{"y", ColumnRequest::kText, false}}};
  const std::string file = "size,y\n1,cat\n2,NA\n3,dog\n";
  EXPECT_ERROR(kInvalidArgument, "--not-missing 'NA'", Read(file, options));
  options.not_missing = {"NA"};
  EXPECT_EQ(Spelled(Read(file, options)), "size#1|2|3|y$cat|NA|dog|");
}

TEST(Csv, ReadsTimesAndDurationsAsSeconds) {
  EXPECT_EQ(NumbersOf(ColumnOf({"9:05", "14:30:15", "2:30 PM", "12:00 am"})),
            (Doubles{32700, 52215, 52200, 0}));
  EXPECT_EQ(NumbersOf(ColumnOf({"59:30", "1:02:03"})), (Doubles{3570, 3723}));
  EXPECT_EQ(NumbersOf(ColumnOf({"4:10", "3:45.5"})), (Doubles{250, 225.5}));
  EXPECT_EQ(NumbersOf(ColumnOf({"1 days 02:00:00", "-1 days +23:00:00", "2 days, 0:00:01", "1h 30m",
                                "45 min", "PT1M30S", "P1D", "100:00:00"})),
            (Doubles{93600, -3600, 172801, 5400, 2700, 90, 86400, 360000}));
}

TEST(Csv, ReadsMonthsQuartersAndShortYearsAsDates) {
  EXPECT_EQ(NumbersOf(ColumnOf({"1970 Feb", "March 1970", "1970-04", "1971 Q1"})),
            (Doubles{31, 59, 90, 365}));
  EXPECT_EQ(NumbersOf(ColumnOf({"12/31/69", "1/13/30", "1/1/29"})), (Doubles{-1, -14598, 21550}));
  EXPECT_EQ(Spelled(Read("size,a,b\n1,2/1/1970,13/1/1970\n")), "size#1|a#1|b#12|");
}

TEST(Csv, KeepsDigitsThatAFloatWouldLose) {
  EXPECT_EQ(NumbersOf(ColumnOf({"0", "20240315", "1700000000123"})),
            (Doubles{0, 20240315, 1700000000123}));
  EXPECT_EQ(NumbersOf(ColumnOf({"1.00000001", "1.00000002"})), (Doubles{1.00000001, 1.00000002}));
  const Doubles days = NumbersOf(ColumnOf({"2024-03-15 10:00:00", "2024-03-15T11:00:01+01:00"}));
  EXPECT_NEAR((days.at(1) - days.at(0)) * 86400, 1, 1e-5);
  EXPECT_TRUE(ColumnOf({"0.1234567890123", "5.5"})->precise.empty());
}

TEST(Csv, ReportsAllProblemsAtOnce) {
  const StatusOr<Table> table = Read(
      "size,a,day,y\n1,?,2024-01-01,p\nbig,2,soon,q\n3,3,2024-01-03,\n4\nhuge,5,2024-01-04,r\n"
      "6,6,2024-01-05,p\n7,7\n",
      {.columns = {
           {.name = "y", .kind = ColumnRequest::kText, .may_be_missing = false, .is_binary = true},
           {"absent"}}});
  for (const char* problem :
       {"no column 'absent'", "line 5 has 1 cells", "line 8", "--missing 'big' --missing 'huge'",
        "--missing '?'", "--missing 'soon'", "line 4, column 'y' has no value", "has 3 classes"})
    EXPECT_ERROR(kInvalidArgument, problem, table);
}

// What a model that was trained on the first file, to predict "size", reads in the second.
StatusOr<Table> ReadAfter(const std::string& training, const std::string& rows,
                          const TableOptions& options = {}) {
  RUNNEL_ASSIGN_OR_RETURN(const Table table, Read(training, options));
  const std::string folder = test::NewFolder();
  RUNNEL_RETURN_IF_ERROR(
      BoostedTreesRegressor({.label = "size", .rounds = 1}).Train(table)->Save(folder));
  test::WriteBytes(folder + "/rows.csv", rows);
  return ReadTableFor(*TreeModel::Load(folder), folder + "/rows.csv");
}

TEST(ReadTableFor, ReadsEachColumnAsInTraining) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"size,x\n1,1/13/1970\n", "x\n2/1/1970\n", "x#31|"},
      {"size,x\n1,13/1/1970\n", "x\n2/1/1970\n", "x#1|"},
      {"size,x\n1,13/1/1970\n", "x\n2/1/1970\n1/14/1970\n", "x#31|13|"},
      {"size,x\n1,1970-01-01\n", "x\n19700105\n", "x#4|"},
      {"size,x\n1,1/13/1920\n2,1/13/1990\n", "x\n1/1/25\n", "x#-16436|"},
      {"size,x\n1,1/13/2040\n", "x\n1/1/35\n", "x#23741|"},
      {"size;x\n1;2,5\n", "x\n1.234\n", "x#1234|"},
      {"size;x\n1;2,5\n", "x;z\n1,234;a\n", "x#1.234|"},
      {"size;x\n1;2,5\n", "x,z\n1.234,a\n", "x#1.234|"},
      {"size,x\n1,2.5\n", "x\n\"1,234\"\n", "x#1234|"},
      {"size,x\n1,45:10\n", "x\n10:00\n", "x#600|"},
      {"size,x\n1,NA\n2,ZA\n", "x\nNA\n", "x$NA|"},
      {"size,x\n1,\n", "x\nnews\n", "x$news|"},
      {"size,x,x\n1,2,3\n", "x,x\n4,5\n", "x#4|x.1#5|"}};
  for (const auto& [training, rows, expected] : cases)
    EXPECT_EQ(Spelled(ReadAfter(training, rows)), expected) << training << rows;
  EXPECT_EQ(Spelled(ReadAfter("size,x\n1,5\n", "x\n?\n-999.0\n6\n", {.missing = {"-999", "?"}})),
            "x#nan|nan|6|");
  EXPECT_ERROR(kInvalidArgument, "not a date", ReadAfter("size,x\n1,1970-01-01\n", "x\n19000\n"));
  EXPECT_ERROR(kInvalidArgument, "not a number", ReadAfter("size,x\n1,5\n", "x\n2024-03-15\n"));
  EXPECT_ERROR(kInvalidArgument, "2 columns are named", ReadAfter("size,x\n1,5\n", "x,x\n1,2\n"));
}

TEST(Parquet, HasTimesDurationsAndMissingNumbers) {
  const std::string file = test::ReadBytes("training/tables/testdata/kinds.parquet");
  EXPECT_EQ(Spelled(Read(file, {.missing = {"-999", "-99.9"}})),
            "size#1|nan|single#nan|2.5|wait#1.5|90|clock#3600|nan|moment#0.5|1|");
}

TEST(Parquet, GivesWhatCsvDoes) {
  const std::string file = test::ReadBytes("training/tables/testdata/towns.parquet");
  EXPECT_EQ(Spelled(Read(file)), kClean);
  EXPECT_ERROR(kDataLoss, "table.csv", Read(file.substr(0, file.size() / 2)));
}

}  // namespace
}  // namespace runnel::trees
