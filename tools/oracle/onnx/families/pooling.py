"""Pools, and MaxUnpool."""

from typing import Any

import numpy as np

from recorder import GRADIENT, REFERENCE, VALUES, Array, Check, Recorder

WINDOWS: list[tuple[list[int], dict[str, Any]]] = [
    ([7], {"kernel_shape": [3], "strides": [2], "pads": [2, 1]}),
    ([7], {"kernel_shape": [2], "strides": [2], "dilations": [3], "pads": [1, 1]}),
    ([4, 5], {"kernel_shape": [2, 2], "strides": [2, 2]}),
    ([3, 4], {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}),
    ([5, 4], {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}),
    ([5, 3], {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1}),
    ([6, 5], {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 1, 1, 1], "ceil_mode": 1}),
    ([6, 4], {"kernel_shape": [2, 2], "strides": [2, 1], "dilations": [2, 2], "ceil_mode": 1}),
    ([6, 3], {"kernel_shape": [3, 2], "strides": [2, 1], "auto_pad": "SAME_UPPER"}),
    ([6, 3], {"kernel_shape": [3, 2], "strides": [2, 1], "auto_pad": "SAME_LOWER"}),
    ([3, 2, 3], {"kernel_shape": [2, 2, 2], "strides": [2, 1, 1], "pads": [1, 0, 0, 0, 1, 1]}),
    ([3, 2, 3], {"kernel_shape": [2, 1, 2], "strides": [2, 2, 1], "auto_pad": "SAME_UPPER"}),
]


def distinct(r: Recorder, *shape: int) -> Array:
    """Numbers far enough apart, and from 0, that a small step changes no maximum."""
    count = int(np.prod(shape))
    return ((r.rng.permutation(count) - count // 2 + 0.5) / 16).astype("f4").reshape(shape)


def record(r: Recorder) -> None:
    for sizes, window in WINDOWS:
        x = distinct(r, 1, 2, *sizes)
        r.node("MaxPool", [x], GRADIENT, outputs=2, **window)
        r.node("AveragePool", [x], GRADIENT, **window)
        # From opset 19, ONNX Runtime miscounts padding that is larger at the end.
        opset = 19 if {"ceil_mode", "dilations"} & set(window) else 17
        r.node("AveragePool", [x], GRADIENT, opset=opset, count_include_pad=1, **window)
        r.node("LpPool", [x], **window)

    # Ties go to the first, and never to the padding.
    window = {"kernel_shape": [2, 3], "pads": [1, 1, 1, 1]}
    for order in [0, 1]:
        ties = r.ints(2, 2, 3, 4, high=2, dtype="f4")
        r.node("MaxPool", [ties], outputs=2, storage_order=order, **window)
    volume = distinct(r, 1, 1, 2, 3, 4)
    r.node("MaxPool", [volume], outputs=2, storage_order=1, kernel_shape=[2, 2, 2])
    for dtype, low in [("i1", -127), ("u1", 1), ("f2", -9), ("f8", -9)]:
        x = r.ints(1, 2, 3, 4, low=low, high=low + 100, dtype=dtype)
        r.node("MaxPool", [x], **window)
        r.node("MaxPool", [x], outputs=2, kernel_shape=[2, 2], dilations=[1, 2])
    r.node("MaxPool", [r.floats(1, 1, 4)], opset=7, kernel_shape=[2], auto_pad="VALID")
    r.node("MaxPool", [r.floats(0, 2, 4, 4)], kernel_shape=[2, 2])
    r.node("AveragePool", [r.floats(1, 1, 2, 3, 2, 3)], REFERENCE, kernel_shape=[2, 2, 1, 2])
    r.node("AveragePool", [r.floats(1, 2, 4, dtype="f2")], kernel_shape=[2])
    for p in [1, 2, 3]:
        r.node("LpPool", [distinct(r, 1, 2, 3, 3)], GRADIENT, kernel_shape=[2, 2], p=p)
        r.node("GlobalLpPool", [distinct(r, 2, 2, 3, 2)], GRADIENT, p=p, opset=17)
    for shape in [(2, 3, 4), (2, 3, 2, 3), (1, 2, 2, 2, 2)]:
        r.node("GlobalAveragePool", [r.floats(*shape)], GRADIENT)
        r.node("GlobalMaxPool", [distinct(r, *shape)], GRADIENT)

    x = r.floats(1, 1, 4)
    r.node("MaxPool", [x], Check(error="'kernel_shape' is missing"))
    r.node("MaxPool", [x], Check(error="'kernel_shape' must have 1"), kernel_shape=[0])
    r.node("MaxPool", [x], Check(error="smaller than the window"), kernel_shape=[2], pads=[2, 0])
    r.node("AveragePool", [x[0]], Check(error="rank 3 or more"), kernel_shape=[2])
    r.node("LpPool", [x], Check(error="'p' must be positive"), kernel_shape=[2], p=0)

    def unpool(places: list[int], check: Check, *shape: Array, **more: Any) -> None:
        inputs = [r.floats(1, 2, 1, 2), np.reshape(places, (1, 2, 1, 2)), *shape]
        r.node("MaxUnpool", inputs, check, kernel_shape=[2, 2], strides=[2, 2], **more)

    unpool([1, 6, 12, 11], GRADIENT)
    unpool([1, 2, 3, 5], VALUES, pads=[1, 0, 0, 1])
    unpool([1, 6, 12, 11], VALUES, [1, 2, 2, 4])
    unpool([1, 6, 12, 11], Check(error="`output_shape` other than"), [1, 2, 3, 5])
    unpool([1, 6, 12, 16], Check(error="16"))
