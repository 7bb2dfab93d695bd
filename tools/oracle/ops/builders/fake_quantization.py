"""Fake quantization, and its straight-through gradients."""

from typing import Any

import numpy as np

from kit.draft import Draft
from kit.dtypes import F32
from kit.registry import cases, rejects
from kit.tolerance import Accuracy

# Around zero, on either side of it, and with a zero point halfway between two levels.
_BOUNDS = ((-1.3, 0.9), (0, 1.5), (0.4, 1.7), (-1.8, -0.2), (-1, 1))


@cases(tier2="FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel")
@cases(
    tier2="FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVarsGradient "
    "FakeQuantWithMinMaxVarsPerChannelGradient",
    accuracy=Accuracy.SUM,
)
def levels(g: Draft) -> Any:
    """Eighths fall on the bounds and on ties. Bounds that are inputs may both be 0."""
    shape = g.pick([24], [5, 4], [2, 3, 1, 4], [8, 3])
    x = g.values(shape) if g.flip() else g.rng.integers(-16, 17, shape) / 8
    arguments = {"num_bits": g.pick(2, 4, 8, 8, 16), "narrow_range": g.flip(), "inputs": g.feed(x)}
    if "Args" in g.op:
        low, high = g.cycle(*_BOUNDS)
    else:
        pairs = np.roll([(0, 0), *_BOUNDS], g.turn, 0)
        pairs = np.resize(pairs, [shape[-1], 2]) if "PerChannel" in g.op else pairs[0]
        low, high = (g.arg(bound, F32) for bound in pairs.T)
    if g.op.endswith("Gradient"):
        arguments["gradients"] = g.x(shape)
    return g.call(min=low, max=high, **arguments)


rejects("FakeQuantWithMinMaxArgs", "no_range", lambda g: g.call(inputs=g.x([2]), min=1, max=1))
rejects("FakeQuantWithMinMaxArgs", "many_bits", lambda g: g.call(inputs=g.x([2]), num_bits=17))
rejects(
    "FakeQuantWithMinMaxArgsGradient",
    "size_mismatch",
    lambda g: g.call(gradients=g.x([1]), inputs=g.x([g.n])),
)
rejects(
    "FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel",
    "bounds_mismatch",
    lambda g: g.call(inputs=g.x([2, g.n]), min=g.x([1], -2, -1), max=g.x([1], 1, 2)),
)
rejects(
    "FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient",
    "bounds_mismatch",
    lambda g: g.call(gradients=g.x([g.n]), inputs=g.x([g.n]), min=g.x([7]), max=g.x([7])),
)
