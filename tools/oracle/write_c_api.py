"""Has TensorFlow write the files that c/transcript loads."""

import argparse
import pathlib
import shutil
from typing import Any

import tensorflow as tf

v1 = tf.compat.v1


def graph() -> bytes:
    """A frozen graph, with a loop, a large constant, and a node that Runnel cannot run."""
    with tf.Graph().as_default() as built:
        x = v1.placeholder(tf.float32, [None, 2], "x")
        product = tf.matmul(x, tf.constant([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], name="w"), name="h")
        with tf.control_dependencies([v1.no_op("first")]), tf.device("/device:CPU:0"):
            y = tf.nn.leaky_relu(product, alpha=0.25, name="y")
        tf.split(y, 3, axis=1, name="parts")
        image = tf.reshape(y, [-1, 1, 3, 1], name="image")
        tf.nn.max_pool2d(image, [1, 1, 2, 1], [1, 1, 1, 1], "VALID", name="pooled")
        table = tf.constant([float(i) for i in range(512)], name="table")
        tf.gather(table, v1.placeholder(tf.int32, [2], "rows"), name="picked")
        tf.strings.upper(v1.placeholder(tf.string, None, "text"), name="shouted")
        tf.io.write_file("never", "written", name="write")
        start = v1.placeholder(tf.int32, [], "start")
        doubled = v1.while_loop(lambda n: n < 100, lambda n: n + n, [start], name="loop")
        tf.identity(doubled, name="doubled")
        return bytes(built.as_graph_def().SerializeToString(deterministic=True))


def without_signatures(folder: str) -> None:
    """As TensorFlow 1's builder leaves it: its nodes are known only by their names."""
    with tf.Graph().as_default(), v1.Session() as session:
        total = v1.get_variable("total", initializer=[1.0, 2.0], use_resource=False)
        x = v1.placeholder(tf.float32, [2], "x")
        tf.multiply(x, total, name="y")
        tf.group(v1.assign_add(total, x), name="add")
        v1.variables_initializer([total], name="reset")
        session.run(v1.assign(total, [10.0, 20.0]))
        builder = v1.saved_model.Builder(folder)
        builder.add_meta_graph_and_variables(session, ["train", "cpu"])
        builder.save()


def module(folder: str) -> None:
    """A variable, a table, and a second signature that Runnel cannot run."""
    root = tf.Module()
    root.calls = tf.Variable(10.0, name="calls")
    root.ids = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [7]), -1)

    def serve(words: tf.Tensor, x: tf.Tensor) -> dict[str, Any]:
        return {"ids": root.ids.lookup(words), "y": x * root.calls.assign_add(1.0)}

    def write(path: tf.Tensor) -> dict[str, Any]:
        tf.io.write_file(path, "")
        return {"path": path}

    words, x = tf.TensorSpec([None], tf.string, "words"), tf.TensorSpec([None], tf.float32, "x")
    signatures = {
        "serving_default": tf.function(serve).get_concrete_function(words, x),
        "write": tf.function(write).get_concrete_function(tf.TensorSpec([], tf.string, "path")),
    }
    tf.saved_model.save(root, folder, signatures)


def photo() -> bytes:
    pixels = tf.constant([[[200, 30, 10], [20, 180, 60]], [[0, 40, 220], [90, 90, 10]]], tf.uint8)
    return bytes(tf.io.encode_jpeg(pixels, optimize_size=True, chroma_downsampling=False).numpy())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    folder = parser.parse_args().folder
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    module(str(folder / "module"))
    without_signatures(str(folder / "without_signatures"))
    (folder / "photo.jpg").write_bytes(photo())
    v1.disable_control_flow_v2()
    (folder / "graph.pb").write_bytes(graph())


if __name__ == "__main__":
    main()
