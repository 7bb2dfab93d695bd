"""ONNX Runtime's GroupQueryAttention."""

from typing import Any

import numpy as np
from onnx import helper

from recorder import GRADIENT, VALUES, Array, Check, Const, Recorder

OP = "com.microsoft.GroupQueryAttention"
HEADS = {"num_heads": 2, "kv_num_heads": 1}
# ONNX Runtime rotates only multiples of this.
SIZE = 16


def inputs(r: Recorder, steps: int, lengths: list[int], cache: int, size: int = 8) -> list[Array]:
    """`lengths` are those of the sequences with the new steps."""
    batch = len(lengths)
    return [
        *(r.floats(batch, steps, heads * size) for heads in (2, 1, 1)),
        *(r.floats(batch, 1, cache, size) for _ in range(2)),
        np.array(lengths, "i4") - 1,
        np.array(max(lengths), "i4"),
    ]


def record(r: Recorder) -> None:
    def case(given: list[Array], check: Check = VALUES, **attributes: Any) -> None:
        r.node(OP, given, check, outputs=3, **HEADS | attributes)

    # A prompt, with an empty cache, with none, and with a large one.
    prompt = inputs(r, 3, [3, 3], 0)
    case(prompt, GRADIENT)
    case([*prompt[:3], None, None, *prompt[5:]], scale=0.5, softcap=0.8)
    case(inputs(r, 3, [3], 5))
    # Later steps, in a cache that grows and in one that has room.
    case(inputs(r, 1, [4, 2], 3), GRADIENT)
    case(inputs(r, 1, [2, 4], 6))
    later = inputs(r, 2, [5], 3)
    case(later, local_window_size=2)
    case(later, GRADIENT, smooth_softmax=1)
    case([*later, None, None, None, r.floats(1, 2, 2, 5), r.floats(2)], GRADIENT, softcap=0.8)
    case([x.astype("f2") if x.dtype == "f4" else x for x in later], Check(tolerance=5e-3))
    packed = [r.floats(1, 2, 64), None, None, r.floats(1, 2, 3, 8), r.floats(1, 2, 3, 8)]
    case([*packed, *later[5:]], num_heads=4, kv_num_heads=2)

    angles = [Const(r.floats(8, SIZE // 2)) for _ in range(2)]
    case([*inputs(r, 3, [3], 0, SIZE), *angles], GRADIENT, do_rotary=1)
    case([*inputs(r, 1, [3, 2], 2, SIZE), *angles], do_rotary=1, rotary_interleaved=1)
    case([*inputs(r, 2, [3], 1, 2 * SIZE), *angles], do_rotary=1)
    for length in (2, 3):
        positions = np.array([[4, 1]])
        case([*inputs(r, 2, [length], length - 2, SIZE), *angles, positions], do_rotary=1)

    # What the padding of a prompt attends to is not defined.
    names = ["q", "k", "v", "past_k", "past_v", "last", "longest"]
    nodes = [
        helper.make_node(OP[14:], names, ["y", "keys", "values"], domain=OP[:13], **HEADS),
        helper.make_node("Gather", ["y", "steps"], ["unpadded"], axis=1),
    ]
    padded = dict(zip(names, inputs(r, 3, [2, 3], 0), strict=True))
    r.graph("padded", nodes, padded | {"steps": Const(np.arange(2))}, ["unpadded", "keys"])

    case(inputs(r, 1, [5], 2), Check(error="is not in"))
    case(later, Check(error="multiple of"), num_heads=3, kv_num_heads=2)
    case(later, Check(error="qk_output"), qk_output=1)
    case(later, Check(error="input 7 is missing"), do_rotary=1)
