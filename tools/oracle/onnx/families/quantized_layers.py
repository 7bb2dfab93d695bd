"""ONNX Runtime's ops on quantized tensors, other than products."""

from typing import Any

import numpy as np
from onnx import helper

from families._quantized import codes, fix_seed, scales
from recorder import VALUES, Array, Check, Recorder


def record_type(r: Recorder, dtype: str) -> None:
    def case(op: str, inputs: list[Array], check: Check = VALUES, **attributes: Any) -> None:
        r.node(f"com.microsoft.QLinear{op}", inputs, check, **attributes)

    def parameters(around: float = 0.02) -> list[Array]:
        return [scales(r, around=around), np.asarray(codes(r, dtype) // 8 + middle, dtype)]

    def tensor(*shape: int) -> list[Array]:
        return [codes(r, dtype, *shape), *parameters()]

    middle = 112 if dtype == "u1" else 0
    for op in ("Add", "Mul"):
        case(op, [*tensor(2, 3, 4), *tensor(3, 1), *parameters(0.04)])
        case(op, [*tensor(5), *tensor(), scales(r, around=0.1)])
    case("Sigmoid", [*tensor(3, 7), *parameters(0.01)])
    case("LeakyRelu", [*tensor(3, 7), *parameters()], alpha=0.3)
    case("LeakyRelu", [*tensor(7)[:2], None, scales(r), None])
    case("Where", [r.floats(3, 1) > 0, *tensor(3, 4), *tensor(4), *parameters()])
    case("Concat", [*parameters(), *tensor(2, 3), *tensor(2, 1), *tensor(2, 2)], axis=-1)
    case("Concat", [*parameters(), *tensor(2, 3)], axis=0)
    case("Concat", [*parameters(), *tensor(2), *tensor(2)[:1]], Check(error="missing"), axis=0)

    probabilities = [np.float32(1 / 256), np.array(np.iinfo(dtype).min, dtype)]
    for opset in (11, 13):
        for axis in (1, -1):
            softmax(r, [*tensor(2, 3, 4), *probabilities], {"axis": axis, "opset": opset})

    window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
    for last in (0, 1):
        images = [*tensor(2, 4, 5, 3), *parameters()]
        case("GlobalAveragePool", images, channels_last=last)
        case("AveragePool", images, VALUES, channels_last=last, count_include_pad=last, **window)
    case(
        "AveragePool", [*tensor(1, 2, 7), *parameters()], kernel_shape=[2], strides=[2], ceil_mode=1
    )

    ids, segments = (r.ints(2, 3, high=high, dtype="i4") for high in (5, 2))
    tables = [codes(r, dtype, *shape) for shape in [(5, 8), (4, 8), (2, 8), (8,), (8,)]]
    mask = np.array([[1, 1, 0], [1, 1, 1]], "i4")
    inputs = [ids, segments, *tables, mask, *scales(r, 5), *codes(r, dtype, 5)]
    op, close = "com.microsoft.QEmbedLayerNormalization", Check(tolerance=1e-4)
    r.node(op, inputs, close, outputs=2, epsilon=0.1)
    fewest = [None if i in (1, 4, 7, 10, 15) else value for i, value in enumerate(inputs)]
    r.node(op, fewest, close, outputs=2)


def softmax(r: Recorder, inputs: list[Array], attributes: dict[str, int]) -> None:
    """Its attribute `opset` has the name of an argument of Recorder.node."""
    names = [f"x{i}" for i in range(len(inputs))]
    node = helper.make_node("QLinearSoftmax", names, ["y"], domain="com.microsoft")
    node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
    r.graph("QLinearSoftmax", [node], dict(zip(names, inputs, strict=True)), ["y"])


def record(r: Recorder) -> None:
    fix_seed(r)
    for dtype in ("u1", "i1"):
        record_type(r, dtype)
