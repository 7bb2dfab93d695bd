"""Ranks that depend on the run, and declared shapes that are wrong."""

import numpy as np
from onnx import parser

from recorder import OPSET, Array, Check, Recorder, tensor_of


def case(r: Recorder, name: str, text: str, x: Array, *answers: Array, error: str = "") -> None:
    """`text` is what follows the input of a graph whose batch size is open."""
    header = f'<ir_version: 11, opset_import: ["" : {OPSET}]> main (float[n, 1, 4] x)'
    check = Check(answers=answers, error=error, gradient=not error, only_as_declared=True)
    r.model(name, parser.parse_model(f"{header} => {text}"), [tensor_of("x", x)], check)


def softmax(x: Array) -> Array:
    return np.exp(x) / np.exp(x).sum(0)


def record(r: Recorder) -> None:
    x = r.floats(3, 1, 4)
    rows = x[:, 0]

    # A softmax along the first axis needs the rank.
    text = "(float[] y) { a = Squeeze (x) b = Neg (a) y = Softmax <axis = 0> (b) }"
    case(r, "guessed", text, x, softmax(-rows))
    case(r, "wrong_guess", text, x[:1], error="guessed_rank")
    text = """(float[] z) { a = Squeeze (x) b = Squeeze (x) y = Softmax <axis = 0> (a)
        c = Add (y, b) z = Softmax <axis = 0> (c) }"""
    case(r, "guessed_twice", text, x, softmax(softmax(rows) + rows))
    text = """(float[] y, float[] z) { a = Squeeze (x) wide = Concat <axis = 0> (x, x)
        b = Squeeze (wide) y = Softmax <axis = 0> (b) z = Neg (a) }"""
    case(r, "only_where_needed", text, x[:1], np.full((2, 4), 0.5, "f4"), -rows[0])

    text = "(float[n, 4] y) <float[n, 4] a> { a = Squeeze (x) y = Neg (a) }"
    case(r, "declared", text, x, -rows)
    case(r, "declared", text, x[:1], -rows[0])
    text = "(float[] y) <float[4] a> { a = Squeeze (x) y = Softmax <axis = 0> (a) }"
    case(r, "declared_and_needed", text, x[:1], softmax(rows[0]))
    text = """(float[] y) <float[2, 4] w = {1, 0, 0, 0, 0, 1, 0, 0}> {
        a = Squeeze (x) y = Gemm <transB = 1> (a, w) }"""
    for batch in (1, 3):
        case(r, "Gemm", text, x[:batch], rows[:batch, :2])
    case(r, "huge_size", "(float[94493575479309, 1, 4] y) { y = Neg (x) }", x, -x)
