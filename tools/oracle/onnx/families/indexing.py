"""Ops that read or write at indices, and those that find indices."""

import numpy as np

from recorder import GRADIENT, REFERENCE, Check, Const, Recorder

OUT_OF_RANGE = Check(error="is not in")


def record_gathers(r: Recorder) -> None:
    x = r.floats(3, 4, 2)
    r.node("Gather", [x, r.ints(2, 3, low=-3, high=3)], GRADIENT)
    r.node("Gather", [x, r.ints(5, low=-4, high=4, dtype="i4")], GRADIENT, axis=-2)
    r.node("Gather", [x, r.ints(0)], axis=1)
    for axis in (0, 1, -1):
        r.node("Gather", [x, Const(-1)], GRADIENT, axis=axis)
    r.node("Gather", [x, 1], axis=1)
    r.node("Gather", [r.ints(3), [[-2]]])
    r.node("Gather", [np.array(["a", "b"]), [1, 1, 0]])
    for index in (3, -4):
        r.node("Gather", [x, [0, index]], OUT_OF_RANGE)
        r.node("Gather", [x, Const(index)], Check(error="out of range"))

    r.node("GatherElements", [x, r.ints(5, 4, 2, low=-3, high=3)], GRADIENT)
    r.node("GatherElements", [x, r.ints(2, 3, 1, low=-4, high=4)], GRADIENT, axis=1)
    r.node("GatherElements", [x, r.ints(3, 4, 3, high=2, dtype="i4")], axis=-1)
    r.node("GatherElements", [r.ints(4), [3, -4]])
    r.node("GatherElements", [x, r.ints(0, 4, 2)])
    r.node("GatherElements", [x, [[[-4]]]], OUT_OF_RANGE)
    r.node("GatherElements", [x, [0]], Check(error="differ in rank"))
    r.node("GatherElements", [x, r.ints(1, 5, 1, high=1)], Check(error="cannot take 5"))

    for depth in (1, 2, 3):
        r.node("GatherND", [x, r.ints(2, 2, depth, low=-2, high=2)], GRADIENT)
    r.node("GatherND", [x, [-1, -4]], opset=11)
    r.node("GatherND", [x, r.ints(3, 2, 1, low=-4, high=4)], GRADIENT, batch_dims=1)
    r.node("GatherND", [x, r.ints(3, 4, 1, low=-2, high=2)], batch_dims=2)
    r.node("GatherND", [x, [[0, -5]]], Check(error="index"))
    r.node("GatherND", [x, [[0]]], Check(error="batch_dims"), batch_dims=2)


def record_scatters(r: Recorder) -> None:
    x = r.floats(3, 4)
    r.node("Scatter", [x, [[1, -3], [2, 1]], r.floats(2, 2)], GRADIENT, opset=9)
    r.node("ScatterElements", [x, np.array([[-1, 0]], "i4"), r.floats(1, 2)], GRADIENT, axis=-1)
    r.node("ScatterElements", [np.array(["a", "b"]), [1], np.array(["c"])])
    r.node("ScatterND", [x, [[-1], [0]], r.floats(2, 4)], GRADIENT)
    r.node("ScatterND", [x, [[[2, -4], [0, 1]]], r.floats(1, 2)], GRADIENT)
    r.node("ScatterND", [x, r.ints(0, 1), r.floats(0, 4)])
    for reduction in ("add", "mul", "max", "min"):
        check = Check(gradient=reduction in ("add", "mul"))
        indices = [[1, -3, 0], [2, 2, 2]]
        r.node("ScatterElements", [x, indices, r.floats(2, 3)], check, axis=1, reduction=reduction)
        r.node("ScatterND", [x, [[1], [-2], [0]], r.floats(3, 4)], check, reduction=reduction)
        r.node("ScatterND", [r.ints(3), [[1], [1]], r.ints(2)], reduction=reduction)
        r.node("ScatterND", [x, [[-4]], r.floats(1, 4)], Check(error="index"), reduction=reduction)
    flags = [np.array([False, True, False]), [0, 0, 1], np.array([True, False, False])]
    for reduction in ("add", "mul"):
        r.node("ScatterElements", flags, reduction=reduction)
    r.node("ScatterElements", [x, [[3]], r.floats(1, 1)], Check(error="index"))
    r.node("ScatterND", [x, [[0]], r.floats(1, 4)], Check(error="is unknown"), reduction="mean")

    cache, update = r.floats(2, 2, 4, 3), r.floats(2, 2, 2, 3)
    r.node("TensorScatter", [cache, update], REFERENCE, opset=24)
    r.node("TensorScatter", [cache, update, [2, 1]], Check(gradient=True, reference=True), opset=24)
    r.node("TensorScatter", [cache, update, [3, 6]], REFERENCE, opset=24, mode="circular")
    r.node("TensorScatter", [r.ints(2, 3), r.ints(2, 1), [2, 0]], REFERENCE, opset=24, axis=1)
    r.node("TensorScatter", [cache, update, [3, 0]], Check(error="index"), opset=24)


def record_searches(r: Recorder) -> None:
    for dtype in ("?", "f4", "i8", "u1"):
        r.node("NonZero", [r.ints(2, 3, 2, high=2, dtype=dtype)])
    r.node("NonZero", [np.zeros(3, "f4")])
    r.node("NonZero", [np.float32(2)])

    x = r.floats(3, 4)
    r.node("Compress", [x, [False, True, True]], GRADIENT, axis=0)
    r.node("Compress", [x, [True, False]], axis=-1)
    r.node("Compress", [x, [False, True, False, False, True]], GRADIENT)
    r.node("Compress", [x, [False] * 3], axis=0)

    for is_sorted in (0, 1):
        r.node("Unique", [r.ints(3, 3, low=-2, high=3, dtype="f4")], outputs=4, sorted=is_sorted)
        r.node("Unique", [r.ints(7, 2, high=2, dtype="i1")], outputs=4, sorted=is_sorted, axis=0)
        r.node("Unique", [r.ints(2, 6, 1, high=2)], outputs=4, sorted=is_sorted, axis=-2)
        r.node("Unique", [np.array(["b", "ab", "b", ""])], outputs=4, sorted=is_sorted)
    r.node("Unique", [r.floats(0)], outputs=4)

    spread = r.rng.permutation(24).reshape(2, 4, 3).astype("f4")
    r.node("TopK", [spread], GRADIENT, outputs=2, opset=9, k=2)
    for largest in (0, 1):
        r.node("TopK", [spread, [3]], GRADIENT, outputs=2, axis=1, largest=largest)
        r.node("TopK", [r.ints(2, 6, high=3), [4]], outputs=2, largest=largest)
    r.node("TopK", [np.array([0, -(2**63), 2**63 - 1]), [2]], outputs=2, largest=0)
    r.node("TopK", [np.array([3, 0, 255, 0], "u1"), [3]], REFERENCE, outputs=2, largest=0)
    r.node("TopK", [np.array([1, 2**63 + 1, 2**63], "u8"), [2]], REFERENCE, outputs=2)
    r.node("TopK", [spread, [1]], outputs=2, axis=-3, sorted=0)
    r.node("TopK", [spread, [0]], outputs=2)
    r.node("TopK", [spread, [4]], Check(error="cannot take 4 of 3"), outputs=2)


def record(r: Recorder) -> None:
    record_gathers(r)
    record_scatters(r)
    record_searches(r)
