"""Has Keras compute layers, losses and optimizer steps, and saves them as one checkpoint."""

import argparse
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, losses, optimizers

RANDOM = np.random.default_rng(0)
MASK_SHAPES = ((5, 5), (2, 5, 5), (2, 1, 5), (2, 5, 1), (1, 5, 5), (2, 2, 5, 5), (1, 2, 5, 5))
type Tensors = dict[str, Any]


def uniform(*shape: int) -> "np.ndarray[Any, Any]":
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def record_layer(tensors: Tensors, name: str, layer: layers.Layer, *inputs: tf.Tensor) -> None:
    """Saves random weights under the names that Runnel's layer gives them, and the output."""
    causal = {"use_causal_mask": True} if name == "attention" else {}
    layer(*inputs, **causal)
    for weight in layer.weights:
        value = uniform(*weight.shape)
        weight.assign(np.abs(value) if weight.name == "moving_variance" else value)
        own_name, value = weight.name, weight.numpy()
        if causal:
            # Keras keeps the heads as a dimension of their own.
            part = weight.path.split("/")[-2].removeprefix("attention_")
            own_name = f"{part}/{weight.name}"
            columns = 6 if part == "output" else 8
            value = value.reshape((-1, columns) if weight.name == "kernel" else -1)
        tensors[f"{name}/{own_name}"] = value
    tensors[f"{name}/y"] = layer(*inputs, **causal)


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
        "attention": (layers.MultiHeadAttention(2, 4), steps, steps),
    }
    for name, case in cases.items():
        record_layer(tensors, name, *case)
    tensors["batch_norm/trained"] = normalization(images, training=True)
    tensors["batch_norm/afterwards"] = normalization(images)


def record_losses(tensors: Tensors) -> None:
    logits = tensors["logits"] = 3 * uniform(2, 2, 4)
    targets = tensors["targets"] = tf.nn.softmax(uniform(2, 2, 4))
    tensors["losses"] = [
        losses.MeanSquaredError()(targets, logits),
        losses.MeanAbsoluteError()(targets, logits),
        losses.Huber(1.5)(targets, logits),
        losses.BinaryCrossentropy(from_logits=True)(targets, logits),
        losses.CategoricalCrossentropy(from_logits=True)(targets, logits),
        losses.SparseCategoricalCrossentropy(from_logits=True)(tensors["ids"], logits),
    ]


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix")
    tensors: Tensors = {}
    for record in (record_layers, record_losses, record_optimizers, record_masks):
        record(tensors)
    tf.raw_ops.SaveV2(
        prefix=parser.parse_args().prefix,
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=[tf.constant(np.array(value)) for value in tensors.values()],
    )


if __name__ == "__main__":
    main()
