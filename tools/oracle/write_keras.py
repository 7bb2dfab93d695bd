"""Has Keras compute layers, losses and optimizer steps, and saves them as one checkpoint."""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, losses, optimizers

RANDOM = np.random.default_rng(0)
MASK_SHAPES = ((5, 5), (2, 5, 5), (2, 1, 5), (2, 5, 1), (1, 5, 5), (2, 2, 5, 5), (1, 2, 5, 5))
PROJECTIONS = ("query", "key", "value", "output")
DIRECTIONS = ("forward", "backward")
type Tensors = dict[str, Any]
type Call = Callable[[tf.Tensor], tf.Tensor]


def uniform(*shape: int) -> "np.ndarray[Any, Any]":
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def record_call(
    tensors: Tensors, name: str, call: Call, x: tf.Tensor, weights: Sequence[Any] = ()
) -> None:
    """Saves the output y, and the gradients of sum(sin(y)) for `x` and the weights, end to end."""
    x = tf.constant(x)
    sources = [x] * x.dtype.is_floating + [weight.value for weight in weights]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        y = tensors[f"{name}/y"] = call(x)
        total = tf.reduce_sum(tf.sin(y))
    parts = [tf.reshape(tf.convert_to_tensor(each), [-1]) for each in tape.gradient(total, sources)]
    tensors[f"{name}/gradients"] = tf.concat(parts, 0)


def record_layer(
    tensors: Tensors,
    name: str,
    layer: layers.Layer,
    x: tf.Tensor,
    call: Call | None = None,
    parts: Sequence[str] = (),
) -> None:
    """Also saves random weights under Runnel's names. `parts` share out the weights evenly."""
    call = call or layer
    call(x)
    for i, weight in enumerate(layer.weights):
        value = uniform(*weight.shape)
        weight.assign(np.abs(value) if weight.name == "moving_variance" else value)
        value = weight.numpy()
        part = parts[i * len(parts) // len(layer.weights)] + "/" if parts else ""
        if isinstance(layer, layers.MultiHeadAttention):
            # Keras keeps the heads as a dimension of their own.
            columns = value.shape[-1] if part == "output/" else np.prod(value.shape[-2:])
            value = value.reshape((-1, columns) if weight.name == "kernel" else -1)
        tensors[f"{name}/{part}{weight.name}"] = value
    record_call(tensors, name, call, x, layer.trainable_weights)


def record_layers(tensors: Tensors) -> None:
    steps = tensors["steps"] = uniform(2, 5, 6)
    images = tensors["images"] = uniform(2, 5, 4, 4)
    ids = tensors["ids"] = np.array([[3, 0], [1, 3]], np.int32)
    normalization = layers.BatchNormalization(momentum=0.5)
    cases = {
        "dense": (layers.Dense(3, activation="gelu"), steps),
        "embedding": (layers.Embedding(4, 3), ids),
        "conv1d": (layers.Conv1D(3, 2, dilation_rate=2, activation="silu"), steps),
        "conv2d": (layers.Conv2D(6, (3, 2), strides=2, padding="same", groups=2), images),
        "depthwise": (layers.DepthwiseConv2D(2, depth_multiplier=2), images),
        "transpose": (layers.Conv2DTranspose(2, 3, strides=2), images),
        "transpose_same": (layers.Conv2DTranspose(2, 3, strides=2, padding="same"), images),
        "max_pool1d": (layers.MaxPooling1D(), steps),
        "max_pool2d": (layers.MaxPooling2D(3, 1, "same"), images),
        "average_pool1d": (layers.AveragePooling1D(3, 2, "same"), steps),
        "average_pool2d": (layers.AveragePooling2D(2), images),
        "global_pool": (layers.GlobalAveragePooling2D(), images),
        "batch_norm": (normalization, images),
        "layer_norm": (layers.LayerNormalization(), steps),
        "lstm": (layers.LSTM(3, return_sequences=True), steps),
        "gru": (layers.GRU(3), steps),
    }
    for name, case in cases.items():
        record_layer(tensors, name, *case)
    attention = layers.MultiHeadAttention(2, 4)
    record_layer(
        tensors,
        "attention",
        attention,
        steps,
        lambda x: attention(x, x, use_causal_mask=True),
        PROJECTIONS,
    )
    tensors["batch_norm/trained"] = normalization(images, training=True)
    tensors["batch_norm/afterwards"] = normalization(images)


def record_losses(tensors: Tensors) -> None:
    logits = tensors["logits"] = 3 * uniform(2, 2, 4)
    y = tensors["targets"] = tf.nn.softmax(uniform(2, 2, 4))
    weights = tensors["example_weights"] = np.array([[0.5, 2], [1.5, 0.25]], np.float32)
    by_class = tensors["class_weights"] = np.array([0.3, 1, 2, 4], np.float32)
    ids = tensors["ids"]
    flags = y.numpy()[..., :1] > 0.25
    # Model.fit turns class weights into the examples' weights.
    both = weights * by_class[ids]

    def call(x: tf.Tensor, reduction: str) -> tf.Tensor:
        plain = {"reduction": reduction}
        sharp = {"from_logits": True, **plain}
        smooth = losses.CategoricalCrossentropy(label_smoothing=0.2, **sharp)
        ignoring = losses.SparseCategoricalCrossentropy(ignore_class=3, **sharp)
        # The sparse loss has no smoothing, and the dense one is told what to ignore by a mask.
        masked = tf.identity(x)
        masked._keras_mask = tf.constant(ids != 1)
        return tf.stack(
            [
                losses.MeanSquaredError(**plain)(y, x),
                losses.MeanAbsoluteError(**plain)(y, x),
                losses.Huber(1.5, **plain)(y, x),
                losses.BinaryCrossentropy(**sharp)(y, x),
                losses.CategoricalCrossentropy(**sharp)(y, x),
                losses.SparseCategoricalCrossentropy(**sharp)(ids, x),
                losses.MeanSquaredError(**plain)(y, x, weights),
                losses.Huber(1.5, **plain)(y, x, np.array([[2, 2], [0.5, 0.5]])),
                losses.BinaryCrossentropy(label_smoothing=0.2, **sharp)(
                    flags, x[..., :1], weights * np.where(flags[..., 0], 3, 0.5)
                ),
                smooth(np.eye(4)[ids], x, both),
                smooth(np.eye(4)[ids], x, both),
                ignoring(ids, x, np.ones_like(weights)),
                smooth(np.eye(4)[ids], masked, both),
            ]
        )

    for reduction in ("mean", "mean_with_sample_weight", "sum", "none"):
        record_call(tensors, f"losses/{reduction}", partial(call, reduction=reduction), logits)


def record_optimizers(tensors: Tensors) -> None:
    """Six steps on sum(sin(w)^2), from `start`."""
    start = tensors["start"] = uniform(3, 2)
    decay = optimizers.schedules.ExponentialDecay(0.2, 3, 0.5)
    cosine = optimizers.schedules.CosineDecay(0.2, 4, alpha=0.1)
    cases = {
        "sgd": optimizers.SGD(decay),
        "momentum": optimizers.SGD(0.1, momentum=0.8),
        "nesterov": optimizers.SGD(0.1, momentum=0.8, nesterov=True),
        "adam": optimizers.Adam(0.1, epsilon=1e-3),
        "adamw": optimizers.AdamW(cosine, weight_decay=0.3, epsilon=1e-8),
        "adagrad": optimizers.Adagrad(0.1),
        "rmsprop": optimizers.RMSprop(0.03, momentum=0.5),
        "ftrl": optimizers.Ftrl(
            0.5, l1_regularization_strength=0.2, l2_regularization_strength=0.1
        ),
        "clipped": optimizers.SGD(0.1, global_clipnorm=0.5),
    }
    for name, optimizer in cases.items():
        weights = keras.Variable(start)
        history = []
        for _ in range(6):
            optimizer.apply([tf.sin(2 * weights.value)], [weights])
            history.append(weights.numpy())
        tensors[name] = history


def record_masks(tensors: Tensors) -> None:
    """Attention with as many examples as heads, and rows that may attend to nothing."""
    steps = tensors["steps"]
    masks = [RANDOM.uniform(size=shape) < 0.6 for shape in MASK_SHAPES]
    for mask in masks:
        if mask.shape[-2] > 1:
            mask[..., 3, :] = False
    tensors.update({f"mask_{i}": mask for i, mask in enumerate(masks)})
    for name, dropout, causal in (
        ("plain", 0, False),
        ("causal", 0, True),
        ("dropout", 0.5, False),
    ):
        layer = layers.MultiHeadAttention(2, 4, dropout=dropout)
        layer(steps, steps)
        for weight in layer.weights:
            part = weight.path.split("/")[-2].removeprefix("attention_")
            weight.assign(tensors[f"attention/{part}/{weight.name}"].reshape(weight.shape))
        tensors[f"masked/{name}"] = [
            layer(steps, steps, attention_mask=mask, use_causal_mask=causal) for mask in masks
        ]


def record_normalizations(tensors: Tensors) -> None:
    images, rows = tensors["images"], uniform(3, 6)
    tensors["rows"] = rows
    record_layer(tensors, "group_norm", layers.GroupNormalization(2), images)
    record_layer(tensors, "group_norm_1", layers.GroupNormalization(2), rows)
    layer = layers.BatchNormalization()
    record_layer(tensors, "batch_norm_1", layer, images, partial(layer, training=True))


def record_padded(tensors: Tensors) -> None:
    x = tensors["padded"] = uniform(4, 5, 3)
    rows = [[1, 1, 1, 0, 0], [0, 0, 1, 1, 1], [0, 1, 0, 1, 0], [0, 0, 0, 0, 0]]
    mask = tensors["padding_mask"] = tf.constant(np.array(rows, bool))
    each = partial(layers.LSTM, 2, return_sequences=True)
    cases = {
        "masked_lstm": (each(), ()),
        "masked_lstm_last": (layers.LSTM(2), ()),
        "masked_gru": (layers.GRU(2, return_sequences=True), ()),
        "both_lstm": (layers.Bidirectional(each()), DIRECTIONS),
        "both_lstm_last": (layers.Bidirectional(layers.LSTM(2)), DIRECTIONS),
        "both_gru_last": (layers.Bidirectional(layers.GRU(2)), DIRECTIONS),
        "stacked": (
            keras.Sequential([layers.Bidirectional(each()), layers.GRU(2)]),
            ("bidirectional/forward", "bidirectional/backward", "gru"),
        ),
    }
    for name, (layer, parts) in cases.items():
        record_layer(tensors, name, layer, x, partial(layer, mask=mask), parts)
    unmasked = layers.Bidirectional(layers.GRU(2, return_sequences=True))
    record_layer(tensors, "both_gru", unmasked, x, parts=DIRECTIONS)

    lstm = each(return_state=True)

    def continued(steps: tf.Tensor) -> tf.Tensor:
        first = [tf.identity(steps[:, step, :2]) for step in (0, 1)]
        sequence, *states = lstm(steps, initial_state=first, mask=mask)
        return tf.concat([sequence, tf.stack(states, 1)], 1)

    record_layer(tensors, "continued", lstm, x, continued)
    # Keras divides by zero for an example with no steps.
    x, some = x[:3], mask[:3]
    record_call(tensors, "masked_pool", partial(layers.GlobalAveragePooling1D(), mask=some), x)
    attention = layers.MultiHeadAttention(1, 2)

    def attend(steps: tf.Tensor) -> tf.Tensor:
        # As after an Embedding with mask_zero. The layer drops a query_mask that is an argument.
        steps = tf.identity(steps)
        steps._keras_mask = some
        return attention(steps, steps)

    record_layer(tensors, "masked_attention", attention, x, attend, PROJECTIONS)


def record_ctc(tensors: Tensors) -> None:
    logits = tensors["ctc_logits"] = 3 * uniform(4, 7, 4)
    labels = np.array([[1, 1, 2], [2, 0, 0], [0, 0, 0], [2, 1, 2]])

    def call(x: tf.Tensor) -> tf.Tensor:
        first = keras.ops.ctc_loss(labels, x, np.array([3, 1, 0, 3]), np.array([7, 5, 2, 3]))
        last = keras.ops.ctc_loss(labels, x, np.array([2, 3, 1, 3]), np.full(4, 7), mask_index=3)
        return tf.stack([first, last])

    record_call(tensors, "ctc", call, logits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix")
    tensors: Tensors = {}
    for record in (
        record_layers,
        record_losses,
        record_optimizers,
        record_masks,
        record_normalizations,
        record_padded,
        record_ctc,
    ):
        record(tensors)
    tf.raw_ops.SaveV2(
        prefix=parser.parse_args().prefix,
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=[tf.constant(np.array(value)) for value in tensors.values()],
    )


if __name__ == "__main__":
    main()
