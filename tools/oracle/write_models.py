"""Has TensorFlow write the small models that the tests of cc/models and cli load."""

import argparse
import contextlib
import pathlib
import shutil
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
Op = Callable[..., Any]
PAIRS = tf.TensorSpec([None, 2], tf.float32, "x")


def summing_layer() -> keras.layers.Dense:
    layer = keras.layers.Dense(1, kernel_initializer="ones")
    layer.build((None, 2))
    return layer


def layer_in_module(folder: str) -> None:
    """Its restore function fills other variables than its signature reads."""
    module = tf.Module()
    module.layer = summing_layer()
    module.call = tf.function(lambda x: {"y": module.layer(x)}, input_signature=[PAIRS])
    tf.saved_model.save(module, folder, module.call)


def keras_export(folder: str) -> None:
    x = keras.Input((2,), name="x")
    keras.Model(x, {"y": summing_layer()(x)}).export(folder, verbose=False)


def keras_layers(folder: str) -> None:
    """A model to cut, with an input and what each of some layers gives for it."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    x = keras.Input((3,), name="x")
    first = keras.layers.Dense(4, activation="tanh")(x)
    second = keras.layers.Dense(4, activation="gelu")(keras.layers.Dropout(0.5)(first))
    # A layer may call a function, as an LSTM of Keras 2 does.
    add = tf.function(lambda a, b: a + b)
    both = keras.layers.Lambda(lambda v: add(-v[0], v[1]), (4,), name="both")([first, second])
    model = keras.Model(x, {"y": keras.layers.Dense(2, name="head")(both)})
    model.export(folder, verbose=False)
    batch = np.random.default_rng(0).normal(size=(2, 3)).astype(np.float32)
    np.save(f"{folder}/x.npy", batch)
    for name in ("dense", "dense_1", "both", "head"):
        np.save(f"{folder}/{name}.npy", keras.Model(x, model.get_layer(name).output)(batch))


def vocabulary(folder: str) -> None:
    """A table from an asset, state, and a function with unsupported ops that nothing calls."""
    words = pathlib.Path("words.txt")
    words.write_text("zero\none\ntwo\n")
    module = tf.Module()
    module.calls = tf.Variable(10)
    module.table = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(words), tf.string, -2, tf.int64, -1), -1
    )
    module.unused = tf.function(tf.signal.rfft).get_concrete_function(PAIRS)

    def look_up(text: tf.Tensor) -> dict[str, Any]:
        return {"ids": module.table.lookup(tf.strings.lower(text)), "size": module.table.size()}

    def count() -> dict[str, Any]:
        return {"calls": module.calls.assign_add(1)}

    text = tf.TensorSpec([None], tf.string, "text")
    signatures = {
        "serving_default": tf.function(look_up).get_concrete_function(text),
        "count": tf.function(count).get_concrete_function(),
    }
    tf.saved_model.save(module, folder, signatures)
    words.unlink()


def unsupported(folder: str) -> None:
    def factor(x: tf.Tensor) -> dict[str, Any]:
        return {"lu": tf.linalg.lu(x).lu, "e": tf.linalg.eigvalsh(x)}

    signatures = {
        "serving_default": tf.function(factor).get_concrete_function(PAIRS),
        "double": tf.function(lambda x: {"y": 2 * x}).get_concrete_function(PAIRS),
    }
    tf.saved_model.save(tf.Module(), folder, signatures)


def unused_state(folder: str) -> None:
    """Beside what the signature reads, state that Runnel cannot hold or cannot fill."""
    words = pathlib.Path("words.txt")
    words.write_text("zero\n")
    module = tf.Module()
    module.w = tf.Variable(2.0)
    module.counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, -1.0)
    module.counts.insert(["a"], [40.0])
    module.quantized = tf.Variable(tf.constant(1, tf.qint8), trainable=False)
    module.dense = tf.lookup.experimental.DenseHashTable(
        tf.string, tf.int64, -1, ["", ""], ["$", "$"], initial_num_buckets=8
    )
    module.vocabulary = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(words), tf.string, -2, tf.int64, -1), -1
    )
    key = tf.TensorSpec([], tf.string, "key")
    signatures = {
        "serving_default": tf.function(lambda key: {"y": module.counts.lookup(key) + module.w}),
        "dense": tf.function(lambda key: {"y": module.dense.lookup([[key, key]])}),
    }
    tf.saved_model.save(
        module, folder, {name: f.get_concrete_function(key) for name, f in signatures.items()}
    )
    words.unlink()
    shutil.rmtree(pathlib.Path(folder) / "assets")


def tables(folder: str) -> None:
    """Dense tables, whose checkpoint has empty and deleted buckets, and anonymous ones."""
    module = tf.Module()
    dense = partial(tf.lookup.experimental.DenseHashTable, tf.string, initial_num_buckets=8)
    module.ids = dense(tf.int64, -1, "", "$")
    module.ids.insert(["a", "b"], tf.constant([1, 2], tf.int64))
    module.ids.remove(tf.constant(["b"]))
    module.pairs = dense(tf.float32, [0.0, 0.0], "", "$")
    module.pairs.insert(["c"], [[3.0, 4.0]])
    module.first, module.second = (
        tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer([key], [value]), -1, experimental_is_anonymous=True
        )
        for key, value in (("a", 5), ("b", 6))
    )

    def look_up(keys: tf.Tensor) -> dict[str, Any]:
        names = ("ids", "pairs", "first", "second")
        found = {name: getattr(module, name).lookup(keys) for name in names}
        return {**found, "size": module.ids.size()}

    keys = tf.TensorSpec([None], tf.string, "keys")
    tf.saved_model.save(module, folder, tf.function(look_up).get_concrete_function(keys))


def custom_gradients(folder: str) -> None:
    """Beside the model, NAME_dx.npy has the gradient of a signature at [0.25, -0.5]."""
    module = tf.Module()
    module.w = tf.Variable(2.0)
    module.v = tf.Variable([1.0, 3.0])
    scale = tf.constant([5.0, 7.0])

    def capturing(x: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, Op]:
        y = tf.exp(x) * module.v + scale
        return y, lambda dy, variables=None: ((dy * y * scale * module.w + x, None), [dy * x])

    def with_gradient(backward: Op) -> Op:
        return lambda x: tf.custom_gradient(lambda y: (tf.identity(y), backward))(x)

    capture = tf.custom_gradient(capturing)
    reverse = with_gradient(lambda dy: -dy)
    factoring = with_gradient(lambda dy: tf.linalg.lu(tf.linalg.diag(dy)).lu[:, 0])

    def thrice(step: Op, x: tf.Tensor) -> tf.Tensor:
        return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, step(y)), (0, x))[1]

    def captures_from_outside_a_loop(x: tf.Tensor) -> tf.Tensor:
        return thrice(tf.custom_gradient(lambda y: (y + 1, lambda dy: dy * x)), x)

    bodies: dict[str, Op] = {
        "reverse": reverse,
        "capture": lambda x: capture(x, tf.constant(1)),
        "nested": tf.function(lambda x: tf.nn.silu(tf.function(reverse)(x))),
        "loop": lambda x: thrice(reverse, x),
    }
    x = tf.TensorSpec([2], tf.float32, "x")

    def signature(body: Op) -> tf.types.experimental.ConcreteFunction:
        return tf.function(lambda x: {"y": body(x * module.w)}).get_concrete_function(x)

    signatures = {name: signature(body) for name, body in bodies.items()}
    signatures["factoring"] = signature(factoring)
    signatures["outside"] = signature(captures_from_outside_a_loop)
    tf.saved_model.save(module, folder, signatures)
    for name, body in bodies.items():
        point = tf.constant([0.25, -0.5])
        with tf.GradientTape() as tape:
            tape.watch(point)
            y = body(point * module.w)
        np.save(f"{folder}/{name}_dx.npy", tape.gradient(y, point))


def audio(folder: str) -> None:
    """Beside the model are a signal, what it gives, and the gradient of the cepstrum's sum."""
    module = tf.Module()

    def analyse(x: tf.Tensor) -> dict[str, Any]:
        spectrum = tf.signal.stft(x, frame_length=20, frame_step=10)
        mels = tf.signal.linear_to_mel_weight_matrix(5, 17, 8000, 100, 3800)
        logs = tf.math.log(tf.abs(spectrum) @ mels + 1e-3)
        return {
            "cepstrum": tf.signal.mfccs_from_log_mel_spectrograms(logs),
            "echo": tf.signal.inverse_stft(spectrum, 20, 10),
            "spectrum": spectrum,
        }

    module.call = tf.function(analyse, input_signature=[tf.TensorSpec([1, None], tf.float32, "x")])
    tf.saved_model.save(module, folder, module.call)
    x = tf.constant(np.random.default_rng(0).normal(size=[1, 55]), tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(x)
        results = analyse(x)
    for name, value in (results | {"x": x, "dx": tape.gradient(results["cepstrum"], x)}).items():
        np.save(f"{folder}/{name}.npy", value)


def legacy(folder: str) -> None:
    """Reference variables saved in slices, and a Switch/Merge branch inside a loop."""
    with tf.Graph().as_default(), v1.variable_scope("", use_resource=False):
        v1.disable_control_flow_v2()
        table = v1.get_variable(
            "table",
            shape=[5, 2],
            initializer=v1.zeros_initializer(),
            partitioner=v1.fixed_size_partitioner(2),
        )
        start = v1.placeholder(tf.int32, [], "start")

        def collatz(n: tf.Tensor, steps: tf.Tensor) -> list[Any]:
            return [v1.cond(tf.equal(n % 2, 0), lambda: n // 2, lambda: 3 * n + 1), steps + 1]

        _, steps = v1.while_loop(lambda n, _: n > 1, collatz, [start, 0])
        outputs = {"steps": steps, "table": tf.convert_to_tensor(table)}
        with v1.Session() as session:
            halves = np.array_split(np.arange(10).reshape(5, 2), 2)
            for part, rows in zip(table, halves, strict=True):
                part.load(rows, session)
            v1.saved_model.simple_save(session, folder, {"start": start}, outputs)
        v1.enable_control_flow_v2()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    # Relative paths, because a model records where its assets came from.
    with contextlib.chdir(folder):
        for write in (
            layer_in_module,
            keras_export,
            vocabulary,
            unsupported,
            unused_state,
            tables,
            custom_gradients,
            audio,
            legacy,
            keras_layers,
        ):
            shutil.rmtree(write.__name__, ignore_errors=True)
            write(write.__name__)


if __name__ == "__main__":
    main()
