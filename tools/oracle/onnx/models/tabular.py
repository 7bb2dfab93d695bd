"""A scikit-learn pipeline, as skl2onnx exports it."""

from pathlib import Path

import numpy as np
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

NUMBERS = ["age", "income", "tenure"]
ROWS, REQUESTED = 300, 16


def sklearn_pipeline(folder: Path) -> None:
    """Numbers with holes and a column of strings, before a vote of three classifiers."""
    rng = np.random.default_rng(0)
    numbers = rng.normal([40, 3000, 5], [12, 800, 2], (ROWS, len(NUMBERS))).astype("f4")
    cities = rng.choice(["Lagos", "Lima", "Oslo", "Zürich"], (ROWS, 1))
    worth = numbers[:, 0] / 12 + numbers[:, 1] / 800 + (cities[:, 0] == "Oslo")
    plans = np.array(["basic", "plus", "premium"])[np.digitize(rng.normal(worth, 0.5), [6.7, 8])]
    numbers[rng.random(numbers.shape) < 0.1] = np.nan

    columns = ColumnTransformer(
        [
            ("numbers", make_pipeline(SimpleImputer(), StandardScaler()), [0, 1, 2]),
            ("city", OneHotEncoder(handle_unknown="ignore"), [3]),
        ]
    )
    voters = [
        ("linear", LogisticRegression()),
        ("forest", RandomForestClassifier(20, max_depth=6, random_state=0)),
        ("boosted", GradientBoostingClassifier(n_estimators=20, random_state=0)),
    ]
    vote = VotingClassifier(voters, voting="soft", flatten_transform=False)
    table = np.hstack([numbers.astype(object), cities.astype(object)])
    pipeline = make_pipeline(columns, vote).fit(table[REQUESTED:], plans[REQUESTED:])

    types = [(name, FloatTensorType([None, 1])) for name in NUMBERS]
    types.append(("city", StringTensorType([None, 1])))
    model = convert_sklearn(pipeline, initial_types=types, options={"zipmap": False})
    (folder / "request").mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    cities[0] = "Quito"  # One that training never saw.
    for name, column in zip([*NUMBERS, "city"], [*numbers.T, cities[:, 0]], strict=True):
        np.save(folder / "request" / f"{name}.npy", column[:REQUESTED, None])
