"""Fused recurrent cells."""

from collections.abc import Callable
from typing import Any

from kit.dice import Shape
from kit.draft import Draft
from kit.dtypes import I64
from kit.registry import cases, rejects
from kit.tolerance import Accuracy

_LSTMS = "LSTMBlockCell BlockLSTM BlockLSTMV2"


def _lstm(g: Draft, steps: int, **wrong_shapes: Shape) -> Callable[..., Any]:
    """Feeds the inputs. The result adds the op, given how many steps it takes and its options."""
    batch, features, cells = g.cycle((2, 1, 2), (1, 3, 2), (2, 3, 2), (3, 5, 9))
    is_cell = g.op == "LSTMBlockCell"
    shapes = {
        "x": [batch, features] if is_cell else [steps, batch, features],
        **{name: [batch, cells] for name in ("cs_prev", "h_prev")},
        "w": [features + cells, 4 * cells],
        **{name: [cells] for name in ("wci", "wcf", "wco")},
        "b": [4 * cells],
        **wrong_shapes,
    }
    inputs = {name: g.x(shape, -1, 1) for name, shape in shapes.items()}

    def call(used: int, **options: Any) -> Any:
        return g.call(**inputs, **options, **({} if is_cell else {"seq_len_max": g.arg(used, I64)}))

    return call


@cases(tier2=_LSTMS, accuracy=Accuracy.SUM, count=8)
def lstm(g: Draft) -> Any:
    """Past `seq_len_max`, TensorFlow sets only the state and the output."""
    call = _lstm(g, 3)
    unbiased = {} if g.op == "BlockLSTMV2" else {"forget_bias": 0}
    plain, empty = call(2, cell_clip=-1, **unbiased), call(0)
    return list(call(3, use_peephole=True, cell_clip=0.3)), plain.cs, plain.h, empty.h


def _gru(g: Draft, extra_biases: int = 0) -> Any:
    batch, features, cells = g.cycle((2, 1, 2), (1, 2, 3), (3, 2, 1), (2, 5, 9))
    return g.call(
        x=g.x([batch, features]),
        h_prev=g.x([batch, cells], -1, 1),
        w_ru=g.weights([features + cells, 2 * cells], cells),
        w_c=g.weights([features + cells, cells], cells),
        b_ru=g.x([2 * cells]),
        b_c=g.x([cells + extra_biases]),
    )


@cases(tier2="GRUBlockCell", accuracy=Accuracy.SUM, count=8)
def gru(g: Draft) -> Any:
    return list(_gru(g))


rejects(_LSTMS, "bias_mismatch", lambda g: _lstm(g, 1, b=[1])(1).h)
rejects(_LSTMS, "state_mismatch", lambda g: _lstm(g, 1, cs_prev=[7, 1])(1).h)
rejects("GRUBlockCell", "bias_mismatch", lambda g: _gru(g, extra_biases=1).h)
