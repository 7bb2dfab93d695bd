"""The standard's Attention, and rotary embeddings."""

from typing import Any

import numpy as np

from recorder import GRADIENT, REFERENCE, Check, Const, Recorder

HALF = Check(tolerance=5e-3)


def record_attention(r: Recorder) -> None:
    op = "Attention"
    q, k, v = r.floats(2, 4, 3, 4), r.floats(2, 4, 5, 4), r.floats(2, 4, 5, 2)
    shared = [q, k[:, :2], v[:, :2]]
    past = [r.floats(2, 2, 2, 4), r.floats(2, 2, 2, 2)]
    allowed = r.floats(2, 1, 3, 5) > 0
    allowed[..., 0] = True
    r.node(op, [q, k, v], GRADIENT)
    r.node(op, [q, k, v, r.floats(3, 5)], GRADIENT, scale=0.3)
    r.node(op, [q, k[:, :1], v[:, :1], allowed], GRADIENT)
    r.node(op, [*shared, r.floats(2, 4, 3, 5)], REFERENCE, is_causal=1)
    r.node(op, [*shared, allowed], is_causal=1, softmax_precision=1)
    r.node(op, [*shared, r.floats(3, 5)], GRADIENT, softcap=0.7)
    r.node(op, [*shared, r.floats(3, 7), *past], GRADIENT, outputs=3, is_causal=1)
    r.node(op, [*shared, None, *(p[:, :, :0] for p in past)], REFERENCE, outputs=3, is_causal=1)
    r.node(op, [x.astype("f2") for x in (*shared, r.floats(3, 7), *past)], HALF, outputs=3)
    r.node(op, [x.astype("f8") for x in shared], Check(reference=True, tolerance=1e-12))
    r.node(op, shared, REFERENCE, softmax_precision=11)
    r.node(op, [x[:0] for x in shared], Check(answers=[np.zeros((0, 4, 3, 2), "f4")]))
    # A query that may attend to nothing.
    r.node(op, [*shared, np.array([[True] * 5, [False] * 5, [True] * 5])])

    flat = [r.floats(2, 3, 16), r.floats(2, 3, 8), r.floats(2, 3, 4)]
    heads: dict[str, Any] = {"q_num_heads": 4, "kv_num_heads": 2}
    r.node(op, flat, GRADIENT, is_causal=1, **heads)
    r.node(op, [x[:, :1] for x in flat] + [None, *past], outputs=3, is_causal=1, **heads)
    for mode in range(4):
        inputs = [*flat, r.floats(3, 5), *past]
        r.node(op, inputs, REFERENCE, outputs=4, qk_matmul_output_mode=mode, softcap=2.0, **heads)
    r.node(op, shared, REFERENCE, outputs=4, qk_matmul_output_mode=1, is_causal=1)

    lengths = np.array([2, 4])
    r.node(op, [*(x[:1] for x in shared), None, None, None, lengths[:1]], REFERENCE, opset=24)
    r.node(op, [*shared, r.floats(2, 1, 3, 4), None, None, lengths], REFERENCE, opset=24)
    r.node(op, [*shared, allowed[..., :4]], REFERENCE, opset=24)

    r.node(op, flat, Check(error="'q_num_heads' is missing"))
    r.node(op, flat, Check(error="must be from 1"), q_num_heads=4, kv_num_heads=0)
    r.node(op, flat, Check(error="cannot be shared out"), q_num_heads=3, kv_num_heads=1)
    r.node(op, [q, k[:, :3], v[:, :3]], Check(error="Reshape"))
    r.node(op, [*shared, None, past[0]], Check(error="given together"))
    r.node(op, shared, Check(error="from 0 to 3"), outputs=4, qk_matmul_output_mode=4)


def record_rotary(r: Recorder) -> None:
    op, contrib = "RotaryEmbedding", "com.microsoft.RotaryEmbedding"
    by_head, flat, positions = r.floats(2, 2, 3, 8), r.floats(2, 3, 16), r.ints(2, 3, high=6)
    whole, part = [r.floats(6, 4), r.floats(6, 4)], [r.floats(6, 2), r.floats(6, 2)]
    for interleaved in (0, 1):
        r.node(op, [by_head, *whole, positions], GRADIENT, interleaved=interleaved)
        partly: dict[str, Any] = {
            "num_heads": 2,
            "rotary_embedding_dim": 4,
            "interleaved": interleaved,
        }
        r.node(op, [flat, *part, positions], GRADIENT, **partly)
        r.node(op, [by_head, r.floats(2, 3, 2), r.floats(2, 3, 2)], **partly)
        r.node(contrib, [flat, positions, *whole], GRADIENT, interleaved=interleaved)
        r.node(contrib, [by_head, np.array([2]), *map(Const, part)], **partly)
    r.node(op, [by_head, *whole, positions], rotary_embedding_dim=8)
    r.node(op, [*(x.astype("f2") for x in (flat, *whole)), positions], HALF, num_heads=2)
    r.node(contrib, [flat, np.array(1), *whole], num_heads=2)
    r.node(op, [by_head, *whole, positions + 6], Check(error="is not in"))
    r.node(op, [by_head, *whole, positions], Check(error="must be even"), rotary_embedding_dim=3)
    r.node(op, [by_head, *whole, positions], Check(error="EnsureShape"), rotary_embedding_dim=4)
    r.node(contrib, [flat, positions, *whole], Check(error="a scale"), scale=2.0)
    r.node(contrib, [flat, positions, *whole], Check(error="packed"), is_packed_batching=1)


def record(r: Recorder) -> None:
    record_attention(r)
    record_rotary(r)
