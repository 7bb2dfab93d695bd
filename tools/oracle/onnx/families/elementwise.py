"""Arithmetic, comparisons and logic."""

import numpy as np

from recorder import GRADIENT, REFERENCE, Check, Const, Recorder

SIGNED = ["i1", "i2", "i4", "i8"]
UNSIGNED = ["u1", "u2", "u4", "u8"]
SPECIAL = np.array([0, -0.0, 1.5, -2.5, np.inf, -np.inf, np.nan], "f4")


def unary(r: Recorder) -> None:
    for op in ["Acos", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Erf", "Exp", "Neg"]:
        r.node(op, [r.floats(2, 3, low=-0.8, high=0.8)], GRADIENT)
    for op in ["Sigmoid", "Sin", "Sinh", "Tan", "Tanh"]:
        r.node(op, [r.floats(2, 3)], GRADIENT)
    for op in ["Abs", "Acosh", "Log", "Reciprocal", "Sqrt"]:
        r.node(op, [r.floats(2, 3, low=1.2, high=4)], GRADIENT)
    for op in ["Abs", "Ceil", "Exp", "Floor", "IsInf", "IsNaN", "Log", "Round", "Sqrt"]:
        r.node(op, [SPECIAL])
    r.node("Sign", [SPECIAL[:-1]])
    for dtype in ["f2", "f8"]:
        r.node("Tanh", [r.floats(4, dtype=dtype)])
        r.node("IsNaN", [SPECIAL.astype(dtype)])
        for positive, negative in [(0, 0), (0, 1), (1, 0)]:
            values = [SPECIAL.astype(dtype)]
            r.node("IsInf", values, detect_positive=positive, detect_negative=negative)
    for dtype in SIGNED + UNSIGNED:
        for op in ["Abs", "Sign", "BitwiseNot"] + ["Neg"] * (dtype in SIGNED):
            r.node(op, [np.array([0, 7, -3]).astype(dtype)], REFERENCE)
    r.node("Not", [np.array([True, False])])
    r.node("Exp", [r.floats()])
    r.node("Exp", [r.floats(0, 2)])


def binary(r: Recorder) -> None:
    for op in ["Add", "Sub", "Mul", "Div"]:
        r.node(op, [r.floats(2, 1, 3), r.floats(4, 1, low=1, high=2)], GRADIENT)
        r.node(op, [r.floats(0, 3), r.floats(low=1, high=2)], opset=7)
        for dtype in ["f2", "i1", "i8", "u2", "u4", "u8"]:
            operands = [np.array(x).astype(dtype) for x in ([100, -100, 7, -7], [100, 3, -2, 2])]
            r.node(op, operands)
    r.node("Div", [r.ints(2), np.array([1, 0])], Check(error="divided by zero"))
    r.node("Add", [r.floats(2), r.floats(3)], Check(error="broadcast"))
    x, y = r.floats(2, 3, 4), r.floats(3)
    r.node("Add", [x, y], Check(answers=[x + y[:, None]]), opset=6, broadcast=1, axis=1)

    for op in ["Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"]:
        r.node(op, [SPECIAL[:, None], SPECIAL])
        for dtype in ["f2", "i1", "u8"]:
            values = np.array([-1, 0, 1]).astype(dtype)
            r.node(op, [values[:, None], values], REFERENCE)
    r.node("Equal", [np.array([["a"], [""]]), np.array(["", "a", "b"])])
    for op in ["And", "Or", "Xor", "Equal"]:
        r.node(op, [np.array([[True], [False]]), np.array([True, False])])
    for op in ["BitwiseAnd", "BitwiseOr", "BitwiseXor"]:
        for dtype in ["i1", "i4", "u2", "u8"]:
            r.node(op, [r.ints(*shape, low=-99, high=99).astype(dtype) for shape in [(2, 3), (3,)]])
    for dtype in UNSIGNED:
        for direction in ["LEFT", "RIGHT"]:
            operands = [np.array([[-1], [5]]).astype(dtype), np.array([0, 3, 7, 64], dtype)]
            r.node("BitShift", operands, REFERENCE, direction=direction)
    r.node("BitShift", [np.uint8(1), np.uint8(1)], Check(error="LEFT or RIGHT"), direction="UP")
    for dtype in ["f2", "f4", "f8", "i1", "i8", "u4", "u8"]:
        operands = [np.array(x).astype(dtype) for x in ([7, -7, 7, -7, 6], [3, 3, -3, -3, -3])]
        for fmod in [1] if dtype[0] == "f" else [0, 1]:
            r.node("Mod", operands, REFERENCE, fmod=fmod)


def powers(r: Recorder) -> None:
    r.node("Pow", [r.floats(2, 3, low=0.5, high=2), r.floats(3)], GRADIENT)
    for exponent in [1, 2, 3, 4, 0.5, -0.5, -1, -2, 0, 1.7]:
        r.node("Pow", [r.floats(4, low=0.5, high=2), Const(np.float32(exponent))], GRADIENT)
    r.node("Pow", [r.floats(3), Const(np.full((1, 1), 2, "f4"))])
    for base in ["f2", "f4", "f8", "i4", "i8"]:
        for exponents in ["f4", "i8"]:
            r.node("Pow", [np.array([-3, 2, 0, 5], base), np.array([3, 0, 2, 1], exponents)])
    r.node("Pow", [np.array([2, 9, 4], "i4"), np.array([2.5, 0.5, -1], "f4")])
    r.node("Pow", [np.array([[-1], [1], [2]]), np.array([-1, -2])])
    r.node("Pow", [r.ints(3), Const(np.int64(3))])
    r.node("Pow", [r.floats(3), np.array([0, 1, 5], "u8")], REFERENCE)


def bounds(r: Recorder) -> None:
    x, low, high = np.array([-2, -0.3, 0.4, 3], "f4"), np.float32(-1), np.float32(2)
    r.node("Clip", [x, low, high], GRADIENT)
    r.node("Clip", [x, high, low])
    r.node("Clip", [x, low])
    r.node("Clip", [x, None, high])
    r.node("Clip", [x])
    r.node("Clip", [np.array([np.nan, np.inf], "f4"), low, high])
    r.node("Clip", [x], opset=7, min=-1.0, max=2.0)
    r.node("Clip", [x], opset=10, max=2.0)
    r.node("Clip", [x, x], Check(error="Clip"))
    for dtype in ["f2", "i1", "u8"]:
        r.node("Clip", [np.array(v, dtype) for v in ([0, 5, 100], 2, 50)])

    for op in ["Max", "Min", "Sum", "Mean"]:
        r.node(op, [r.floats(2)])
        r.node(op, [x, np.array([[0], [1]], "f4"), np.float32(0.7)], GRADIENT)
        r.node(op, [r.floats(3, dtype="f2"), r.floats(3, dtype="f2")])
    for op in ["Max", "Min"]:
        r.node(op, [SPECIAL[:, None], SPECIAL])
        for dtype in ["i1", "u4", "u8"]:
            r.node(op, [r.ints(4, low=-9).astype(dtype) for _ in range(2)], REFERENCE)


def record(r: Recorder) -> None:
    unary(r)
    binary(r)
    powers(r)
    bounds(r)
