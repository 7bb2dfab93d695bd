"""Complex numbers and Fourier transforms."""

from typing import Any

import numpy as np
import tensorflow as tf

from kit.dice import Shape
from kit.draft import Draft, raw
from kit.dtypes import COMPLEX, F32, F64, I32
from kit.registry import cases, rejects
from kit.tolerance import Accuracy

# Each radix alone and with others, and lengths with a large prime factor.
_LENGTHS = (1, 2, 3, 4, 5, 7, 8, 9, 11, 12, 13, 14, 16, 17, 22, 25, 30, 49, 97, 400, 1024, 1031)


@cases(tier2="Complex", dtypes=COMPLEX)
def from_parts(g: Draft) -> Any:
    shapes = g.broadcast_pair(g.small_shape())
    real, imag = (g.x(shape, dtype=g.dtype.real_dtype, special=True) for shape in shapes)
    return g.call(real=real, imag=imag, Tout=g.dtype)


@cases(tier2="Real Imag", dtypes=COMPLEX)
@cases(tier2="Angle ComplexAbs", dtypes=COMPLEX, accuracy=Accuracy.FUNCTION)
def to_real(g: Draft) -> Any:
    name = "x" if g.op == "ComplexAbs" else "input"
    return g.call(**{name: g.x(g.small_shape())}, Tout=g.dtype.real_dtype)


@cases(tier2="Conj", dtypes=COMPLEX)
def conjugate(g: Draft) -> Any:
    return g.call(input=g.x(g.small_shape(), special=True))


@cases(tier2="Conj", dtypes=COMPLEX, count=16)
def moved(g: Draft) -> Any:
    """The ops that only move elements have no wider ones than these."""
    z, fill = g.call(input=g.x([2, 3])), tf.constant(1 - 2j, g.dtype)
    move: Any = g.cycle(
        lambda: raw.Transpose(x=z, perm=[1, 0]),
        lambda: raw.ConcatV2(values=[z, raw.OnesLike(x=z)], axis=1),
        lambda: z[:, ::-2],
        lambda: raw.PadV2(input=z, paddings=[[1, 0], [0, 1]], constant_values=fill),
        lambda: raw.GatherV2(params=z, indices=[2, 0], axis=1),
        lambda: raw.SelectV2(condition=g.x([3], dtype=tf.bool), t=z, e=fill),
        lambda: raw.Tile(input=z, multiples=[1, 2]),
        lambda: raw.Pack(values=[z, tf.constant(3j, g.dtype, [2, 3])], axis=-1),
    )
    return move()


@cases("Cast", dtypes=COMPLEX, count=8)
def complex_cast(g: Draft) -> Any:
    other = g.cycle(F32, I32, F64, *(dtype for dtype in COMPLEX if dtype != g.dtype))
    return [g.call(x=g.x([3]), DstT=other), g.call(x=g.x([3], dtype=other), DstT=g.dtype)]


@cases("Exp Neg Square", dtypes=COMPLEX, accuracy=Accuracy.SUM, count=2)
def complex_unary(g: Draft) -> Any:
    return g.call(x=g.x([5]))


@cases("Add AddV2 Mul RealDiv Sub", dtypes=COMPLEX, accuracy=Accuracy.SUM, count=4)
def complex_binary(g: Draft) -> Any:
    left, right = g.broadcast_pair([2, 3])
    return g.call(x=g.x(left), y=g.x(right, 0.5, 2))


@cases("AddN", dtypes=COMPLEX, accuracy=Accuracy.SUM, count=2)
def complex_terms(g: Draft) -> Any:
    return g.call(inputs=[g.x([2]) for _ in range(3)])


@cases("Mean Sum", dtypes=COMPLEX, accuracy=Accuracy.SUM, count=6)
def complex_sum(g: Draft) -> Any:
    axes = g.index_arg(g.cycle([0], [-1], [0, 2]))
    return g.call(input=g.x([2, 3, 2]), axis=axes, keep_dims=g.flip())


def _batch_and_lengths(g: Draft) -> tuple[Shape, Shape]:
    if g.op.endswith("D"):
        return g.pick([], [], [2]), g.dims(int(g.op[-2]), 1, 5)
    length = g.cycle(*_LENGTHS)
    return g.pick([], [], [2], [5], [1, 3]) if length < 10 else g.pick([], [], [], [9]), [length]


@cases(tier2="FFT IFFT", dtypes=COMPLEX, accuracy=Accuracy.SUM, count=2 * len(_LENGTHS))
@cases(tier2="FFT2D FFT3D IFFT2D IFFT3D", dtypes=COMPLEX, accuracy=Accuracy.SUM)
def transform(g: Draft) -> Any:
    batch, lengths = _batch_and_lengths(g)
    return g.call(input=g.x(batch + lengths))


@cases(tier2="RFFT IRFFT", dtypes=COMPLEX, accuracy=Accuracy.SUM, count=2 * len(_LENGTHS))
@cases(tier2="RFFT2D RFFT3D IRFFT2D IRFFT3D", dtypes=COMPLEX, accuracy=Accuracy.SUM)
def real_transform(g: Draft) -> Any:
    """The input may be longer than the transform."""
    batch, lengths = _batch_and_lengths(g)
    sizes = [length + g.pick(0, 0, 1) for length in lengths]
    real = g.dtype.real_dtype
    if g.op.startswith("R"):
        x = g.x(batch + sizes, dtype=real)
        return g.call(input=x, fft_length=g.arg(lengths), Tcomplex=g.dtype)
    sizes[-1] = sizes[-1] // 2 + 1
    return g.call(input=g.x(batch + sizes), fft_length=g.arg(lengths), Treal=real)


@cases(tier2="FFT IFFT FFT2D", dtypes=COMPLEX, count=2)
def empty(g: Draft) -> Any:
    return g.call(input=g.feed(np.zeros(g.cycle([0, 3], [3, 0]))))


rejects("FFT IFFT", "scalar", lambda g: g.call(input=g.x([])), tf.complex64)
rejects("RFFT", "negative", lambda g: g.call(input=g.x([4]), fft_length=g.arg([-1])))
rejects("RFFT", "two_lengths", lambda g: g.call(input=g.x([4]), fft_length=g.arg([2, 2])))
