#!/usr/bin/env python3
"""Times `runnel trees predict` on XGBoost's and LightGBM's models, beside their own libraries."""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from layout import Task, read_csv, read_task
from sources import BENCHMARKS, SOURCES

TOLERANCE = 1e-5
ROUNDS = 100
# The first so many fill the trees.
TRAINING_ROWS = 50_000
# Each library's default size of tree, and a large one.
MODELS = {
    "xgboost_depth_6.ubj": {"max_depth": 6},
    "xgboost_depth_10.ubj": {"max_depth": 10},
    "lightgbm_31_leaves.txt": {"num_leaves": 31},
    "lightgbm_255_leaves.txt": {"num_leaves": 255},
}


def _read(folder: Path, task: Task) -> tuple[pd.DataFrame, pd.Series, np.ndarray]:
    """The training rows and labels, and the test rows with codes for their categories."""
    train = pd.read_csv(
        folder / "train.csv", nrows=TRAINING_ROWS, keep_default_na=False, na_values=[""]
    )
    labels = train.pop(task.label)
    if task.objective != "regression":
        labels = labels.astype("category").cat.codes
    test = read_csv(folder / "test.csv")
    for name in task.categorical:
        train[name] = train[name].astype("category")
        codes = train[name].cat.categories.get_indexer(test[name])
        test[name] = np.where(codes < 0, np.nan, codes)
    return train, labels, np.ascontiguousarray(test, np.float64)


def _train(path: Path, task: Task, rows: pd.DataFrame, labels: pd.Series, threads: int) -> None:
    params: dict[str, object] = {**MODELS[path.name], "learning_rate": 0.1, "nthread": threads}
    if task.objective == "multiclass":
        params["num_class"] = labels.nunique()
    if path.suffix == ".txt":
        params |= {"objective": task.objective, "verbosity": -1}
        lightgbm.train(params, lightgbm.Dataset(rows, labels), ROUNDS).save_model(path)
        return
    names = {"binary": "binary:logistic", "multiclass": "multi:softprob"}
    params["objective"] = names.get(task.objective, "reg:squarederror")
    data = xgboost.QuantileDMatrix(rows, labels, enable_categorical=True)
    xgboost.train(params, data, ROUNDS).save_model(path)


def _predictor(path: Path, x: np.ndarray, threads: int) -> Callable[[], object]:
    """Each library gets the array that it computes in, so that it converts nothing."""
    if path.suffix == ".txt":
        model = lightgbm.Booster(model_file=path)
        return lambda: model.predict(x, num_threads=threads)
    booster = xgboost.Booster({"nthread": threads}, model_file=path)
    floats = x.astype(np.float32)
    return lambda: booster.inplace_predict(floats, validate_features=False)


def _compare(path: Path, x: np.ndarray, args: argparse.Namespace) -> tuple[float, float, float]:
    """Runnel's milliseconds, the library's, and their greatest difference."""
    predict = _predictor(path, x, args.threads)
    expected = np.asarray(predict()).reshape(len(x), -1)
    out = path.with_suffix(".csv")
    command = [args.runnel, "trees", "predict", "--model", path, "--data", path.parent / "test.csv"]
    command += ["--threads", str(args.threads), "--json"]
    ours, theirs = [], []
    for repeat in range(args.repeats):
        start = time.perf_counter()
        predict()
        theirs.append(1000 * (time.perf_counter() - start))
        time.sleep(0.05)  # OpenMP's threads spin for a while.
        written = subprocess.check_output(command + (["--out", out] if repeat == 0 else []))
        ours.append(json.loads(written)["predict_ms"])
    actual = np.asarray(pd.read_csv(out), float)[:, -expected.shape[1] :]
    error = (np.abs(actual - expected) / np.maximum(np.abs(expected), 1)).max()
    return statistics.median(ours), statistics.median(theirs), float(error)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="as for prepare.py")
    parser.add_argument("--runnel", type=Path, help="without it, the models are only trained")
    parser.add_argument("--tables", nargs="+", choices=list(SOURCES), default=list(BENCHMARKS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    print("| Table | Model | Runnel, ms | Library, ms | Ratio | Difference |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    agrees = True
    for table in args.tables:
        task = read_task(args.work / table)
        rows, labels, x = _read(args.work / table, task)
        for name in MODELS:
            path = args.work / table / name
            if not path.exists():
                _train(path, task, rows, labels, args.threads)
            if args.runnel is None:
                continue
            ours, theirs, error = _compare(path, x, args)
            agrees &= error <= TOLERANCE
            figures = f"{ours:.1f} | {theirs:.1f} | {theirs / ours:.1f} | {error:.0e}"
            print(f"| {table} | {path.stem} | {figures} |", flush=True)
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
