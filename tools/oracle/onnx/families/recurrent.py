"""RNN, GRU and LSTM."""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from recorder import GRADIENT, VALUES, Check, Const, Recorder

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
STEPS, BATCH, INPUTS, HIDDEN = 4, 3, 2, 3


def inputs_of(r: Recorder, op: str, directions: int, lengths: list[int] | None = None) -> list[Any]:
    """All that the op takes."""
    width = GATES[op] * HIDDEN
    inputs = [
        r.floats(STEPS, BATCH, INPUTS),
        r.floats(directions, width, INPUTS),
        r.floats(directions, width, HIDDEN),
        r.floats(directions, 2 * width),
        None if lengths is None else np.array(lengths, "i4"),
        r.floats(directions, BATCH, HIDDEN),
    ]
    if op == "LSTM":
        inputs += [r.floats(directions, BATCH, HIDDEN), r.floats(directions, 3 * HIDDEN)]
    return inputs


def layer(
    r: Recorder, op: str, inputs: list[Any], check: Check = VALUES, **attributes: Any
) -> None:
    attributes = {"hidden_size": HIDDEN, "outputs": 3 if "LSTM" in op else 2} | attributes
    r.node(op, inputs, check, **attributes)


def record_layer(r: Recorder, op: str) -> None:
    layer(r, op, inputs_of(r, op, 1)[:3], GRADIENT, opset=7, outputs=1)
    layer(r, op, inputs_of(r, op, 1), GRADIENT, direction="reverse")
    layer(r, op, inputs_of(r, op, 2, [4, 1, 3]), GRADIENT, direction="bidirectional")
    # For an empty sequence, ONNX Runtime's RNN leaves its last state undefined.
    layer(r, op, inputs_of(r, op, 1, [2, 0, 3]), outputs=1 if op == "RNN" else 2)
    layer(r, op, inputs_of(r, op, 2), direction="bidirectional", clip=0.4)
    halves = [None if x is None else x.astype("f2") for x in inputs_of(r, op, 1)]
    layer(r, op, halves, Check(tolerance=4e-3))
    # ONNX Runtime has no doubles.
    inputs = inputs_of(r, op, 1)[:4]
    layer(r, op, [x.astype("f8") for x in inputs], Check(reference=True), outputs=2)

    inputs = inputs_of(r, op, 1, [4, 5, 1])
    layer(r, op, inputs, Check(error="sequence_lens must be from 0 to 4"))
    layer(r, op, inputs[:3], Check(error="must have the shape"), hidden_size=2)


def record_layouts(r: Recorder) -> None:
    """Batch-first states in both directions, from the answers for the other layout."""
    x, w, recurrent, bias, lengths, h = inputs_of(r, "GRU", 2, [2, 4, 3])
    both = {"direction": "bidirectional", "hidden_size": HIDDEN}
    weights = ["w", "r", "b", "n"]
    feeds = {"x": x, "w": w, "r": recurrent, "b": bias, "n": lengths, "h": h}
    node = helper.make_node("GRU", ["x", *weights, "h"], ["y", "last"], **both)
    r.graph("GRU_time_first", [node], feeds, ["y", "last"])
    y, last = (
        numpy_helper.to_array(each) for each in helper.get_node_attr_value(r.cases[-1], "answers")
    )
    check = Check(answers=[y.transpose(2, 0, 1, 3), last.swapaxes(0, 1)], gradient=True)
    layer(
        r,
        "GRU",
        [x.swapaxes(0, 1), w, recurrent, bias, lengths, h.swapaxes(0, 1)],
        check,
        layout=1,
        **both,
    )
    node.output[0] = ""
    r.graph("GRU_only_last", [node], feeds, ["last"], GRADIENT)


def record_quantized(r: Recorder, directions: int, dtype: str, per_column: bool) -> None:
    # A number that is rounded the other way is off by a whole step.
    check = Check(tolerance=1e-2)
    inputs = inputs_of(r, "LSTM", directions)
    shape = (directions, 4 * HIDDEN) if per_column else (directions,)
    middle = 128 if dtype == "u1" else 0
    for index, rows in ((1, INPUTS), (2, HIDDEN)):
        size = (directions, rows, 4 * HIDDEN)
        inputs[index] = Const(r.ints(*size, low=middle - 60, high=middle + 60, dtype=dtype))
        inputs += [
            Const(r.floats(*shape, low=0.005, high=0.01)),
            Const(np.full(shape, middle, dtype)),
        ]
    direction = "bidirectional" if directions == 2 else "forward"
    layer(r, "com.microsoft.DynamicQuantizeLSTM", inputs, check, direction=direction)


def record(r: Recorder) -> None:
    for op in GATES:
        record_layer(r, op)
    record_layouts(r)
    layer(r, "GRU", inputs_of(r, "GRU", 1), GRADIENT, linear_before_reset=1)
    layer(r, "GRU", inputs_of(r, "GRU", 1)[:3], linear_before_reset=1, clip=0.3)
    layer(r, "LSTM", inputs_of(r, "LSTM", 1), GRADIENT, input_forget=1)

    for names, alphas, betas in [
        (["HardSigmoid", "Softsign", "Relu", "Sigmoid", "LeakyRelu", "Elu"], [], []),
        (
            ["HardSigmoid", "ScaledTanh", "Affine", "Sigmoid", "Elu", "Softplus"],
            [0.7, 0.5, 2, 0.3],
            [0.4, 1.5, 0.1],
        ),
        (["sigmoid", "LeakyRelu", "tanh", "Sigmoid", "ThresholdedRelu", "Tanh"], [0.3, 0.1], []),
    ]:
        given = {"activations": names, "activation_alpha": alphas, "activation_beta": betas}
        attributes: dict[str, Any] = {key: value for key, value in given.items() if value}
        layer(r, "LSTM", inputs_of(r, "LSTM", 2), direction="bidirectional", **attributes)
    layer(r, "GRU", inputs_of(r, "GRU", 1), activations=["HardSigmoid", "Softsign"])
    layer(
        r, "RNN", inputs_of(r, "RNN", 2), direction="bidirectional", activations=["Relu", "Sigmoid"]
    )

    x, w, recurrent = inputs_of(r, "RNN", 1)[:3]
    for empty in (x[:0], x[:, :0]):
        steps, batch = empty.shape[:2]
        answers = [np.zeros((steps, 1, batch, HIDDEN), "f4"), np.zeros((1, batch, HIDDEN), "f4")]
        r.node(
            "RNN", [empty, w, recurrent], Check(answers=answers, only_as_declared=True), outputs=2
        )
    # Too long to unroll.
    layer(r, "RNN", [r.floats(520, 1, INPUTS), w, recurrent / 4], direction="reverse")
    refusals: list[tuple[str, dict[str, Any]]] = [
        ("no direction", {"direction": "up"}),
        ("no activation", {"activations": ["Swish"]}),
        ("needs 1 activations", {"activations": ["Tanh"] * 3}),
        ("hidden_size", {"hidden_size": 2**62}),
        ("layout", {"layout": 2}),
        ("clip", {"clip": -1.0}),
    ]
    for error, attributes in refusals:
        layer(r, "RNN", [x, w, recurrent], Check(error=error), **attributes)

    record_quantized(r, 1, "i1", per_column=False)
    record_quantized(r, 2, "i1", per_column=True)
    record_quantized(r, 2, "u1", per_column=False)
