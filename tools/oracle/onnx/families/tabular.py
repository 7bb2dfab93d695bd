"""The ops of ai.onnx.ml, but for trees: features, categories, linear models and SVMs."""

from typing import Any

import numpy as np

from recorder import GRADIENT, REFERENCE, VALUES, Array, Check, Const, Recorder, tensor_of

ML = "ai.onnx.ml"
NAN = float("nan")
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
WORDS = np.array([["b", "", "é"], ["z", "a", "b"]])


def floats(r: Recorder, count: int) -> list[float]:
    return [float(each) for each in r.floats(count)]


def record_features(r: Recorder) -> None:
    op = f"{ML}.ArrayFeatureExtractor"
    r.node(op, [r.floats(2, 4), Const(np.array([3, 0, 3]))], GRADIENT)
    r.node(op, [r.ints(4), r.ints(2, 2, high=4)])
    r.node(op, [r.floats(2, 2, 3, dtype="f8"), np.array(1)])
    r.node(op, [WORDS, np.array([2])])
    r.node(op, [r.floats(2, 4), np.array([4])], Check(error="is not in [0, 4)"))

    op = f"{ML}.Binarizer"
    r.node(op, [np.array([[-1, 0, 0.1]], "f4")])
    r.node(op, [r.floats(2, 3)], threshold=0.25)
    answer = np.array([0, 1, 1], "i4")
    r.node(op, [np.array([-1, 0, 1], "i4")], Check(answers=[answer]), threshold=-0.5)

    op = f"{ML}.FeatureVectorizer"
    r.node(
        op, [r.floats(2, 3), r.floats(2, 1), r.floats(2, 2)], GRADIENT, inputdimensions=[2, 3, 2]
    )
    r.node(op, [r.ints(3)], inputdimensions=[3])
    r.node(op, [r.floats(2, 2, 2, dtype="f8")], inputdimensions=[5])
    r.node(op, [r.floats(2, 3)], Check(error="a size for each input"), inputdimensions=[1, 2])
    r.node(op, [r.floats(2, 3)], Check(error="has the size -1"), inputdimensions=[-1])

    op, holes = f"{ML}.Imputer", np.array([[NAN, 0, 2], [1, NAN, NAN]], "f4")
    r.node(op, [holes], imputed_value_floats=[4.0, 5.0, 6.0], replaced_value_float=NAN)
    r.node(op, [holes], imputed_value_floats=[4.0], replaced_value_float=0.0)
    r.node(op, [r.ints(3, 2, high=3)], imputed_value_int64s=[7, 2**40], replaced_value_int64=1)
    r.node(op, [holes], Check(error="has 2 values"), imputed_value_floats=[4.0, 5.0])
    r.node(op, [r.ints(3)], Check(error="has 0 values"), imputed_value_floats=[4.0])

    op = f"{ML}.Normalizer"
    for norm in ["MAX", "L1", "L2"]:
        r.node(op, [np.array([[0, 0, 0], [-3, 1, 2], [-1, -2, -4]], "f4")], norm=norm)
        r.node(op, [r.floats(2, 3, low=0, high=0.2) + np.float32([1, -2, 3])], GRADIENT, norm=norm)
    r.node(op, [r.ints(4, dtype="i4")])
    r.node(op, [r.floats(0, 3, dtype="f8")], norm="L2")
    r.node(op, [r.floats(3)], Check(error="norm must be one of"), norm="L3")

    op = f"{ML}.Scaler"
    r.node(op, [r.floats(2, 3)], GRADIENT, offset=floats(r, 3), scale=floats(r, 3))
    r.node(op, [r.ints(3)], offset=[0.5], scale=[2.0])
    r.node(op, [r.floats(2, 2, dtype="f8") + 2**30], offset=[2.0**30] * 2, scale=[1.0, 2.0])
    r.node(op, [r.floats(2, 1)], Check(error="offset has 3 values"), offset=floats(r, 3))


def record_categories(r: Recorder) -> None:
    op = f"{ML}.CategoryMapper"
    both: dict[str, Any] = {"cats_strings": ["a", "b", "é"], "cats_int64s": [5, -2, 2**40]}
    r.node(op, [WORDS], **both, default_int64=9)
    r.node(op, [np.array([5, 0, 2**40])], **both)
    r.node(op, [WORDS], Check(error="2 keys, but 1"), cats_strings=["a", "b"], cats_int64s=[1])

    op = f"{ML}.LabelEncoder"
    r.node(op, [WORDS], opset={ML: 1}, classes_strings=["a", "b"], default_int64=7)
    r.node(
        op, [np.array([1, -1, 2])], opset={ML: 1}, classes_strings=["a", "b"], default_string="?"
    )
    lists: dict[str, Array] = {
        "strings": np.array(["a", "", "é", "other"]),
        "int64s": np.array([3, -1, 2**40, 0]),
        "floats": np.array([0.5, -2, np.inf, 1], "f4"),
    }
    for key_kind, keys in lists.items():
        for value_kind, values in lists.items():
            named = {f"keys_{key_kind}": keys[:3].tolist()}
            named[f"values_{value_kind}"] = values[:3].tolist()
            r.node(op, [keys[r.ints(2, 4, high=4)]], opset={ML: 2}, **named)
    odd = np.array([NAN, -NAN, -0.0, 1, 2], "f4")
    named = {"keys_floats": [0.0, NAN, 1.0], "values_int64s": [1, 2, 3], "default_int64": 4}
    r.node(op, [odd], opset={ML: 4}, **named)
    r.node(op, [odd[:0]], opset={ML: 4}, **named)
    doubles, shorts = np.array([1, 1 + 1e-12, NAN]), np.array([7, -8, 9], "i2")
    for keys, values, check in [
        (doubles, lists["strings"][:3], VALUES),
        (lists["strings"][:3], shorts, VALUES),
        (shorts.astype("i4"), doubles, REFERENCE),
    ]:
        named = {"keys_tensor": tensor_of("", keys[1:]), "values_tensor": tensor_of("", values[1:])}
        r.node(op, [keys], check, opset={ML: 4}, **named, default_tensor=tensor_of("", values[:1]))
    repeated: dict[str, Any] = {"keys_int64s": [1, 1], "values_int64s": [2, 3]}
    r.node(op, [np.array(1)], Check(answers=[np.array(3)]), opset={ML: 4}, **repeated)
    r.node(op, [WORDS], Check(error="but the keys are int64"), **repeated)
    r.node(op, [WORDS], Check(error="one list of values"), keys_strings=["a"])

    op = f"{ML}.OneHotEncoder"
    r.node(op, [WORDS], cats_strings=["a", "b", "é"])
    r.node(op, [np.array([1.5, -0.5, 3, NAN], "f4")], cats_int64s=[1, 0])
    r.node(op, [np.array([[4], [-1]])], cats_int64s=[-1, 2, 4], zeros=0)
    r.node(op, [WORDS], Check(error="not among the categories"), cats_strings=["a"], zeros=0)
    r.node(op, [WORDS], Check(error="it has no categories"), cats_int64s=[1])

    scores = r.floats(2, 2)
    r.node(f"{ML}.ZipMap", [scores], Check(answers=[scores]), classlabels_strings=["a", "b"])


def record_linear_models(r: Recorder) -> None:
    op, x = f"{ML}.LinearRegressor", r.floats(4, 2)
    three: dict[str, Any] = {"coefficients": floats(r, 6), "intercepts": floats(r, 3)}
    for transform in TRANSFORMS:
        r.node(op, [x], GRADIENT, **three, targets=3, post_transform=transform)
    r.node(op, [r.floats(2)], coefficients=floats(r, 2))
    r.node(op, [x[:0]], **three, targets=3)
    identity: dict[str, Any] = {"coefficients": np.eye(3).flatten().tolist(), "targets": 3}
    edges = np.array([[0, 0.1, 0.9], [0.3, 0.5, 0.99]], "f4")
    for transform in ["PROBIT", "SOFTMAX_ZERO"]:
        r.node(op, [edges], Check(tolerance=1e-4), **identity, post_transform=transform)
    logistic = Check(answers=[1 / (1 + np.exp(-x[:, :1]))])
    r.node(op, [x], logistic, coefficients=[1.0, 0.0], post_transform="LOGISTIC")
    r.node(op, [x], Check(error="do not make 0 rows"), **three, targets=0)
    r.node(op, [edges], Check(error="intercepts must have 2"), **three, targets=2)
    r.node(op, [x], Check(error="post_transform must be"), **three, targets=3, post_transform="x")

    op = f"{ML}.LinearClassifier"
    for transform in TRANSFORMS:
        r.node(op, [x], outputs=2, **three, classlabels_ints=[7, 3, 5], post_transform=transform)
    r.node(op, [r.ints(2)], outputs=2, **three, classlabels_strings=list("abc"), multi_class=1)
    one: dict[str, Any] = {"coefficients": floats(r, 2), "intercepts": [0.1]}
    r.node(op, [x.astype("f8")], outputs=2, **one, classlabels_strings=["no", "yes"])
    r.node(op, [x], REFERENCE, outputs=2, **one, classlabels_ints=[0, 1], post_transform="LOGISTIC")
    r.node(op, [x], Check(error="must have either"), outputs=2, **three)


def record_machines(r: Recorder) -> None:
    x = r.floats(5, 2)
    kernels: list[dict[str, Any]] = [
        {"kernel_type": kind, "kernel_params": [0.7, 0.3, 3.0], "support_vectors": floats(r, 10)}
        for kind in ["LINEAR", "POLY", "RBF", "SIGMOID"]
    ]
    op = f"{ML}.SVMRegressor"
    dual: dict[str, Any] = {"coefficients": floats(r, 5), "rho": [0.1], "n_supports": 5}
    for kernel in kernels:
        r.node(op, [x], GRADIENT, **kernel, **dual)
    r.node(op, [x], **kernels[2], **dual, one_class=1)
    far = kernels[2] | {"support_vectors": (r.floats(10) + 1000).tolist()}
    r.node(op, [x + 1000], **far, **dual)
    r.node(op, [x[0]], coefficients=floats(r, 2), rho=[0.5], kernel_params=[0.0] * 3)
    r.node(op, [x], Check(error="do not make 3 rows"), **kernels[0], **dual | {"n_supports": 3})

    op = f"{ML}.SVMClassifier"
    for counts in ([3, 2], [2, 1, 2], [1, 2, 0, 2]):
        classes, pairs = len(counts), len(counts) * (len(counts) - 1) // 2
        dual = {
            "classlabels_ints": [9, 4, 6, 1][:classes],
            "vectors_per_class": counts,
            "coefficients": floats(r, 5 * (classes - 1)),
            "rho": floats(r, pairs),
        }
        platt: dict[str, Any] = {"prob_a": floats(r, pairs), "prob_b": floats(r, pairs)}
        r.node(op, [x], outputs=2, **kernels[classes - 1], **dual)
        r.node(op, [x], outputs=2, **kernels[2], **dual, **platt)
    r.node(op, [x[:0]], outputs=2, **kernels[0], **dual, **platt)
    r.node(op, [r.ints(2)], outputs=2, **kernels[0], **dual, post_transform="SOFTMAX")
    primal: dict[str, Any] = {"coefficients": floats(r, 6), "rho": [0.2]}
    r.node(op, [x], outputs=2, **primal, classlabels_strings=list("abc"), kernel_params=[0.0] * 3)
    wrongs: list[tuple[dict[str, Any], str]] = [
        ({"vectors_per_class": [1, 2, 3, -1]}, "must add up to the 5"),
        ({"vectors_per_class": [2**62] * 4}, "must add up to the 5"),
        ({"vectors_per_class": [5]}, "a value for each class"),
        ({"rho": [0.0]}, "rho must have 6"),
        ({"prob_a": [0.0]}, "prob_a must have 6"),
    ]
    for wrong, error in wrongs:
        r.node(op, [x], Check(error=error), outputs=2, **kernels[0], **dual | wrong)

    op = "com.microsoft.CDist"
    r.node(op, [x, r.floats(3, 2)], GRADIENT, metric="sqeuclidean")
    r.node(op, [x.astype("f8"), r.floats(3, 2, dtype="f8")], metric="euclidean")
    r.node(op, [x, x], Check(error="the metric 'cosine'"), metric="cosine")


def record(r: Recorder) -> None:
    record_features(r)
    record_categories(r)
    record_linear_models(r)
    record_machines(r)
