"""ONNX Runtime's Attention, QAttention and MultiHeadAttention."""

import numpy as np

from recorder import GRADIENT, Array, Check, Const, Recorder

MS = "com.microsoft."


def masks(r: Recorder, queries: int, keys: int) -> list[Array]:
    """Each form for a batch of 2: ends, ends and starts, one for each key, one for each score."""
    forms = [np.array([keys, 2]), np.array([keys - 1, keys, 0, 1])]
    for shape in [(2, keys), (2, queries, keys)]:
        forms.append(r.ints(*shape, high=2) | (np.arange(keys) == 0))
    return [form.astype("i4") for form in forms]


def record_attention(r: Recorder) -> None:
    op = MS + "Attention"
    dense = [r.floats(2, 3, 6), r.floats(6, 24), r.floats(24)]
    past = r.floats(2, 2, 2, 2, 4)
    r.node(op, dense, GRADIENT, num_heads=2)
    for mask in masks(r, 3, 3):
        r.node(op, [*dense, mask], num_heads=2)
    by_key, by_score = masks(r, 3, 5)[2:]
    r.node(op, [*dense, by_score, past], GRADIENT, outputs=2, num_heads=2, unidirectional=1)
    r.node(op, [*dense, by_key, past], outputs=2, num_heads=2, mask_filter_value=-1.5)
    r.node(op, [*dense, None, past[:, :, :, :0]], outputs=2, num_heads=2, unidirectional=1)
    r.node(op, [dense[0][:, :1], *dense[1:], None, past], outputs=2, num_heads=2, unidirectional=1)
    biased = [*dense, masks(r, 3, 3)[0], None, r.floats(1, 2, 3, 3)]
    r.node(op, biased, GRADIENT, num_heads=2, scale=0.2)
    r.node(op, dense, num_heads=2, qkv_hidden_sizes=[6, 6, 12])
    r.node(op, [x.astype("f2") for x in dense], Check(tolerance=1e-2), num_heads=2)

    # ONNX Runtime takes a mask of 4 axes only on a GPU. One that lets each step see only itself
    # gives the values.
    values = (dense[0] @ dense[1] + dense[2])[..., 16:]
    diagonal = np.broadcast_to(np.eye(6, dtype="i4"), (2, 1, 6, 6))
    r.node(op, [*dense, diagonal, past], Check(answers=[values]), num_heads=2)

    r.node(op, dense, Check(error="do_rotary"), num_heads=2, do_rotary=1)
    r.node(op, dense, Check(error="share_buffer"), num_heads=2, past_present_share_buffer=1)
    r.node(op, dense, Check(error="3 numbers"), num_heads=2, qkv_hidden_sizes=[12, 12])
    r.node(op, dense, Check(error="must be from 1"), num_heads=2**62)


def record_quantized(r: Recorder) -> None:
    op = MS + "QAttention"
    x, bias = r.ints(2, 3, 6, high=256, dtype="u1"), r.floats(24)
    # Within 7 bits, where no CPU's instructions saturate.
    signed = r.ints(6, 24, low=-64, high=64, dtype="i1")
    unsigned = r.ints(6, 24, high=128, dtype="u1")
    scale, scales = np.float32(0.01), r.floats(24, low=0.005, high=0.01)
    r.node(
        op, [x, Const(signed), bias, scale, scales, masks(r, 3, 3)[2], np.uint8(128)], num_heads=2
    )
    inputs = [x, unsigned, bias, scale, scale, None, np.uint8(120), np.uint8(60)]
    r.node(op, [*inputs, r.floats(2, 2, 2, 2, 4)], outputs=2, num_heads=2, unidirectional=1)


def record_multi_head(r: Recorder) -> None:
    op = MS + "MultiHeadAttention"
    qkv, bias = [r.floats(2, 3, 8), r.floats(2, 4, 8), r.floats(2, 4, 4)], r.floats(20)
    r.node(op, qkv, num_heads=2, scale=0.7)
    for mask in masks(r, 3, 4):
        if len(mask) == 2:
            r.node(op, [*qkv, bias, mask], num_heads=2)
    r.node(op, [*qkv, bias, None, r.floats(2, 1, 3, 4)], GRADIENT, num_heads=2)

    steps = [r.floats(2, 3, 8) for _ in range(3)]
    past = [r.floats(2, 2, 2, 4) for _ in range(2)]
    r.node(
        op, [*steps, None, None, None, *past], GRADIENT, outputs=3, num_heads=2, unidirectional=1
    )
    r.node(
        op, [*steps, None, masks(r, 3, 5)[2], r.floats(1, 2, 3, 5), *past], outputs=3, num_heads=2
    )
    r.node(op, [steps[0], *past, r.floats(24)], num_heads=2)
    r.node(op, [steps[0][:, :1], *past], num_heads=2, unidirectional=1)
    r.node(op, [r.floats(2, 3, 2, 3, 4)], Check(error="a packed input"), num_heads=2)
    shared = [*steps, None, None, None, *past, np.array([1], "i4")]
    r.node(op, shared, Check(error="share"), num_heads=2)


def record(r: Recorder) -> None:
    record_attention(r)
    record_quantized(r)
    record_multi_head(r)
