"""Activation functions, and softmax."""

from typing import Any

import numpy as np

from recorder import GRADIENT, REFERENCE, Check, Recorder

FORMS: list[tuple[str, dict[str, Any]]] = [
    ("Celu", {"alpha": 2.0}),
    ("Elu", {"alpha": 0.3}),
    ("Gelu", {"approximate": "tanh"}),
    ("HardSigmoid", {"alpha": 0.4, "beta": 0.3}),
    ("HardSwish", {}),
    ("LeakyRelu", {"alpha": 1.5}),
    ("Mish", {}),
    ("Relu", {}),
    ("Selu", {"alpha": 2.0, "gamma": 3.0}),
    ("Shrink", {"bias": 0.25, "lambd": 1.0}),
    ("Softplus", {}),
    ("Softsign", {}),
    ("Swish", {"alpha": 1.7}),
    ("ThresholdedRelu", {"alpha": 0.5}),
]


def record(r: Recorder) -> None:
    # None of these is near a kink.
    x = np.array([[-100, -4, -1.3, -0.2], [0.3, 0.8, 2.2, 100]], "f4")
    for op, attributes in FORMS:
        r.node(op, [x], GRADIENT, opset=24)
        if attributes:
            r.node(op, [x], GRADIENT, opset=24, **attributes)
        if op != "Celu":
            r.node(op, [x[:, 1:3].astype("f2")], REFERENCE, opset=24, **attributes)
    r.node("Celu", [x[:, 1:]], alpha=-2.0)
    r.node("Gelu", [x], Check(error="none or tanh"), approximate="fast")
    r.node("Relu", [x.astype("i1")])
    r.node("Shrink", [x.astype("i4")], bias=1.5, lambd=1.0)

    r.node("PRelu", [x, r.floats(2, 1)], GRADIENT)
    r.node("PRelu", [x, r.floats(4)], opset=7)
    r.node("PRelu", [x.astype("i4"), np.array([3], "i4")], REFERENCE)
    images, slopes = r.floats(1, 2, 2), r.floats(2)
    leaked = np.where(images > 0, images, images * slopes[:, None])
    r.node("PRelu", [images, slopes], Check(answers=[leaked]), opset=6)

    for op in ["Softmax", "LogSoftmax", "Hardmax"]:
        check = Check(gradient=op != "Hardmax")
        for opset in [11, 13]:
            r.node(op, [r.floats(2, 3, 2)], check, opset=opset)
            for axis in [0, -2, 2]:
                r.node(op, [r.floats(2, 3, 2)], check, opset=opset, axis=axis)
            r.node(op, [r.floats(0, 3, 2)], opset=opset)
        r.node(op, [np.array([[1e4, 1e4, 9999, -1e4]], "f4")])
        r.node(op, [r.floats(2, 3, dtype="f2")], axis=0)
        r.node(op, [r.floats(2, 3)], Check(error="axis"), axis=2)
    r.node("Softmax", [r.floats(2, 0)])
