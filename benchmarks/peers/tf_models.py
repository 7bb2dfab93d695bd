"""The workloads in Keras. torch_models.py holds their twins."""

# The framework is not installed where types are checked.
# mypy: allow-subclassing-any, allow-untyped-decorators

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import workloads as wl
from keras import layers, ops

Tensor = Any  # A symbolic Keras tensor or a tf.Tensor.


def check_parameters(model: keras.Model, workload: wl.Workload) -> None:
    found = sum(math.prod(v.shape) for v in model.trainable_weights)
    assert found == workload.parameters, f"{found} parameters, expected {workload.parameters}"


def _mlp(x: Tensor, *widths: int) -> Tensor:
    for width in widths:
        x = layers.Dense(width, activation="relu")(x)
    return x


class AddPositions(layers.Layer):
    def __init__(self, initializer: object = "uniform") -> None:
        super().__init__()
        self.initializer = initializer

    def build(self, shape: tuple[int, ...]) -> None:
        self.table = self.add_weight(shape=shape[1:], initializer=self.initializer)

    def call(self, x: Tensor) -> Tensor:
        return x + self.table


class Chain(layers.Layer):
    def build(self, shape: tuple[int, ...]) -> None:
        def vectors(mean: float, spread: float) -> list[keras.Variable]:
            return [
                self.add_weight(
                    shape=shape[1:], initializer=keras.initializers.RandomNormal(mean, spread)
                )
                for _ in range(wl.CHAIN_LINKS)
            ]

        self.gains, self.scales = vectors(0, 0.05), vectors(1, 0.01)

    def call(self, x: Tensor) -> Tensor:
        for gain, scale in zip(self.gains, self.scales, strict=True):
            x = (x + tf.tanh(x) * gain) * scale
        return x


class CausalAttention(layers.Layer):
    """Four heads of 64, from the concatenated queries, keys and values."""

    def call(self, qkv: Tensor) -> Tensor:
        heads = tf.transpose(tf.reshape(qkv, [-1, wl.SEQUENCE, 3, 4, 64]), [2, 0, 3, 1, 4])
        q, k, v = tf.unstack(heads)
        mask = tf.constant(np.triu(np.full((wl.SEQUENCE, wl.SEQUENCE), -1e9), 1), q.dtype)
        mixed = tf.nn.softmax(tf.matmul(q * 0.125, k, transpose_b=True) + mask) @ v
        return tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, wl.SEQUENCE, 256])


def _empty() -> keras.Model:
    x = keras.Input((1,))
    return keras.Model(x, AddPositions()(x))


def _small_mlp() -> keras.Model:
    x = keras.Input((64,))
    return keras.Model(x, layers.Dense(10)(_mlp(x, 128, 128)))


def _bert() -> keras.Model:
    ids = keras.Input((wl.SEQUENCE,), dtype="int32")
    x = AddPositions()(layers.Embedding(wl.BERT_VOCAB, 768)(ids))
    x = layers.LayerNormalization(epsilon=1e-12)(x)
    for _ in range(12):
        x = layers.LayerNormalization(epsilon=1e-12)(x + layers.MultiHeadAttention(12, 64)(x, x))
        wide = layers.Dense(3072, activation="gelu")(x)
        x = layers.LayerNormalization(epsilon=1e-12)(x + layers.Dense(768)(wide))
    return keras.Model(ids, x)


def _lstm() -> keras.Model:
    x = keras.Input((64, 128))
    last = layers.LSTM(256)(layers.LSTM(256, return_sequences=True)(x))
    return keras.Model(x, layers.Dense(10)(last))


def _dlrm() -> keras.Model:
    dense, ids = keras.Input((13,)), keras.Input((wl.DLRM_TABLES,), dtype="int32")
    bottom = _mlp(dense, 512, 256, 64)
    rows = [layers.Embedding(wl.DLRM_ROWS, 64)(ids[:, i]) for i in range(wl.DLRM_TABLES)]
    stacked = ops.stack([bottom, *rows], axis=1)
    dots = layers.Flatten()(ops.matmul(stacked, ops.transpose(stacked, (0, 2, 1))))
    below_diagonal = np.flatnonzero(np.tri(27, k=-1)).astype(np.int32)
    pairs = layers.Lambda(lambda t: tf.gather(t, below_diagonal, axis=1))(dots)
    top = _mlp(ops.concatenate([bottom, pairs], axis=1), 512, 256)
    return keras.Model([dense, ids], layers.Dense(1)(top))


def _chain() -> keras.Model:
    x = keras.Input((16,))
    return keras.Model(x, Chain()(x))


INFERENCE: dict[str, Callable[[], keras.Model]] = {
    "empty": _empty,
    "mlp": _small_mlp,
    "resnet50": lambda: keras.applications.ResNet50(weights=None, classifier_activation=None),
    "mobilenet_v2": lambda: keras.applications.MobileNetV2(
        weights=None, classifier_activation=None
    ),
    "bert": _bert,
    "lstm": _lstm,
    "dlrm": _dlrm,
    "chain": _chain,
}


class Trainee:
    """Builds the training models, drawing each kernel when its layer is first applied."""

    def __init__(self) -> None:
        kernels = wl.Kernels()
        self.init = lambda shape, dtype=None: kernels.draw(*shape)

    def dense(
        self, x: Tensor, width: int, activation: str | None = None, bias: bool = True
    ) -> Tensor:
        return layers.Dense(width, activation, use_bias=bias, kernel_initializer=self.init)(x)

    def conv_norm(self, x: Tensor, width: int, size: int, stride: int) -> Tensor:
        x = layers.Conv2D(
            width, size, stride, "same", use_bias=False, kernel_initializer=self.init
        )(x)
        return layers.BatchNormalization(momentum=0.9, epsilon=1e-5)(x)

    def mlp(self) -> tuple[keras.Model, keras.Optimizer]:
        x = keras.Input((784,))
        logits = self.dense(self.dense(self.dense(x, 512, "relu"), 512, "relu"), 10)
        return keras.Model(x, logits), keras.optimizers.Adam(1e-3, epsilon=1e-8)

    def cnn(self) -> tuple[keras.Model, keras.Optimizer]:
        x = image = keras.Input((28, 28, 1))
        for width in (32, 64):
            x = layers.Conv2D(
                width, 3, padding="same", activation="relu", kernel_initializer=self.init
            )(x)
            x = layers.MaxPooling2D()(x)
        logits = self.dense(self.dense(layers.Flatten()(x), 128, "relu"), 10)
        return keras.Model(image, logits), keras.optimizers.Adam(1e-3, epsilon=1e-8)

    def resnet20(self) -> tuple[keras.Model, keras.Optimizer]:
        image = keras.Input((32, 32, 3))
        x = ops.relu(self.conv_norm(image, 16, 3, 1))
        for width in [16] * 3 + [32] * 3 + [64] * 3:
            stride = width // x.shape[-1]
            branch = self.conv_norm(ops.relu(self.conv_norm(x, width, 3, stride)), width, 3, 1)
            x = ops.relu(branch + (x if stride == 1 else self.conv_norm(x, width, 1, stride)))
        logits = self.dense(layers.GlobalAveragePooling2D()(x), 10)
        return keras.Model(image, logits), keras.optimizers.SGD(0.01, momentum=0.9)

    def transformer(self) -> tuple[keras.Model, keras.Optimizer]:
        def norm(x: Tensor) -> Tensor:
            return layers.LayerNormalization(epsilon=1e-5)(x)

        ids = keras.Input((wl.SEQUENCE,), dtype="int32")
        x = layers.Embedding(wl.GPT_VOCAB, 256, embeddings_initializer=self.init)(ids)
        x = AddPositions(self.init)(x)
        for _ in range(4):
            x = x + self.dense(CausalAttention()(self.dense(norm(x), 768)), 256)
            x = x + self.dense(self.dense(norm(x), 1024, "gelu"), 256)
        logits = self.dense(norm(x), wl.GPT_VOCAB, bias=False)
        return keras.Model(ids, logits), keras.optimizers.AdamW(
            3e-4, weight_decay=0.01, epsilon=1e-8
        )
