"""Ops that tell or change a shape, and those that repeat or reorder elements."""

import numpy as np
from onnx import helper

from recorder import GRADIENT, Check, Const, Recorder


def record_shapes(r: Recorder) -> None:
    x = r.floats(2, 3, 4)
    r.node("Shape", [x], opset=7)
    r.node("Shape", [r.floats()])
    for start, end in [(1, 2), (-2, 10), (-10, -1), (2, 1)]:
        r.node("Shape", [x], start=start, end=end)
    r.node("Shape", [x], start=-1)
    for value in (x, r.floats(), r.floats(0, 2)):
        r.node("Size", [value])

    for shape in ([4, 6], [0, -1], [2, 0, 2, 2], [-1], [0, 0, 0], [0, -1, 1, 2]):
        r.node("Reshape", [x, np.array(shape)], GRADIENT)
    r.node("Reshape", [x, Const(np.array([0, 2, -1]))], GRADIENT)
    r.node("Reshape", [r.floats(1, 1), np.zeros(0, "i8")])
    r.node("Reshape", [r.floats(0, 3), np.array([3, 0])], allowzero=1)
    r.node("Reshape", [r.floats(0, 4), np.array([0, 2, 2])])
    r.node("Reshape", [np.array(["a", "b"]), np.array([2, 1])])
    r.node("Reshape", [x, np.array([5, -1])], Check(error="cannot reshape"))
    r.node("Reshape", [x, Const(np.array([-1, -1]))], Check(error="only one size"))
    r.node("Reshape", [x, Const(np.array([2, 3, 4, 0]))], Check(error="axis"))

    for axis in range(-3, 4):
        r.node("Flatten", [x], GRADIENT, axis=axis)
    r.node("Flatten", [r.floats(2, 3)])
    r.node("Flatten", [r.floats(2, 0, 3)])
    r.node("Flatten", [r.floats(0, 2, 0)], axis=2)
    r.node("Flatten", [r.floats()], axis=0)
    r.node("Flatten", [x], Check(error="axis"), axis=4)

    thin = r.floats(1, 3, 1, 2)
    r.node("Squeeze", [thin], GRADIENT)
    r.node("Squeeze", [thin], opset=11, axes=[-2])
    r.node("Squeeze", [r.ints(1), np.array([0])])
    r.node("Squeeze", [thin, np.zeros(0, "i8")])
    for axes in ([0], [-2, 0]):
        r.node("Squeeze", [thin, np.array(axes)], GRADIENT)
    r.node("Squeeze", [thin, Const(np.array([1]))], Check(error="size is not 1"))
    r.node("Squeeze", [thin, np.array([1])], Check(error="cannot reshape"))

    r.node("Unsqueeze", [x], opset=11, axes=[-1, 0])
    r.node("Unsqueeze", [r.ints(), np.array([0, 1])])
    for axes in ([1], [-1], [4, 0, 2], [-2, 1]):
        r.node("Unsqueeze", [x, np.array(axes)], GRADIENT)
    r.node("Unsqueeze", [x, Const(np.array([1, -4]))], Check(error="given twice"))
    r.node("Unsqueeze", [x, np.array([1, -4])], Check(error="shape"))

    # How PyTorch splits the last axis into heads. Transposing needs the rank.
    nodes = [
        helper.make_node("Shape", ["x"], ["shape"]),
        helper.make_node("Gather", ["shape", "second"], ["length"]),
        helper.make_node("Unsqueeze", ["length", "zero"], ["lengths"]),
        helper.make_node("Concat", ["zero", "lengths", "rest"], ["sizes"], axis=0),
        helper.make_node("Reshape", ["x", "sizes"], ["heads"]),
        helper.make_node("Flatten", ["heads"], ["y"], axis=-1),
    ]
    constants = {"second": Const(1), "zero": Const([0]), "rest": Const([-1, 2])}
    r.graph("heads", nodes, {"x": x, **constants}, ["heads", "y"], GRADIENT)


def record_layouts(r: Recorder) -> None:
    x = r.floats(2, 3, 4)
    r.node("Transpose", [x], GRADIENT)
    r.node("Transpose", [x], GRADIENT, perm=[1, 2, 0])
    r.node("Transpose", [r.floats()])
    r.node("Transpose", [np.array([["a", "b"], ["c", "d"]])])
    r.node("Transpose", [x], Check(error="given twice"), perm=[0, 1, 1])

    for shape in ([2, 1, 4], [1], [3, 1], [0], []):
        r.node("Expand", [r.floats(3, 1), np.array(shape, "i8")], Check(gradient=0 not in shape))
    r.node("Expand", [np.array(True), np.array([2, 2])])
    r.node("Expand", [np.array(["a"]), np.array([2, 2])])
    r.node("Expand", [x, Const([3])], Check(error="broadcast"))
    r.node("Expand", [r.floats(1), np.array([-1])], Check(error="negative"))

    for repeats in ([2, 3], [1, 1], [0, 2]):
        r.node("Tile", [r.floats(2, 2), np.array(repeats)], Check(gradient=0 not in repeats))
    r.node("Tile", [r.floats(2, 2), np.array([2])], Check(error="shape"))

    r.node("ReverseSequence", [x, np.array([2, 1, 2])], GRADIENT)
    r.node("ReverseSequence", [x, np.array([3, 2])], batch_axis=0, time_axis=1)
    r.node("ReverseSequence", [x, np.array([2, 1, 3])], Check(error="3"))

    r.node("DepthToSpace", [r.floats(2, 8, 1, 3)], GRADIENT, opset=7, blocksize=2)
    r.node("DepthToSpace", [r.floats(1, 18, 2, 1)], GRADIENT, blocksize=3, mode="CRD")
    r.node("DepthToSpace", [r.floats(1, 6, 1, 1)], Check(error="multiple of 4"), blocksize=2)
    r.node("SpaceToDepth", [r.floats(2, 2, 2, 6)], GRADIENT, blocksize=2)
    r.node("SpaceToDepth", [r.floats(1, 2, 1, 2)], blocksize=1)
    r.node("SpaceToDepth", [r.floats(1, 1, 2, 2)], Check(error="block size"), blocksize=0)


def record(r: Recorder) -> None:
    record_shapes(r)
    record_layouts(r)
