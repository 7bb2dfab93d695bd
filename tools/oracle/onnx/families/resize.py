"""Resize and Upsample."""

from typing import Any

import numpy as np

from recorder import GRADIENT, REFERENCE, VALUES, Array, Check, Const, Recorder

COORDINATES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]


def floats(*values: float) -> Array:
    return np.array(values, "f4")


def record(r: Recorder) -> None:
    image = r.floats(1, 2, 5, 4)

    def scale(factors: list[float], check: Check = VALUES, x: Array = image, **more: Any) -> None:
        scales = floats(*factors)
        r.node("Resize", [x, None, Const(scales) if check.gradient else scales], check, **more)

    def size(sizes: list[int], check: Check = VALUES, x: Array = image, **more: Any) -> None:
        r.node("Resize", [x, None, None, sizes], check, **more)

    for coordinates in COORDINATES:
        given: dict[str, Any] = {"coordinate_transformation_mode": coordinates}
        opset = 18 if coordinates == "align_corners" else 19
        for mode in ["nearest", "linear", "cubic"]:
            scale([1, 1, 0.7, 1.6], GRADIENT, mode=mode, opset=opset, **given)
            size([1, 2, 7, 1], mode=mode, **given)
    for rounding in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]:
        given = {"nearest_mode": rounding, "coordinate_transformation_mode": "asymmetric"}
        scale([1, 1, 2, 0.75], **given)
    size([1, 2, 7, 3], mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1)
    for mode in ["linear", "cubic"]:
        for excludes in [0, 1]:
            size([1, 2, 2, 6], GRADIENT, mode=mode, antialias=1, exclude_outside=excludes)
        for factors in ([1, 1, 1.1, 1.1], [1, 1, 1.1, 2]):
            scale(factors, mode=mode)
    for policy in ["stretch", "not_larger", "not_smaller"]:
        size([6, 3], axes=[3, 2], mode="linear", keep_aspect_ratio_policy=policy)
    scale([1.5], REFERENCE, axes=[1], mode="linear")
    scale([2], Check(answers=[image.repeat(2, -1)]), axes=[-1])

    for mode in ["nearest", "linear", "cubic"]:
        inputs = [image, Const(floats(0.3, -0.2, 1.15, 0.9)), None, [4, 3]]
        given = {"coordinate_transformation_mode": "tf_crop_and_resize", "axes": [2, 3]}
        check = Check(gradient=True, reference=True)
        r.node("Resize", inputs, check, mode=mode, extrapolation_value=7.0, **given)
    r.node("Resize", [image, floats(0.3, 0.2, 0.6, 0.9), None, [1, 3]], mode="linear", **given)

    size([5], x=r.floats(3))
    size([3, 5], x=r.floats(2, 3), mode="linear")
    size([1, 2, 7], REFERENCE, x=r.floats(1, 2, 3), mode="linear")
    size([1, 1, 3, 1, 4], x=r.floats(1, 1, 2, 3, 2), mode="linear")
    size([1, 2, 5, 4], mode="cubic")
    scale([1, 1, 2, 2], x=r.floats(0, 1, 2, 2))
    for dtype in ["u1", "i1", "i4"]:
        x = r.ints(1, 1, 2, 3, high=100, dtype=dtype)
        scale([1, 1, 2, 2], x=x)
        scale([1, 1, 2, 2], x=x, mode="linear")
    edge = np.array([0, 0, 255, 255], "u1")
    size([7], REFERENCE, x=edge, mode="cubic")
    for dtype in ["f2", "f8"]:
        scale([1.5, 2], REFERENCE, x=r.floats(2, 2, dtype=dtype), mode="linear")
    texts = np.array(["a", "b"])
    size([4], Check(answers=[texts.repeat(2)]), x=texts)

    nothing = Const(floats())
    r.node("Resize", [image, nothing, Const(floats(1, 1, 2, 1))], opset=11)
    r.node("Resize", [image, nothing, nothing, [1, 2, 3, 3]], opset=11, mode="linear")
    given = {"coordinate_transformation_mode": "tf_half_pixel_for_nn"}
    r.node("Resize", [image, nothing, nothing, [1, 2, 3, 7]], opset=11, **given)
    for mode in ["nearest", "linear"]:
        r.node("Resize", [image, Const(floats(1, 1, 0.7, 1.5))], GRADIENT, opset=10, mode=mode)
        r.node("Upsample", [image, floats(1, 1, 1.5, 2)], opset=9, mode=mode)
        r.node("Upsample", [image], opset=7, mode=mode, scales=[1.0, 1.0, 2.0, 1.0])

    aligned: dict[str, Any] = {"coordinate_transformation_mode": "align_corners", "mode": "linear"}
    scale([1, 1, 2, 0.5], **aligned)
    scale([1, 1, 1.5, 1], **aligned)
    r.node("Resize", [image], Check(error="it needs `scales` or `sizes`"))
    scale([2, 2], Check(error="repeats the axis"), axes=[3, -1])
    scale([1, 1, 2, 2], Check(error="area"), mode="area")
    size([2], Check(error="does not take the size 0 to 2"), x=r.floats(0))
