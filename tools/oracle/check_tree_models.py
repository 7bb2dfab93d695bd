#!/usr/bin/env python3
"""Compares `runnel trees` with XGBoost and LightGBM, and its ONNX exports in ONNX Runtime."""

from __future__ import annotations

import argparse
import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from onnx.checker import check_model
from tree_models import CASES, Answers, draw, write

TOLERANCE = 1e-5
INPUT_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}


def _error(actual: np.ndarray, expected: np.ndarray) -> float:
    """Relative, where a number is above 1."""
    assert actual.shape == expected.shape, (actual.shape, expected.shape)
    return float((np.abs(actual - expected) / np.maximum(np.abs(expected), 1)).max())


def _trees(runnel: Path, *arguments: str | Path) -> str:
    command = [runnel, "trees", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _table(runnel: Path, action: str, model: Path, rows: Path) -> pd.DataFrame:
    return pd.read_csv(io.StringIO(_trees(runnel, action, "--model", model, "--data", rows)))


def _predictions(runnel: Path, model: Path, rows: Path) -> np.ndarray:
    table = _table(runnel, "predict", model, rows)
    return np.asarray(table.iloc[:, 1:] if table.shape[1] > 1 else table, float)


def _exported_predictions(runnel: Path, model: Path, rows: Path) -> np.ndarray:
    path = model.with_suffix(".onnx")
    _trees(runnel, "export", "--model", model, "--out", path)
    check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    cells = pd.read_csv(rows, dtype=str, keep_default_na=False)
    feeds = {}
    for declared, (_, column) in zip(session.get_inputs(), cells.items(), strict=True):
        if declared.type in INPUT_TYPES:
            column = column.replace({"": "nan", "True": "1", "False": "0"}).astype(float)
        feeds[declared.name] = column.to_numpy(INPUT_TYPES.get(declared.type, object))
    classifies = len(session.get_outputs()) > 1
    return np.asarray(session.run(["probabilities" if classifies else "predictions"], feeds)[0])


def _errors(runnel: Path, model: Path, rows: Path, answers: Answers) -> dict[str, float]:
    # A row is explained for its likeliest class.
    explained = _table(runnel, "explain", model, rows)
    logits = explained["class"] if answers.shap.shape[1] > 1 else 0
    shap = answers.shap[np.arange(len(explained)), logits]
    return {
        "predictions": _error(_predictions(runnel, model, rows), answers.predictions),
        "SHAP": _error(np.asarray(explained.iloc[:, -shap.shape[1] :], float), shap),
        "ONNX": _error(_exported_predictions(runnel, model, rows), answers.predictions),
    }


def _own_error(runnel: Path, folder: Path, label: str, objective: str) -> float:
    """Of the export of a model that Runnel trains."""
    frame, labels = draw(2000, 1, is_new=False)
    frame.assign(y=labels[label]).to_csv(folder / "train.csv", index=False)
    model, rows = folder / objective, folder / "rows.csv"
    flags = ["--label", "y", "--objective", objective, "--missing=-2", "--json"]
    _trees(runnel, "train", "--model", model, "--data", folder / "train.csv", *flags)
    return _error(_exported_predictions(runnel, model, rows), _predictions(runnel, model, rows))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runnel", type=Path, required=True)
    runnel = parser.parse_args().runnel
    errors: dict[str, dict[str, float]] = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for case in CASES:
            answers = write(case, folder, small=False)
            rows = folder / ("codes.csv" if case.codes else "rows.csv")
            errors[case.file] = _errors(runnel, folder / case.file, rows, answers)
        own = {"regression": "time", "poisson": "count", "binary": "flag", "multiclass": "kind"}
        for objective, label in own.items():
            errors[f"runnel_{objective}"] = {"ONNX": _own_error(runnel, folder, label, objective)}
    failures = 0
    for model, each in errors.items():
        passes = all(error <= TOLERANCE for error in each.values())
        failures += not passes
        listed = ", ".join(f"{what} {error:.1e}" for what, error in each.items())
        print("ok  " if passes else "FAIL", f"{model}: {listed}")
    print(f"{len(errors) - failures} passed, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
