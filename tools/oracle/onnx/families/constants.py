"""Values that a file holds, in each of the ways that it can hold them."""

import numpy as np
from onnx import TensorProto, helper

from recorder import Check, Const, Recorder, tensor_of


def record(r: Recorder) -> None:
    r.node("Identity", [r.floats(2, 3)], Check(gradient=True))
    r.node("Constant", [], value=tensor_of("", r.floats(2, 3)))
    r.node("Constant", [], value_int=-3)
    r.node("Constant", [], value_ints=[1, 2**40])
    r.node("Constant", [], value_float=0.5)
    r.node("Constant", [], value_floats=[0.5, -2.0])
    r.node("Constant", [], value_string="é")
    r.node("Constant", [], value_strings=["a", ""])
    r.node("Constant", [], Check(error="it has no value"))

    # Raw bytes, and the lists that the message has for each type.
    for dtype in ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]:
        values = r.floats(2, 3, low=-100 * (dtype[0] in "fi"), high=100, dtype=dtype)
        r.node("Identity", [Const(values)])
        element = helper.np_dtype_to_tensor_dtype(values.dtype)
        r.node("Identity", [Const(helper.make_tensor("", element, [2, 3], values.flatten()))])
    r.node("Identity", [Const(np.zeros((0, 3), "f4"))])
    r.node("Identity", [Const(np.array([["a", "b"]]))])

    # Every code of the types that Runnel holds in wider ones.
    for name in ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ", "FLOAT8E8M0"]:
        element, codes = getattr(TensorProto, name), bytes(range(256))
        values = np.frombuffer(codes, helper.tensor_dtype_to_np_dtype(element)).astype("f4")
        stored = TensorProto(data_type=element, dims=[256], raw_data=codes)
        r.node("Identity", [Const(stored)], Check(answers=[values], tolerance=0))
    for name, wide, numbers in [
        ("INT4", "i1", [*range(-8, 7)]),
        ("UINT4", "u1", [*range(16)]),
        ("INT2", "i1", [-2, -1, 0, 1, -1]),
        ("UINT2", "u1", [3, 2, 1, 0, 3]),
        ("FLOAT4E2M1", "f4", [0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.5, -6]),
    ]:
        narrow = np.array(numbers).astype(
            helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
        )
        r.node("Identity", [Const(narrow)], Check(answers=[np.array(numbers, wide)], tolerance=0))

    dense = np.array([[0, 1.5, 0], [0, 0, -2]], "f4")
    for indices in ([1, 5], [[0, 1], [1, 2]]):
        values = tensor_of("", dense[dense != 0])
        sparse = helper.make_sparse_tensor(values, tensor_of("", np.array(indices)), [2, 3])
        r.node("Constant", [], Check(answers=[dense]), sparse_value=sparse)
