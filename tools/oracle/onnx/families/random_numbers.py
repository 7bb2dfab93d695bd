"""Random numbers, which are checked by their first two moments, and dropout."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from recorder import GRADIENT, Array, Check, Const, Recorder

DRAWS = 40_000


def moments(
    r: Recorder, op: str, inputs: Sequence[Array], mean: float, square: float, /, **attributes: Any
) -> None:
    """The first input is repeated for each draw."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    values = {name: value for name, value in zip(names, inputs, strict=True) if name}
    nodes = []
    if inputs and op != "Multinomial":
        values["draws"], names[0] = Const(np.array([DRAWS])), "repeated"
        nodes.append(helper.make_node("Expand", ["x0", "draws"], ["repeated"]))
    nodes += [
        helper.make_node(op, names, ["drawn"], **attributes),
        helper.make_node("Cast", ["drawn"], ["y"], to=TensorProto.DOUBLE),
        helper.make_node("Mul", ["y", "y"], ["squares"]),
        helper.make_node("ReduceMean", ["y"], ["mean"], keepdims=0),
        helper.make_node("ReduceMean", ["squares"], ["square"], keepdims=0),
    ]
    answers = [np.float64(mean), np.float64(square)]
    r.graph(op, nodes, values, ["mean", "square"], Check(answers=answers, tolerance=0.04))


def record(r: Recorder) -> None:
    one, on, off = np.float32(1), np.array(True), np.array(False)
    moments(r, "RandomUniform", [], 0.5, 1 / 3, shape=[DRAWS // 2, 2])
    moments(r, "RandomUniformLike", [np.float16(0)], 2, 13 / 3, low=1.0, high=3.0, seed=0.0)
    moments(r, "RandomNormal", [], 0, 1, shape=[DRAWS], dtype=TensorProto.DOUBLE, seed=0.5)
    moments(r, "RandomNormalLike", [np.int8(0)], 3, 13, mean=3.0, scale=2.0, dtype=1)
    moments(r, "Bernoulli", [np.float64(0.2)], 0.2, 0.2)
    moments(r, "Multinomial", [np.log([[1, 1, 2]], dtype="f4")], 1.25, 2.25, sample_size=DRAWS)
    moments(r, "Dropout", [one, None, on], 1, 2)
    moments(r, "Dropout", [np.float16(1), np.float32(0.2), on], 1, 1.25, seed=3)

    r.node("RandomUniform", [], shape=[2, 0], opset=7, dtype=TensorProto.DOUBLE)
    r.node("RandomNormalLike", [r.floats(2)], opset=7, mean=2.0, scale=0.0)
    r.node("Bernoulli", [np.array([0, 1], "f4")], Check(answers=[np.array([0, 1], "?")]), dtype=9)
    r.node("Multinomial", [np.array([[0, 99], [99, 0]], "f4")], opset=7, dtype=TensorProto.INT64)
    r.node("RandomNormal", [], Check(error="negative size"), shape=[-1])
    r.node("RandomUniformLike", [r.ints(2)], Check(error="cannot give int64"))

    x = r.floats(2, 3)
    r.node("Dropout", [x], GRADIENT, opset=7, ratio=0.3)
    r.node("Dropout", [x], Check(answers=[x, np.ones_like(x)]), opset=7, outputs=2)
    r.node("Dropout", [x], Check(answers=[x, np.ones_like(x, "?")]), opset=10, outputs=2)
    r.node("Dropout", [x, np.float32(0.9)], outputs=2)
    r.node("Dropout", [x, Const(np.float32(0.9)), off], GRADIENT, outputs=2)
    r.node("Dropout", [x, np.float32(0), on], outputs=2)
    r.node("Dropout", [x, Const(one), on], Check(error="below 1"))
