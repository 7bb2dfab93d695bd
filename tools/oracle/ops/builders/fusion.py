"""Random float32 graphs that invite rewriting, fusion and buffer reuse."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from kit.dice import Shape
from kit.draft import Draft, raw
from kit.dtypes import (
    BF16,
    F16,
    F32,
    I32,
)
from kit.registry import cases
from kit.tensors import Array
from kit.tolerance import Accuracy

# Every function is continuous, and finite for any finite argument of moderate size.
_UNARY: tuple[Callable[[tf.Tensor], tf.Tensor], ...] = (
    tf.negative, tf.abs, tf.square, tf.tanh, tf.sigmoid, tf.sin, tf.cos, tf.math.erf, tf.identity,
    tf.nn.relu, tf.nn.elu, tf.nn.softplus, tf.stop_gradient,
    lambda x: tf.exp(-tf.abs(x)),
    lambda x: tf.math.log(tf.abs(x) + 0.5),
    lambda x: tf.math.log1p(x * x),
    lambda x: tf.sqrt(x * x + 1),
    lambda x: 1 / tf.sqrt(x * x + 0.5),
    lambda x: tf.math.reciprocal(tf.abs(x) + 1),
    lambda x: tf.pow(tf.abs(x) + 0.5, -0.5),
    lambda x: tf.pow(x, 2.0),
    lambda x: tf.sqrt(tf.square(x)),
    lambda x: tf.negative(tf.negative(x)),
    lambda x: (x + 0.75) * 3 - 1,
    lambda x: 2 - (0.5 - x) / 4,
    lambda x: 0 - x * 1,
    lambda x: x + x + x,
)  # fmt: skip
_BINARY: tuple[Callable[[tf.Tensor, tf.Tensor], tf.Tensor], ...] = (
    tf.add, tf.add, tf.subtract, tf.multiply, tf.multiply, tf.maximum, tf.minimum,
    tf.math.squared_difference,
    lambda x, y: x / (tf.abs(y) + 0.5),
    lambda x, y: x * y + x,
    lambda x, y: -x - -y,
)  # fmt: skip
_ACTIVATIONS: tuple[Callable[[tf.Tensor], tf.Tensor], ...] = (
    tf.nn.relu, tf.nn.relu, tf.tanh, tf.sigmoid, tf.nn.elu,
    lambda x: tf.nn.relu6(4 * x),
    lambda x: tf.nn.leaky_relu(x, 0.1),
    lambda x: tf.maximum(x, 0.3 * x),
    lambda x: tf.maximum(tf.minimum(x, 1), -0.5),
    lambda x: x * tf.sigmoid(x),
    lambda x: x * tf.sigmoid(1.702 * x),
    lambda x: x * tf.nn.relu6(x + 3) / 6,
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Value:
    tensor: tf.Tensor
    shape: Shape


class Dag:
    """A growing graph. Any value it keeps may be used again or fetched."""

    def __init__(self, g: Draft, shape: Shape) -> None:
        self.g = g
        self.values: list[Value] = []
        self._inputs = [self.keep(g.x(shape), shape) for _ in range(g.between(1, 2))]

    def keep(self, tensor: tf.Tensor, shape: Sequence[int]) -> Value:
        self.values.append(Value(tensor, list(shape)))
        return self.values[-1]

    def inner(self, tensor: tf.Tensor, shape: Sequence[int]) -> tf.Tensor:
        """A value inside a pattern. A few are kept, so that fusing the pattern must spare them."""
        if self.g.flip(0.2):
            self.keep(tensor, shape)
        return tensor

    def parameter(self, values: Array) -> tf.Tensor:
        """A constant, a feed or a variable."""
        g = self.g
        return g.read(g.variable(values)) if g.flip(0.2) else g.arg(values, F32)

    def weights(self, shape: Shape, terms: int) -> tf.Tensor:
        return self.parameter(self.g.values(shape) / terms**0.5)

    def partner(self, x: Value) -> tf.Tensor:
        """Another value or a new parameter that broadcasts to the shape of `x`."""
        shape = x.shape
        fitting = [
            other.tensor
            for other in self.values
            if other is not x
            and len(other.shape) <= len(shape)
            and all(a in (1, b) for a, b in zip(other.shape[::-1], shape[::-1], strict=False))
        ]
        if fitting and self.g.flip(0.6):
            return self.g.pick(*fitting)
        return self.parameter(self.g.values(self.g.shrunk(shape)))

    def grow(self, steps: Sequence["Step"]) -> list[tf.Tensor]:
        """Applies `steps`, mostly in a chain, and returns the fetches."""
        g, x = self.g, self._inputs[0]
        ends = []
        for step in steps:
            if g.flip(0.2):
                ends.append(x)
                x = g.pick(*self.values)
            x = step(self, x)
        wanted = [x, *ends, *(g.pick(*self.values) for _ in range(g.between(0, 2)))]
        return [value.tensor for value in dict.fromkeys(wanted) if value not in self._inputs]


Step = Callable[[Dag, Value], Value]


def _with_rank(d: Dag, x: Value, rank: int) -> Value:
    """Merges leading axes or adds new ones."""
    if len(x.shape) == rank:
        return x
    shape = [1] * rank + x.shape
    shape = [math.prod(shape[: 1 - rank]), *shape[1 - rank :]]
    return d.keep(tf.reshape(x.tensor, [-1, *shape[1:]]), shape)


def _unary(d: Dag, x: Value) -> Value:
    return d.keep(d.g.pick(*_UNARY)(x.tensor), x.shape)


def _binary(d: Dag, x: Value) -> Value:
    operands = [x.tensor, d.partner(x)]
    return d.keep(d.g.pick(*_BINARY)(*operands[:: d.g.pick(1, -1)]), x.shape)


def _add_many(d: Dag, x: Value) -> Value:
    same = [other.tensor for other in d.values if other.shape == x.shape]
    return d.keep(tf.add_n([x.tensor, *(d.g.pick(*same) for _ in range(d.g.n - 1))]), x.shape)


def _widen(d: Dag, x: Value) -> Value:
    """Adding zeros or multiplying by ones is no identity when it broadcasts."""
    if len(x.shape) > 3 or math.prod(x.shape) > 4000:
        return _binary(d, x)
    extra = [2] + [1] * len(x.shape)
    zeros, ones = np.zeros(extra, np.float32), np.ones(extra, np.float32)
    widen: Any = d.g.pick(lambda t: t + zeros, lambda t: t * ones, lambda t: t - d.g.x(extra))
    return d.keep(widen(x.tensor), [2, *x.shape])


def _stepped(d: Dag, x: Value) -> Value:
    """Comparisons and lossy casts, which see fed values only."""
    g = d.g
    fed = g.x(g.shrunk(x.shape), -3, 3)
    combine: Any = g.pick(
        lambda t: tf.where(fed > 0, t, d.partner(x)),
        lambda t: t * tf.cast(fed > -2, F32) / 0.8,
        lambda t: t + tf.floor(fed),
        lambda t: t + tf.cast(tf.cast(fed, g.pick(I32, BF16, F16)), F32),
    )
    return d.keep(combine(x.tensor), x.shape)


def _reduce(d: Dag, x: Value) -> Value:
    g, rank = d.g, len(x.shape)
    axes, keep = g.order(rank)[: g.pick(1, 1, 2)], g.flip(0.7)
    reduce = g.pick(tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min)
    shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keep or i not in axes]
    source = d.inner(g.pick(tf.identity, tf.square, tf.negative)(x.tensor), x.shape)
    y = d.keep(reduce(source, tf.constant([g.signed(i, rank) for i in axes], I32), keep), shape)
    return d.keep(x.tensor - y.tensor, x.shape) if keep and g.flip(0.7) else y


def _transpose(d: Dag, x: Value) -> Value:
    """Once or twice; the second time it may undo the first."""
    g = d.g
    order = g.order(len(x.shape))
    for axes in [order, g.pick(np.argsort(order).tolist(), order)][: g.between(1, 2)]:
        x = d.keep(tf.transpose(x.tensor, tf.constant(axes, I32)), [x.shape[i] for i in axes])
        x = g.pick(_unary, _binary)(d, x) if g.flip(0.4) else x
    return x


def _reshape(d: Dag, x: Value) -> Value:
    if d.g.flip():
        return _with_rank(d, x, d.g.between(2, 4))
    shape = [x.shape[i] for i in d.g.order(len(x.shape))]
    return d.keep(tf.reshape(x.tensor, tf.constant(shape, I32)), shape)


def _cut_and_join(d: Dag, x: Value) -> Value:
    """Slices and concatenations, which a planner may turn into views of one buffer."""
    g = d.g
    axes = [axis for axis, size in enumerate(x.shape) if size > 1]
    if not axes:
        return _unary(d, x)
    axis = g.pick(*axes)
    cut = g.between(1, x.shape[axis] - 1)
    sizes = [cut, x.shape[axis] - cut]
    if g.flip():
        parts = tf.split(x.tensor, sizes, axis)
    else:
        parts = [x.tensor[(*[slice(None)] * axis, key)] for key in (slice(cut), slice(cut, None))]
    pieces = []
    for part, size in zip(parts, sizes, strict=True):
        piece = d.keep(part, [*x.shape[:axis], size, *x.shape[axis + 1 :]])
        pieces.append((_unary(d, piece) if g.flip() else piece).tensor)
    return d.keep(tf.concat(pieces[:: g.pick(1, -1)], axis), x.shape)


def _gelu(d: Dag, x: Value) -> Value:
    """Three spellings. One time in four a constant differs, and the result is not GELU."""
    g, t = d.g, x.tensor
    skew = g.pick(1, 1, 1, 1.05)
    spelling: Any = g.pick(
        lambda: 1 + d.inner(tf.math.erf(t / (skew * 2**0.5)), x.shape),
        lambda: tf.math.erfc(-t * (skew * 0.5**0.5)),
        lambda: 1 + tf.tanh((2 / math.pi) ** 0.5 * (t + skew * 0.044715 * tf.pow(t, 3.0))),
    )
    gate = spelling()
    return d.keep(0.5 * t * gate if g.flip() else t * (gate * 0.5), x.shape)


def _epilogue(d: Dag, y: tf.Tensor, shape: Shape) -> Value:
    """A bias, then any of a scale, an activation and a residual, in any order."""
    g = d.g
    x = d.keep(y, shape)
    if g.flip(0.8):
        bias = d.parameter(g.values(shape[-1:]))
        x = d.keep(raw.BiasAdd(value=y, bias=bias) if g.flip(0.7) else bias + y, shape)
    for stage in g.order(3)[: g.between(1, 3)]:
        if stage == 0:
            x = _gelu(d, x) if g.flip(0.25) else d.keep(g.pick(*_ACTIVATIONS)(x.tensor), shape)
        elif stage == 1:
            x = d.keep(x.tensor + d.partner(x), shape)
        else:
            x = d.keep(x.tensor * d.parameter(g.values(g.pick([], shape[-1:]))), shape)
    return x


def _dense(d: Dag, x: Value) -> Value:
    """Sometimes two products share their input, or the weights come through a Transpose."""
    g = d.g
    x = x if len(x.shape) > 2 and g.flip() else _with_rank(d, x, 2)
    depth = x.shape[-1]
    shape = [*x.shape[:-1], depth if depth <= 130 and g.flip() else g.width()]

    def product() -> tf.Tensor:
        flipped, explicit = g.flip(), g.flip(0.3)
        weights = d.weights([depth, shape[-1]][:: -1 if flipped != explicit else 1], depth)
        weights = tf.transpose(weights, [1, 0]) if explicit else weights
        if len(shape) == 2:
            return raw.MatMul(a=x.tensor, b=weights, transpose_b=flipped)
        return raw.BatchMatMulV2(x=x.tensor, y=weights, adj_y=flipped)

    y = _epilogue(d, product(), shape)
    return d.keep(y.tensor * product(), shape) if g.flip(0.2) else y


def _convolution(d: Dag, x: Value) -> Value:
    """An optional Pad, a dense or depthwise convolution, batch normalization and an epilogue."""
    g = d.g
    x = _with_rank(d, x, 4)
    if x.shape[-1] > 130:
        return _dense(d, x)
    size, stride, (batch, *space, channels) = g.pick(1, 3, 3), g.pick(1, 1, 2), x.shape
    source, options = x.tensor, {"strides": [1, stride, stride, 1], "padding": "SAME"}
    if size == 3 and g.flip(0.35):
        margin = g.pick([1, 1], [0, 2])
        source = tf.pad(source, [[0, 0], margin, margin, [0, 0]], constant_values=g.pick(0, 0, 1))
        options["padding"] = "VALID"
    if g.flip(0.3):
        weights = d.weights([size, size, channels, 1], size * size)
        y = raw.DepthwiseConv2dNative(input=source, filter=weights, **options)
    else:
        inputs, channels = channels, g.pick(channels, channels, 8, 17, 32)
        weights = d.weights([size, size, inputs, channels], size * size * inputs)
        y = raw.Conv2D(input=source, filter=weights, **options)
    shape = [batch, *(-(-n // stride) for n in space), channels]
    if g.flip():
        y = d.inner(y, shape)
        scale, offset, mean = (d.parameter(g.values([channels])) for _ in range(3))
        variance = d.parameter(g.values([channels], 0.5, 2))
        if g.flip():
            y = tf.nn.batch_normalization(y, mean, variance, offset, scale, 0.01)
        else:
            statistics = {"mean": mean, "variance": variance, "is_training": g.flip(0.2)}
            y = raw.FusedBatchNormV3(x=y, scale=scale, offset=offset, epsilon=0.01, **statistics).y
    return _epilogue(d, y, shape)


def _pool(d: Dag, x: Value) -> Value:
    x = _with_rank(d, x, 4)
    (batch, *space, channels), size = x.shape, d.g.pick(2, 3)
    y = d.g.pick(tf.nn.max_pool2d, tf.nn.avg_pool2d)(x.tensor, size, 2, "SAME")
    return d.keep(y, [batch, *(-(-n // 2) for n in space), channels])


def _layer_norm(d: Dag, x: Value) -> Value:
    """Two spellings and RMS normalization, usually but not always over the last axis."""
    g = d.g
    x = x if x.shape else _with_rank(d, x, 2)
    t, axis, epsilon = x.tensor, g.pick(-1, -1, -1, g.axis(len(x.shape))), g.pick(1e-5, 1e-3, 0.1)
    reduced = list(x.shape)
    reduced[axis] = 1
    scale, offset = (d.parameter(g.values(x.shape[-1:])) for _ in range(2))

    def mean(value: tf.Tensor) -> tf.Tensor:
        return d.inner(tf.reduce_mean(value, [axis], keepdims=True), reduced)

    spelling = g.pick("moments", "centered", "rms")
    if spelling == "rms":
        return d.keep(t * tf.math.rsqrt(mean(tf.square(t)) + epsilon) * scale, x.shape)
    center = mean(t)
    if spelling == "moments":
        variance = mean(tf.math.squared_difference(t, tf.stop_gradient(center)))
        return d.keep(
            tf.nn.batch_normalization(t, center, variance, offset, scale, epsilon), x.shape
        )
    centered = d.inner(t - center, x.shape)
    variance = mean(centered * centered)
    deviation = tf.sqrt(variance + epsilon) if g.flip(0.7) else tf.sqrt(variance) + 0.1
    return d.keep(centered / deviation * scale + offset, x.shape)


def _softmax(g: Draft, logits: tf.Tensor) -> tf.Tensor:
    if g.flip(0.7):
        return raw.Softmax(logits=logits)
    axis = g.pick(-1, -1, -2)
    powers = tf.exp(logits - tf.reduce_max(logits, axis, keepdims=True))
    return powers / tf.reduce_sum(powers, axis, keepdims=True)


def _attention(d: Dag, x: Value) -> Value:
    """Multi-head attention by BatchMatMulV2 or Einsum, with no mask, a causal one or padding."""
    g = d.g
    x = _with_rank(d, x, 3)
    batch, length, depth = x.shape
    if batch * length * length > 20000:
        return _dense(d, x)
    heads, size = g.between(1, 3), g.pick(4, 8, 17)
    square = [batch, heads, length, length]

    def project() -> tf.Tensor:
        y = raw.BatchMatMulV2(x=x.tensor, y=d.weights([depth, heads * size], depth))
        y = tf.reshape(y, [tf.shape(x.tensor)[0], length, heads, size])
        return d.inner(tf.transpose(y, [0, 2, 1, 3]), [batch, heads, length, size])

    query, key, value = project(), project(), project()
    scale, early = g.pick(size**-0.5, size**-0.5, 0.7), g.flip()
    query = query * scale if early else query
    if g.flip():
        scores = raw.BatchMatMulV2(x=query, y=key, adj_y=True)
    else:
        scores = raw.Einsum(inputs=[query, key], equation="bhqd,bhkd->bhqk")
    scores = d.inner(scores if early else scores / (1 / scale), square)
    padding = g.rng.random([batch, 1, 1, length]) < 0.7
    padding[..., 0] = True
    allowed = g.pick(None, np.tri(length, dtype=bool), padding)
    if allowed is not None and g.flip():
        scores += (1 - g.arg(allowed, F32)) * -1e9
    elif allowed is not None:
        scores = tf.where(g.arg(allowed, tf.bool), scores, -1e9)
    mixed = raw.BatchMatMulV2(x=d.inner(_softmax(g, scores), square), y=value)
    shape = [batch, length, heads * size]
    return d.keep(tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), shape), shape)


_ELEMENTWISE = (_unary, _unary, _binary, _binary, _binary, _add_many, _stepped, _widen, _gelu)
_LAYOUT = (_transpose, _reshape, _cut_and_join, _reduce)


def _graph(g: Draft, shape: Shape, main: Sequence[Step], extras: int) -> list[tf.Tensor]:
    """The steps of `main` in order, with up to `extras` lighter ones among them."""
    steps = list(main)
    for _ in range(g.between(0, extras)):
        steps.insert(g.between(1, len(steps)), g.pick(*_ELEMENTWISE, *_LAYOUT))
    return Dag(g, shape).grow(steps)


@cases("fusion", accuracy=Accuracy.MEASURED, count=50)
def elementwise(g: Draft) -> Any:
    small = [*g.dims(g.between(0, 3)), g.width()]
    shape = g.cycle(small, small, small, small, [g.between(2, 4), 67, g.between(60, 70)])
    return _graph(g, shape, [g.pick(*_ELEMENTWISE) for _ in range(g.between(3, 10))], 2)


@cases("fusion", accuracy=Accuracy.MEASURED, count=40)
def layout(g: Draft) -> Any:
    shape = g.pick([g.n] * 3, [*g.dims(g.between(1, 3), 2, 5), g.width()])
    return _graph(g, shape, [g.pick(*_LAYOUT) for _ in range(g.between(2, 5))], 5)


@cases("fusion", accuracy=Accuracy.MEASURED, count=40)
def dense(g: Draft) -> Any:
    shape = [*g.pick([1], [g.width()], [2, g.width()]), g.pick(5, 16, 33, 64, 130)]
    return _graph(g, shape, [_dense, *(g.pick(_dense, _layer_norm) for _ in range(g.n // 2))], 2)


@cases("fusion", accuracy=Accuracy.MEASURED, count=40)
def convolutional(g: Draft) -> Any:
    shape = [g.between(1, 2), *g.dims(2, 4, 13), g.pick(3, 8, 16, 17, 32)]
    rest = [g.pick(_convolution, _convolution, _pool) for _ in range(g.n // 2)]
    return _graph(g, shape, [_convolution, *rest], 2)


@cases("fusion", accuracy=Accuracy.MEASURED, count=40)
def transformer(g: Draft) -> Any:
    shape = [g.between(1, 3), g.pick(2, 7, 16, 33), g.pick(8, 17, 32, 48)]
    block = g.pick([_layer_norm, _attention, _dense], [_attention, _binary, _layer_norm, _gelu])
    return _graph(g, shape, block, 2)
