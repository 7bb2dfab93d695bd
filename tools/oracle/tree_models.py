"""Trains models of every kind in XGBoost and LightGBM, and takes down their answers."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import xgboost

type Rows = pd.DataFrame | np.ndarray

CITIES = ["Oslo", "NA", "São Paulo", "Lima", "Kyiv", "New York", "Pune", "Accra"]
SIZES = ["small", "medium", "large"]
CODE_COLUMNS = [3, 4, 5]
# With these, LightGBM splits categories in a small table too.
LIGHTGBM_DEFAULTS = {
    "verbosity": -1,
    "min_data_in_leaf": 2,
    "min_data_per_group": 2,
    "cat_smooth": 1,
    "num_threads": 1,
}


@dataclass(frozen=True)
class Case:
    """`file` begins with the library's name. With `codes`, it sees an array with no names."""

    file: str
    label: str
    params: dict[str, Any] = field(default_factory=dict)
    codes: bool = False
    is_checked_in: bool = False


@dataclass(frozen=True)
class Answers:
    """`predictions` is [rows, 1 or classes], and `shap` [rows, logits, features + 1]."""

    predictions: np.ndarray
    shap: np.ndarray


def _cases() -> list[Case]:
    three = {"num_class": 3}
    two = {"num_class": 2}
    forest = {"num_parallel_tree": 2, "subsample": 0.7}
    bagging = {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7}
    dart = {"booster": "dart", "rate_drop": 0.5}
    leafwise = {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 600}
    kept = [
        Case("xgboost_dart.json", "flag", {"objective": "binary:logistic", **dart}),
        Case("xgboost_codes.ubj", "count", {"objective": "count:poisson"}, codes=True),
        Case("xgboost_forest.ubj", "kind", {"objective": "multi:softprob", **three, **forest}),
        Case("xgboost_pair.json", "flag", {"objective": "multi:softprob", **two}),
        Case("xgboost_share.json", "share", {"objective": "reg:logistic"}),
        Case("lightgbm_pandas.txt", "flag", {"objective": "binary", "sigmoid": 0.7}),
        Case("lightgbm_zeros.txt", "amount", {"zero_as_missing": True}, codes=True),
        Case("lightgbm_forest.txt", "amount", {"objective": "tweedie", **bagging}),
        Case("lightgbm_each.txt", "kind", {"objective": "multiclassova", **three}),
        Case("lightgbm_far.txt", "time", {"use_missing": False}),
    ]
    cases = [Case(each.file, each.label, each.params, each.codes, True) for each in kept]
    cases += [
        Case("xgboost_deep.ubj", "amount", {"max_depth": 14}),
        Case("xgboost_leafwise.json", "amount", leafwise, codes=True),
        Case("xgboost_softmax.json", "kind", {"objective": "multi:softmax", **three}),
        Case("xgboost_base.json", "flag", {"objective": "binary:logistic", "base_score": 0.1}),
        Case("xgboost_one_hot.json", "amount", {"max_cat_to_onehot": 1000}, codes=True),
        Case("xgboost_quantile.json", "amount", {"objective": "reg:quantileerror"}),
        Case("lightgbm_deep.txt", "amount", {"num_leaves": 1000}),
        Case("lightgbm_dart.txt", "amount", {"boosting": "dart"}, codes=True),
        Case("lightgbm_three.txt", "kind", {"objective": "multiclass", **three}),
        Case("lightgbm_two.txt", "flag", {"objective": "multiclass", **two}),
        Case("lightgbm_share.txt", "share", {"objective": "cross_entropy"}),
        Case("lightgbm_stumps.txt", "amount", {"min_data_in_leaf": 10**6}, codes=True),
    ]
    regressions = "squarederror squaredlogerror pseudohubererror absoluteerror gamma tweedie"
    objectives = {
        ("xgboost", "amount"): [f"reg:{name}" for name in regressions.split()]
        + ["survival:cox", "survival:aft"],
        ("xgboost", "flag"): ["binary:logitraw", "rank:ndcg", "rank:map", "rank:pairwise"],
        ("lightgbm", "amount"): ["l1", "huber", "fair", "poisson", "quantile", "mape", "gamma"],
        ("lightgbm", "kind"): ["lambdarank", "rank_xendcg"],
    }
    for (library, label), names in objectives.items():
        suffix = "json" if library == "xgboost" else "txt"
        for name in names:
            file = f"{library}_{name.replace(':', '_')}.{suffix}"
            cases.append(Case(file, label, {"objective": name}))
    return cases


CASES = _cases()


def draw(rows: int, seed: int, is_new: bool) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Features, and labels by name. New rows have numbers that lie on the models' thresholds."""
    random = np.random.RandomState(seed)
    step = 0.1 if is_new else 0.2
    ratio = np.round(np.round(random.randn(rows) / step) * step, 1)
    debt = np.where(random.rand(rows) < 0.3, 0, np.round(random.randn(rows) * 3))
    city = random.randint(len(CITIES), size=rows)
    shop = random.randint(12, size=rows)
    size = random.randint(len(SIZES), size=rows)
    member = random.rand(rows) < 0.5
    score = ratio + (debt == 0) - debt / 4 + 2 * (city % 3 == 1) + shop % 2 + size + member - 3
    lacks = random.rand(3, rows) < 0.1
    score += 2 * lacks[0] - 2 * lacks[2] + random.randn(rows) / 2
    frame = pd.DataFrame(
        {
            "debt ratio": np.where(lacks[0], np.nan, ratio),
            "debt": np.where(lacks[1] & is_new, np.nan, debt),
            "member": member,
            "city": pd.Categorical.from_codes(np.where(lacks[2], -1, city), CITIES),
            "shop": pd.Categorical.from_codes(shop, [100 + 7 * i for i in range(12)]),
            "size": pd.Categorical.from_codes(size, SIZES, ordered=True),
        }
    )
    labels = {
        "amount": np.exp(score / 3),
        "count": random.poisson(np.exp(score / 3)),
        "flag": (score > 0).astype(int),
        "kind": np.digitize(score, [-1, 1]),
        "share": 1 / (1 + np.exp(-score)),
        "time": 1e6 + 4 * score,
    }
    return frame, labels


def as_codes(frame: pd.DataFrame, is_new: bool) -> np.ndarray:
    """The shops' codes are far apart, and new rows have some that training lacked."""
    x = np.empty(frame.shape)
    for i, (_, column) in enumerate(frame.items()):
        x[:, i] = column.cat.codes.replace(-1, np.nan) if i in CODE_COLUMNS else column
    x[:, 4] *= 50
    if is_new:
        x[:6, 3] = [50, -3, 1.5, 8, 1000, np.nan]
        x[2:8, 4] = [1, 551, 300.5, np.nan, -1, 1e6]
        x[8:11, 1] = [1e-36, -1e-50, 1e-30]
    return x


def _xgboost(case: Case, x: Rows, y: np.ndarray, new: Rows, small: bool, path: Path) -> Answers:
    def matrix(rows: Rows) -> xgboost.DMatrix:
        types = ["c" if i in CODE_COLUMNS else "q" for i in range(rows.shape[1])]
        return xgboost.DMatrix(
            rows, enable_categorical=True, feature_types=types if case.codes else None
        )

    objective = case.params.get("objective", "")
    params = {"max_depth": 3 if small else 6, "nthread": 1, "verbosity": 0, **case.params}
    if objective == "reg:quantileerror":
        params["quantile_alpha"] = 0.8
    data = matrix(x)
    data.set_info(label=y, label_lower_bound=y, label_upper_bound=y)
    model = xgboost.train(params, data, 2 if small else 20)
    model.save_model(path)
    predictions = model.predict(matrix(new), output_margin=objective == "multi:softmax")
    if objective == "multi:softmax":
        predictions = np.exp(predictions) / np.exp(predictions).sum(axis=1, keepdims=True)
    return Answers(predictions, model.predict(matrix(new), pred_contribs=True))


def _lightgbm(case: Case, x: Rows, y: np.ndarray, new: Rows, small: bool, path: Path) -> Answers:
    params = {**LIGHTGBM_DEFAULTS, "num_leaves": 12 if small else 31, **case.params}
    data = lightgbm.Dataset(
        x, y, group=[len(y)], categorical_feature=CODE_COLUMNS if case.codes else "auto"
    )
    rounds = 2 if small else 20
    model = lightgbm.train(params, data, rounds)
    model.save_model(path)
    # Its raw scores are not yet logits.
    scale = params.get("sigmoid", 1) / (rounds if params.get("boosting") == "rf" else 1)
    return Answers(model.predict(new), scale * model.predict(new, pred_contrib=True))


def write(case: Case, folder: Path, small: bool) -> Answers:
    """Writes the model, and the rows that the answers are for, as rows.csv or codes.csv."""
    x, labels = draw(400 if small else 4000, 1, is_new=False)
    new, _ = draw(35 if small else 300, 2, is_new=True)
    if case.codes:
        x, new = as_codes(x, is_new=False), as_codes(new, is_new=True)
    pd.DataFrame(new).to_csv(folder / ("codes.csv" if case.codes else "rows.csv"), index=False)
    library = _xgboost if case.file.startswith("xgboost") else _lightgbm
    answers = library(case, x, labels[case.label], new, small, folder / case.file)

    # As Runnel gives them: a probability for each class, and one logit for two.
    predictions = answers.predictions.reshape(len(new), -1).astype(float)
    if case.params.get("objective") in ("binary", "binary:logistic"):
        predictions = np.hstack([1 - predictions, predictions])
    shap = answers.shap.reshape(len(new), -1, new.shape[1] + 1).astype(float)
    return Answers(predictions, shap[:, 1:] - shap[:, :1] if shap.shape[1] == 2 else shap)
