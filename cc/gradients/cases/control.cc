#include "cc/gradients/cases/cases.h"

namespace runnel::test {
namespace {

using Cases = std::vector<GradientCase>;
constexpr DType kDouble = DType::kDouble;

// `step` gets the iteration's number and then the values, and gives the next values.
Outputs Repeat(S s, int times, Outputs initial, const ops::LoopBody& step) {
  initial.insert(initial.begin(), s.AsOutput(0));
  const Outputs last = ops::While(
      s, initial, [=](S, X v) { return v[0] < times; },
      [&](S in, X v) {
        Outputs next = step(in, v);
        next.insert(next.begin(), v[0] + 1);
        return next;
      });
  return {last.begin() + 1, last.end()};
}

Output Chosen(S s, const Output& condition, const Output& a, const Output& b) {
  return ops::If(
      s, condition, [&](S in) { return Outputs{ops::Sin(in, a * b) * a}; },
      [&](S in) { return Outputs{ops::Exp(in, b)}; })[0];
}

Cases Functions() {
  return {
      {"Call",
       {{3}, {3}},
       [](S s, X x) {
         return ops::Call(
             s, [&](S in) { return Outputs{x[1], ops::Tanh(in, x[0] * x[1]) * x[0]}; })[1];
       }},
      {"CallOfRows",
       {{3, 2}},
       [](S s, X x) {
         return ops::Call(
             s, [&](S in) { return Outputs{ops::Exp(in, ops::Gather(in, x[0], {2, 2}))}; })[0];
       }},
      {"Function",
       {{3}, {}},
       [](S s, X x) {
         return Function([y = x[1]](S in, X v) { return Outputs{ops::Cos(in, v[0] * y)}; })(
             s, {x[0]})[0];
       }},
      {"If",
       {{2}, {2}},
       [](S s, X x) {
         return Chosen(s, x[0][0] > 0, x[0], x[1]) + Chosen(s, x[0][0] < 0, x[1], x[0]);
       }},
      {"Case",
       {{2}, {2}},
       [](S s, X x) {
         const auto power = [&](int i) {
           return [&x, i](S in) { return Outputs{ops::Pow(in, x[i % 2], i + 2)}; };
         };
         return ops::Case(s, ops::Size(s, x[0]) - 1, {power(0), power(1), power(2)})[0];
       }},
      {"CustomGradient",
       {{3}},
       [](S s, X x) {
         return WithGradient(s, {ops::StopGradient(s, x[0] * x[0])}, x,
                             [=](S, X dy) { return Outputs{dy[0] * 2 * x[0]}; })[0];
       }},
      {"CustomGradientInFunction",
       {{3}},
       [](S s, X x) {
         return Function([](S in, X v) {
           return WithGradient(in, {ops::Exp(in, v[0])}, v,
                               [=](S back, X dy) { return Outputs{dy[0] * ops::Exp(back, v[0])}; });
         })(s, x)[0];
       }},
  };
}

Cases Loops() {
  return {
      {"While",
       {{2}, {2}},
       [](S s, X x) {
         return Repeat(s, 3, {x[0]},
                       [&](S in, X v) { return Outputs{ops::Sin(in, v[1] * x[1])}; })[0];
       }},
      {"WhileThatNeverRuns",
       {{2}, {2}},
       [](S s, X x) {
         return Repeat(s, 0, {x[0]}, [&](S, X v) { return Outputs{v[1] * x[1]}; })[0] * x[1];
       }},
      {"WhileThatSwaps",
       {{2}},
       [](S s, X x) {
         return Repeat(s, 3, {s.AsOutput({1, 2}, kDouble), x[0], x[0]},
                       [](S, X v) { return Outputs{v[2] * v[1], v[1], v[3]}; })[0];
       }},
      {"WhileThatGrows",
       {{2}},
       [](S s, X x) {
         return Repeat(s, 2, {x[0]}, [](S in, X v) {
           return Outputs{ops::ConcatV2(in, {v[1], v[1] * v[1]}, 0)};
         })[0];
       }},
      {"WhileOfRows",
       {{4, 2}, {2}},
       [](S s, X x) {
         return Repeat(s, 3, {x[1]}, [&](S in, X v) {
           return Outputs{v[1] * ops::Gather(in, x[0], v[0] / 2)};
         })[0];
       }},
      {"WhileWithIf",
       {{2}, {2}},
       [](S s, X x) {
         return Repeat(s, 3, {x[0]}, [&](S in, X v) {
           return Outputs{Chosen(in, v[0] != 1, x[1], v[1] / 2)};
         })[0];
       }},
      {"NestedWhile",
       {{2}, {2}},
       [](S s, X x) {
         return Repeat(s, 2, {x[0]}, [&](S in, X v) {
           return Repeat(in, 2, {v[1]},
                         [&](S deep, X w) { return Outputs{ops::Cos(deep, w[1] * x[1] + v[1])}; });
         })[0];
       }},
      {"FunctionWithWhile",
       {{2}},
       [](S s, X x) {
         return Function([](S in, X v) {
           return Repeat(in, 3, v,
                         [&](S deep, X w) { return Outputs{ops::Tanh(deep, w[1] * v[0])}; });
         })(s, x)[0];
       }},
      {"Scan",
       {{3, 2}, {2}},
       [](S s, X x) {
         const Output items = ops::TensorListFromTensor(s, x[0], -1);
         const Outputs last =
             Repeat(s, 3, {x[1], ops::TensorListReserve(s, {2}, 3, kDouble)}, [&](S in, X v) {
               const Output next =
                   ops::Tanh(in, v[1] * ops::TensorListGetItem(in, items, v[0], -1, kDouble));
               return Outputs{next, ops::TensorListSetItem(in, v[2], v[0], next)};
             });
         return ops::TensorListStack(s, last[1], -1, kDouble);
       }},
  };
}

// `change` gets a list of the first input's rows. The result has its items.
GradientCase OnList(
    const char* name, const Shape& other,
    const std::function<Output(S, const Output& list, const Output& other)>& change) {
  return {name, {{3, 2}, other}, [=](S s, X x) {
            return ops::TensorListStack(s, change(s, ops::TensorListFromTensor(s, x[0], {2}), x[1]),
                                        {2}, kDouble);
          }};
}

Cases Lists() {
  using V = const Output&;
  return {
      OnList("SetItem", {2},
             [](S s, V list, V x) { return ops::TensorListSetItem(s, list, 1, x); }),
      OnList("SetItemPastTheEnd", {2},
             [](S s, V list, V x) {
               return ops::TensorListSetItem(s, list, 4, x,
                                             {.resize_if_index_out_of_bounds = true});
             }),
      OnList("PushAndResize", {2},
             [](S s, V list, V x) {
               return ops::TensorListPushBack(s, ops::TensorListResize(s, list, 2), x);
             }),
      OnList("PopBack", {2},
             [](S s, V list, V x) {
               const auto [rest, last] = ops::TensorListPopBack(s, list, -1, kDouble);
               return ops::TensorListPushBack(
                   s, rest, x * last * ops::TensorListPopBack(s, rest, -1, kDouble).tensor);
             }),
      OnList("ScatterInto", {3, 2},
             [](S s, V list, V x) {
               return ops::TensorListScatterIntoExistingList(s, list, x, {1, 4, 1});
             }),
      OnList("GatherAndScatter", {},
             [](S s, V list, V x) {
               return ops::TensorListScatter(
                   s, ops::TensorListGather(s, list, {2, 0, 2}, -1, kDouble) * x, {0, 3, 1}, {2});
             }),
      OnList("ScatterV2", {2, 2},
             [](S s, V, V x) { return ops::TensorListScatterV2(s, x, {2, 0}, {2}, 4); }),
      {"SplitAndConcat",
       {{4, 2}},
       [](S s, X x) {
         return ops::TensorListConcatV2(s, ops::TensorListSplit(s, x[0], {-1, 2}, {1, 3}), {-1, 2},
                                        {}, kDouble)
             .tensor;
       }},
      {"Optional",
       {{2}, {3}},
       [](S s, X x) {
         return ops::OptionalGetValue(s, ops::OptionalFromValue(s, x), {kDouble, kDouble},
                                      {{2}, {3}})[1];
       }},
  };
}

Cases Arrays() {
  return {
      {"TensorArrayInLoop",
       {{3, 2}, {2}},
       [](S s, X x) {
         const auto from = ops::TensorArrayV3(s, 3, kDouble),
                    to = ops::TensorArrayV3(s, 3, kDouble);
         const Output filled =
             ops::TensorArrayScatterV3(s, from.handle, {2, 0, 1}, x[0], from.flow);
         const Outputs last = Repeat(s, 3, {x[1], to.flow}, [&](S in, X v) {
           const Output next =
               v[1] * ops::TensorArrayReadV3(in, from.handle, v[0] / 2, filled, kDouble);
           return Outputs{next, ops::TensorArrayWriteV3(in, to.handle, v[0], next, v[2])};
         });
         return ops::TensorArrayGatherV3(s, to.handle, {2, 0, 2}, last[1], kDouble);
       }},
      {"TensorArrayPieces",
       {{4, 2}},
       [](S s, X x) {
         const auto [array, flow] = ops::TensorArrayV3(s, 2, kDouble);
         return ops::TensorArrayConcatV3(
                    s, array, ops::TensorArraySplitV3(s, array, x[0], {1, 3}, flow), kDouble)
             .value;
       }},
  };
}

}  // namespace

Cases ControlCases() {
  Cases cases;
  for (const Cases& part : {Functions(), Loops(), Lists(), Arrays()})
    cases.insert(cases.end(), part.begin(), part.end());
  return cases;
}

}  // namespace runnel::test
