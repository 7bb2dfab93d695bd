"""Conversion between NumPy arrays and serialized TensorProtos."""

from typing import Any

import numpy as np
import numpy.typing as npt

from kit.schema import WireTensor

type Array = npt.NDArray[Any]

_DT_STRING = 7
_NUMERIC = {
    1: "float32",
    2: "float64",
    3: "int32",
    4: "uint8",
    8: "complex64",
    9: "int64",
    10: "bool",
    18: "complex128",
}
_CODES = {name: code for code, name in _NUMERIC.items()}


def encode(array: Array) -> bytes:
    """Serializes a numeric array or an array of byte strings."""
    proto = WireTensor()
    proto.tensor_shape.SetInParent()
    for size in array.shape:
        proto.tensor_shape.dim.add(size=size)
    if array.dtype.kind in "OS":
        proto.dtype = _DT_STRING
        proto.string_val.extend(bytes(item) for item in array.flat)
        if any(item.endswith(b"\0") for item in proto.string_val):
            raise ValueError("a .npy file cannot carry a string that ends in NUL")
    else:
        proto.dtype = _CODES[array.dtype.name]
        proto.tensor_content = array.tobytes()
    return bytes(proto.SerializeToString())


def decode(data: bytes) -> Array:
    """Reverses `encode`. Strings come back as a `|Sn` array."""
    proto = WireTensor.FromString(data)
    shape = [dim.size for dim in proto.tensor_shape.dim]
    if proto.dtype == _DT_STRING:
        return np.array(list(proto.string_val), dtype="S").reshape(shape)
    return np.frombuffer(proto.tensor_content, _NUMERIC[proto.dtype]).reshape(shape)
