"""Matmuls and convolutions of 8-bit values.

On some CPUs ONNX Runtime saturates pairs of products of uint8 and int8, so the cases that mix them
keep the weights to 7 bits, or take their answers from elsewhere.
"""

from typing import Any

import numpy as np
from onnx import helper

from families._quantized import codes, narrow, scales
from recorder import REFERENCE, Array, Check, Const, Recorder


def large(r: Recorder, *shape: int) -> Array:
    """Values whose products soon add up to more than a float holds exactly."""
    return r.ints(*shape, low=236, high=256, dtype="u1")


def record_matmul_integer(r: Recorder) -> None:
    op = "MatMulInteger"
    for left in ["u1", "i1"]:
        for right in ["u1", "i1"]:
            a, b = codes(r, left, 2, 3, 9), codes(r, right, 9, 4)
            r.node(op, [a, b, codes(r, left), codes(r, right, 4)], REFERENCE)
    a, b = codes(r, "u1", 3, 5), codes(r, "u1", 5, 3)
    r.node(op, [a, b])
    r.node(op, [a, b, None, codes(r, "u1", 1)])
    r.node(op, [a[0], b, codes(r, "u1", 1)])
    r.node(op, [a, b[:, 0], codes(r, "u1"), codes(r, "u1")], REFERENCE)
    r.node(op, [a[:0], b])
    r.node(op, [a[:, :0], b[:0]], REFERENCE)
    rows = codes(r, "u1", 3)
    r.node(op, [a, b, rows], Check(answers=[(a.astype("i4") - rows[:, None]) @ b]))
    batched = [codes(r, "u1", *shape) for shape in [(2, 3, 5), (2, 5, 4), (2, 3, 1), (2, 1, 4)]]
    r.node(op, batched, REFERENCE)
    # The most that one float holds, one more, and far more.
    for depth in (258, 259, 1001):
        r.node(op, [np.full((1, depth), 255, "u1"), np.full((depth, 1), 255, "u1")], REFERENCE)
    r.node(op, [large(r, 2, 1100), Const(large(r, 1100, 3))], REFERENCE)
    r.node(op, [large(r, 1, 1500), Const(-(large(r, 1500, 2) // 2).astype("i1"))], REFERENCE)
    r.node(op, [a, b, codes(r, "u1", 3, 5)], Check(error="[?,1]"))
    r.node(op, [large(r, 1, 301), large(r, 300, 1)], Check(error="301"))


def record_scaled_matmuls(r: Recorder) -> None:
    op = "QLinearMatMul"
    for dtype in ["u1", "i1"]:
        a = [codes(r, dtype, 2, 3, 9), scales(r), codes(r, dtype)]
        y = [scales(r, around=0.2), codes(r, dtype)]
        r.node(op, [*a, codes(r, dtype, 2, 9, 4), scales(r, 1), codes(r, dtype, 1), *y], opset=10)
        r.node(op, [*a, codes(r, dtype, 9, 4), scales(r, 4), codes(r, dtype, 4), *y])
    # Sums of 1, 3, 5 and 7, which are halved.
    one, zero, odd = np.float16(1), np.uint8(0), np.array([[1, 3, 5, 7]], "u1")
    halved = Check(answers=[np.array([[1, 3, 3, 5]], "u1")])
    r.node(op, [odd[:, :1], one, zero, odd, one, zero, 2 * one, zero + 1], halved)
    eights = [narrow("FLOAT8E4M3FN", x) for x in ([[1.5, 20]], [[0.5], [3]], 0)]
    rounded = Check(answers=[np.array([[60]], "f4")])
    r.node(op, [eights[0], one, eights[2], eights[1], one, eights[2], one, eights[2]], rounded)

    a, b = codes(r, "u1", 2, 3, 9), codes(r, "i1", 9, 4) // 2
    op, loose = "com.microsoft.MatMulIntegerToFloat", Check(tolerance=1e-4)
    r.node(op, [a, b, scales(r, 1), scales(r, 1)], loose)
    r.node(op, [a, b, scales(r, 1), scales(r, 4), codes(r, "u1", 1), b[0], r.floats(4)], loose)
    op = "com.microsoft.DynamicQuantizeMatMul"
    r.node(op, [r.floats(2, 3, 9), b, scales(r, 1)], loose)
    r.node(op, [r.floats(3, 9, low=0), b, scales(r, 4), b[0], r.floats(4)], loose)

    nodes = [
        helper.make_node("DynamicQuantizeLinear", ["x"], ["q", "scale", "zero"]),
        helper.make_node("MatMulInteger", ["q", "w", "zero"], ["sums"]),
        helper.make_node("Cast", ["sums"], ["floats"], to=1),
        helper.make_node("Mul", ["floats", "scale"], ["y"]),
    ]
    inputs = {"x": r.floats(2, 600), "w": Const(codes(r, "i1", 600, 3) // 2)}
    r.graph("dynamic", nodes, inputs, ["q", "sums", "y"])

    op, bias = "com.microsoft.QGemm", r.ints(4, low=-9999, high=9999, dtype="i4")
    left, right = [scales(r), codes(r, "u1")], [scales(r, 4), b[0]]
    y = [scales(r, around=0.1), codes(r, "u1")]
    r.node(op, [a[0], *left, b, scales(r), b[0, 0]], loose)
    r.node(op, [a[0], *left, b.T, *right, bias], loose, transB=1, alpha=0.5)
    r.node(op, [a[0].T, *left, b, *right, bias, *y], transA=1)
    r.node(op, [a, *left, b, *right], Check(error="must be a matrix"))


def record_convolutions(r: Recorder) -> None:
    geometries: list[tuple[tuple[int, ...], tuple[int, ...], dict[str, Any]]] = [
        ((2, 2, 5, 4), (3, 2, 3, 3), {"pads": [1, 0, 2, 1]}),
        ((1, 2, 4, 4), (3, 2, 3, 3), {"auto_pad": "SAME_UPPER"}),
        ((1, 2, 6, 5), (2, 2, 2, 3), {"auto_pad": "SAME_LOWER", "strides": [2, 1]}),
        ((1, 4, 6, 6), (4, 1, 3, 3), {"group": 4, "dilations": [2, 1], "kernel_shape": [3, 3]}),
        ((1, 4, 7), (6, 2, 3), {"group": 2, "pads": [1, 1]}),
        ((1, 2, 3, 3, 3), (2, 2, 2, 2, 2), {"pads": [1, 0, 0, 0, 1, 0]}),
    ]
    for x_shape, w_shape, attributes in geometries:
        x, w, out = codes(r, "u1", *x_shape), codes(r, "u1", *w_shape), w_shape[0]
        r.node("ConvInteger", [x, w, codes(r, "u1"), codes(r, "u1")], **attributes)
        weights = [codes(r, "i1", *w_shape) // 2, scales(r, out), np.zeros(out, "i1")]
        y = [scales(r, around=0.1), codes(r, "u1"), r.ints(out, high=9999, dtype="i4")]
        r.node("QLinearConv", [x, scales(r), codes(r, "u1"), *weights, *y], **attributes)

    op = "ConvInteger"
    x, w, zeros = codes(r, "i1", 1, 3, 2, 2), codes(r, "i1", 2, 3, 1, 1), codes(r, "i1", 2)
    sums = np.einsum("nchw,mc->nmhw", x, w[:, :, 0, 0].astype("i4") - zeros[:, None])
    r.node(op, [x, w, None, zeros], Check(answers=[sums]))
    # Sums beyond 2^24: in parts, in groups, and of a size that suits Winograd's method.
    r.node(op, [large(r, 1, 600, 1, 2), Const(large(r, 2, 600, 1, 1))])
    r.node(op, [large(r, 1, 100, 4, 3), Const(large(r, 2, 100, 3, 3))], pads=[0, 1, 0, 0])
    r.node(op, [large(r, 1, 80, 3, 4), Const(large(r, 2, 40, 3, 3))], group=2)
    r.node(op, [large(r, 1, 28, 16, 16), Const(large(r, 28, 28, 3, 3))], pads=[1, 1, 1, 1])
    r.node(op, [large(r, 1, 6, 1, 1), large(r, 2, 3, 1, 1)], Check(error="[?,3,?,?]"))

    tail = [scales(r), codes(r, "i1"), w, scales(r), np.int8(0), scales(r, around=0.1), zeros[0]]
    r.node("QLinearConv", [x, *tail])
    r.node("com.microsoft.QLinearConv", [x.transpose(0, 2, 3, 1), *tail], channels_last=1)
    r.node("QLinearConv", [x, *tail, r.floats(2)], Check(error="the bias must be int32"))


def record(r: Recorder) -> None:
    record_matmul_integer(r)
    record_scaled_matmuls(r)
    record_convolutions(r)
