"""OpenVINO as a peer, on the ONNX export of the PyTorch twin.

It goes through the C library of the Python environment, so it needs no Python bindings.
"""

import ctypes
import sys
from ctypes import POINTER, byref, c_char_p, c_float, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import worker
import workloads as wl


class Shape(ctypes.Structure):
    _fields_ = (("rank", c_int64), ("dims", POINTER(c_int64)))


class PartialShape(ctypes.Structure):
    """The rank and each dimension are ranges: a minimum, then a maximum."""

    _fields_ = (("min_rank", c_int64), ("max_rank", c_int64), ("ranges", POINTER(c_int64)))


def library_path() -> Path:
    """The name with the full version, as in libopenvino_c.so.2026.4.0."""
    return max(Path(sys.prefix, "lib").glob("libopenvino_c.so.*.*"))


def build(job: worker.Job) -> worker.Step:
    library = ctypes.CDLL(str(library_path()))
    library.ov_get_last_err_msg.restype = c_char_p

    def call(function: str, *arguments: object) -> None:
        if getattr(library, f"ov_{function}")(*arguments):
            raise RuntimeError(f"{function}: {library.ov_get_last_err_msg()!r}")

    def create(function: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        call(function, *arguments, byref(handle))
        return handle

    core, feeds = create("core_create"), wl.inputs(job.workload)
    model = create("core_read_model", core, bytes(job.folder / "model.onnx"), None)
    for name, x in feeds.items():
        ranges = (c_int64 * (2 * x.ndim))(*np.repeat(x.shape, 2))
        fixed = PartialShape(x.ndim, x.ndim, ranges)
        call("model_reshape_input_by_name", model, name.encode(), fixed)
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": str(job.threads),
        "INFERENCE_PRECISION_HINT": "bf16" if job.bf16 else "f32",  # Unset, it may choose bf16.
        "CPU_DENORMALS_OPTIMIZATION": "YES",
    }
    words, compiled = [word.encode() for pair in settings.items() for word in pair], c_void_p()
    call("core_compile_model", core, model, b"CPU", c_size_t(len(words)), byref(compiled), *words)
    library.ov_model_free(model)
    request = create("compiled_model_create_infer_request", compiled)

    for name, x in feeds.items():
        tensor = create("infer_request_get_tensor", request, name.encode())
        ctypes.memmove(create("tensor_data", tensor), x.ctypes.data, x.nbytes)
    output, shape = create("infer_request_get_tensor", request, b"y"), Shape()
    call("tensor_get_shape", output, byref(shape))
    values = ctypes.cast(create("tensor_data", output), POINTER(c_float))
    y, infer = (
        np.ctypeslib.as_array(values, shape.dims[: shape.rank]),
        library.ov_infer_request_infer,
    )

    def step() -> np.ndarray:
        if infer(request):
            raise RuntimeError(f"infer: {library.ov_get_last_err_msg()!r}")
        return y

    return step


if __name__ == "__main__":
    worker.main(build)
