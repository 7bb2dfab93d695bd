#include "cc/gradients/cases/cases.h"

namespace runnel::test {
namespace {

using Cases = std::vector<GradientCase>;

Cases Layout() {
  const Input margins = {{1, 0}, {2, 1}};
  return {
      OpCase("Identity", {{2}}),
      OpCase("Snapshot", {{2}}),
      OpCase("EnsureShape", {{2}}, {}, {{"shape", Shape{2}}}),
      OpCase("PlaceholderWithDefault", {{2}}, {}, {{"shape", Shape{2}}}),
      OpCase("CheckNumerics", {{2}}, {}, {{"message", "x"}}),
      OpCase("Reshape", {{2, 3}}, {Input({-1, 2})}),
      OpCase("ExpandDims", {{2}}, {1}),
      OpCase("Squeeze", {{2, 1}}),
      OpCase("BroadcastTo", {{3, 1}}, {Input({2, 3, 4})}),
      OpCase("Tile", {{2, 3}}, {Input({2, 3})}),
      OpCase("Transpose", {{2, 3, 2}}, {Input({1, 2, 0})}),
      OpCase("ReverseV2", {{2, 3}}, {Input({-1})}),
      OpCase("ReverseSequence", {{2, 4}}, {Input({3, 2})}, {{"seq_dim", 1}}),
      OpCase("Roll", {{2, 4}}, {1, 1}),
      OpCase("DepthToSpace", {{1, 1, 2, 8}}, {}, {{"block_size", 2}}),
      OpCase("SpaceToDepth", {{1, 2, 4, 2}}, {}, {{"block_size", 2}}),
      OpCase("SpaceToBatchND", {{1, 3, 2}}, {Input({2}), Input({{1, 0}})}),
      OpCase("BatchToSpaceND", {{2, 2, 2}}, {Input({2}), Input({{1, 0}})}),
      OpCase("Pad", {{2, 3}}, {margins}),
      OpCase("MirrorPad", {{2, 3}}, {margins}, {{"mode", "REFLECT"}}),
      OpCase("MirrorPadGrad", {{3, 6}}, {margins}, {{"mode", "SYMMETRIC"}}),
      OpCase("Slice", {{3, 4}}, {Input({1, 1}), Input({-1, 2})}),
      OpCase("Unpack", {{2, 3}}, {}, {{"num", 3}, {"axis", -1}}),
      {"IdentityN", {{2}, {3}}, [](S s, X x) { return ops::IdentityN(s, x)[1]; }},
      {"Fill", {{}}, [](S s, X x) { return ops::Fill(s, {2, 2}, x[0]); }},
      {"PadV2", {{2, 3}, {}}, [=](S s, X x) { return ops::PadV2(s, x[0], margins, x[1]); }},
      {"StridedSlice",
       {{2, 5, 3}},
       [](S, X x) { return x[0][{kNewAxis, -1, Slice{.step = -2}, kEllipsis}]; }},
      {"StridedSliceGrad",
       {{2}},
       [](S s, X x) { return ops::StridedSliceGrad(s, {5}, {1}, {5}, {2}, x[0]); }},
      {"Pack", {{2}, {2}}, [](S s, X x) { return ops::Pack(s, x, {.axis = -1}); }},
      {"Concat", {{2, 1}, {2, 3}}, [](S s, X x) { return ops::Concat(s, 1, x); }},
      {"ConcatV2", {{2, 1}, {2, 0}, {2, 3}}, [](S s, X x) { return ops::ConcatV2(s, x, -1); }},
      {"Split", {{2, 4}}, [](S s, X x) { return ops::Split(s, 1, x[0], 2)[1]; }},
      {"SplitV", {{5, 2}}, [](S s, X x) { return ops::SplitV(s, x[0], {1, -1, 2}, 0, 3)[1]; }},
  };
}

Cases Indexing() {
  const Input places = {{2}, {0}, {2}};
  Cases cases = {
      OpCase("Gather", {{4, 2}}, {Input({{3, 0}, {3, 1}})}),
      OpCase("GatherV2", {{4, 2}}, {2, 0}),
      OpCase("GatherV2", {{2, 4}}, {Input({3, 0, 3}), -1}),
      OpCase("GatherV2", {{2, 3, 2}}, {Input({{2, 2}, {0, 1}}), 1}, {{"batch_dims", 1}}),
      OpCase("GatherNd", {{3, 2}}, {places}),
      OpCase("TopKV2", {{2, 5}}, {2}),
      OpCase("TopKV2", {{5}}, {3}),
      OpCase("DynamicPartition", {{4, 2}}, {Input({1, 0, 1, 1})}, {{"num_partitions", 3}}),
      {"RowsAndWhole",
       {{3, 2}},
       [](S s, X x) { return ops::Gather(s, x[0], {1, 1, 0}) * x[0] + ops::Gather(s, x[0], 2); }},
      {"ScatterNd", {{3, 2}}, [=](S s, X x) { return ops::ScatterNd(s, places, x[0], {4, 2}); }},
      {"DynamicStitch",
       {{2, 2}, {2}},
       [](S s, X x) { return ops::DynamicStitch(s, {{0, 2}, 2}, x); }},
      {"ParallelDynamicStitch",
       {{2, 2}, {2}},
       [](S s, X x) { return ops::ParallelDynamicStitch(s, {{0, 2}, 1}, x); }},
      {"TensorStridedSliceUpdate",
       {{5}, {2}},
       [](S s, X x) { return ops::TensorStridedSliceUpdate(s, x[0], {1}, {5}, {2}, x[1]); }},
  };
  for (const std::string kind : {"Add", "Sub", "Max", "Min", "Update"}) {
    cases.push_back({"TensorScatter" + kind, {{4, 3}, {3, 3}}, [=](S s, X x) {
                       return s.Call("TensorScatter" + kind, {x[0], places, x[1]}).output(0);
                     }});
  }
  return cases;
}

Cases SparseAndRagged() {
  const Input places = {{0, 1}, {2, 0}, {2, 1}};
  const Ints splits = {0, 1, 1, 4};
  return {
      {"SparseToDense",
       {{3}, {}},
       [=](S s, X x) { return ops::SparseToDense(s, places, {3, 2}, x[0], x[1]); }},
      {"SparseReorder",
       {{3}},
       [](S s, X x) {
         return ops::SparseReorder(s, {{2, 1}, {0, 1}, {2, 0}}, x[0], {3, 2}).output_values;
       }},
      {"SparseFillEmptyRows",
       {{3}, {}},
       [=](S s, X x) {
         return ops::SparseFillEmptyRows(s, places, x[0], {4, 2}, x[1]).output_values;
       }},
      {"RaggedGather",
       {{4, 2}},
       [=](S s, X x) {
         return ops::RaggedGather(s, {splits}, x[0], {2, 0, 2}, 1).output_dense_values;
       }},
      {"RaggedTensorToSparse",
       {{4}},
       [=](S s, X x) { return ops::RaggedTensorToSparse(s, {splits}, x[0]).sparse_values; }},
      {"RaggedTensorToTensor",
       {{4}, {}},
       [=](S s, X x) {
         return ops::RaggedTensorToTensor(s, {3, 2}, x[0], x[1], {splits}, {"ROW_SPLITS"});
       }},
  };
}

}  // namespace

Cases ArrayCases() {
  Cases cases;
  for (const Cases& part : {Layout(), Indexing(), SparseAndRagged()})
    cases.insert(cases.end(), part.begin(), part.end());
  return cases;
}

}  // namespace runnel::test
