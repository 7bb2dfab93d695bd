#include <algorithm>
#include <numeric>

#include "runnel/testing/graphs.h"

namespace runnel::data {
namespace {

using test::Holds;
using test::TensorOf;
using Batches = std::vector<std::vector<double>>;

Dataset Of(const std::vector<Item>& items, int* reads = nullptr) {
  std::vector<int> numbers(items.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  return FromTensors({TensorOf(numbers)}).Map([=](const Item& number) {
    if (reads != nullptr) ++*reads;
    return items[*number[0].scalar<int>()];
  });
}

StatusOr<Item> First(const Dataset& dataset) {
  RUNNEL_ASSIGN_OR_RETURN(Iterator iterator, dataset.Iterate());
  Item item;
  RUNNEL_RETURN_IF_ERROR(iterator.Next(item).status());
  return item;
}

// A sequence of each length from 1 to 23, out of order, and that length.
Dataset Sequences(int* reads = nullptr) {
  std::vector<Item> items(23);
  for (int i = 0; i < 23; ++i) {
    const int length = i * 10 % 23 + 1;
    items[i] = {TensorOf(std::vector(length, 1)), TensorOf(length)};
  }
  return Of(items, reads);
}

Batches Lengths(const Dataset& dataset, int64_t position = 0) {
  Batches batches;
  Iterator iterator = *dataset.Iterate(position);
  for (Item batch; *iterator.Next(batch);) {
    batches.push_back(test::Numbers(batch[1]));
    EXPECT_EQ(batch[0].shape().dim(1), std::ranges::max(batches.back()));
  }
  return batches;
}

TEST(PaddedBatch, PadsEachDimensionOfEachComponent) {
  const Item batch =
      *First(Of({{TensorOf({1}), TensorOf({{1.0, 2.0}}), TensorOf({"a", "b"}), TensorOf(7)},
                 {TensorOf({2, 3, 4}), TensorOf({{3.0}, {4.0}}),
                  *Tensor::Zeros(DType::kString, {0}), TensorOf(8)}})
                 .PaddedBatch(5, {.padding_values = {-100, 0.5}, .length_multiples = {2}}));
  EXPECT_TRUE(Holds(batch[0], {{1, -100, -100, -100}, {2, 3, 4, -100}}));
  EXPECT_TRUE(Holds(batch[1], {{{1.0, 2.0}, {0.5, 0.5}}, {{3.0, 0.5}, {4.0, 0.5}}}));
  EXPECT_TRUE(Holds(batch[2], {{"a", "b"}, {"", ""}}));
  EXPECT_TRUE(Holds(batch[3], {7, 8}));
}

TEST(BucketedBatch, GroupsLikeLengthsInANewOrderOnEachPass) {
  const Batches twice = Lengths(Sequences().BucketedBatch(4, 1).Repeat(2));
  Batches first(twice.begin(), twice.begin() + 6);
  Batches second(twice.begin() + 6, twice.end());
  EXPECT_NE(first, second);
  EXPECT_NE(first, Lengths(Sequences().BucketedBatch(4, 2)));
  std::ranges::sort(first);
  std::ranges::sort(second);
  EXPECT_EQ(first, second);
  EXPECT_EQ(first[0], (std::vector<double>{1, 2, 3, 4}));
  EXPECT_EQ(first[5], (std::vector<double>{21, 22, 23}));
}

TEST(BucketedBatch, DropsTheLastItemsAndNotTheLongest) {
  const Batches batches =
      Lengths(Sequences().BucketedBatch(4, 1, {.padding = {.drop_remainder = true}}));
  EXPECT_EQ(batches.size(), 5);
  EXPECT_EQ(std::ranges::max(batches).back(), 23);
}

TEST(BucketedBatch, ResumesAnywhereAndReadsOneWindowToDoSo) {
  for (const bool drops : {false, true}) {
    int reads = 0;
    const Dataset once =
        Sequences(&reads).BucketedBatch(3, 1, {.window = 3, .padding = {.drop_remainder = drops}});
    for (const Dataset& dataset : {once.Repeat(3), once.Shard(2, 1), once.Shard(5, 0)}) {
      const Batches all = Lengths(dataset);
      for (int position = 0; position <= std::ssize(all); ++position)
        EXPECT_EQ(Lengths(dataset, position), Batches(all.begin() + position, all.end()));
    }
    reads = 0;
    ASSERT_OK(once.Iterate(4));
    EXPECT_EQ(reads, 9);
  }
}

TEST(PaddedBatch, ExplainsMistakes) {
  const Dataset mixed = Of({{TensorOf({1})}, {TensorOf(1)}});
  const std::pair<const char*, Dataset> cases[] = {
      {"cannot pad int32[1] and int32[] alike", mixed.PaddedBatch(2)},
      {"cannot have 0 items", Sequences().BucketedBatch(0, 1)},
      {"must be a scalar", Sequences().PaddedBatch(2, {.padding_values = {TensorOf({1, 2})}})},
      {"padding value of component 0", Sequences().PaddedBatch(2, {.padding_values = {0.5}})},
      {"more than the items' 2", Sequences().PaddedBatch(2, {.padding_values = {0, 0, 0}})},
      {"a multiple of 0", Sequences().PaddedBatch(2, {.length_multiples = {0}})},
      {"component 1, which has no length", Sequences().BucketedBatch(2, 1, {.component = 1})},
      {"component 2, which has no length", Sequences().BucketedBatch(2, 1, {.component = 2})},
      {"no component -1", Sequences().BucketedBatch(2, 1, {.component = -1})},
      {"cannot have 0 batches", Sequences().BucketedBatch(2, 1, {.window = 0})},
  };
  for (const auto& [text, dataset] : cases) EXPECT_ERROR(kInvalidArgument, text, First(dataset));
}

}  // namespace
}  // namespace runnel::data
