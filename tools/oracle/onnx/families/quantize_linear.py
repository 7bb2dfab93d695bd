"""Between real numbers and quantized ones."""

import numpy as np
from onnx import TensorProto, helper

from families._quantized import codes, narrow, scales
from recorder import GRADIENT, REFERENCE, Array, Check, Const, Recorder

FLOAT8 = ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"]
SMALL_INTEGERS = {"INT4": (-8, 8), "UINT4": (0, 16), "INT2": (-2, 2), "UINT2": (0, 4)}
ONE = np.float32(1)


def record_quantize(r: Recorder) -> None:
    op, x = "QuantizeLinear", r.floats(2, 3, 5, low=-4, high=4)
    ties = np.array([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 7e4, -7e4, np.inf, -np.inf], "f4")
    for dtype in ["u1", "i1", "u2", "i2"]:
        # An odd zero point tells whether it is added after the rounding.
        r.node(op, [ties, ONE, np.array(3, dtype)])
        r.node(op, [x, scales(r, 3), codes(r, dtype, 3)])
        r.node(op, [x, scales(r, 2, 2, 5), codes(r, dtype, 2, 2, 5)], block_size=2)
    r.node(op, [np.array([np.nan], "f4"), ONE], Check(answers=[np.zeros(1, "u1")]))
    r.node(op, [x, scales(r)], opset=10)
    r.node(op, [x[0, 0], scales(r, 1), codes(r, "i1", 1)], opset=13)
    r.node(op, [r.floats(), scales(r), codes(r, "i1")])
    r.node(op, [r.floats(0, 3), scales(r, 3), codes(r, "u1", 3)])
    r.node(op, [x, scales(r, 5), codes(r, "i1", 5)], axis=-1)
    r.node(op, [x, scales(r, 2, 3, 1)], axis=-1, block_size=8, output_dtype=TensorProto.INT8)
    r.node(op, [r.ints(9, high=900, dtype="i4"), np.int32(2)], REFERENCE, opset=25)
    fine = scales(r, around=0.001)
    in_half = Check(answers=[np.rint(x.astype("f2") / fine.astype("f2")).astype("i2")])
    r.node(op, [x.astype("f2"), fine.astype("f2"), np.int16(0)], in_half)
    r.node(op, [x, fine, np.int16(0)], in_half, precision=TensorProto.FLOAT16)
    r.node("com.microsoft.QuantizeLinear", [x, scales(r, 2), codes(r, "i2", 2)], axis=0)

    for name, (low, high) in SMALL_INTEGERS.items():
        zeros = narrow(name, r.ints(3, low=low, high=high))
        r.node(op, [x, scales(r, 3, around=0.4), zeros], REFERENCE, opset=25)
    wide = np.concatenate([ties, np.geomspace(1e-6, 1e5, 40), [0, 464, 465, np.nan]], dtype="f4")
    for name in FLOAT8:
        for saturate in (0, 1):
            r.node(op, [wide, ONE, narrow(name, 0)], REFERENCE, saturate=saturate)
    quarters = np.arange(-28, 29, dtype="f4")
    r.node(op, [quarters, 4 * ONE], REFERENCE, opset=25, output_dtype=TensorProto.FLOAT4E2M1)

    r.node(op, [x, scales(r, 4)], Check(error="4 scales or zero points for axis 1"))
    r.node(op, [x, scales(r, 3, 5)], Check(error="a scalar or a vector"))
    r.node(op, [x, scales(r, 2, 3, 5)], Check(error="of the shape [2,1,5]"), block_size=2**62)
    r.node(op, [x, scales(r, 2, 3, 5)], Check(error="'block_size' cannot be -1"), block_size=-1)
    r.node(op, [x, ONE, np.uint8(0)], Check(error="must be int8"), output_dtype=TensorProto.INT8)
    r.node(op, [x, ONE, ONE], Check(error="cannot be float"))
    r.node(op, [x, ONE, np.int32(0)], Check(error="quantizing to int32"))


def record_dequantize(r: Recorder) -> None:
    op = "DequantizeLinear"
    for dtype in ["u1", "i1", "u2", "i2"]:
        x = codes(r, dtype, 2, 3, 5)
        r.node(op, [x, scales(r), codes(r, dtype)])
        r.node(op, [x, scales(r, 2), codes(r, dtype, 2)], axis=-3)
        r.node(op, [x, scales(r, 2, 3, 2), codes(r, dtype, 2, 3, 2)], axis=2, block_size=4)
    x = codes(r, "i1", 2, 3)
    r.node(op, [x, scales(r, 3)], GRADIENT, opset=13)
    r.node(op, [x, scales(r, 2, 2)], GRADIENT, block_size=2)
    r.node(op, [codes(r, "i4", 4), scales(r, 4), np.zeros(4, "i4")], axis=0)
    r.node(op, [codes(r, "u1", 0), scales(r)], opset=10)
    r.node(op, [x, scales(r, dtype="f2"), codes(r, "i1")])
    r.node(op, [x, ONE / 8], Check(answers=[x.astype("f2") / 8]), output_dtype=TensorProto.FLOAT16)
    r.node("com.microsoft.DequantizeLinear", [x, scales(r, 3), codes(r, "i1", 3)], axis=1)
    for name, (low, high) in SMALL_INTEGERS.items():
        values, zeros = (narrow(name, r.ints(3, n, low=low, high=high)) for n in (5, 2))
        r.node(op, [values, scales(r, 3, 2), zeros], REFERENCE, opset=25, block_size=3)
    for name in [*FLOAT8, "FLOAT4E2M1"]:
        r.node(op, [narrow(name, r.floats(6, low=-6, high=6)), scales(r)], REFERENCE)
    powers = np.array([0.25, 1, 8], "f4")
    r.node(op, [x, narrow("FLOAT8E8M0", powers)], Check(answers=[x * powers]), opset=24)
    r.node(op, [x, ONE, np.uint8(0)], Check(error="must be int8"))
    r.node(op, [r.floats(2), ONE], Check(error="cannot be float"))


def round_trip(r: Recorder, x: Array, scale: float, zero: Const, check: Check) -> None:
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "scale", "zero"], ["q"]),
        helper.make_node("DequantizeLinear", ["q", "scale", "zero"], ["y"]),
    ]
    r.graph(
        "round_trip", nodes, {"x": x, "scale": Const(np.float32(scale)), "zero": zero}, ["y"], check
    )


def record(r: Recorder) -> None:
    record_quantize(r)
    record_dequantize(r)

    for low, high in [(-1, 3), (1, 2), (-2, -1), (0, 0)]:
        r.node("DynamicQuantizeLinear", [r.floats(3, 7, low=low, high=high)], outputs=3)
    r.node("DynamicQuantizeLinear", [r.floats()], outputs=3)
    nothing = Check(answers=[np.zeros((0, 2), "u1"), ONE, np.uint8(0)])
    r.node("DynamicQuantizeLinear", [r.floats(0, 2)], nothing, outputs=3)

    round_trip(r, r.floats(20, low=-4, high=4), 0.02, Const(np.uint8(101)), Check())
    round_trip(r, r.floats(20), 0.1, narrow("INT4", 1), Check())
    round_trip(r, r.floats(20), 0.1, narrow("FLOAT8E4M3FN", 0), Check())
    # Steps this fine look like a slope to finite differences. The last two values saturate.
    x = np.array([0.01, -0.005, 0.002, 0.5, -0.5], "f4")
    round_trip(r, x, 5e-7, Const(np.int16(7)), GRADIENT)
