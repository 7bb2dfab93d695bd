// Matmuls: of two matrices, of batches, and by an equation.

#include "runnel/ops/common.h"
#include "runnel/ops/einsum.h"

namespace runnel {
namespace {

// The shape of the product of the last two dimensions of the inputs.
StatusOr<Shape> MatMulShape(const Shape& a, bool flip_a, const Shape& b, bool flip_b) {
  const int64_t inner_a = a.dim(flip_a ? -2 : -1);
  const int64_t inner_b = b.dim(flip_b ? -1 : -2);
  if (inner_a >= 0 && inner_b >= 0 && inner_a != inner_b) {
    return InvalidArgument("the inner sizes ", inner_a, " and ", inner_b, " must be equal");
  }
  return Shape{a.dim(flip_a ? -1 : -2), b.dim(flip_b ? -2 : -1)};
}

RUNNEL_OP("MatMul")
    .Doc("The product of two matrices, either of which may be transposed first.")
    .Input("a: T")
    .Input("b: T")
    .Output("product: T")
    .Attr("transpose_a: bool = false")
    .Attr("transpose_b: bool = false")
    .With(NumberT)
    .Trait(OpRole::kMatMul)
    .ShapeFn([](ShapeContext& c) {
      Dim rows, inner, columns;
      RUNNEL_RETURN_IF_ERROR(c.attrs().Get<bool>("transpose_a") ? c.Match(0, {&inner, &rows})
                                                                : c.Match(0, {&rows, &inner}));
      RUNNEL_RETURN_IF_ERROR(c.attrs().Get<bool>("transpose_b") ? c.Match(1, {&columns, &inner})
                                                                : c.Match(1, {&inner, &columns}));
      return c.SetOutputs({{rows, columns}});
    });

Status BatchMatMulShape(ShapeContext& c, bool broadcasts) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape x, ShapeOfRankAtLeast(c, 0, 2));
  RUNNEL_ASSIGN_OR_RETURN(const Shape y, ShapeOfRankAtLeast(c, 1, 2));
  RUNNEL_ASSIGN_OR_RETURN(const Shape matrix, MatMulShape(x, c.attrs().Get<bool>("adj_x"), y,
                                                          c.attrs().Get<bool>("adj_y")));
  const Shape left = DropLast(x, 2);
  const Shape right = DropLast(y, 2);
  if (!broadcasts && !left.IsCompatibleWith(right)) {
    return InvalidArgument("the batches ", left, " and ", right, " must be equal");
  }
  RUNNEL_ASSIGN_OR_RETURN(const Shape batch,
                          broadcasts ? BroadcastShapes(left, right) : MergeShapes(left, right));
  return c.SetOutputs({ConcatShapes(batch, matrix)});
}

void Batched(OpBuilder& op) {
  op.Attr("adj_x: bool = false").Attr("adj_y: bool = false").ShapeFn([](ShapeContext& c) {
    return BatchMatMulShape(c, /*broadcasts=*/true);
  });
}

void OfOneType(OpBuilder& op) {
  op.Input("x: T").Input("y: T").Output("output: T").With(NumberT).With(Batched);
}

RUNNEL_OP("BatchMatMulV2")
    .Doc("MatMul of the last two dimensions. The others broadcast.")
    .With(OfOneType)
    .Trait(OpRole::kBatchMatMul);

RUNNEL_OP("BatchMatMul")
    .Doc("BatchMatMulV2, without broadcasting.")
    .With(OfOneType)
    .Trait(OpRole::kBatchMatMul)
    .ShapeFn([](ShapeContext& c) { return BatchMatMulShape(c, /*broadcasts=*/false); });

RUNNEL_OP("BatchMatMulV3")
    .Doc("BatchMatMulV2, after casting both operands to `Tout`.")
    .Input("x: Ta")
    .Input("y: Tb")
    .Output("output: Tout")
    .Attr("Ta: numbertype")
    .Attr("Tb: numbertype")
    .Attr("Tout: numbertype")
    .With(Batched);

RUNNEL_OP("Einsum")
    .Doc(
        "Sums products of one or two inputs, as an equation such as \"ab,bc->ac\" says: over the "
        "labels that the output lacks. `...` stands for dimensions that broadcast.")
    .Input("inputs: N * T")
    .Output("output: T")
    .Attr("equation: string")
    .Attr("N: int >= 1")
    .With(NumberT)
    .Trait(OpRole::kEinsum)
    .ShapeFn([](ShapeContext& c) {
      std::vector<Shape> inputs(c.num_inputs());
      for (int i = 0; i < c.num_inputs(); ++i) inputs[i] = c.shape(i);
      RUNNEL_ASSIGN_OR_RETURN(const EinsumTerms terms,
                              ParseEinsum(c.attrs().Get<std::string>("equation"), inputs));
      return terms.has_rank ? c.SetOutputs({terms.ShapeOf(terms.output)}) : OkStatus();
    });

}  // namespace
}  // namespace runnel
