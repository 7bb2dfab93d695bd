"""Checks that TensorFlow gives the same outputs as `runnel run` for a model that Runnel wrote."""

import argparse
import pathlib
import subprocess
import tempfile

import numpy as np
import tensorflow as tf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runnel", help="the runnel binary")
    parser.add_argument("model", help="a SavedModel whose inputs are floating-point")
    parser.add_argument("--size", type=int, default=16, help="of each unknown dimension")
    args = parser.parse_args()

    model = tf.saved_model.load(args.model)
    signature = model.signatures["serving_default"]
    random = np.random.default_rng(0)
    inputs = {
        name: random.random([size or args.size for size in spec.shape], spec.dtype.as_numpy_dtype)
        for name, spec in signature.structured_input_signature[1].items()
    }
    expected = signature(**{name: tf.constant(value) for name, value in inputs.items()})

    with tempfile.TemporaryDirectory() as temporary:
        folder = pathlib.Path(temporary)
        command = [args.runnel, "run", args.model, "--out", str(folder / "out")]
        for number, (name, value) in enumerate(inputs.items()):
            np.save(folder / f"{number}.npy", value)
            command += ["--input", f"{name}={folder}/{number}.npy"]
        subprocess.run(command, check=True)
        for name, value in expected.items():
            actual = np.load(folder / "out" / f"{name}.npy")
            np.testing.assert_allclose(actual, value, rtol=1e-4, atol=1e-4, err_msg=name)
            print(f"{name} differs by at most {np.abs(actual - value).max():.2g}")


if __name__ == "__main__":
    main()
