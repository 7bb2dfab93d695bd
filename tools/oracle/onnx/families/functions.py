"""The functions that a model defines for itself, and the names and order of nodes."""

import numpy as np

from families._text_format import case, function
from recorder import GRADIENT, Check, Const, Recorder

LEAKY = function("Leaky <slope> (a) => (b)", "b = LeakyRelu <alpha: float = @slope> (a)")


def record_calls(r: Recorder) -> None:
    x = r.floats(2, 3, low=-2, high=-1)
    # Where the call has no value, the function's default holds, and then the op's.
    text = "y, z: y = local.Leaky <slope = 0.5> (x) z = local.Leaky (x)"
    case(r, "attribute", text, GRADIENT, functions=[LEAKY], x=x)
    case(r, "default", text, functions=[LEAKY.replace("<slope>", "<slope: float = 0.25>")], x=x)
    # It has the same names for other things, and hands its attribute on.
    twice = function(
        "Twice <k> (b) => (a)",
        "x = local.Leaky <slope: float = @k> (b) a = local.Leaky <slope = 3.0> (x)",
    )
    text = "y, z: y = local.Twice <k = 0.5> (x) z = local.Twice (y)"
    case(r, "nested", text, GRADIENT, functions=[twice, LEAKY], x=x)
    scale = function(
        "Scale <by> (a) => (b)", "k = Constant <value: tensor = @by> () b = Mul (a, k)"
    )
    case(r, "tensor", "y: y = local.Scale <by = float[3] {1, 2, 3}> (x)", functions=[scale], x=x)

    choose = function(
        "Choose <slope> (c, a) => (b)",
        """b = If (c) <
            then_branch = t () => (u) { u = LeakyRelu <alpha: float = @slope> (a) },
            else_branch = e () => (u) {
                v = Add (a, a) u = local.Leaky <slope: float = @slope> (v) }>""",
    )
    for c in (True, False):
        text = "y: y = local.Choose <slope = 0.5> (c, x)"
        case(r, "in_subgraph", text, GRADIENT, functions=[choose, LEAKY], c=c, x=x)
    text = """y: y = Loop (n, "", x) <body = b (int64 i, bool c, v) => (d, v2) {
        d = Identity (c) v2 = local.Leaky <slope = 0.5> (v) }>"""
    case(r, "called_in_loop", text, GRADIENT, functions=[LEAKY], n=3, x=x)
    # A graph that is given as an attribute reads the values around the call.
    apply = function(
        "Apply <g> (c, x) => (b)",
        "b = If (c) <then_branch: graph = @g, else_branch = e () => (u) { u = Identity (x) }>",
    )
    text = "y: k = Neg (x) y = local.Apply <g = t () => (u) { u = Add (x, x) }> (c, k)"
    case(r, "graph", text, Check(answers=[x + x]), functions=[apply], c=True, x=x)

    bound = function("Bound (a, low, high) => (b, c)", "b = Clip (a, low, high) c = Neg (b)")
    text = 'y, z, w: y, z = local.Bound (x, "", k) "", w = local.Bound (x, k)'
    answers = [np.minimum(x, -1.5), -np.minimum(x, -1.5), -np.maximum(x, -1.5)]
    case(r, "left_out", text, Check(answers=answers), functions=[bound], x=x, k=np.float32(-1.5))
    case(r, "fewer_outputs", "y: y = local.Bound (x)", Check(answers=[x]), functions=[bound], x=x)
    text = "y: y = local.Leaky (x, x)"
    case(r, "more_inputs", text, Check(error="more inputs"), functions=[LEAKY], x=x)
    first = function("First (s) => (b)", "p = Constant <value_int = 0> () b = SequenceAt (s, p)")
    text = "y: s = SequenceConstruct (x) z = local.First (s) y = Transpose (z)"
    case(r, "sequence", text, functions=[first], x=x)

    overloads = [function("F (a) => (b)", f"b = {op} (a)", overload=op) for op in ("Sin", "Cos")]
    text = "y, z: y = local.F:Cos (x) z = local.F:Sin (x)"
    case(r, "overloads", text, Check(answers=[np.cos(x), np.sin(x)]), functions=overloads, x=x)
    case(r, "no_overload", "y: y = local.F (x)", Check(error="local.F"), functions=overloads, x=x)
    # Before opset 13, Softmax ran over all axes from the second on.
    old = function("Old (a) => (b)", "b = Softmax (a)", opset=11)
    cube = r.floats(2, 2, 3)
    answers = [np.exp(cube) / np.exp(cube).sum(axes, keepdims=True) for axes in ((1, 2), 2)]
    text = "y, z: y = local.Old (x) z = Softmax (x)"
    case(r, "own_opset", text, Check(answers=answers), functions=[old], x=cube)


def record_refusals(r: Recorder) -> None:
    x = r.floats(2)

    def refuse(name: str, error: str, *bodies: str) -> None:
        functions = [function(f"F{i} (a) => (b)", body) for i, body in enumerate(bodies)]
        case(r, name, "y: y = local.F0 (x)", Check(error=error), functions=functions, x=x)

    refuse("recursion", "call itself", "b = local.F0 (a)")
    refuse("recursion", "call itself", "b = local.F1 (a)", "c = local.F0 (a) b = local.F0 (c)")
    doubling = [f"c = local.F{i + 1} (a) b = local.F{i + 1} (c)" for i in range(30)]
    refuse("doubling", "more than 2000000 nodes", *doubling, "b = Neg (a)")
    refuse("outer_name", "gives 'x'", "b = Add (a, x)")
    refuse("missing_op", "does not support: Unheard", "b = Unheard (a)")
    text = "y: y = LeakyRelu <alpha: float = @slope> (x)"
    case(r, "stray_reference", text, Check(error="in no function"), x=x)


def record_names(r: Recorder) -> None:
    x = r.floats(2)
    choice = """If (c) <
        then_branch = t () => (u) {{ {} }}, else_branch = e () => (u) {{ u = Identity (x) }}>"""
    text = f"y: y = {choice.format('u = Neg (v) v = Add (a, b)')} b = Cos (a) a = Sin (x)"
    check = Check(answers=[-np.sin(x) - np.cos(np.sin(x))])
    case(r, "unsorted", text, check, c=True, x=x)
    case(r, "cycle", "y: y = Add (x, a) a = Neg (y)", Check(error="cycle"), x=x)
    text = f"y: y = {choice.format('u = Neg (y)')}"
    case(r, "cycle", text, Check(error="cycle"), c=True, x=x)
    case(r, "named_twice", "y: y = Neg (x) y = Sin (x)", Check(error="two outputs"), x=x)
    text = f"y: y = {choice.format('u = Neg (nothing)')}"
    case(r, "unnamed", text, Check(error="gives 'nothing'"), c=False, x=x)

    # A subgraph's node, input and initializer each hide what has that name outside.
    text = f"y: a = Sin (x) z = {choice.format('a = Cos (x) u = Neg (a)')} y = Add (z, a)"
    case(r, "shadowed", text, Check(answers=[np.sin(x) - np.cos(x)]), c=True, x=x)
    text = """y: z = Loop (n, "", k) <body = b (int64 n, bool c, x) => (c, y) <float k = {3}> {
        y = Mul (x, k) }> y = Add (z, x)"""
    case(r, "shadowed", text, Check(answers=[x * 9 + x]), n=2, x=x, k=Const(x))
    text = "y: y = If (c) <then_branch = t () => (x) {}, else_branch = e () => (k) {}>"
    case(r, "outer_result", text, Check(answers=[x]), c=True, x=x, k=Const(-x))


def record(r: Recorder) -> None:
    record_calls(r)
    record_refusals(r)
    record_names(r)
