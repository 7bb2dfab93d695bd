// Linear algebra on the matrices in the last two dimensions.

#include <algorithm>

#include "runnel/ops/common.h"

namespace runnel {
namespace {

StatusOr<Shape> SquareMatrices(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, ShapeOfRankAtLeast(c, 0, 2));
  const int64_t order = std::max(shape.dim(-1), shape.dim(-2));
  Shape square = ConcatShapes(DropLast(shape, 2), {order, order});
  RUNNEL_RETURN_IF_ERROR(RequireShape(c, 0, square));
  return square;
}

void OfSquare(OpBuilder& op) {
  op.Input("input: T").Output("output: T").With(FloatingT).ShapeFn([](ShapeContext& c) {
    RUNNEL_ASSIGN_OR_RETURN(const Shape shape, SquareMatrices(c));
    return c.SetOutputs({shape});
  });
}

void NumberPerSquare(OpBuilder& op) {
  op.Input("input: T").With(FloatingT).ShapeFn([](ShapeContext& c) {
    RUNNEL_ASSIGN_OR_RETURN(const Shape shape, SquareMatrices(c));
    for (int i = 0; i < c.num_outputs(); ++i) c.SetOutput(i, DropLast(shape, 2));
    return OkStatus();
  });
}

RUNNEL_OP("Cholesky")
    .Doc(
        "The lower triangle L with L * L' = input, of which only the lower triangle is read. NaN "
        "unless that is positive definite.")
    .With(OfSquare);
RUNNEL_OP("MatrixInverse")
    .Doc("The inverse, or that of the transpose if `adjoint`. A singular matrix is an error.")
    .With(OfSquare)
    .Attr("adjoint: bool = false");
RUNNEL_OP("MatrixDeterminant").Doc("The determinant.").With(NumberPerSquare).Output("output: T");
RUNNEL_OP("LogMatrixDeterminant")
    .Doc("The determinant's sign, and the logarithm of its size.")
    .With(NumberPerSquare)
    .Output("sign: T")
    .Output("log_abs_determinant: T");

void Solve(OpBuilder& op) {
  op.Input("matrix: T")
      .Input("rhs: T")
      .Output("output: T")
      .Attr("adjoint: bool = false")
      .With(FloatingT)
      .ShapeFn([](ShapeContext& c) {
        RUNNEL_ASSIGN_OR_RETURN(const Shape matrix, SquareMatrices(c));
        RUNNEL_ASSIGN_OR_RETURN(const Shape rhs, ShapeOfRankAtLeast(c, 1, 2));
        const int64_t order = std::max(matrix.dim(-1), rhs.dim(-2));
        RUNNEL_RETURN_IF_ERROR(RequireShape(c, 1, WithDim(rhs, -2, matrix.dim(-1))));
        const Shape left = DropLast(matrix, 2);
        const Shape right = DropLast(rhs, 2);
        const bool broadcasts = c.attrs().Find("lower") != nullptr;
        if (!broadcasts && !left.IsCompatibleWith(right))
          return InvalidArgument("the batches ", left, " and ", right, " must be equal");
        RUNNEL_ASSIGN_OR_RETURN(const Shape batch, broadcasts ? BroadcastShapes(left, right)
                                                              : MergeShapes(left, right));
        return c.SetOutputs({ConcatShapes(batch, {order, rhs.dim(-1)})});
      });
}

RUNNEL_OP("MatrixSolve")
    .Doc(
        "The x with matrix * x = rhs, the matrix transposed if `adjoint`. A singular one is an "
        "error.")
    .With(Solve);
RUNNEL_OP("MatrixTriangularSolve")
    .Doc("MatrixSolve, reading only the lower or the upper triangle. Batches broadcast.")
    .With(Solve)
    .Attr("lower: bool = true");

// The shapes of an orthogonal decomposition of the first input.
struct Decomposed {
  Shape batch;
  int64_t rows;
  int64_t columns;
  int64_t shorter;
  bool is_full;

  Shape Basis(int64_t size) const { return ConcatShapes(batch, {size, is_full ? size : shorter}); }
};

StatusOr<Decomposed> Decompose(ShapeContext& c) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape input, ShapeOfRankAtLeast(c, 0, 2));
  const int64_t rows = input.dim(-2), columns = input.dim(-1);
  return Decomposed{DropLast(input, 2), rows, columns,
                    rows == 0 || columns == 0 ? 0 : std::min(rows, columns),
                    c.attrs().Get<bool>("full_matrices")};
}

RUNNEL_OP("Qr")
    .Doc(
        "Orthonormal columns `q` and an upper triangle `r` whose product is the input. With "
        "`full_matrices`, `q` is square.")
    .Input("input: T")
    .Output("q: T")
    .Output("r: T")
    .Attr("full_matrices: bool = false")
    .With(FloatingT)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Decomposed d, Decompose(c));
      return c.SetOutputs(
          {d.Basis(d.rows), ConcatShapes(d.batch, {d.is_full ? d.rows : d.shorter, d.columns})});
    });

RUNNEL_OP("Svd")
    .Doc(
        "The singular values, largest first, and the vectors with input = u * diag(s) * v'. Those "
        "are empty unless `compute_uv`, and square with `full_matrices`.")
    .Input("input: T")
    .Output("s: T")
    .Output("u: T")
    .Output("v: T")
    .Attr("compute_uv: bool = true")
    .Attr("full_matrices: bool = false")
    .With(FloatingT)
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Decomposed d, Decompose(c));
      const Shape values = ConcatShapes(d.batch, {d.shorter});
      if (!c.attrs().Get<bool>("compute_uv")) return c.SetOutputs({values, {0}, {0}});
      return c.SetOutputs({values, d.Basis(d.rows), d.Basis(d.columns)});
    });

RUNNEL_OP("MatrixBandPart")
    .Doc(
        "Zeros outside a band of that many diagonals below and above the main one. A negative "
        "number keeps them all.")
    .Input("input: T")
    .Input("num_lower: Tindex")
    .Input("num_upper: Tindex")
    .Output("band: T")
    .Attr("T: type")
    .Attr("Tindex: {int32, int64} = DT_INT64")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 2));
      c.SetOutput(0, c.shape(0));
      return RequireScalars(c, 1, 3);
    });

struct Band {
  int64_t low;
  int64_t high;

  int packed_rank() const { return low == high ? 1 : 2; }
};

StatusOr<std::optional<Band>> BandFromInput(ShapeContext& c, int input) {
  const int64_t count = c.shape(input).num_elements();
  if (c.shape(input).rank() > 1 || count == 0 || count > 2)
    return InvalidArgument("k must be one number or two");
  const std::optional<Integers> k = KnownIntegers(c, input);
  if (!k) return std::nullopt;
  if (k->front() > k->back()) return InvalidArgument("k must be in order");
  return Band{k->front(), k->back()};
}

// The shape of the band's diagonals, each padded to the longest.
StatusOr<Shape> PackedShape(const Shape& matrices, Band band) {
  const int64_t rows = matrices.dim(-2);
  const int64_t columns = matrices.dim(-1);
  if ((rows >= 0 && band.low < 0 && band.low <= -rows) ||
      (columns >= 0 && band.high > 0 && band.high >= columns)) {
    return InvalidArgument("the diagonals ", band.low, " to ", band.high, " lie outside ",
                           matrices);
  }
  Shape packed = DropLast(matrices, 2);
  if (band.packed_rank() == 2) packed.Append(band.high - band.low + 1);
  if (rows == 0 || columns == 0) return ConcatShapes(packed, {0});
  packed.Append(rows < 0 || columns < 0 ? kUnknownDim
                                        : std::min(rows + std::min<int64_t>(band.high, 0),
                                                   columns - std::max<int64_t>(band.low, 0)));
  return packed;
}

Status DiagonalMatrixShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(RequireScalars(c, 2, 5));
  RUNNEL_ASSIGN_OR_RETURN(const std::optional<Band> band, BandFromInput(c, 1));
  const std::optional<Integers> given_rows = KnownIntegers(c, 2);
  const std::optional<Integers> given_columns = KnownIntegers(c, 3);
  if (!band) return OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(const Shape packed, ShapeOfRankAtLeast(c, 0, band->packed_rank()));
  const Shape batch = DropLast(packed, band->packed_rank());
  if (!given_rows || !given_columns) return c.SetOutputs({ConcatShapes(batch, Shape::OfRank(2))});
  int64_t rows = std::max(given_rows->front(), kUnknownDim);
  int64_t columns = std::max(given_columns->front(), kUnknownDim);
  if (packed.dim(-1) != kUnknownDim) {
    const int64_t min_rows = packed.dim(-1) - std::min<int64_t>(band->high, 0);
    const int64_t min_columns = packed.dim(-1) + std::max<int64_t>(band->low, 0);
    if (rows < 0 && columns < 0) rows = columns = std::max(min_rows, min_columns);
    if (rows < 0) rows = min_rows;
    if (columns < 0) columns = min_columns;
  }
  const Shape matrices = ConcatShapes(batch, {rows, columns});
  RUNNEL_ASSIGN_OR_RETURN(const Shape expected, PackedShape(matrices, *band));
  c.SetOutput(0, matrices);
  return RequireShape(c, 0, expected);
}

// The shape of the diagonals of the first input that the input `k` names.
StatusOr<Shape> DiagonalsShape(ShapeContext& c, int k) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape matrices, ShapeOfRankAtLeast(c, 0, 2));
  RUNNEL_ASSIGN_OR_RETURN(const std::optional<Band> band, BandFromInput(c, k));
  return band ? PackedShape(matrices, *band) : Shape::UnknownRank();
}

void GetsDiagonals(OpBuilder& op) {
  op.Input("input: T")
      .Input("k: int32")
      .Input("padding_value: T")
      .Output("diagonal: T")
      .Attr("T: type")
      .ShapeFn([](ShapeContext& c) {
        RUNNEL_ASSIGN_OR_RETURN(const Shape packed, DiagonalsShape(c, 1));
        c.SetOutput(0, packed);
        return c.RequireScalar(2);
      });
}

void FromDiagonals(OpBuilder& op) {
  op.Input("diagonal: T")
      .Input("k: int32")
      .Input("num_rows: int32")
      .Input("num_cols: int32")
      .Input("padding_value: T")
      .Output("output: T")
      .Attr("T: type")
      .ShapeFn(DiagonalMatrixShape);
}

void SetsDiagonals(OpBuilder& op) {
  op.Input("input: T")
      .Input("diagonal: T")
      .Input("k: int32")
      .Output("output: T")
      .Attr("T: type")
      .ShapeFn([](ShapeContext& c) {
        RUNNEL_ASSIGN_OR_RETURN(const Shape packed, DiagonalsShape(c, 2));
        c.SetOutput(0, c.shape(0));
        return RequireShape(c, 1, packed);
      });
}

void Aligned(OpBuilder& op) {
  op.Attr("align: {'LEFT_RIGHT', 'RIGHT_LEFT', 'LEFT_LEFT', 'RIGHT_RIGHT'} = 'RIGHT_LEFT'");
}

RUNNEL_OP("MatrixDiagPartV3")
    .Doc(
        "The diagonal `k`, or those from k[1] down to k[0], counted upwards from the main one. "
        "`align` says to which side the upper and the lower ones keep when they are padded.")
    .With(GetsDiagonals)
    .With(Aligned);
RUNNEL_OP("MatrixDiagV3")
    .Doc(
        "Matrices with the diagonals that MatrixDiagPartV3 would give, and `padding_value` "
        "elsewhere. A size of -1 is worked out.")
    .With(FromDiagonals)
    .With(Aligned);
RUNNEL_OP("MatrixSetDiagV3")
    .Doc("The input, with other values on the diagonals that MatrixDiagPartV3 would give.")
    .With(SetsDiagonals)
    .With(Aligned);

RUNNEL_OP("MatrixDiagPartV2").Doc("MatrixDiagPartV3, aligned to the left.").With(GetsDiagonals);
RUNNEL_OP("MatrixDiagV2").Doc("MatrixDiagV3, aligned to the left.").With(FromDiagonals);
RUNNEL_OP("MatrixSetDiagV2").Doc("MatrixSetDiagV3, aligned to the left.").With(SetsDiagonals);

RUNNEL_OP("MatrixDiagPart")
    .Doc("The main diagonal.")
    .Input("input: T")
    .Output("diagonal: T")
    .Attr("T: type")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape matrices, ShapeOfRankAtLeast(c, 0, 2));
      RUNNEL_ASSIGN_OR_RETURN(const Shape diagonal, PackedShape(matrices, {0, 0}));
      return c.SetOutputs({diagonal});
    });

RUNNEL_OP("MatrixDiag")
    .Doc("Square matrices with these main diagonals, and zeros elsewhere.")
    .Input("diagonal: T")
    .Output("output: T")
    .Attr("T: type")
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, ConcatShapes(c.shape(0), {c.shape(0).dim(-1)}));
      return c.RequireRankAtLeast(0, 1);
    });

RUNNEL_OP("MatrixSetDiag")
    .Doc("The input, with other values on the main diagonal.")
    .Input("input: T")
    .Input("diagonal: T")
    .Output("output: T")
    .Attr("T: type")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape matrices, ShapeOfRankAtLeast(c, 0, 2));
      RUNNEL_RETURN_IF_ERROR(c.RequireRankAtLeast(1, 1));
      RUNNEL_ASSIGN_OR_RETURN(const Shape diagonal, PackedShape(matrices, {0, 0}));
      RUNNEL_RETURN_IF_ERROR(RequireShape(c, 1, diagonal));
      return c.SetOutputs(
          {MergeShapes(matrices, ConcatShapes(DropLast(c.shape(1), 1), Shape::OfRank(2)))});
    });

RUNNEL_OP("Diag")
    .Doc(
        "A tensor of twice the rank, with diagonal[i, ...] at [i, ..., i, ...] and zeros "
        "elsewhere.")
    .Input("diagonal: T")
    .Output("output: T")
    .Attr("T: numbertype")
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, ConcatShapes(c.shape(0), c.shape(0)));
      return c.RequireRankAtLeast(0, 1);
    });

RUNNEL_OP("DiagPart")
    .Doc("Undoes Diag.")
    .Input("input: T")
    .Output("diagonal: T")
    .Attr("T: numbertype")
    .ShapeFn([](ShapeContext& c) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape input, ShapeOfRankAtLeast(c, 0, 2));
      const Shape half = DropFirst(input, input.rank() / 2);
      RUNNEL_RETURN_IF_ERROR(RequireShape(c, 0, ConcatShapes(half, half)));
      if (!input.has_rank()) return OkStatus();
      return c.SetOutputs({MergeShapes(half, SubShape(input, 0, half.rank()))});
    });

RUNNEL_OP("RunnelPairwiseCoupling")
    .Doc(
        "The probabilities of the classes that best agree with those within pairs, as in LIBSVM. "
        "A row of `pairs` has that of the first class in (0, 1), (0, 2), ..., (1, 2), and so on.")
    .Input("pairs: float")
    .Output("probabilities: float")
    .Attr("num_classes: int >= 2")
    .ShapeFn([](ShapeContext& c) {
      const int64_t classes = c.attrs().Get<int64_t>("num_classes");
      RUNNEL_RETURN_IF_ERROR(ValidateShape({classes, classes}));
      Dim rows;
      Dim pairs = classes * (classes - 1) / 2;
      RUNNEL_RETURN_IF_ERROR(c.Match(0, {&rows, &pairs}));
      return c.SetOutputs({{rows, classes}});
    });

}  // namespace
}  // namespace runnel
