#!/usr/bin/env python3
"""Compares `runnel run` with ONNX Runtime on real models, with and without the compiler."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

from models import four_bits, recurrent, tabular, text, vision_and_speech

BUILDERS = {
    builder.__name__: builder
    for builder in (
        four_bits.four_bit_encoder,
        recurrent.lstm,
        tabular.sklearn_pipeline,
        text.gpt2_with_past,
        text.optimized_encoder,
        vision_and_speech.detr,
        vision_and_speech.piper,
    )
}
# The root mean square of the difference, over that of ONNX Runtime's answer.
MOST_ERROR = 2e-4


def load(path: Path) -> np.ndarray:
    array = np.load(path)
    return np.char.decode(array).astype(object) if array.dtype.kind == "S" else array


def error_of(found: np.ndarray, expected: np.ndarray) -> float:
    if found.shape != expected.shape:
        return float("inf")
    if expected.dtype.kind != "f":
        return 0 if np.array_equal(found, expected) else float("inf")
    size = np.linalg.norm(expected.astype(float))
    return float(np.linalg.norm(found.astype(float) - expected) / max(size, 1e-30))


def check(runnel: str, folder: Path) -> bool:
    model, inputs = folder / "model.onnx", sorted((folder / "request").glob("*.npy"))
    peer = onnxruntime.InferenceSession(model)
    answers = peer.run(None, {path.stem: load(path) for path in inputs})
    feeds = [word for path in inputs for word in ("--input", f"{path.stem}={path}")]
    errors = []
    for flags in ([], ["--no-optimize"]):
        with tempfile.TemporaryDirectory() as out:
            subprocess.run([runnel, "run", str(model), *feeds, "--out", out, *flags], check=True)
            for output, expected in zip(peer.get_outputs(), answers, strict=True):
                file = re.sub(r"[^A-Za-z0-9_.-]", "_", output.name) + ".npy"
                errors.append(error_of(load(Path(out, file)), expected))
    passed = all(error <= MOST_ERROR for error in errors)
    print(f"{'passed' if passed else 'FAILED'} {folder.name}: {np.max(errors):.1e}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runnel", required=True, help="the runnel binary")
    parser.add_argument("--work", type=Path, required=True, help="models already here stay")
    parser.add_argument("--only", nargs="+", choices=BUILDERS, default=list(BUILDERS))
    args = parser.parse_args()
    results = []
    for name in args.only:
        if not (args.work / name / "model.onnx").exists():
            (args.work / name).mkdir(parents=True, exist_ok=True)
            BUILDERS[name](args.work / name)
        results.append(check(args.runnel, args.work / name))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
