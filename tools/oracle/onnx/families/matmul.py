"""Matmuls, Einsum and determinants."""

import numpy as np
from onnx import helper

from recorder import GRADIENT, REFERENCE, Check, Const, Recorder

Shapes = list[tuple[int, ...]]

PRODUCTS: list[Shapes] = [
    [(2, 3), (3, 4)],
    [(3,), (3,)],
    [(3,), (2, 3, 4)],
    [(2, 4, 3), (3,)],
    [(2, 2, 3), (3, 2)],
    [(2, 1, 2, 3), (3, 3, 1)],
]

EQUATIONS: list[tuple[str, Shapes]] = [
    ("ij->ji", [(2, 3)]),
    ("ji", [(2, 3)]),
    ("ii", [(3, 3)]),
    ("...ii ->...i", [(2, 3, 3)]),
    ("->", [()]),
    ("i,i", [(3,), (3,)]),
    (",i", [(), (3,)]),
    ("bij, bjk -> bik", [(2, 2, 3), (2, 3, 2)]),
    ("...ij,...jk", [(2, 1, 2, 3), (1, 3, 3, 2)]),
    ("i...j,j->...i", [(2, 3, 2), (2,)]),
    ("iij,jk->k", [(2, 2, 3), (3, 2)]),
    ("ab,bc,cd", [(2, 3), (3, 2), (2, 4)]),
    ("a...,aB,Bc,a->c...", [(2, 3), (2, 2), (2, 4), (2,)]),
]


def record(r: Recorder) -> None:
    for shapes in PRODUCTS:
        a, b = (r.floats(*shape) for shape in shapes)
        r.node("MatMul", [a, b], GRADIENT)
        # Squeezing without axes hides the ranks, once the sizes are open.
        if 1 not in a.shape + b.shape:
            nodes = [helper.make_node("Squeeze", [name], [name * 2]) for name in "ab"]
            nodes.append(helper.make_node("MatMul", ["aa", "bb"], ["y"]))
            r.graph("open_ranks", nodes, {"a": a, "b": b}, ["y"], GRADIENT)
    r.node("MatMul", [r.floats(2, 0), r.floats(0, 3)])
    r.node("MatMul", [r.floats(0, 2, 3), r.floats(3, 2)])
    r.node("MatMul", [r.floats(2, 3), r.floats(2, 3)], Check(error="MatMul"))
    r.node("MatMul", [r.floats(), r.floats(2)], Check(error="MatMul"))
    for dtype in ["f2", "f8", "i4", "i8", "u4", "u8"]:
        operands = [r.ints(2, 3, dtype=dtype), r.ints(3, 2, dtype=dtype)]
        r.node("MatMul", operands)
        r.node("Gemm", [*operands, r.ints(2, dtype=dtype)], REFERENCE)
        r.node("Einsum", operands, REFERENCE, equation="ij,jk->ki")

    a, b = r.floats(2, 3), r.floats(3, 4)
    for shape in [(), (4,), (2, 1), (2, 4)]:
        r.node("Gemm", [a, b, r.floats(*shape)], GRADIENT, alpha=0.5, beta=-2.0)
    r.node("Gemm", [a.T, b], GRADIENT, transA=1)
    r.node("Gemm", [a, Const(b.T), Const(r.floats(4))], opset=7, transB=1)
    r.node("Gemm", [a, b, np.float32(np.nan)], beta=0.0)
    r.node("Gemm", [r.ints(2, 3), r.ints(3, 2), r.ints(2)], REFERENCE, alpha=0.5, beta=1.5)
    r.node("Gemm", [a, b, r.floats(1, 2, 4)], Check(error="at most two axes"))

    for equation, shapes in EQUATIONS:
        operands = [r.floats(*shape) for shape in shapes]
        check = Check(gradient=True, answers=[np.einsum(equation, *operands)])
        r.node("Einsum", operands, check, equation=equation)
    r.node("Einsum", [r.floats(2, 3), Const(r.floats(1, 3))], GRADIENT, equation="bi,bi->b")
    r.node("Einsum", [a, b], Check(error="a term for each input"), equation="ij->i")
    r.node("Einsum", [a, b], Check(error="does not fit"), equation="i,jk->i")
    r.node("Einsum", [a, b], Check(error="Einsum"), equation="i.j,jk->i")

    r.node("Det", [r.floats(3, 3) + 3 * np.eye(3, dtype="f4")], GRADIENT)
    r.node("Det", [r.floats(2, 1, 2, 2, dtype="f8")], REFERENCE)
    r.node("Det", [a], Check(error="Det"))
