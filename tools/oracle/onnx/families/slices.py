"""Ops that join, cut and pad."""

import numpy as np

from recorder import GRADIENT, REFERENCE, Check, Const, Recorder

MAX = 2**63 - 1
MIN = -(2**63)


def record_joining(r: Recorder) -> None:
    r.node("Concat", [r.floats(2, 1), r.floats(2, 3), r.floats(2, 0)], GRADIENT, axis=-1)
    r.node("Concat", [r.ints(1, 2), r.ints(2, 2)], axis=0)
    r.node("Concat", [r.floats(2)], axis=0)
    r.node("Concat", [r.floats(0), r.floats(0)], axis=0)
    r.node("Concat", [np.array(["a"]), np.array(["b", ""])], axis=0)
    row = r.floats(1, 2)
    r.node("Concat", [Const(r.floats(0)), row], Check(answers=[row]), axis=1)
    r.node("Concat", [r.floats(2, 1), r.floats(3, 1)], Check(error="shape"), axis=1)
    r.node("Concat", [r.floats(2)], Check(error="axis"), axis=1)

    x = r.floats(2, 7)
    r.node("Split", [x], GRADIENT, outputs=2, opset=11)
    r.node("Split", [x], outputs=2, opset=11, axis=-1, split=[3, 4])
    r.node("Split", [x, np.array([5, 0, 2])], GRADIENT, outputs=3, axis=1)
    r.node("Split", [x, np.array([2])], outputs=1)
    for count in (1, 3, 4, 7):
        r.node("Split", [x], GRADIENT, outputs=count, axis=-1, num_outputs=count)
    r.node("Split", [r.floats(0)], outputs=2, opset=13)
    r.node("Split", [x], Check(error="equal parts"), outputs=2, opset=13, axis=1)
    r.node("Split", [x], Check(error="add up"), outputs=6, axis=1, num_outputs=6)
    r.node("Split", [x], Check(error="num_outputs"), outputs=2, num_outputs=3)
    r.node("Split", [x, np.array([1, 2])], Check(error="add up"), outputs=2)
    r.node("Split", [x, Const(np.array([-1, 1]))], Check(error="negative"), outputs=2)


def record_slices(r: Recorder) -> None:
    x = r.floats(2, 3, 5)
    r.node("Slice", [x], GRADIENT, opset=9, starts=[1, -2], ends=[MAX, 100])
    r.node("Slice", [x], opset=9, starts=[1], ends=[-1], axes=[2])
    for lists in [
        ([1, 0], [2, -1]),
        ([0], [MAX], [1]),
        ([1, MIN], [4, 1], [-1, 0]),
        ([3], [1], [2]),
        ([0, 1], [MAX, 5], [0, 2], [1, 2]),
        ([-1], [MIN], [2], [-1]),
        ([MAX, 1], [-MAX, 3], [2, 1], [-2, 1]),
        ([-9], [-9], [1], [-1]),
        ([3], [MAX], [2], [-1]),
        ([1], [MAX], [2], [MAX]),
    ]:
        given = [np.array(each) for each in lists]
        r.node("Slice", [x, *given])
        r.node("Slice", [x, *given[:2], *map(Const, given[2:])])
    r.node("Slice", [x, *np.array([[4, 0], [0, 2], [2, 1], [-2, 1]], "i4")], GRADIENT)
    r.node("Slice", [x, [1], [MIN], None, [-1]], GRADIENT)
    r.node("Slice", [np.array(["a", "b", "c"]), [1], [9]])
    r.node("Slice", [r.floats(0, 2), [-1], [MIN], [0], [-1]], REFERENCE)
    r.node("Slice", [x, [0], [1], [0], [0]], Check(error="must not be 0"))
    r.node("Slice", [x, [0], [1], [3]], Check(error="3"))
    r.node("Slice", [x, [0, 0], [1, 1], Const([1, -2])], Check(error="given twice"))
    r.node("Slice", [x, [0, 0], [1]], Check(error="differ in length"))


def record_pads(r: Recorder) -> None:
    x = r.floats(3, 4)
    r.node("Pad", [x], GRADIENT, opset=7, pads=[0, 1, 2, 0])
    r.node("Pad", [x], opset=7, pads=[1, 0, 0, 1], value=1.5)
    r.node("Pad", [x], opset=7, pads=[1, 0, 0, 1], mode="edge")
    r.node("Pad", [x, [1, 0, 0, 2], r.floats()], GRADIENT)
    r.node("Pad", [x, [1, 0, 0, 2], np.zeros(1, "f4")])
    r.node("Pad", [r.ints(2, dtype="u1"), [1, 2], np.uint8(7)])
    r.node("Pad", [r.floats(0, 2), [1, 0, 1, 0]])
    for mode in ("constant", "edge", "reflect", "wrap"):
        r.node("Pad", [x, [2, 1, 0, 3]], GRADIENT, mode=mode)
        r.node("Pad", [x, [0, 0, 0, 0]], mode=mode)
        r.node("Pad", [x, [-1, 1, 0, -1]], GRADIENT, mode=mode)
        r.node("Pad", [x, [1, 2], None, [-1]], mode=mode)
    r.node("Pad", [x, [4, 0, 7, 0]], REFERENCE, mode="wrap")
    r.node("Pad", [x, [0, 0, -3, 0]])
    r.node("Pad", [x, [-2, 0, -2, 0]], Check(error="negative"))
    r.node("Pad", [x, [3, 0, 0, 0]], Check(error="mirrored"), mode="reflect")
    r.node("Pad", [x, Const([1, 1])], Check(error="2 pads for 2 axes"))
    r.node("Pad", [x, Const([MAX, 0, MAX, 0])], Check(error="out of range"))
    r.node("Pad", [x, [0, 0, 0, 0]], Check(error="is unknown"), mode="other")

    r.node("CenterCropPad", [x, [2, 7]], GRADIENT)
    r.node("CenterCropPad", [x, np.array([1], "i4")], REFERENCE, axes=[-1])
    r.node("CenterCropPad", [x, [4, 6]], axes=[1, 0])


def record(r: Recorder) -> None:
    record_joining(r)
    record_slices(r)
    record_pads(r)
