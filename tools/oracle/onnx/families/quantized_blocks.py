"""Weights of a few bits, with a scale for each block."""

from typing import Any

import numpy as np

from families._quantized import codes, narrow, scales
from recorder import Array, Check, Const, Recorder

CLOSE = Check(tolerance=1e-4)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def record_matmul(r: Recorder) -> None:
    op, n = "com.microsoft.MatMulNBits", 3

    def case(k: int, bits: int, rest: list[Array], check: Check = CLOSE) -> None:
        blocks = ceil_div(k, 16)
        weights = Const(codes(r, "u1", n, blocks, 2 * bits))
        inputs = [r.floats(2, 2, k), weights, scales(r, n, blocks), *rest]
        r.node(op, inputs, check, K=k, N=n, bits=bits, block_size=16)

    for bits in (2, 4, 8):
        case(32, bits, [])
        case(41, bits, [codes(r, "u1", n, ceil_div(3 * bits, 8)), None, r.floats(n)])
    case(48, 4, [codes(r, "u1", n * 2)])
    case(41, 4, [r.floats(n, 3, low=0, high=15)], Check(tolerance=1e-4, gradient=True))
    case(32, 4, [None, None, r.floats(n)], Check(tolerance=1e-4, gradient=True))
    case(48, 4, [r.floats(n, 3, low=0, high=15), r.ints(48, high=3, dtype="i4")])
    case(41, 4, [None, r.ints(48, high=3, dtype="i4")])
    case(41, 4, [None, r.ints(41, high=3, dtype="i4")])
    case(32, 4, [None, np.full(32, 2, "i4")], Check(error="2"))

    # ONNX Runtime disregards packed zero points when there are groups.
    fields, zeros, groups = r.ints(n, 32, high=16), r.ints(n, 2, high=16), r.ints(32, high=2)
    packed = [(x[:, ::2] + 16 * x[:, 1::2]).astype("u1") for x in (fields, zeros)]
    for dtype in ("f4", "f2"):
        a, scale = r.floats(2, 32, dtype=dtype), scales(r, n, 2, dtype=dtype)
        y = a @ ((fields - zeros[:, groups]) * scale[:, groups]).T
        inputs = [a, packed[0].reshape(n, 2, 8), scale, packed[1], groups.astype("i4")]
        r.node(op, inputs, Check(answers=[y.astype(dtype)]), K=32, N=n, block_size=16)

    inputs = [r.floats(16), Const(codes(r, "u1", n, 1, 8)), Const(scales(r, n))]
    sizes: dict[str, Any] = {"K": 16, "N": n, "block_size": 16}
    r.node(op, inputs, CLOSE, accuracy_level=1, **sizes)
    r.node(op, [r.floats(0, 16), *inputs[1:]], CLOSE, **sizes)
    r.node(op, inputs, Check(error="a width of 3 bits"), bits=3, **sizes)
    r.node(op, inputs, Check(error="'block_size' cannot be 0"), **sizes | {"block_size": 0})
    r.node(op, inputs, Check(error="'K' cannot be"), **sizes | {"K": 2**62})
    r.node(op, inputs, Check(error="Reshape"), **sizes | {"N": 2**31 - 1})


def record_gather(r: Recorder) -> None:
    op, indices = "com.microsoft.GatherBlockQuantized", np.array([[2, 0], [-1, 1]])
    for name, low in [("INT4", -8), ("UINT4", 0)]:
        data, zeros = (narrow(name, r.ints(3, n, low=low, high=low + 16)) for n in (21, 2))
        r.node(op, [data, indices, scales(r, 3, 2)], block_size=16)
        r.node(op, [data, indices.astype("i4"), scales(r, 3, 2, dtype="f2"), zeros], block_size=16)
        along = np.array([0, 15, 16, -1])
        r.node(op, [data, along, scales(r, 3, 2), zeros], block_size=16, gather_axis=1)
    data = narrow("INT4", r.ints(18, 3, 2, low=-8, high=8))
    r.node(op, [data, indices, scales(r, 2, 3, 2)], block_size=16, gather_axis=-2, quantize_axis=0)
    r.node(op, [data, np.int64(1), scales(r, 18, 1, 2)], Check(gradient=True))
    for bits in (4, 8):
        inputs = [codes(r, "u1", 3, 8 * bits), indices, scales(r, 3, 4)]
        r.node(op, inputs, bits=bits, block_size=16)
        r.node(op, [*inputs, codes(r, "u1", 3, bits // 2)], bits=bits, block_size=16)
    r.node(op, inputs, Check(error="along the last axis"), quantize_axis=0)
    r.node(op, [data, np.int64(18), scales(r, 18, 1, 2)], Check(error="18"))


def record(r: Recorder) -> None:
    record_matmul(r)
    record_gather(r)
