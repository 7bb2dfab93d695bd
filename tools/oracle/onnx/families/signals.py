"""Fourier transforms, windows and mel filters."""

from typing import Any

import numpy as np
from onnx import TensorProto

from recorder import GRADIENT, REFERENCE, Array, Check, Const, Recorder


def parts(z: Array, dtype: Any = "f4") -> Array:
    return np.stack([z.real, z.imag], -1).astype(dtype)


def joined(x: Array) -> Array:
    return x @ np.array([1, 1j][: x.shape[-1]])


def transforms(r: Recorder) -> None:
    # ONNX Runtime loses a few digits on lengths that are no power of two.
    loose = Check(gradient=True, tolerance=1e-4)
    for count in [1, 2]:
        x = r.floats(2, 5, 4, count)
        r.node("DFT", [x], loose)
        r.node("DFT", [x], loose, opset=17)
        r.node("DFT", [x, np.int32(8)], loose, opset=17, axis=-2, inverse=1)
        r.node("DFT", [x, np.int64(3), np.int64(-3)], loose)
    x = r.floats(3, 2, 1)
    r.node("DFT", [x, None, np.int64(0)], Check(answers=[parts(np.fft.fft(joined(x), axis=0))]))
    for length in [None, 4, 11]:
        given = None if length is None else np.int64(length)
        x, half = r.floats(2, 6, 1), r.floats(2, 4, 2)
        answer = parts(np.fft.rfft(x[..., 0], length))
        r.node("DFT", [x, given], Check(gradient=True, answers=[answer]), onesided=1)
        answer = np.fft.irfft(joined(half), length)[..., None].astype("f4")
        r.node("DFT", [half, given], Check(gradient=True, answers=[answer]), onesided=1, inverse=1)
    for dtype, length, tolerance in [("f2", 6, 0), ("f8", 101, 1e-13)]:
        x = r.floats(length, 2, dtype=dtype)
        r.node("DFT", [x], Check(tolerance, answers=[parts(np.fft.fft(joined(x)), dtype)]))
    r.node("DFT", [r.floats(0, 4, 1)], Check(answers=[r.floats(0, 4, 2)]))

    x = r.floats(1, 4, 2)
    r.node("DFT", [x], Check(error="needs real input"), onesided=1)
    r.node("DFT", [x], Check(error="not the last"), opset=17, axis=2)
    r.node("DFT", [x, None, np.int64(2)], Check(error="Transpose"))
    r.node("DFT", [r.floats(1, 4, 3)], Check(error="size 1 or 2"))
    r.node("DFT", [x, np.int64(2**32 + 4)], Check(error="-1"), onesided=1, inverse=1)
    r.node("DFT", [x, np.int64(-1)], Check(error="Pad"))


def short_time(r: Recorder) -> None:
    x, step, window = r.floats(2, 21, 1), np.int64(3), r.floats(8)
    r.node("STFT", [x, step, window], GRADIENT)
    r.node("STFT", [x, step, None, np.int64(4)], onesided=0)
    r.node("STFT", [x[..., 0], step, Const(window), np.int64(8)])
    z = r.floats(1, 12, 2)
    frames = np.stack([joined(z)[:, start : start + 8] for start in (0, 3)], 1)
    answer = parts(np.fft.fft(frames * window))
    r.node("STFT", [z, step, window], Check(gradient=True, answers=[answer]), onesided=0)
    r.node("STFT", [x, np.int64(0), window], Check(error="Range"))
    r.node("STFT", [x, step, window, np.int64(4)], Check(error="Reshape"))


def record(r: Recorder) -> None:
    transforms(r)
    short_time(r)
    for op in ["HannWindow", "HammingWindow", "BlackmanWindow"]:
        r.node(op, [np.int32(8)])
        r.node(op, [np.int64(7)], periodic=0, output_datatype=TensorProto.DOUBLE)
        r.node(op, [np.int64(0)], REFERENCE)
    r.node("HannWindow", [np.int64(4)], Check(error="cannot give"), output_datatype=9)
    for bands, length, rate, low, high in [(8, 16, 8192, 0, 4096), (5, 65, 16000, 125, 7600)]:
        inputs = [*np.array([bands, length, rate]), np.float32(low), np.float32(high)]
        r.node("MelWeightMatrix", inputs)
    r.node("MelWeightMatrix", inputs, output_datatype=TensorProto.DOUBLE)
