"""Ops that read images at computed points and in boxes."""

from typing import Any

import numpy as np

from recorder import GRADIENT, REFERENCE, VALUES, Array, Check, Const, Recorder


def record(r: Recorder) -> None:
    grids(r)
    regions(r)
    suppression(r)


def grids(r: Recorder) -> None:
    def grid(sizes: list[int], aligned: int, *shape: int) -> Array:
        """Inside and outside, but away from whole and half pixels, where something jumps."""
        full = (*shape, len(sizes))
        pixels = r.ints(*full, low=-9, high=15) / 2 + r.floats(*full, low=0.1, high=0.4)
        lengths = np.array(sizes[::-1])
        fractions = pixels / (lengths - 1) if aligned else (pixels + 0.5) / lengths
        return (2 * fractions - 1).astype("f4")

    for aligned in [0, 1]:
        for padding in ["zeros", "border", "reflection"]:
            given: dict[str, Any] = {"align_corners": aligned, "padding_mode": padding}
            for mode in ["nearest", "linear", "cubic"]:
                inputs = [r.floats(2, 2, 4, 5), grid([4, 5], aligned, 2, 3, 4)]
                r.node("GridSample", inputs, GRADIENT, mode=mode, opset=20, **given)
            inputs = [r.floats(1, 2, 3, 4, 3), grid([3, 4, 3], aligned, 1, 2, 3, 4)]
            r.node("GridSample", inputs, GRADIENT, opset=20, **given)
    x = r.floats(1, 2, 3, 3)
    for mode in ["bilinear", "bicubic"]:
        r.node("GridSample", [x, r.floats(1, 2, 2, 2)], opset=16, mode=mode)
    r.node("GridSample", [r.floats(1, 2, 4), r.floats(1, 3, 1)], REFERENCE)
    r.node("GridSample", [x.astype("f8"), r.floats(1, 2, 2, 2)], REFERENCE)
    r.node("GridSample", [x, r.floats(1, 0, 2, 2)], opset=20)
    far = np.array([[[[np.nan, 0], [np.inf, 0], [0, -1e30]]]], "f4")
    r.node("GridSample", [x, far], Check(answers=[np.zeros((1, 2, 1, 3), "f4")]))
    r.node("GridSample", [x, far], Check(error="wrap"), padding_mode="wrap")

    for aligned in [0, 1]:
        r.node("AffineGrid", [r.floats(2, 2, 3), [2, 1, 3, 4]], GRADIENT, align_corners=aligned)
        r.node("AffineGrid", [r.floats(1, 3, 4), [1, 5, 2, 3, 2]], align_corners=aligned)
    r.node("AffineGrid", [r.floats(1, 2, 3), [1, 1, 2]], Check(error="4 or 5 numbers"))


def regions(r: Recorder) -> None:
    x = r.floats(2, 2, 6, 5)
    boxes = np.array([[0.7, 1.1, 7.9, 9.3], [-5.3, 3, 14.1, 17.7], [3, 3.1, 3.4, 3.1]], "f4")
    owners = [1, 0, 1]
    cells: dict[str, Any] = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    for samples in [0, 2]:
        for mode, check in [("avg", GRADIENT), ("max", VALUES)]:
            given: dict[str, Any] = {"mode": mode, "sampling_ratio": samples, **cells}
            r.node("RoiAlign", [x, Const(boxes), owners], check, opset=16, **given)
            given["coordinate_transformation_mode"] = "output_half_pixel"
            r.node("RoiAlign", [x, boxes, owners], opset=16, **given)
    r.node("RoiAlign", [x, boxes, owners], opset=10, **cells)
    r.node("RoiAlign", [x, boxes[:0], np.zeros(0, "i8")], opset=16)
    vast = np.array([[-1e30, -1e30, 1e30, 1e30], [0, 0, np.nan, np.inf]], "f4")
    r.node("RoiAlign", [x, vast, [0, 0]], Check(answers=[np.zeros((2, 2, 1, 1), "f4")]))
    r.node("RoiAlign", [x, boxes, [0, 2, 0]], Check(error="box_ind"))
    r.node("RoiAlign", [x, boxes, owners], Check(error="more than 256"), sampling_ratio=2**40)

    distinct = r.rng.permutation(x.size).reshape(x.shape).astype("f4") / 16 - 4
    rois = np.column_stack([owners, boxes]).astype("f4")
    r.node("MaxRoiPool", [distinct, Const(rois)], GRADIENT, opset=17, pooled_shape=[2, 3])
    r.node("MaxRoiPool", [x, rois], opset=17, pooled_shape=[3, 2], spatial_scale=0.5)


def suppression(r: Recorder) -> None:
    boxes, scores = r.floats(2, 12, 4, low=0), r.floats(2, 3, 12)
    most, overlap, least = [4], np.array([0.2], "f4"), np.array([0.3], "f4")
    for centred in [0, 1]:
        r.node("NonMaxSuppression", [boxes, scores, most, overlap, least], center_point_box=centred)
    r.node("NonMaxSuppression", [boxes, scores, 2**63 - 1, overlap[0]], opset=10)
    r.node("NonMaxSuppression", [boxes, scores, most])
    r.node("NonMaxSuppression", [boxes, scores])
    r.node("NonMaxSuppression", [boxes, np.ones_like(scores), most, overlap])
    r.node("NonMaxSuppression", [boxes[:, :0], scores[..., :0], most])
    r.node("NonMaxSuppression", [boxes, scores, most, overlap + 1], Check(error="iou_threshold"))
