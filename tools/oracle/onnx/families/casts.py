"""Conversions between element types."""

import numpy as np
from onnx import TensorProto, helper

from recorder import GRADIENT, REFERENCE, Check, Const, Recorder

TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]


def element(dtype: str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def record(r: Recorder) -> None:
    for dtype in TYPES:
        r.node("Cast", [np.array([0, 0.5, 2.9, 100], "f4")], to=element(dtype))
        r.node("Cast", [np.array([0, -1, 200, 1000])], to=element(dtype))
        r.node("CastLike", [np.array([0, 1, 99]).astype(dtype), r.floats(0, dtype="f8")])
        r.node("Cast", [np.array([0, 1, -7]).astype(dtype)], to=TensorProto.STRING)
        r.node("Cast", [np.array(["0", "1", "+7", "100.5"])], to=element(dtype))
    r.node("Cast", [r.floats(3)], GRADIENT, opset=7, to=TensorProto.DOUBLE)
    r.node("Cast", [np.array([-2.9, -0.5], "f8")], to=TensorProto.INT32)
    r.node("Cast", [np.array([np.nan, -0.0], "f4")], to=TensorProto.BOOL)
    r.node("Cast", [r.floats(2)], Check(error="99"), to=99)

    for dtype in ["f4", "f8"]:
        reals = np.array([0.1, 314.15926, -1e-7, 1e20, np.inf, -np.inf, np.nan], dtype)
        r.node("Cast", [reals], to=TensorProto.STRING)
    spelt = np.array(["1e-5", "-1E8", ".5", "+INF", "inf", "-Inf", "NaN"])
    r.node("Cast", [spelt], to=TensorProto.FLOAT)
    r.node("Cast", [np.array([str(2**64 - 1)])], to=TensorProto.UINT64)
    r.node("Cast", [np.array([str(1 - 2**63)])], to=TensorProto.INT64)
    r.node("Cast", [np.array(["one"])], Check(error="is not a number"), to=TensorProto.FLOAT)
    r.node("CastLike", [spelt, np.array("")])

    # The type must follow a value whose dtype does not tell it, and stop at the next Cast.
    x = np.array([0.3, -1.7, 5.2, 3], "f4")
    for name in ["BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E5M2", "FLOAT4E2M1", "INT4"]:
        nodes = [
            helper.make_node("Cast", ["x"], ["narrow"], to=getattr(TensorProto, name)),
            helper.make_node("CastLike", ["x", "narrow"], ["like"]),
            helper.make_node("Cast", ["like"], ["rounded"], to=TensorProto.FLOAT),
            helper.make_node("CastLike", ["x", "rounded"], ["same"]),
        ]
        values = np.trunc(x) if name == "INT4" else x
        r.graph("narrow", nodes, {"x": values}, ["rounded", "same"], REFERENCE)

    for source, target in [("f4", "i4"), ("u8", "f8"), ("f2", "u2"), ("i1", "u1"), ("?", "i1")]:
        bits = np.array([[0, 1, 77, -99 * 2**54 if source == "u8" else -99]]).astype(source)
        r.node("BitCast", [bits], Check(answers=[bits.view(target)]), opset=26, to=element(target))
    r.node("BitCast", [x], Check(error="cannot be read as"), opset=26, to=TensorProto.INT64)
    byte, to = Const(np.uint8(1)), TensorProto.FLOAT8E5M2
    r.node("BitCast", [byte], Check(error="is not supported"), opset=26, to=to)
