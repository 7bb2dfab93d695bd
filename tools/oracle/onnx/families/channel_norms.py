"""Normalizations of tensors that have their channels first."""

from recorder import GRADIENT, REFERENCE, Array, Check, Recorder


def record(r: Recorder) -> None:
    def statistics(*shape: int, dtype: str = "f4") -> list[Array]:
        return [r.floats(*shape, low=0.5, high=2, dtype=dtype) for _ in range(4)]

    for shape in [(4, 3), (2, 3, 4), (2, 3, 2, 2), (2, 3, 2, 1, 2)]:
        inputs = [r.floats(*shape, low=-3, high=3), *statistics(3)]
        r.node("BatchNormalization", inputs, GRADIENT, epsilon=0.1)
        r.node("BatchNormalization", inputs, GRADIENT, outputs=3, training_mode=1, momentum=0.7)
    r.node("BatchNormalization", [r.floats(2, 3, 2), *statistics(3)], opset=9, momentum=0.5)
    r.node("BatchNormalization", [r.floats(2, 3, 2), *statistics(3, 2)], opset=7, spatial=0)
    r.node("BatchNormalization", [r.floats(0, 3, 2), *statistics(3)], REFERENCE)
    r.node("BatchNormalization", [r.floats(2, 3, 2, dtype="f8"), *statistics(3, dtype="f8")])
    r.node("BatchNormalization", [r.floats(2, 3, 2, dtype="f2"), *statistics(3)], REFERENCE)

    for shape in [(2, 4, 6), (2, 4, 2, 3), (1, 4, 2, 2, 2)]:
        x = r.floats(*shape, low=-3, high=3)
        r.node("InstanceNormalization", [x, r.floats(4), r.floats(4)], GRADIENT, epsilon=0.1)
        r.node("GroupNormalization", [x, r.floats(4), r.floats(4)], GRADIENT, num_groups=2)
    r.node("InstanceNormalization", [r.floats(*s, dtype="f2") for s in [(1, 2, 5), (2,), (2,)]])
    x = r.floats(2, 6, 3)
    r.node("GroupNormalization", [x, r.floats(2), r.floats(2)], GRADIENT, opset=18, num_groups=2)
    r.node("GroupNormalization", [x[..., 0], r.floats(6), r.floats(6)], num_groups=1)
    for groups, error in [(0, "must be positive"), (4, "cannot be shared out")]:
        inputs = [x, r.floats(6), r.floats(6)]
        r.node("GroupNormalization", inputs, Check(error=error), num_groups=groups)

    r.node("LRN", [r.floats(2, 5, 2, 2)], GRADIENT, size=3, alpha=0.8, beta=0.6, bias=2.0)
    r.node("LRN", [r.floats(1, 2, 2, 2, high=50)], size=5)
    # An even window reaches further up the channels than down.
    x = r.floats(1, 2, 3)
    means = (x**2 + x[:, 1:] ** 2 * [[1], [0]]) / 2
    r.node("LRN", [x], Check(answers=[(x / (1 + means) ** 0.75).astype("f4")]), size=2, alpha=1.0)
    r.node("LRN", [x], Check(error="'size' cannot be 0"), size=0)
