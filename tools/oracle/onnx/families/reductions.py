"""Reductions and scans."""

import numpy as np
from onnx import helper

from recorder import GRADIENT, REFERENCE, Check, Const, Recorder

KINDS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]
NO_AXES = np.zeros(0, "i8")


def reductions(r: Recorder) -> None:
    for kind in KINDS:
        op = "Reduce" + kind
        x = (r.rng.permutation(12).reshape(2, 3, 2) / 8 + 0.5).astype("f4")
        r.node(op, [x], GRADIENT, opset=11, axes=[-1, 0], keepdims=0)
        r.node(op, [x, np.array([1])], GRADIENT)
        r.node(op, [x, np.array([2, -3])], keepdims=0)
        r.node(op, [x], keepdims=0)
        r.node(op, [x, NO_AXES])
        r.node(op, [x[0], NO_AXES], REFERENCE, noop_with_empty_axes=1)
        r.node(op, [r.floats(low=1, high=2)])
        r.node(op, [x[0].astype("f2"), np.array([0])])
        r.node(op, [np.array([[1, 5], [7, 2]], "i4"), np.array([0])])
        if kind != "Mean":
            r.node(op, [r.floats(2, 0), np.array([1])], REFERENCE)
    for kind, total in [("L1", 6), ("Prod", 6), ("Sum", 6), ("SumSquare", 14), ("Max", 3)]:
        op = "Reduce" + kind
        for dtype in ["u4", "u8"]:
            r.node(op, [np.array([3, 1, 2], dtype)], Check(answers=[np.array([total], dtype)]))
    for op in ["ReduceMax", "ReduceMin"]:
        r.node(op, [np.array([[0, 0], [0, 1], [1, 1]], "?"), np.array([1])])
        r.node(op, [r.ints(4, low=-9, dtype="i1")])
    extremes = np.array([[1000, 1000], [-np.inf, -np.inf], [np.inf, 0], [-np.inf, 1]], "f4")
    sums = np.logaddexp(extremes[:, :1], extremes[:, 1:])
    r.node("ReduceLogSumExp", [extremes, np.array([1])], Check(answers=[sums]))
    r.node("ReduceL2", [np.zeros((2, 2), "f4")], GRADIENT)
    r.node("ReduceSum", [r.floats(2, 3), Const(np.array([1, -1]))])
    r.node("ReduceSum", [r.floats(2, 3), Const(np.array([2]))], Check(error="axis"))

    # The number of axes, and then the rank, are known only in the run.
    for chosen in [[False, False], [False, True]]:
        nodes = [
            helper.make_node("Compress", ["all", "chosen"], ["axes"]),
            helper.make_node("ReduceSum", ["x", "axes"], ["sums"], keepdims=0),
            helper.make_node("ReduceMax", ["sums"], ["y"], keepdims=0),
        ]
        inputs = {"x": r.floats(2, 3), "all": np.array([0, 1]), "chosen": np.array(chosen)}
        r.graph("open_axes", nodes, inputs, ["sums", "y"])


def record(r: Recorder) -> None:
    reductions(r)
    for op in ["ArgMax", "ArgMin"]:
        r.node(op, [r.floats(3, 2)], opset=7)
        for last in [0, 1]:
            for dtype, axis, keep in [("f4", -1, 1), ("i1", 1, 0), ("u8", 0, 1)]:
                ties = [r.ints(2, 4, 3, high=3, dtype=dtype)]
                r.node(op, ties, REFERENCE, axis=axis, keepdims=keep, select_last_index=last)
        r.node(op, [r.floats(0, 3)], axis=1)
        r.node(op, [r.floats(0, 3)], Check(error="is empty"))
    for op in ["CumSum", "CumProd"]:
        for exclusive, reverse in [(0, 0), (0, 1), (1, 0), (1, 1)]:
            operands = [r.floats(3, 2), np.int32(-2)]
            check = Check(gradient=True, reference=True)
            r.node(op, operands, check, opset=26, exclusive=exclusive, reverse=reverse)
        for dtype in ["f2", "i4", "u8"]:
            r.node(op, [r.ints(2, 3, high=5, dtype=dtype), np.int64(1)], REFERENCE, opset=26)
    r.node("CumSum", [r.floats(2, 3), np.array([1])])
    r.node("CumSum", [r.floats(2, 0), np.int64(1)])
