"""Rounding to the types that Runnel holds in wider ones."""

import numpy as np
from onnx import TensorProto, helper

from recorder import REFERENCE, Check, Recorder


def record(r: Recorder) -> None:
    for name in ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"]:
        to = getattr(TensorProto, name)
        every = np.arange(256, dtype="u1").view(helper.tensor_dtype_to_np_dtype(to)).astype("f4")
        finite = np.unique(every[np.isfinite(every)])
        ties = (finite[1:] + finite[:-1]) / 2
        x = np.concatenate([every, ties, finite[-1] * np.array([1.02, 1.1, -9, np.inf], "f4")])
        for saturate in (0, 1):
            r.node("Cast", [x], Check(reference=True, tolerance=0), to=to, saturate=saturate)
    for name in ["INT4", "UINT4", "INT2", "UINT2"]:
        r.node("Cast", [np.arange(-18, 19)], REFERENCE, opset=25, to=getattr(TensorProto, name))

    x = np.array([1, 1.25, 1.5, 0.3, 0, 3e38, np.inf, np.nan], "f4")
    to = TensorProto.FLOAT8E8M0
    for mode, rounded in [
        ("up", [1, 2, 2, 0.5]),
        ("down", [1, 1, 1, 0.25]),
        ("nearest", [1, 1, 2, 0.25]),
    ]:
        for saturate, ends in [(0, [np.nan] * 3), (1, [2.0**-127, 2.0**127, 2.0**127])]:
            # The smallest value is a subnormal float, which kernels flush to zero.
            check = Check(answers=[np.array([*rounded, *ends, np.nan], "f4")], tolerance=1e-30)
            r.node("Cast", [x], check, opset=24, to=to, round_mode=mode, saturate=saturate)
    r.node("Cast", [x], Check(error="round_mode must be"), opset=24, to=to, round_mode="even")
