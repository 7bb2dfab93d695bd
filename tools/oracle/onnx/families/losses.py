"""The two classification losses."""

import numpy as np

from recorder import GRADIENT, REFERENCE, Check, Recorder


def record(r: Recorder) -> None:
    for op in ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"):
        weights = r.floats(4, low=0.5)
        for shape in [(5,), (2, 3), (2, 1, 3)]:
            scores, labels = r.floats(shape[0], 4, *shape[1:]), r.ints(*shape, high=4)
            ignoring = labels.copy()
            ignoring.flat[1] = -100
            for reduction in ("none", "sum", "mean"):
                r.node(op, [scores, labels], GRADIENT, reduction=reduction)
                inputs = [scores, ignoring, weights]
                r.node(op, inputs, GRADIENT, reduction=reduction, ignore_index=-100)
        scores, labels = r.floats(4, 4), np.array([0, 2, 3, 2])
        r.node(op, [scores, labels, weights], opset=12)
        r.node(op, [scores, labels], GRADIENT, ignore_index=2)
        r.node(op, [scores.astype("f8"), labels.astype("i4")], REFERENCE)
        r.node(op, [scores.astype("f2"), labels], Check(reference=True, tolerance=5e-3))
        r.node(op, [scores[:0], labels[:0]], Check(answers=[np.float32(0)]), reduction="sum")
        r.node(op, [scores, labels + 1], Check(error="is not in"))
        r.node(op, [scores, labels], Check(error="the reduction must be"), reduction="max")
        r.node(op, [scores, labels[None]], Check(error="the labels are"))
    inputs = [r.floats(2, 4, 3), r.ints(2, 3, high=4)]
    r.node("SoftmaxCrossEntropyLoss", inputs, GRADIENT, outputs=2)
