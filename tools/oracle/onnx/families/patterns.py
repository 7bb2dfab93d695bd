"""Ops that fill a tensor by a rule, or choose its elements by one."""

import numpy as np
from onnx import TensorProto

from recorder import GRADIENT, REFERENCE, Check, Recorder, tensor_of


def record(r: Recorder) -> None:
    for shape in ([2, 3], [0, 2], []):
        r.node("ConstantOfShape", [np.array(shape, "i8")])
    for dtype in ("i8", "f2", "?", "u1"):
        r.node("ConstantOfShape", [[2]], value=tensor_of("", np.array([3], dtype)))
    r.node("ConstantOfShape", [[-1]], Check(error="negative"))
    r.node("ConstantOfShape", [[1]], Check(error="one element"), value=tensor_of("", r.floats(2)))

    for dtype in ("i2", "i4", "i8", "f4", "f8"):
        r.node("Range", list(np.array([1, 8, 3], dtype)))
    for bounds in ([5, -2, -2], [5, 2, 1], [2, 5, -1], [3, 3, 1]):
        r.node("Range", list(np.array(bounds)))
    r.node("Range", list(np.array([0.5, 1.6, 0.25], "f4")))
    r.node("Range", list(np.array([0, 1, 0])), Check(error="steps of 0"))

    r.node("EyeLike", [r.floats(3, 4)])
    r.node("EyeLike", [r.ints(3, 2)], k=-1, dtype=TensorProto.DOUBLE)
    r.node("EyeLike", [r.ints(2, 3, dtype="i4")], k=5)
    r.node("EyeLike", [r.floats(3)], Check(error="matrix"))

    r.node("Trilu", [r.floats(2, 3, 4)], GRADIENT)
    for upper in (0, 1):
        for k in (-1, 2, 2**40):
            r.node("Trilu", [r.ints(3, 4), np.int64(k)], upper=upper)
    r.node("Trilu", [r.ints(3, 3, high=2, dtype="?")], upper=0)
    r.node("Trilu", [r.floats(0, 3)])

    indices = np.array([[0, -1], [3, -4], [2, 1]])
    for axis in (-1, 0, 1, -2):
        r.node("OneHot", [indices, np.int64(3), r.floats(2)], axis=axis)
    r.node("OneHot", [np.array([1.0, 2.0], "f4"), np.array([4], "f4"), r.floats(2)], opset=9)
    r.node("OneHot", [[1], np.int64(2), np.array(["off", "on"])])
    r.node("OneHot", [indices, np.int64(-1), r.floats(2)], Check(error="-1"))

    condition = np.array([[True], [False]])
    r.node("Where", [condition, r.floats(3), r.floats(2, 1)], GRADIENT)
    for dtype in ("f2", "f8", "i8", "u1"):
        r.node("Where", [condition, r.ints(2, 2, dtype=dtype), r.ints(dtype=dtype)])
    r.node("Where", [condition, np.array([False, True]), np.array(True)], REFERENCE)
    r.node("Where", [condition, np.array(["a", "b"]), np.array("c")])
