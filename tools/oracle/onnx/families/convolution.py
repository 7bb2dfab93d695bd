"""Convolutions, and the ops that add windows back into an image."""

from typing import Any

import numpy as np
from onnx import helper

from recorder import GRADIENT, REFERENCE, VALUES, Check, Const, Recorder


def record(r: Recorder) -> None:
    forward(r)
    transposed(r)
    deformable(r)
    columns(r)


def forward(r: Recorder) -> None:
    def conv(x: list[int], w: list[int], check: Check = VALUES, **attributes: Any) -> None:
        r.node("Conv", [r.floats(*x), r.floats(*w), r.floats(w[0])], check, **attributes)

    conv([2, 2, 7], [3, 2, 3], GRADIENT, pads=[2, 1], strides=[2], dilations=[2])
    conv([2, 2, 5, 4], [3, 2, 3, 2], GRADIENT, pads=[1, 0, 2, 1], kernel_shape=[3, 2])
    conv([1, 4, 7, 6], [6, 2, 2, 2], GRADIENT, group=2, strides=[2, 3], dilations=[3, 2])
    conv([1, 16, 3, 3], [16, 1, 3, 3], GRADIENT, group=16, pads=[1] * 4)
    conv([1, 2, 4, 3], [4, 1, 2, 2], GRADIENT, group=2, opset=7)
    conv([1, 2, 4, 3, 4], [2, 1, 2, 2, 2], GRADIENT, group=2, pads=[1, 0, 0, 0, 1, 2])
    for mode in ["SAME_UPPER", "SAME_LOWER", "VALID"]:
        conv([1, 2, 7], [1, 2, 4], auto_pad=mode, strides=[3])
        conv([1, 1, 6, 5], [2, 1, 3, 2], GRADIENT, auto_pad=mode, strides=[2, 1])
        conv([1, 1, 3, 4, 5], [1, 1, 2, 3, 2], auto_pad=mode, strides=[1, 2, 2])
    conv([1, 1, 6, 5], [1, 1, 2, 2], REFERENCE, auto_pad="SAME_LOWER", dilations=[3, 2])
    conv([0, 2, 3, 3], [1, 2, 2, 2])
    for dtype in ["f2", "f8"]:
        operands = [r.floats(1, 2, 3, 3, dtype=dtype), r.floats(2, 2, 2, 2, dtype=dtype)]
        r.node("Conv", operands, REFERENCE)

    conv([1, 4, 3], [2, 2, 1], Check(error="the weights take an input"))
    conv([1, 1, 3], [1, 1, 1], Check(error="'group' cannot be 0"), group=0)
    conv([1, 1, 3], [1, 1, 1], Check(error="'strides' must have 1 numbers"), strides=[0])
    conv([1, 1, 3], [1, 1, 1], Check(error="'pads' must have 2 numbers"), pads=[2**62, 0])
    conv([1, 1, 3], [1, 1, 1], Check(error="'kernel_shape' is"), kernel_shape=[2])
    conv([1, 1, 3], [1, 1, 1], Check(error="'auto_pad' cannot be"), auto_pad="SAME")
    conv([1] * 6, [1] * 6, Check(error="more than 3 axes"))

    layer = [
        helper.make_node("Conv", ["x", "w", "b"], ["sums"], pads=[1] * 4),
        helper.make_node("BatchNormalization", ["sums", "g", "o", "m", "v"], ["normal"]),
        helper.make_node("Add", ["normal", "x"], ["both"]),
        helper.make_node("Relu", ["both"], ["y"]),
    ]
    weights = {name: Const(r.floats(3, low=0.5)) for name in "bgomv"}
    weights["w"] = Const(r.floats(3, 3, 3, 3))
    r.graph("layer", layer, {"x": r.floats(1, 3, 4, 4), **weights}, ["y"])

    operands = [r.floats(1, 2, 3, 3), r.floats(2, 2, 2, 2), r.floats(2), r.floats(1, 2, 2, 2)]
    for activation in ["Relu", "Tanh", "Sigmoid"]:
        r.node("com.microsoft.FusedConv", operands, activation=activation)
    for name, given in [("LeakyRelu", [0.2]), ("Clip", [-0.3, 0.4]), ("HardSigmoid", [0.7, 0.4])]:
        r.node("com.microsoft.FusedConv", operands[:3], activation=name, activation_params=given)
    r.node("com.microsoft.FusedConv", operands, Check(error="too short"), activation="Clip")


def transposed(r: Recorder) -> None:
    def conv(x: list[int], w: list[int], check: Check = VALUES, **attributes: Any) -> None:
        bias = r.floats(w[1] * attributes.get("group", 1))
        r.node("ConvTranspose", [r.floats(*x), r.floats(*w), bias], check, **attributes)

    conv([2, 2, 4], [2, 3, 8], GRADIENT, strides=[4], pads=[2, 2])
    conv([1, 2, 4], [2, 2, 2], strides=[3], output_padding=[2])
    conv([1, 3, 3], [3, 1, 3], GRADIENT, group=3, strides=[2], pads=[1, 1], output_padding=[1])
    conv([2, 2, 2, 3], [2, 3, 2, 2], GRADIENT, strides=[2, 2])
    conv([1, 2, 3, 2], [2, 2, 3, 4], GRADIENT, strides=[2, 3], pads=[1, 0, 2, 1], opset=7)
    conv([1, 2, 3, 3], [2, 2, 3, 3], strides=[2, 2], pads=[1] * 4, output_padding=[1, 1])
    conv([1, 2, 3, 4], [2, 2, 4, 6], GRADIENT, strides=[2, 2], pads=[1, 3, 1, 5])
    conv([1, 1, 5], [1, 2, 4], strides=[2], pads=[5, 3], output_padding=[1])
    conv([1, 1, 4], [1, 2, 2], strides=[2], pads=[0, 5])
    conv([1, 2, 2, 1, 2], [2, 2, 2, 2, 4], strides=[2, 1, 2], pads=[0, 0, 1, 0, 0, 2])
    conv([1, 2, 3, 3], [2, 1, 3, 2], pads=[1, 0, 1, 1])
    conv([1, 4, 2, 3], [4, 2, 2, 2], GRADIENT, group=2, dilations=[2, 3], strides=[3, 2])
    conv([1, 1, 3], [1, 1, 2], dilations=[3], output_padding=[2], pads=[1, 1])
    conv([1, 2, 2, 2, 2], [2, 1, 2, 3, 2], GRADIENT, strides=[2, 1, 2], pads=[0, 1, 0, 1, 0, 0])
    conv([1, 2, 2, 1, 2], [2, 1, 2, 2, 2], group=2, dilations=[2, 1, 1])
    for mode in ["SAME_UPPER", "SAME_LOWER", "VALID", "NOTSET"]:
        conv([1, 1, 3, 2], [1, 2, 3, 4], GRADIENT, auto_pad=mode, strides=[2, 2])
        conv([1, 1, 3, 2], [1, 1, 3, 3], auto_pad=mode, strides=[3, 2], output_shape=[10, 4])
    conv([0, 1, 2], [1, 1, 2], Check(answers=[np.zeros((0, 1, 4), "f4")]), strides=[2])
    conv([1, 1, 3], [1, 1, 1], Check(error="'output_shape' must have 1"), output_shape=[3, 3])
    conv([1, 1, 3, 3], [1, 1, 1], Check(error="but the weights"))


def deformable(r: Recorder) -> None:
    def offsets(*shape: int) -> Any:
        """Away from whole pixels, where the gradient jumps."""
        return r.floats(*shape, low=0.1, high=0.9) + r.ints(*shape, low=-2, high=2, dtype="f4")

    check = Check(gradient=True, reference=True)
    x, w = r.floats(2, 4, 4, 3), r.floats(2, 2, 2, 2)
    r.node("DeformConv", [x, w, offsets(2, 8, 3, 2)], check, group=2, kernel_shape=[2, 2])
    everything = [x, r.floats(3, 4, 2, 2), offsets(2, 16, 2, 2), r.floats(3), r.floats(2, 8, 2, 2)]
    window: dict[str, Any] = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 1]}
    r.node("DeformConv", everything, check, offset_group=2, kernel_shape=[2, 2], **window)
    line = [np.array([[[1, 2, 4]]], "f4"), np.ones((1, 1, 1), "f4"), np.full((1, 1, 3), 0.5, "f4")]
    r.node("DeformConv", line, Check(answers=[np.array([[[1.5, 3, 2]]], "f4")]))
    r.node("DeformConv", line, Check(error="'offset_group' must be positive"), offset_group=0)


def columns(r: Recorder) -> None:
    r.node("Col2Im", [r.floats(2, 8, 6), [3, 4], [2, 2]], GRADIENT)
    window: dict[str, Any] = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 2]}
    r.node("Col2Im", [r.floats(1, 6, 6), Const([4, 3]), Const([3, 2])], GRADIENT, **window)
    r.node("Col2Im", [r.floats(1, 8, 8), [3, 2, 3], [2, 1, 2]])
    r.node("Col2Im", [r.floats(1, 4, 5), [3, 4], [2, 2]], Check(error="cannot reshape 20"))
