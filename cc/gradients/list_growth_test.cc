// Lists keep their versions, and the gradients of loops over them allocate in proportion to length.

#include <random>

#include "runnel/testing/allocations.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using test::Holds;
using Outputs = std::vector<Output>;
using S = const Scope&;
using V = const Output&;
constexpr DType kDouble = DType::kDouble;

// `step` gets the iteration's number, from 1, and the state.
Output Repeat(S s, V times, V state, const std::function<Output(S, V, V)>& step) {
  return ops::While(
      s, {1, state}, [&](S, const Outputs& v) { return v[0] <= times; },
      [&](S in, const Outputs& v) { return Outputs{v[0] + 1, step(in, v[0], v[1])}; })[1];
}

Output Get(S s, V list, V index) { return ops::TensorListGetItem(s, list, index, -1, kDouble); }

// Of n + 1 items, the first of which is x. Their shape is not declared.
Output Started(S s, V n, V x) {
  return ops::TensorListSetItem(s, ops::TensorListReserve(s, -1, n + 1, kDouble), 0, x);
}

Output Extended(S s, V i, V list, V x) {
  return ops::TensorListSetItem(s, list, i, Get(s, list, i - 1) + x);
}

// Each adds x to itself n times, by way of a list.
struct Sum {
  const char* name;
  Output (*build)(S s, V n, V x);
};

const Sum kSums[] = {
    {"GetAndSet",
     [](S s, V n, V x) {
       const auto step = [&](S in, V i, V list) { return Extended(in, i, list, x); };
       return Get(s, Repeat(s, n, Started(s, n, x), step), n);
     }},
    {"OnlyGet",
     [](S s, V n, V x) {
       const Output list =
           ops::TensorListFromTensor(s, ops::BroadcastTo(s, x, ops::Pack(s, {n, 2})), {2});
       return Repeat(s, n, x, [&](S in, V i, V sum) { return sum + Get(in, list, i - 1); });
     }},
    {"PopAndPush",
     [](S s, V n, V x) {
       const Output one = ops::TensorListPushBack(s, ops::EmptyTensorList(s, -1, -1, kDouble), x);
       const auto step = [&](S in, V, V list) {
         const auto [rest, last] = ops::TensorListPopBack(in, list, -1, kDouble);
         return ops::TensorListPushBack(in, ops::TensorListPushBack(in, rest, last), last + x);
       };
       return Get(s, Repeat(s, n, one, step), n);
     }},
    {"GatherAndScatter",
     [](S s, V n, V x) {
       const auto step = [&](S in, V i, V list) {
         const Output at = ops::Pack(in, {i});
         return ops::TensorListScatterIntoExistingList(
             in, list, ops::TensorListGather(in, list, at - 1, -1, kDouble) + x, at);
       };
       return Get(s, Repeat(s, n, Started(s, n, x), step), n);
     }},
    {"Branches",
     [](S s, V n, V x) {
       const auto step = [&](S in, V i, V list) {
         const Output before = ops::If(
             in, ops::FloorMod(in, i, 2) == 0, [&](S b) { return Outputs{Get(b, list, i - 1)}; },
             [&](S b) { return Outputs{x * ops::Cast(b, i, kDouble)}; })[0];
         return ops::TensorListSetItem(in, list, i, before + x);
       };
       return Get(s, Repeat(s, n, Started(s, n, x), step), n);
     }},
    {"NestedLoops",
     [](S s, V n, V x) {
       const auto pair = [&](S in, V i, V outer) {
         return Repeat(in, n / (n / 2), outer,
                       [&](S deep, V j, V list) { return Extended(deep, 2 * i + j - 2, list, x); });
       };
       return Get(s, Repeat(s, n / 2, Started(s, n, x), pair), n);
     }},
    {"InnerLoopThatReads",
     [](S s, V n, V x) {
       const auto step = [&](S in, V i, V list) {
         const auto add = [&](S deep, V, V sum) { return sum + Get(deep, list, i - 1); };
         return ops::TensorListSetItem(in, list, i, Repeat(in, ops::Minimum(in, i, 1), x, add));
       };
       return Get(s, Repeat(s, n, Started(s, n, x), step), n);
     }},
    {"TensorArray",
     [](S s, V n, V x) {
       const auto array = ops::TensorArrayV3(s, n + 1, kDouble);
       const auto step = [&](S in, V i, V flow) {
         const Output before = ops::TensorArrayReadV3(in, array.handle, i - 1, flow, kDouble);
         return ops::TensorArrayWriteV3(in, array.handle, i, before + x, flow);
       };
       const Output first = ops::TensorArrayWriteV3(s, array.handle, 0, x, array.flow);
       return ops::TensorArrayReadV3(s, array.handle, n, Repeat(s, n, first, step), kDouble);
     }},
};

class ListGradient : public testing::TestWithParam<Sum> {};
INSTANTIATE_TEST_SUITE_P(Loops, ListGradient, testing::ValuesIn(kSums),
                         [](const auto& each) { return each.param.name; });

// All that is allocated bounds the memory, and a step that walks a whole list allocates for it.
TEST_P(ListGradient, AllocatesInProportionToTheLength) {
  const Scope s = Scope::NewRootScope();
  const Output n = ops::Placeholder(s, DType::kInt32, {.shape = Shape()});
  const Output x = ops::Placeholder(s, kDouble, {.shape = {2}});
  const Output dx = Gradients(s, {ops::Square(s, GetParam().build(s, n, x))}, {x})[0];
  const Session session = test::NewSession(s);
  const auto bytes_for = [&](int steps) {
    const int64_t before = test::AllocationsSoFar().bytes;
    const double slope = 2.0 * (steps + 1) * (steps + 1);
    EXPECT_TRUE(Holds(session.Fetch(dx, {{n, steps}, {x, {1, -2}}}), {slope, -2 * slope}));
    return test::AllocationsSoFar().bytes - before;
  };
  bytes_for(4);
  const int64_t short_loop = bytes_for(600);
  EXPECT_LT(bytes_for(2400), 5 * short_loop);
}

// The items of a list differ in length. Those that are not set are missing from the map.
struct ListAndModel {
  Output list;
  int size = 0;
  std::map<int, std::vector<float>> items = {};
};

TEST(Lists, KeepEveryVersionAsAPlainModelDoes) {
  const Scope s = Scope::NewEagerScope();
  std::mt19937 random(1);
  const auto below = [&](size_t limit) { return static_cast<int>(random() % limit); };
  const auto resized = [&](ListAndModel from, int size) {
    from.items.erase(from.items.lower_bound(size), from.items.end());
    return ListAndModel{ops::TensorListResize(s, from.list, size), size, from.items};
  };
  std::vector<ListAndModel> versions(6, {ops::EmptyTensorList(s, -1, -1, DType::kFloat)});
  for (int round = 0; round < 1500; ++round) {
    ListAndModel next = versions[below(versions.size())];
    const int action = next.size == 0 ? 0 : below(8);
    if (action == 0) {
      next = resized(next, std::array{0, 1, 2, 8, 9, 20, 64, 65, 70, 600}[below(10)]);
    } else if (action == 1) {
      next.list = ops::ZerosLike(s, next.list);
      for (auto& [index, item] : next.items) std::ranges::fill(item, 0);
    } else if (action == 2) {
      const ListAndModel term = resized(versions[below(versions.size())], next.size);
      next.list = ops::AddN(s, {next.list, term.list});
      for (const auto& [index, item] : term.items) {
        next.items[index].resize(item.size());
        for (size_t i = 0; i < item.size(); ++i) next.items[index][i] += item[i];
      }
    } else {
      for (int i = below(next.size), end = std::min(next.size, i + 1 + below(12)); i < end; ++i) {
        next.items[i].assign(1 + i % 3, static_cast<float>(below(100)));
        next.list = ops::TensorListSetItem(s, next.list, i, next.items[i]);
      }
    }
    versions[below(versions.size())] = next;

    // An item that is not set has the length 0.
    const ListAndModel& checked = versions[below(versions.size())];
    std::vector<float> all;
    for (const auto& [index, item] : checked.items) all.insert(all.end(), item.begin(), item.end());
    const std::vector<int64_t> no_rows(checked.size);
    const Output joined =
        ops::TensorListConcatV2(s, checked.list, {-1}, no_rows, DType::kFloat).tensor;
    ASSERT_TRUE(Holds(joined, all)) << round;
  }
}

}  // namespace
}  // namespace runnel
