"""What the families of quantized ops share."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper

from recorder import Array, Const, Recorder


def codes(r: Recorder, dtype: Any, *shape: int) -> Array:
    """Integers from the whole range of the type."""
    limits = np.iinfo(dtype)
    return r.ints(*shape, low=limits.min, high=limits.max + 1, dtype=dtype)


def scales(r: Recorder, *shape: int, around: float = 0.02, dtype: Any = "f4") -> Array:
    return r.floats(*shape, low=around / 2, high=around * 2, dtype=dtype)


def narrow(name: str, values: Array) -> Const:
    """In a type that NumPy lacks, such as INT4."""
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
    return Const(np.asarray(values).astype(dtype))


def fix_seed(r: Recorder) -> None:
    """For results that are rounded from floats whose last bit may differ between runtimes."""
    r.rng = np.random.default_rng(0)
