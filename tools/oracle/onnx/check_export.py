#!/usr/bin/env python3
"""Has onnx.checker and ONNX Runtime verify the files that Runnel exports.

Give it //cc/onnx:export_test, which it runs to get them, or a folder that has them already: each is
a model.onnx, beside inputs/NAME.npy and Runnel's answers in expected/NAME.npy.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime


def read_arrays(folder: Path) -> dict[str, np.ndarray]:
    return {path.stem: np.load(path) for path in sorted(folder.glob("*.npy"))}


def check(model: Path) -> None:
    onnx.checker.check_model(model, full_check=True)
    expected = read_arrays(model.with_name("expected"))
    levels = onnxruntime.GraphOptimizationLevel
    for level in levels.ORT_DISABLE_ALL, levels.ORT_ENABLE_ALL:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.graph_optimization_level = level
        session = onnxruntime.InferenceSession(model, options)
        found = session.run(list(expected), read_arrays(model.with_name("inputs")))
        for (name, wanted), value in zip(expected.items(), found, strict=True):
            np.testing.assert_allclose(value, wanted, 1e-4, 1e-4, err_msg=name, strict=True)


def check_all(folder: Path) -> int:
    models = [path.with_name("model.onnx") for path in sorted(folder.rglob("expected"))]
    failures = 0
    for model in models:
        try:
            check(model)
        except Exception as error:  # noqa: BLE001 (their errors have no common base)
            print(f"{model.parent.relative_to(folder)}: {' '.join(str(error).split())[:400]}")
            failures += 1
    print(f"{len(models) - failures} of {len(models)} files pass")
    return 0 if models and not failures else 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the test program, or a folder")
    source = parser.parse_args().source.absolute()
    if source.is_dir():
        return check_all(source)
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"EXPORT_FOLDER": folder}
        subprocess.run([source, "--gtest_brief=1"], env=environment, check=True)
        return check_all(Path(folder))


if __name__ == "__main__":
    sys.exit(main())
