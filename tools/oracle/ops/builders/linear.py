"""Matrix products and linear algebra."""

from typing import Any

import numpy as np
import tensorflow as tf

from kit.dice import Shape
from kit.draft import Draft, raw
from kit.dtypes import F32, MOSTLY_F32, SIGNED, WIDE, WIDE_SIGNED
from kit.registry import cases, rejects
from kit.tensors import Array
from kit.tolerance import Accuracy

_TILE_EDGES = (2, 3, 5, 6, 7, 12, 14, 16, 17, 31, 32, 33, 47, 48, 49, 63, 64, 65)

# An underscore stands for an ellipsis of two axes.
_EQUATIONS = (
    "ab,bc->ac", "abc,cd->abd", "abc,cde->abde", "abcd,cde->abe", "aecd,abcd->acbe",
    "acbe,aecd->abcd", "abc,abd->cd", "abde,cde->abc", "_ab,_bc->_ac", "_a,ab->_b", "a_b,bc->c_a",
    "a,a->", "a,b->ab", "ab,ab->a", "ab,cd->da", "ab,->ba", "abc->cab", "abc->b", "aa->a", "aa->",
    "a->aa", "aab,bc->ac", "_ab->_ba", "aB,Bb->ab",
)  # fmt: skip


def _product_sizes(g: Draft) -> Shape:
    """Rows, depth and columns."""
    if g.narrow:
        return [g.width(), g.depth(), g.width()]
    sizes = [g.pick(*_TILE_EDGES) for _ in range(3)]
    kind = g.cycle("small", "tiles", "vector", "tiles", "empty", "deep", "vector", "large")
    if kind == "small":
        return g.dims(3)
    if kind in ("vector", "empty"):
        sizes[g.axis(3)] = int(kind == "vector")
    if kind == "deep":
        return [g.between(1, 9), g.between(500, 1100), g.between(1, 20)]
    if kind == "large" and g.op == "MatMul" and g.dtype == F32:
        return [g.between(97, 200), g.between(129, 300), g.between(65, 140)]
    return sizes


@cases("MatMul", dtypes=SIGNED, accuracy=Accuracy.SUM, count=64)
@cases("BatchMatMulV2", dtypes=SIGNED, accuracy=Accuracy.SUM, count=40)
@cases("BatchMatMulV3", "BatchMatMul", dtypes=WIDE_SIGNED, accuracy=Accuracy.SUM)
def product(g: Draft) -> Any:
    (rows, depth, columns), flip_a, flip_b = _product_sizes(g), g.flip(), g.flip()
    left = [depth, rows] if flip_a else [rows, depth]
    right = [columns, depth] if flip_b else [depth, columns]
    if g.op != "MatMul":
        batch = g.pick([], [3], [2, 3], [2, 3], [2, 1, 2], [g.between(0, 4)])
        batches = (batch, batch) if g.op == "BatchMatMul" else g.broadcast_pair(batch)
        left, right = batches[0] + left, batches[1] + right
    a, b = g.x(left), g.weights(right, depth) if g.dtype.is_floating else g.x(right)
    if g.op == "MatMul":
        return g.call(a=a, b=b, transpose_a=flip_a, transpose_b=flip_b)
    extra = {"Tout": g.dtype} if g.op == "BatchMatMulV3" else {}
    return g.call(x=a, y=b, adj_x=flip_a, adj_y=flip_b, **extra)


@cases("Einsum", dtypes=MOSTLY_F32, accuracy=Accuracy.SUM, count=2 * len(_EQUATIONS))
def einsum(g: Draft) -> Any:
    equation = g.cycle(*_EQUATIONS)
    labels = sorted(set(filter(str.isalpha, equation)))
    sizes = {label: [g.between(1, 5)] for label in labels}
    sizes[g.pick(*labels)] = [0 if g.flip(0.06) else g.pick(7, 16, 17, 33)]
    inputs = []
    terms = equation.split("->")[0].split(",")
    for term, batch in zip(terms, g.broadcast_pair(g.dims(2, 2, 3)), strict=False):
        shape = [size for label in term for size in sizes.get(label, batch)]
        inputs.append(g.x(shape, -1, 1))
    return g.call(inputs=inputs, equation=equation.replace("_", "..."))


def _square_matrices(g: Draft) -> Array:
    """A batch of matrices whose singular values lie between 0.5 and 2."""
    order = g.cycle(1, 2, 3, 9, 0, 17, 5, 33)
    shape = [*g.pick([], [], [2], [2, 3]), order, order]
    left, right = (np.linalg.qr(g.rng.normal(size=shape))[0] for _ in range(2))
    return np.asarray(left * g.rng.uniform(0.5, 2, order) @ right)


@cases(tier2="Cholesky", dtypes=WIDE, accuracy=Accuracy.CHAIN)
def cholesky(g: Draft) -> Any:
    root = _square_matrices(g)
    return g.call(input=g.feed(root @ root.swapaxes(-1, -2)))


@cases(
    tier2="MatrixInverse MatrixDeterminant LogMatrixDeterminant",
    dtypes=WIDE,
    accuracy=Accuracy.CHAIN,
)
def factored(g: Draft) -> Any:
    extra = {"adjoint": g.flip()} if g.op == "MatrixInverse" else {}
    return g.call(input=g.feed(_square_matrices(g)), **extra)


@cases(tier2="LogMatrixDeterminant", dtypes=WIDE, accuracy=Accuracy.CHAIN, count=4)
def of_either_sign(g: Draft) -> Any:
    """Exchanging two rows changes the sign."""
    matrix = g.values([3, 3], -0.5, 0.5) + 2 * np.eye(3)
    return g.call(input=g.feed([matrix, matrix[[1, 0, 2]], -matrix]))


@cases(tier2="MatrixSolve", dtypes=WIDE, accuracy=Accuracy.CHAIN)
def solve(g: Draft) -> Any:
    matrix = _square_matrices(g)
    return g.call(matrix=g.feed(matrix), rhs=g.x([*matrix.shape[:-1], g.n]), adjoint=g.flip())


@cases(tier2="MatrixTriangularSolve", dtypes=WIDE, accuracy=Accuracy.CHAIN)
def solve_triangular(g: Draft) -> Any:
    """The other triangle holds junk, and batches broadcast."""
    order, (left, right) = g.cycle(1, 3, 9, 17, 33), g.broadcast_pair(g.dims(g.between(0, 2)))
    matrix = g.values([*left, order, order]) / (order + 1) + 2 * np.eye(order)
    rhs = g.x([*right, order, g.n])
    return g.call(matrix=g.feed(matrix), rhs=rhs, lower=g.flip(), adjoint=g.flip())


@cases(tier2="MatrixBandPart", dtypes=(*WIDE_SIGNED, tf.bool))
def band(g: Draft) -> Any:
    shape = g.small_shape(2, 4)
    lower, upper = (g.index_arg(g.between(-1, min(size, 2))) for size in shape[-2:])
    return g.call(input=g.x(shape), num_lower=lower, num_upper=upper)


@cases(tier2="Diag DiagPart", dtypes=WIDE_SIGNED, count=6)
def tensor_diagonal(g: Draft) -> Any:
    shape = g.cycle([g.n], [2, 3], [2, 1, 2])
    return g.call(diagonal=g.x(shape)) if g.op == "Diag" else g.call(input=g.x(shape + shape))


@cases(tier2="MatrixDiagV2 MatrixDiagPartV2 MatrixSetDiagV2", dtypes=WIDE_SIGNED)
@cases(tier2="MatrixDiagV3 MatrixDiagPartV3 MatrixSetDiagV3", dtypes=WIDE_SIGNED)
def diagonals(g: Draft) -> Any:
    g.reveal_shapes()
    batch, (rows, columns) = g.dims(g.between(0, 2)), g.dims(2, 2, 5)
    low, high = g.cycle((0, 0), sorted(g.dims(2, 1 - rows, columns - 1)))
    longest = min(rows + min(high, 0), columns - max(low, 0))
    packed = [*batch, *([high - low + 1] if high > low else []), longest]
    common = {
        "k": low if low == high else [low, high],
        "align": g.pick("RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT"),
    }
    if g.op.endswith("V2"):
        del common["align"]
    if g.op.startswith("MatrixDiagV"):
        size = {"num_rows": rows, "num_cols": columns}
        return g.call(diagonal=g.x(packed), padding_value=g.x([]), **size, **common)
    other = {"diagonal": g.x(packed)} if "Set" in g.op else {"padding_value": g.x([])}
    return g.call(input=g.x([*batch, rows, columns]), **other, **common)


@cases(tier2="MatrixDiag MatrixDiagPart MatrixSetDiag", dtypes=(*WIDE_SIGNED, tf.bool))
def main_diagonal(g: Draft) -> Any:
    batch, sides = g.dims(g.between(0, 2), 1, 2), g.cycle([3, 3], [2, 4], [4, 1], [0, 2], [2, 2])
    shapes = {"input": [*batch, *sides], "diagonal": [*batch, min(sides)]}
    names = {"MatrixDiag": ["diagonal"], "MatrixDiagPart": ["input"]}.get(g.op, list(shapes))
    return g.call(**{name: g.x(shapes[name]) for name in names})


def _matrices(g: Draft) -> tuple[tf.Tensor, int]:
    """Matrices whose singular values are well apart, and how many of those each has."""
    *batch, rows, columns = g.cycle(
        [3, 3], [4, 2], [2, 4], [2, 3, 2], [1, 1], [2, 1, 3], [0, 2, 2], [35, 20]
    )
    count = min(rows, columns)
    left, right = (np.linalg.qr(g.rng.normal(size=[*batch, n, count]))[0] for n in (rows, columns))
    return g.feed(left * np.linspace(0.5, 2, count) @ right.swapaxes(-1, -2)), count


@cases(tier2="Qr", dtypes=WIDE, accuracy=Accuracy.CHAIN, count=16)
def qr(g: Draft) -> Any:
    return list(g.call(input=_matrices(g)[0], full_matrices=g.flip()))


@cases(tier2="Svd", dtypes=WIDE, accuracy=Accuracy.CHAIN, count=8)
def singular_values(g: Draft) -> Any:
    return g.call(input=_matrices(g)[0], compute_uv=False, full_matrices=g.flip()).s


@cases(tier2="Svd", dtypes=WIDE, accuracy=Accuracy.CHAIN, count=16)
def singular_vectors(g: Draft) -> Any:
    """The vectors' signs are free, and so are the columns that make them square."""
    (matrices, count), full = _matrices(g), g.flip()
    s, u, v = g.call(input=matrices, full_matrices=full)
    inner = [raw.BatchMatMulV2(x=each, y=each, adj_x=True) for each in (u, v)]
    if full:
        u, v = u[..., :count], v[..., :count]
    return s, inner, raw.BatchMatMulV2(x=u * tf.expand_dims(s, -2), y=v, adj_y=True)


rejects("MatMul", "depth_mismatch", lambda g: g.call(a=g.x([2, g.n]), b=g.x([g.n + 1, 2])))
rejects("MatMul", "not_a_matrix", lambda g: g.call(a=g.x([g.n]), b=g.x([g.n, 2])))
rejects("BatchMatMulV2", "depth_mismatch", lambda g: g.call(x=g.x([2, 2, g.n]), y=g.x([2, 7, 2])))
rejects(
    "BatchMatMul BatchMatMulV2",
    "batch_mismatch",
    lambda g: g.call(x=g.x([g.n, 2, 2]), y=g.x([7, 2, 2])),
)
rejects(
    "Einsum",
    "size_mismatch",
    lambda g: g.call(inputs=[g.x([2, g.n]), g.x([7, 2])], equation="ab,bc->ac"),
)
rejects("Einsum", "wrong_rank", lambda g: g.call(inputs=[g.x([g.n])], equation="ab->a"))
rejects(
    "Cholesky MatrixInverse MatrixDeterminant", "not_square", lambda g: g.call(input=g.x([g.n, 7]))
)
rejects("MatrixInverse", "singular", lambda g: g.call(input=g.feed(np.zeros([g.n, g.n]))))
rejects(
    "MatrixSolve MatrixTriangularSolve",
    "rows_mismatch",
    lambda g: g.call(matrix=g.feed(np.eye(g.n)), rhs=g.x([7, 1])),
)
rejects("MatrixDiagPart Qr Svd", "not_a_matrix", lambda g: g.call(input=g.x([g.n])))
rejects("MatrixDiag", "scalar", lambda g: g.call(diagonal=g.x([])))
rejects("MatrixSetDiag", "too_short", lambda g: g.call(input=g.x([g.n, 7]), diagonal=g.x([1])))
rejects(
    "MatrixDiagV2",
    "too_small",
    lambda g: g.call(diagonal=g.x([g.n]), k=0, num_rows=1, num_cols=1, padding_value=0.0),
)
rejects("MatrixDiagPartV2", "outside", lambda g: g.call(input=g.x([2, 2]), k=5, padding_value=0.0))
rejects("MatrixSetDiagV2", "too_long", lambda g: g.call(input=g.x([2, 2]), diagonal=g.x([2]), k=1))
