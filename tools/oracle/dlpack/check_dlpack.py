"""Passes tensors between PyTorch and Runnel, in both of DLPack's structs.

Usage: check_dlpack.py bazel-bin/tools/oracle/dlpack/libtensors.so
"""

import ctypes
import re
import sys
from ctypes import PyDLL, c_bool, c_char_p, c_void_p, py_object
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

# Runnel's names, where they differ.
NAMES = {"float16": "half", "float32": "float", "float64": "double"}
TYPES = (
    "float16 bfloat16 float32 float64 complex64 complex128 bool "
    "int8 int16 int32 int64 uint8 uint16 uint32 uint64"
)
# A capsule keeps the pointer to its name, so these must live on.
FRESH = {True: b"dltensor_versioned", False: b"dltensor"}
USED = {True: b"used_dltensor_versioned", False: b"used_dltensor"}


def load(path: str) -> PyDLL:
    # PyDLL holds the interpreter's lock, which PyTorch's deleters may need.
    library = PyDLL(path)
    signatures: list[tuple[Any, ...]] = [
        (library.Import, c_void_p, c_void_p, c_bool),
        (library.Export, c_void_p, c_void_p, c_bool),
        (library.Describe, c_char_p, c_void_p),
        (library.NewMatrix, c_void_p),
        (library.Data, c_void_p, c_void_p),
        (library.Delete, None, c_void_p),
        (ctypes.pythonapi.PyCapsule_New, py_object, c_void_p, c_char_p, c_void_p),
        (ctypes.pythonapi.PyCapsule_GetPointer, c_void_p, py_object, c_char_p),
        (ctypes.pythonapi.PyCapsule_SetName, ctypes.c_int, py_object, c_char_p),
    ]
    for function, result, *arguments in signatures:
        function.restype, function.argtypes = result, arguments
    return library


def to_runnel(runnel: PyDLL, tensor: torch.Tensor, versioned: bool) -> int:
    """The handle, or 0 if the tensor is refused."""
    capsule = tensor.__dlpack__(max_version=(1, 0)) if versioned else torch.to_dlpack(tensor)
    managed = ctypes.pythonapi.PyCapsule_GetPointer(capsule, FRESH[versioned])
    ctypes.pythonapi.PyCapsule_SetName(capsule, USED[versioned])
    return int(runnel.Import(managed, versioned) or 0)


def to_torch(runnel: PyDLL, handle: int, versioned: bool) -> torch.Tensor:
    """Also deletes the handle."""
    managed = runnel.Export(handle, versioned)
    runnel.Delete(handle)
    return torch.from_dlpack(ctypes.pythonapi.PyCapsule_New(managed, FRESH[versioned], None))


def check_types(runnel: PyDLL, versioned: bool) -> None:
    for name in TYPES.split():
        values = torch.tensor([[9, 9, 9], [0, 1, 2], [3, 4, 5]]).to(getattr(torch, name))[1:]
        handle = to_runnel(runnel, values, versioned)
        assert runnel.Data(handle) == values.data_ptr(), f"{name} was copied"
        kind, elements = runnel.Describe(handle).decode().split(" ", 1)
        assert kind == NAMES.get(name, name) + "[2,3]", kind
        expected = ["False", *["True"] * 5] if name == "bool" else list("012345")
        printed = elements[elements.index("[[") : elements.index("]]")].replace("+0.j", "")
        assert re.findall(r"\w+", printed) == expected, elements
        back = to_torch(runnel, handle, versioned)
        assert back.dtype == values.dtype and back.tolist() == values.tolist(), name
        # The unversioned struct cannot say that the memory is only lent.
        assert (back.data_ptr() == values.data_ptr()) == versioned, name


def check_shapes(runnel: PyDLL, versioned: bool) -> None:
    matrix = torch.arange(6.0).reshape(2, 3)
    for values in (torch.tensor(2.0), torch.zeros(0, 3), matrix[:1].T, matrix[None, :, None]):
        back = to_torch(runnel, to_runnel(runnel, values, versioned), versioned)
        assert torch.equal(back, values), values
    for values in (matrix.T, matrix[:, ::2], matrix[0].expand(2, 3), matrix.to(torch.float8_e5m2)):
        assert not to_runnel(runnel, values, versioned), values


def check_lifetimes(runnel: PyDLL, versioned: bool) -> None:
    for is_dense in (True, False):
        values = torch.ones(2, 3)
        storage = StorageWeakRef(values.untyped_storage())
        handle = to_runnel(runnel, values if is_dense else values.T, versioned)
        del values
        assert storage.expired() != is_dense, "only a tensor that is taken keeps its memory"
        runnel.Delete(handle)
        assert storage.expired(), "PyTorch's memory was not released"


def check_handing_over(runnel: PyDLL, versioned: bool) -> None:
    handle = runnel.NewMatrix()
    address = runnel.Data(handle)
    matrix = to_torch(runnel, handle, versioned)
    assert matrix.data_ptr() == address, "it was copied"
    assert matrix.add_(1).tolist() == [[1, 8, 1], [1, 1, 1]]


def main() -> None:
    runnel = load(sys.argv[1])
    for check in (check_types, check_shapes, check_lifetimes, check_handing_over):
        for versioned in (True, False):
            check(runnel, versioned)
    print(f"PASSED with PyTorch {torch.__version__}")


if __name__ == "__main__":
    main()
