"""Layer norms and their kin, with ONNX Runtime's fused forms."""

import numpy as np
from onnx import helper

from recorder import GRADIENT, REFERENCE, Check, Const, Recorder

MS = "com.microsoft."
# Short rows can have a small variance, which magnifies rounding.
CLOSE = Check(tolerance=1e-4)
HALF = Check(tolerance=1e-2)


def record_layer_norms(r: Recorder) -> None:
    x, scale, bias = r.floats(2, 3, 8), r.floats(8), r.floats(8)
    r.node("LayerNormalization", [x, scale, bias], GRADIENT, outputs=3)
    r.node("LayerNormalization", [x, Const(scale)], opset=11, epsilon=0.1)
    r.node("LayerNormalization", [x, r.floats(3, 8), r.floats(3, 8)], outputs=3, axis=1)
    r.node("LayerNormalization", [x, r.floats(8), r.floats(3, 1)], REFERENCE, axis=-3)
    r.node("LayerNormalization", [x[:0], scale, bias])
    r.node("LayerNormalization", [x + 100, scale], Check(reference=True, tolerance=1e-3))
    r.node("LayerNormalization", [v.astype("f8") for v in (x, scale, bias)])
    # The squares are too large for half, and the statistics are float.
    halves = [v.astype("f2") for v in (x * 1000, scale, bias)]
    r.node("LayerNormalization", halves, HALF, outputs=3)
    r.node("LayerNormalization", [x, scale], Check(error="axis"), axis=-(2**62))
    r.node("LayerNormalization", [x, scale], Check(error="stash_type"), stash_type=7)
    r.node("LayerNormalization", [r.ints(2, 8), scale], Check(error="floating-point"))

    r.node("RMSNormalization", [x, scale], GRADIENT)
    r.node("RMSNormalization", [x, r.floats(3, 8)], axis=-2, epsilon=0.5)
    r.node("RMSNormalization", halves[:2], HALF)
    r.node("SimplifiedLayerNormalization", [x, scale], outputs=2, opset=14, epsilon=1e-6)
    r.node("SimplifiedLayerNormalization", [halves[0], scale], opset=14)


def record_skips(r: Recorder) -> None:
    x, scale = r.floats(2, 3, 8), r.floats(8)
    for op, vectors in [("SkipLayerNormalization", 3), ("SkipSimplifiedLayerNormalization", 2)]:
        r.node(MS + op, [x, r.floats(3, 8), scale], epsilon=0.1)
        r.node(MS + op, [v.astype("f2") for v in (x, r.floats(1, 3, 8), scale)], HALF)
        inputs = {"x": x, "skip": r.floats(2, 3, 8)} | {
            f"v{i}": r.floats(8) for i in range(vectors)
        }
        node = helper.make_node(op, list(inputs), ["y", "", "", "sum"], domain=MS[:-1])
        r.graph(op, [node], inputs, ["y", "sum"], GRADIENT)


def record_embeddings(r: Recorder) -> None:
    op = MS + "EmbedLayerNormalization"
    ids, segments = r.ints(2, 3, dtype="i4"), r.ints(2, 3, high=2, dtype="i4")
    mask = np.array([[1, 1, 1], [1, 0, 0]], "i4")
    weights = [r.floats(10, 8), r.floats(5, 8), r.floats(2, 8), r.floats(8), r.floats(8)]
    r.node(op, [ids, segments, *weights, mask], GRADIENT, outputs=3, epsilon=1e-3)
    without_segments = [*weights[:2], None, *weights[3:]]
    for batch in (1, 2):
        positions = r.ints(batch, 3, high=5, dtype="i4")
        r.node(op, [ids, None, *without_segments, None, positions], outputs=2)
    r.node(op, [ids, segments, *(w.astype("f2") for w in weights), mask], HALF, outputs=2)
    r.node(op, [ids, segments, *without_segments], Check(error="given together"))
    r.node(op, [ids + 10, segments, *weights], Check(error="is not in"))

    codes = [r.ints(*w.shape, high=256, dtype="u1") for w in weights]
    scales = [r.floats(low=0.005, high=0.01) for _ in weights]
    zero_points = [r.ints(low=100, high=150, dtype="u1") for _ in weights]
    quantized = [ids, segments, *codes, mask, *scales, *zero_points]
    r.node(MS + "QEmbedLayerNormalization", quantized, outputs=2, epsilon=1e-5)


def record(r: Recorder) -> None:
    record_layer_norms(r)
    record_skips(r)
    record_embeddings(r)

    x = r.floats(2, 3, 4, low=0.1) * np.array([1, -1, 1, -1], "f4")
    with_zeros = np.concatenate([x, np.zeros_like(x)])
    for p in (1, 2):
        r.node("LpNormalization", [x], GRADIENT, p=p, axis=1, opset=21)
        r.node("LpNormalization", [with_zeros], p=p, opset=11)
    r.node("LpNormalization", [x.astype("f8")], REFERENCE, axis=0)
    r.node("LpNormalization", [x], Check(error="1 or 2"), p=3)

    r.node("MeanVarianceNormalization", [r.floats(2, 3, 2, 4)], GRADIENT)
    r.node("MeanVarianceNormalization", [x], CLOSE, axes=[-1, 0], opset=9)
