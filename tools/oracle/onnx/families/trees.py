"""Forests, in both of their forms. Features and thresholds come from few values, so they tie."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from recorder import REFERENCE, VALUES, Array, Check, Recorder, tensor_of

ML = "ai.onnx.ml"
MODES = [f"BRANCH_{mode}" for mode in ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]]
MEMBER = 6
FEATURES = 3
NUMBERS = [-np.inf, -1.5, -0.0, 0.0, 1.0, 2.0, np.inf, np.nan]

Attributes = dict[str, Any]


def rows(r: Recorder, count: int = 12, dtype: str = "f4") -> Array:
    return r.rng.choice(NUMBERS, (count, FEATURES)).astype(dtype)


def named_forest(
    r: Recorder, prefix: str, targets: Sequence[int], depths: Sequence[int], low: float = -1
) -> Attributes:
    """The older form. Each leaf votes for all of `targets`."""
    lists: Attributes = defaultdict(list)
    for tree, depth in enumerate(depths):
        splits = 2**depth - 1
        for i in range(2 * splits + 1):
            node = {
                "treeids": 2 * tree,
                "nodeids": i,
                "modes": str(r.rng.choice(MODES)) if i < splits else "LEAF",
                "featureids": int(r.ints(high=FEATURES)),
                "values": float(r.rng.choice(NUMBERS[1:-2])),
                "truenodeids": 2 * i + 1 if i < splits else 0,
                "falsenodeids": 2 * i + 2 if i < splits else 0,
                "missing_value_tracks_true": int(r.ints(high=2)),
            }
            for name, value in node.items():
                lists[f"nodes_{name}"].append(value)
            for target in targets if i >= splits else []:
                weight = float(r.floats(low=low)) / len(depths)
                vote = {"treeids": 2 * tree, "nodeids": i, "ids": target, "weights": weight}
                for name, value in vote.items():
                    lists[f"{prefix}_{name}"].append(value)
    return dict(lists)


def in_doubles(forest: Attributes) -> Attributes:
    names = {"nodes_values", "target_weights", "class_weights", "base_values"} & forest.keys()
    tensors = {f"{name}_as_tensor": tensor_of("", np.array(forest[name])) for name in names}
    return {name: value for name, value in forest.items() if name not in names} | tensors


def record_modes(r: Recorder) -> None:
    """A stump for each mode, threshold and way for NaN, each with a target of its own."""
    x = np.array([*NUMBERS, 1 - 2**-24, 1 + 2**-23], "f4")[:, None]
    stumps = [(t, nan) for t in [-np.inf, 0.0, 1.0, np.inf, np.nan] for nan in (0, 1)]
    count = len(stumps)
    for mode in MODES:
        r.node(
            f"{ML}.TreeEnsembleRegressor",
            [x],
            n_targets=count,
            nodes_treeids=np.repeat(range(count), 3),
            nodes_nodeids=[0, 1, 2] * count,
            nodes_modes=[mode, "LEAF", "LEAF"] * count,
            nodes_featureids=[0] * 3 * count,
            nodes_values=np.repeat([threshold for threshold, _ in stumps], 3),
            nodes_missing_value_tracks_true=np.repeat([nan for _, nan in stumps], 3),
            nodes_truenodeids=[1, 0, 0] * count,
            nodes_falsenodeids=[2, 0, 0] * count,
            target_treeids=range(count),
            target_nodeids=[1] * count,
            target_ids=range(count),
            target_weights=[1.0] * count,
        )


def record_regressors(r: Recorder) -> None:
    op = f"{ML}.TreeEnsembleRegressor"
    forest: Attributes = named_forest(r, "target", [0, 2], [2, 0, 1]) | {"n_targets": 3}
    for aggregate in ["SUM", "AVERAGE", "MIN", "MAX"]:
        r.node(op, [rows(r)], **forest, aggregate_function=aggregate, base_values=[0.5, 0.0, -1.0])
    r.node(op, [rows(r, 1)], opset={ML: 1}, **forest, post_transform="SOFTMAX_ZERO")
    r.node(op, [rows(r, 0)], **forest)
    r.node(op, [rows(r, 2)], **named_forest(r, "target", [0], [0]), n_targets=1)
    deep: Attributes = named_forest(r, "target", [0], [4, 1]) | {
        "n_targets": 1,
        "base_values": [0.25],
    }
    r.node(op, [rows(r, 300)], **deep)
    nearly = rows(r, dtype="f8") + r.ints(12, FEATURES, low=-1, high=2) * 1e-12
    r.node(op, [nearly], **in_doubles(deep))

    stump: Attributes = named_forest(r, "target", [0], [1]) | {"n_targets": 1}
    wrongs: list[tuple[Attributes, str]] = [
        ({"nodes_truenodeids": [0, 0, 0]}, "a tree has a cycle"),
        ({"nodes_truenodeids": [3, 0, 0]}, "tree 0 has no node 3"),
        ({"nodes_nodeids": [0, 1, 1]}, "two nodes with the id 1"),
        ({"nodes_featureids": [3, 0, 0]}, "a tree reads feature 3"),
        ({"nodes_featureids": [-1, 0, 0]}, "features[0] = -1"),
        ({"nodes_featureids": [0]}, "nodes_featureids must have 3"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "the mode of a branch"),
        ({"target_ids": [0, 1]}, "has the target 1"),
        ({"base_values": [1.0, 2.0]}, "base_values must have 1"),
    ]
    for wrong, error in wrongs:
        r.node(op, [rows(r, 1)], Check(error=error), **stump | wrong)


def record_classifiers(r: Recorder) -> None:
    op = f"{ML}.TreeEnsembleClassifier"
    three: Attributes = named_forest(r, "class", [0, 1, 2], [2, 1]) | {
        "classlabels_int64s": [7, 3, 5]
    }
    for transform in ["NONE", "SOFTMAX", "LOGISTIC"]:
        r.node(op, [rows(r)], outputs=2, **three, post_transform=transform, base_values=[0.1] * 3)
    r.node(op, [r.ints(6, FEATURES, low=-2, high=3)], outputs=2, opset={ML: 1}, **three)
    r.node(op, [rows(r, dtype="f8")], outputs=2, **in_doubles(three))

    # One score for two classes, as random forests and boosters are exported.
    for voted in (0, 1):
        shares = named_forest(r, "class", [voted], [2, 1], low=0)
        r.node(op, [rows(r)], outputs=2, **shares, classlabels_strings=["no", "yes"])
        logits: Attributes = named_forest(r, "class", [voted], [2, 1]) | {
            "classlabels_int64s": [4, 2]
        }
        logits["class_weights"][0] = -0.5
        r.node(op, [rows(r)], outputs=2, **logits)
        base: Attributes = {} if voted else {"base_values": [0.2]}
        r.node(op, [rows(r)], outputs=2, **logits | base, post_transform="LOGISTIC")
    both: Attributes = named_forest(r, "class", [0, 1], [2, 1], low=0) | {
        "classlabels_int64s": [0, 1]
    }
    r.node(op, [r.floats(8, FEATURES, low=-2, high=3)], REFERENCE, outputs=2, **both)
    r.node(op, [rows(r)], Check(error="more base_values"), outputs=2, **both, base_values=[0.0] * 3)


def listed_forest(r: Recorder, modes: Sequence[int], dtype: str = "f4") -> Attributes:
    """The newer form: two trees of three splits."""
    sets = [[*r.rng.choice(6, size, replace=False), np.nan] for size in (1, 5, 2, 3, 4, 2)]
    members = np.array([m for s in sets[: modes.count(MEMBER)] for m in s], dtype)
    return {
        "n_targets": 2,
        "tree_roots": [0, 3],
        "nodes_modes": tensor_of("", np.array(modes, "u1")),
        "nodes_featureids": r.ints(6, high=FEATURES),
        "nodes_splits": tensor_of("", r.ints(6, high=6, dtype=dtype)),
        "nodes_missing_value_tracks_true": r.ints(6, high=2),
        "nodes_truenodeids": [1, 0, 2, 4, 4, 6],
        "nodes_trueleafs": [0, 1, 1] * 2,
        "nodes_falsenodeids": [2, 1, 3, 5, 5, 7],
        "nodes_falseleafs": [0, 1, 1] * 2,
        "leaf_targetids": r.ints(8, high=2),
        "leaf_weights": tensor_of("", r.floats(8, dtype=dtype)),
    } | ({"membership_values": tensor_of("", members)} if members.size else {})


def record_ensembles(r: Recorder) -> None:
    def case(forest: Attributes, check: Check = VALUES, dtype: str = "f4") -> None:
        x = r.rng.choice([*range(6), 2.5, np.nan], (16, FEATURES)).astype(dtype)
        r.node(f"{ML}.TreeEnsemble", [x], check, opset={ML: 5}, **forest)

    for aggregate in range(4):
        case(listed_forest(r, range(6)) | {"aggregate_function": aggregate})
    # ONNX Runtime mixes up these two numbers. With these leaves, the scores are always 0 and log 3.
    fixed = listed_forest(r, range(6), "f8") | {
        "leaf_targetids": [0] * 4 + [1] * 4,
        "leaf_weights": tensor_of("", np.repeat([0, np.log(3)], 4)),
    }
    for transform, row in [(1, [0.25, 0.75]), (2, [0.5, 0.75])]:
        case(fixed | {"post_transform": transform}, Check(answers=[np.array([row] * 16)]), "f8")
    case(listed_forest(r, [MEMBER] * 6))
    case(listed_forest(r, [0, MEMBER, 3, MEMBER, 4, MEMBER], "f8"), dtype="f8")
    case(listed_forest(r, range(6), "f2"), REFERENCE, "f2")
    wrongs: list[tuple[Attributes, str]] = [
        ({"nodes_truenodeids": [1, 0, 2, 4, 4, 3], "nodes_trueleafs": [0, 1, 1, 0, 1, 0]}, "cycle"),
        ({"nodes_truenodeids": [1, 8, 2, 4, 4, 6]}, "leaf 8 is not in"),
        ({"tree_roots": [6]}, "root 6 is not in"),
        ({"nodes_modes": tensor_of("", np.full(6, MEMBER, "u1"))}, "has no set for node 0"),
        ({"nodes_modes": tensor_of("", np.full(6, 7, "u1"))}, "the mode 7"),
        ({"aggregate_function": 4}, "aggregate_function 4"),
    ]
    for wrong, error in wrongs:
        case(listed_forest(r, range(6)) | wrong, Check(error=error))


def record(r: Recorder) -> None:
    record_modes(r)
    record_regressors(r)
    record_classifiers(r)
    record_ensembles(r)
