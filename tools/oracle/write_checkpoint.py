"""Has TensorFlow write the checkpoint that core/io's tests read."""

import argparse
import pathlib

import numpy as np
import tensorflow as tf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)

    tensors = {
        "dense/bias": np.array([0.5, -1.5], np.float64),
        "dense/kernel": np.arange(6, dtype=np.float32).reshape(2, 3),
        "empty": np.zeros((0, 4), np.int32),
        "flags": np.array([True, False, True]),
        "global_step": np.array(1 << 40, np.int64),
        "words": np.array([b"", b"runnel", b"x" * 300], object),
    }
    tf.raw_ops.SaveV2(
        prefix=str(folder / "tensorflow"),
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=[tf.constant(value) for value in tensors.values()],
    )


if __name__ == "__main__":
    main()
