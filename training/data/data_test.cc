#include <algorithm>
#include <numeric>
#include <random>

#include <zlib.h>

#include "runnel/core/io/npy/npy.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel::data {
namespace {

using test::Holds;
using Numbers = std::vector<double>;
using Strings = std::vector<std::string>;

Dataset Counting(int64_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return FromTensors({test::FromNumbers(DType::kInt64, {count}, numbers)});
}

StatusOr<std::vector<Item>> All(const Dataset& dataset, int64_t position = 0) {
  RUNNEL_ASSIGN_OR_RETURN(Iterator iterator, dataset.Iterate(position));
  for (std::vector<Item> items;;) {
    Item item;
    RUNNEL_ASSIGN_OR_RETURN(const bool found, iterator.Next(item));
    if (!found) return items;
    items.push_back(item);
  }
}

// Those of each item's first component.
std::vector<Numbers> Rows(const Dataset& dataset, int64_t position = 0) {
  std::vector<Numbers> rows;
  for (const Item& item : *All(dataset, position)) rows.push_back(test::Numbers(item[0]));
  return rows;
}

Numbers Flat(const Dataset& dataset) {
  Numbers all;
  for (const Numbers& row : Rows(dataset)) all.insert(all.end(), row.begin(), row.end());
  return all;
}

Strings Texts(const Dataset& dataset) {
  Strings texts;
  for (const Item& item : *All(dataset)) texts.push_back(*item[0].scalar<std::string>());
  return texts;
}

std::string FileOf(const std::string& bytes) {
  const std::string path = test::NewFolder() + "/file";
  test::WriteBytes(path, bytes);
  return path;
}

std::string RecordFile(const Strings& records, bool gzip = false) {
  const std::string path = test::NewFolder() + "/records";
  TfRecordWriter writer = *TfRecordWriter::Create(path, {.gzip = gzip});
  for (const std::string& record : records) EXPECT_OK(writer.Write(record));
  EXPECT_OK(writer.Close());
  return path;
}

StatusOr<Item> Same(Item item) { return item; }

TEST(Dataset, ChoosesAndGroupsItems) {
  EXPECT_EQ(Rows(Counting(5).Batch(2)), (std::vector<Numbers>{{0, 1}, {2, 3}, {4}}));
  EXPECT_EQ(Flat(Counting(5).Batch(2, {.drop_remainder = true})), (Numbers{0, 1, 2, 3}));
  EXPECT_EQ(Flat(Counting(8).Shard(3, 1)), (Numbers{1, 4, 7}));
  EXPECT_EQ(Flat(Counting(2).Repeat().Take(5)), (Numbers{0, 1, 0, 1, 0}));
  EXPECT_EQ(Flat(Counting(0).Repeat()), Numbers());
  EXPECT_EQ(Flat(Counting(100).Map(Same, {.threads = 4}).Prefetch(3)), Flat(Counting(100)));
}

TEST(Dataset, ShufflesByTheSeedAndAnewOnEachPass) {
  const Numbers twice = Flat(Counting(50).Shuffle(20, 1).Repeat(2));
  const Numbers first(twice.begin(), twice.begin() + 50);
  const Numbers second(twice.begin() + 50, twice.end());
  EXPECT_NE(first, second);
  EXPECT_TRUE(std::ranges::is_permutation(first, Flat(Counting(50))));
  EXPECT_TRUE(std::ranges::is_permutation(second, first));
  EXPECT_EQ(Flat(Counting(50).Map(Same).Shuffle(20, 1).Repeat(2)), twice);
  EXPECT_NE(Flat(Counting(50).Shuffle(20, 2).Repeat(2)), twice);
}

TEST(Dataset, AnyPipelineResumesAtAnyPosition) {
  const auto stamp = [](const Item& item, uint64_t seed) -> StatusOr<Item> {
    Numbers numbers = test::Numbers(item[0]);
    for (double& number : numbers) number += static_cast<double>(seed % 1000) * 100;
    return Item{test::FromNumbers(DType::kInt64, item[0].shape(), numbers)};
  };
  std::mt19937 random(7);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  for (int round = 0; round < 300; ++round) {
    Dataset dataset = Counting(below(30));
    for (int stages = 1 + below(5); stages > 0; --stages) {
      const int size = 1 + below(4);
      const Dataset choices[] = {
          dataset.Shuffle(1 + below(40), round),
          dataset.Repeat(size - 1 + below(2)),
          dataset.Shard(size, below(size)),
          dataset.Take(below(50)),
          dataset.Prefetch(size),
          dataset.RandomMap(stamp, round, {.threads = size}),
          dataset.Batch(size, {.drop_remainder = stages > 1 || below(2) == 0})};
      dataset = choices[below(7)];
    }
    const std::vector<Numbers> whole = Rows(dataset);
    for (int i = 0; i < 6; ++i) {
      const int position = below(static_cast<int>(whole.size()) + 3);
      const auto rest = whole.begin() + std::min<int64_t>(position, std::ssize(whole));
      ASSERT_EQ(Rows(dataset, position), std::vector(rest, whole.end()))
          << round << " at " << position;
    }
  }
}

TEST(Dataset, ResumesFarIntoAnEndlessStreamWithoutGoingThroughIt) {
  Item item;
  ASSERT_TRUE(*Counting(10).Repeat().Batch(3).Iterate(1'000'000'000'001)->Next(item));
  EXPECT_TRUE(Holds(item[0], {3, 4, 5}));
}

TEST(Dataset, AnErrorComesAfterTheItemsBeforeIt) {
  const auto picky = [](Item item) -> StatusOr<Item> {
    if (*item[0].scalar<int64_t>() == 5) throw std::runtime_error("five");
    return item;
  };
  Iterator iterator = *Counting(20).Map(picky, {.threads = 3}).Prefetch(8).Iterate();
  Item item;
  for (int i = 0; i < 5; ++i) ASSERT_TRUE(*iterator.Next(item));
  for (int i = 0; i < 2; ++i) EXPECT_ERROR(kInternal, "five", iterator.Next(item));
  EXPECT_EQ(iterator.position(), 5);
}

TEST(Dataset, CarriesAMistakeAlong) {
  EXPECT_ERROR(kInvalidArgument, "a batch cannot have 0", Counting(1).Batch(0).Repeat().Iterate());
  EXPECT_ERROR(kInvalidArgument, "no shard 2 among 2", Counting(1).Shard(2, 2));
  EXPECT_ERROR(kInvalidArgument, "same number of rows",
               FromTensors({test::TensorOf({1}), test::TensorOf({1, 2})}));
  EXPECT_ERROR(kNotFound, "absent", FromTfRecords({"absent"}).Shuffle(2, 0));
  EXPECT_ERROR(kInvalidArgument, "cannot batch", All(Counting(3).Batch(2).Batch(2)));
}

TEST(Sources, ReadArraysRowByRow) {
  const std::string npy = test::NewFolder() + "/a.npy";
  ASSERT_OK(WriteNpy(npy, test::TensorOf({{1, 2}, {3, 4}})));
  EXPECT_EQ(Rows(FromNpy({npy})), (std::vector<Numbers>{{1, 2}, {3, 4}}));
  const std::string shorts("\0\0\x0B\x01\0\0\0\x02\x01\x00\xFF\xFE", 12);
  EXPECT_EQ(Flat(FromIdx({FileOf(shorts)})), (Numbers{256, -2}));
  EXPECT_ERROR(kDataLoss, "holds less", All(FromIdx({FileOf(shorts.substr(0, 11))})));
}

TEST(Sources, ReadLinesHoweverTheyEnd) {
  for (const char* text : {"a\n\nb\n", "a\r\n\r\nb", "a\r\rb\r",
                           "\xEF\xBB\xBF"
                           "a\n\nb"})
    EXPECT_EQ(Texts(FromTextLines({FileOf(""), FileOf(text)})), (Strings{"a", "", "b"}));
  const std::string line(3 << 20, 'x');
  EXPECT_TRUE(Texts(FromTextLines({FileOf(line + "\r\nb")})) == (Strings{line, "b"}));
  EXPECT_ERROR(kInvalidArgument, "UTF-16",
               All(FromTextLines({FileOf("\xFF\xFE"
                                         "a")})));
}

TEST(TfRecords, ComeBackPlainOrGzipped) {
  // The first has a length that begins like a gzip file.
  const Strings records = {std::string(0x8B1F, 'a'), "", "b", std::string(3 << 20, 'c')};
  for (const bool gzip : {false, true})
    EXPECT_TRUE(Texts(FromTfRecords({RecordFile({}, gzip), RecordFile(records, gzip)})) == records);
}

std::string Zlib(const std::string& bytes, int level = Z_DEFAULT_COMPRESSION) {
  uLongf size = compressBound(bytes.size());
  std::string packed(size, '\0');
  compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
            reinterpret_cast<const Bytef*>(bytes.data()), bytes.size(), level);
  return packed.substr(0, size);
}

TEST(TfRecords, ComeBackFromZlib) {
  // The first has a length that begins like a zlib file.
  const Strings records = {std::string(0x9C78, 'a'), "", std::string(1 << 20, 'c')};
  const std::string plain = test::ReadBytes(RecordFile(records));
  EXPECT_TRUE(Texts(FromTfRecords({FileOf(plain)})) == records);
  for (const int level : {0, 1, 4, 6, 9})
    EXPECT_TRUE(Texts(FromTfRecords({FileOf(Zlib("")), FileOf(Zlib(plain, level))})) == records);

  const std::string packed = Zlib(test::ReadBytes(RecordFile({"first", "second"})));
  for (size_t size = 1; size < packed.size(); ++size)
    EXPECT_ERROR(kDataLoss, "/file", All(FromTfRecords({FileOf(packed.substr(0, size))}))) << size;
  EXPECT_ERROR(kDataLoss, "/file", All(FromTfRecords({FileOf(packed + "more")})));
}

TEST(TfRecords, ComeBackFromCompressedFilesThatWereJoined) {
  const std::string zlib = Zlib(test::ReadBytes(RecordFile({"a"})));
  const std::string gzip = test::ReadBytes(RecordFile({"b"}, true));
  EXPECT_EQ(Texts(FromTfRecords({FileOf(zlib + zlib), FileOf(gzip + gzip + std::string(9, 0))})),
            (Strings{"a", "a", "b", "b"}));
}

TEST(Sources, TellTextFromOtherFormats) {
  EXPECT_EQ(Texts(FromTextLines({FileOf(Zlib("a\nb\n")), FileOf("x^2 + 1"), FileOf("GGUF\n")})),
            (Strings{"a", "b", "x^2 + 1", "GGUF"}));
  EXPECT_EQ(Texts(FromTextLines({FileOf("{\"a\": \"\1\"}"), FileOf("<html>\33")})).size(), 2U);
  EXPECT_ERROR(kInvalidArgument, "compressed with zstd",
               All(FromTextLines({FileOf("\x28\xB5\x2F\xFD\x04\x58\x19")})));
  EXPECT_ERROR(kInvalidArgument, "a TFRecord file, not text",
               All(FromTextLines({RecordFile({"a"}, true)})));
}

TEST(TfRecords, AnyDamageIsDataLossWithTheFileAndOffset) {
  const std::string whole = test::ReadBytes(RecordFile({"first", "second"}));
  constexpr size_t kSecond = 21;
  for (size_t at = kSecond; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 0x10;
    for (const std::string& bytes : {flipped, whole.substr(0, std::max(at, kSecond + 1))}) {
      const std::string path = FileOf(bytes);
      EXPECT_ERROR(kDataLoss, path, All(FromTfRecords({path})));
      EXPECT_ERROR(kDataLoss, "offset 21", All(FromTfRecords({path})));
    }
  }
  const std::string gzipped = test::ReadBytes(RecordFile({"first", "second"}, true));
  for (size_t size = 1; size < gzipped.size(); ++size)
    EXPECT_ERROR(kDataLoss, "/file", All(FromTfRecords({FileOf(gzipped.substr(0, size))}))) << size;
}

TEST(TfRecords, AWriterThatIsNotClosedChangesNothing) {
  const std::string path = RecordFile({"old"});
  EXPECT_OK(TfRecordWriter::Create(path)->Write("new"));
  EXPECT_EQ(Texts(FromTfRecords({path})), Strings{"old"});
  EXPECT_EQ(test::FilesIn(path.substr(0, path.rfind('/'))), Strings{"records"});
}

TEST(TfRecords, HoldExamples) {
  const std::string path = test::NewFolder() + "/examples";
  TfRecordWriter writer = *TfRecordWriter::Create(path);
  ASSERT_OK(writer.WriteExample({{"x", {0.5, 1.5}}, {"ids", {-1, 2, 3}}, {"name", "a"}}));
  ASSERT_OK(writer.WriteExample({{"x", {2.5, 3.5}}, {"ids", {4}}}));
  ASSERT_OK(writer.Close());
  const Dataset records = FromTfRecords({path}).Batch(2);
  const Item batch =
      All(records.ParseExamples({{"x", DType::kFloat, {2}},
                                 {"ids", DType::kInt64, {-1}},
                                 {"name", DType::kString, {}, test::TensorOf("none")}}))
          ->front();
  EXPECT_TRUE(Holds(batch[0], {{0.5, 1.5}, {2.5, 3.5}}));
  EXPECT_TRUE(Holds(batch[1], {{-1, 2, 3}, {4, 0, 0}}));
  EXPECT_TRUE(Holds(batch[2], {"a", "none"}));
  EXPECT_ERROR(kInvalidArgument, "'name': record 1 of the batch lacks it",
               All(records.ParseExamples({{"name", DType::kString}})));
  EXPECT_ERROR(kInvalidArgument, "has 2 values", All(records.ParseExamples({{"x"}})));
  EXPECT_ERROR(kInvalidArgument, "'ids'",
               All(records.ParseExamples({{"ids", DType::kFloat, {-1}}})));
}

}  // namespace
}  // namespace runnel::data
