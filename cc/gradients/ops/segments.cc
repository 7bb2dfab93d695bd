// Reductions over segments.

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "runnel/cc/gradients/ops/common.h"

namespace runnel::gradients {
namespace {

// For each row of the data, that of its segment in `table`, or zeros if a negative id dropped it.
Output ByElement(S s, Op op, Value table) {
  const Output ids = op.input(1);
  if (!op.type().starts_with("Unsorted")) return ops::GatherV2(s, table, ids, 0);
  const Output shape =
      ops::ConcatV2(s, {ops::Shape(s, ids), ops::OnesLike(s, RowShape(s, table))}, 0);
  return ops::SelectV2(s, ops::Reshape(s, ids >= 0, shape),
                       ops::GatherV2(s, table, ops::Maximum(s, ids, 0), 0), 0);
}

Output SumBySegment(S s, Op op, Value like, Value values) {
  return ops::UnsortedSegmentSum(s, values, op.input(1), SizeAlong(s, like, 0));
}

RUNNEL_GRADIENTS({"SegmentSum", "SegmentSumV2", "UnsortedSegmentSum"},
                 [](S s, Op op, Dy dy) { return OnlyFor(op, 0, ByElement(s, op, dy[0])); });

RUNNEL_GRADIENT("SegmentMean", [](S s, Op op, Dy dy) {
  const Output counts = SumBySegment(s, op, dy[0], ops::OnesLike(s, op.input(0)));
  return OnlyFor(op, 0, ByElement(s, op, ops::DivNoNan(s, dy[0], counts)));
});

// Ties share the gradient equally.
RUNNEL_GRADIENTS({"SegmentMax", "SegmentMin", "UnsortedSegmentMax", "UnsortedSegmentMin"},
                 [](S s, Op op, Dy dy) {
                   const Output is_chosen =
                       ops::Cast(s, op.input(0) == ByElement(s, op, op.output(0)), dy[0].dtype());
                   return OnlyFor(
                       op, 0,
                       is_chosen * ByElement(s, op,
                                             ops::DivNoNan(s, dy[0],
                                                           SumBySegment(s, op, dy[0], is_chosen))));
                 });

// An element has a gradient only if no other in its segment is zero.
RUNNEL_GRADIENTS({"SegmentProd", "UnsortedSegmentProd"}, [](S s, Op op, Dy dy) {
  const Output is_zero = ops::Cast(s, op.input(0) == 0, dy[0].dtype());
  const Output factors = op.input(0) + is_zero;
  const Output products = ops::UnsortedSegmentProd(s, factors, op.input(1), SizeAlong(s, dy[0], 0));
  const Output other_zeros = ByElement(s, op, SumBySegment(s, op, dy[0], is_zero)) - is_zero;
  return OnlyFor(
      op, 0, ops::SelectV2(s, other_zeros == 0, ByElement(s, op, dy[0] * products) / factors, 0));
});

RUNNEL_GRADIENTS(
    {"SparseSegmentSum", "SparseSegmentSumWithNumSegments", "SparseSegmentMean",
     "SparseSegmentMeanWithNumSegments", "SparseSegmentSqrtN", "SparseSegmentSqrtNWithNumSegments"},
    [](S s, Op op, Dy dy) {
      const std::string type =
          absl::StrCat(absl::StripSuffix(op.type(), "WithNumSegments"), "Grad");
      return OnlyFor(
          op, 0,
          s.Call(type, {dy[0], op.input(1), op.input(2), SizeAlong(s, op.input(0), 0)}).output(0));
    });

RUNNEL_GRADIENTS(
    {"SparseSegmentSumGrad", "SparseSegmentMeanGrad", "SparseSegmentSqrtNGrad"},
    [](S s, Op op, Dy dy) {
      const std::string type =
          absl::StrCat(absl::StripSuffix(op.type(), "Grad"), "WithNumSegments");
      return OnlyFor(
          op, 0,
          s.Call(type, {dy[0], op.input(1), op.input(2), SizeAlong(s, op.input(0), 0)}).output(0));
    });

}  // namespace
}  // namespace runnel::gradients
