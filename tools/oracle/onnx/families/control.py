"""If, Loop and Scan."""

import numpy as np

from families._text_format import case
from recorder import GRADIENT, VALUES, Check, Const, Recorder

YES, NO = np.array(True), np.array(False)


def branch(name: str, condition: str, then: str, otherwise: str) -> str:
    """An If of one output, with one node in each branch."""
    return f"""{name} = If ({condition}) <
        then_branch = t () => ({name}_t) {{ {name}_t = {then} }},
        else_branch = e () => ({name}_e) {{ {name}_e = {otherwise} }}>"""


def record_branches(r: Recorder) -> None:
    x, w = r.floats(2, 3), r.floats(3, 4)
    for c in (YES, NO, np.array([True]), np.array([[False]])):
        text = "y: " + branch("y", "c", "MatMul (x, w)", "Tanh (x)")
        case(r, "If", text, GRADIENT, c=c, x=x, w=w)
    case(r, "If_weights", text, GRADIENT, c=YES, x=x, w=Const(w))
    case(r, "If_two_conditions", text, Check(error="reshape"), c=np.ones(2, bool), x=x, w=w)
    case(r, "If_float_condition", text, Check(error="must be bool"), c=x[0, 0], x=x, w=w)
    for c in (YES, NO):
        text = "y: " + branch("y", "c", "Identity (a)", "Identity (b)")
        case(r, "If_strings", text, c=c, a=np.array(["a", "b"]), b=np.array([["c"]]))
        text = f"""y, z: y, z = If (c) <
            then_branch = t () => (a, b) <float[1] k = {{2}}> {{
                n = Not (d) {branch("a", "n", "Mul (x, k)", "Sin (x)")} b = Shape (x) }},
            else_branch = e () => (a, b) {{ a = Neg (x) b = Constant <value_ints = [7]> () }}>"""
        case(r, "If_nested", text, GRADIENT, c=c, d=NO, x=x)
    text = "y: " + branch("y", "c", "Identity (x)", "Shape (x)")
    case(r, "If_types_differ", text, Check(error="both float and int64"), c=YES, x=x)

    # A branch that does not fit the shapes matters only if it is taken.
    text = "y: " + branch("z", "c", "MatMul (x, x)", "Mul (x, x)") + " y = Transpose (z)"
    case(r, "If_unfit", text, Check(answers=[(x * x).T], gradient=True), c=NO, x=x)
    case(r, "If_unfit", text, Check(error="this branch cannot run"), c=YES, x=x)
    text = "y: " + branch("y", "c", "MatMul (x, x)", "Constant <value_float = 1.0> ()")
    case(r, "If_unfit_or_constant", text, Check(error="this branch cannot run"), c=YES, x=x)
    text = "y: " + branch("y", "c", "MatMul (x, x)", "Gemm (x, x)")
    case(r, "If_both_unfit", text, Check(error="(MatMul)"), c=NO, x=x)
    text = "y: n = Shape <start = 1> (x) c = Equal (n, one)"
    text += branch("y", "c", "Squeeze (x, one)", "Identity (x)")
    for size in (1, 3):
        squeezed = x[:, 0] if size == 1 else x
        check = Check(answers=[squeezed], gradient=True)
        case(r, "If_squeeze", text, check, x=x[:, :size], one=Const([1]))
    # Reversing the axes needs the rank, for which the first branch's is taken.
    text += (
        ' z = Transpose (y) w = Flatten <axis = -1> (z) v = Einsum <equation = "...i->i..."> (y)'
    )
    text = text.replace("y:", "w, v:")
    case(r, "If_guess", text, Check(answers=[x[:, :1].T, x[:, 0]]), x=x[:, :1], one=Const([1]))


def loop(outputs: str, inputs: str, arguments: str, results: str, body: str) -> str:
    """Its body has the index `i`, and goes on unless it gives a condition `more`."""
    keep = "" if "more =" in body else "more = Identity (going)"
    return f"""{outputs} = Loop ({inputs}) <
        body = b (int64 i, bool going, {arguments}) => (more, {results}) {{ {keep} {body} }}>"""


def record_loops(r: Recorder) -> None:
    x, w, n = r.floats(2, 3), r.floats(3, 3), np.array(3)
    recur = "p = MatMul (h, w) next = Tanh (p) out = Neg (next) at = Identity (i)"
    text = "y, ys, steps: " + loop("y, ys, steps", "n, c, x", "h", "next, out, at", recur)
    for count in (n, np.array([1]), np.array(600)):
        case(r, "Loop", text, GRADIENT if count < 9 else VALUES, n=count, c=YES, x=x, w=w / 3)
    for count, c in ((0, YES), (-2, YES), (3, NO)):
        answers = [x, np.zeros((0, 2, 3), "f4"), np.zeros(0, "i8")]
        check = Check(answers=answers, only_as_declared=True, gradient=True)
        case(r, "Loop_never", text, check, n=np.array(count), c=c, x=x, w=Const(w))
    text = "steps: " + loop('y, "", steps', 'n, "", x', "h", "next, out, at", recur)
    case(r, "Loop_left_out", text, Check(answers=[np.arange(3)]), n=n, x=x, w=w)

    double = "next = Add (v, v) s = ReduceSum <keepdims = 0> (next) more = Less (s, limit)"
    for inputs in ('"", c, x', "n, c, x", 'n, "", x'):
        text = "y, sums: " + loop("y, sums", inputs, "v", "next, s", double)
        case(r, "Loop_while", text, n=n * 3, c=YES, x=np.array([1, 2]), limit=np.array(40))
    text = """y, steps: y, steps = Loop (n, c, x) <
        body = b (int64[1] i, bool[1] going, v) => (more, next, at) {
            more = Less (i, two) next = Add (v, i) at = Identity (i) }>"""
    case(r, "Loop_vectors", text, n=[9], c=[True], x=[5], two=Const([2]))

    # The body reads sizes that later iterations change, also by way of other values.
    grow = """size = Shape (v) wider = Concat <axis = 0> (v, x) flat = Flatten <axis = 0> (wider)
        next = Sin (wider) total = Size (flat)"""
    text = "y, sizes, totals: "
    text += loop("y, sizes, totals", 'n, "", x', "v", "next, size, total", grow)
    case(r, "Loop_grows", text, GRADIENT, n=n, x=x)
    chain = """a2 = Concat <axis = 1> (a, x) b2 = Identity (a) c2 = Identity (b) d2 = Identity (c)
        e2 = Identity (d) size = Shape (e)"""
    text = "y, sizes: " + loop(
        "ya, yb, yc, yd, y, sizes",
        'n, "", x, x, x, x, x',
        "a, b, c, d, e",
        "a2, b2, c2, d2, e2, size",
        chain,
    )
    case(r, "Loop_chain", text, GRADIENT, n=np.array(7), x=x)
    text = "y: " + loop("y", 'n, "", x', "v", "next", "next = Unsqueeze (v, zero)")
    case(
        r, "Loop_rank_grows", text, Check(answers=[x[None, None, None]]), n=n, x=x, zero=Const([0])
    )
    text = "ys: " + loop("y, ys", 'n, "", x', "v", "next, out", grow + " out = Neg (v)")
    case(r, "Loop_outputs_differ", text, Check(error="both the shapes"), n=n, x=x)
    text = "y: " + loop("y", 'n, "", x', "v", "next", "next = Shape (v)")
    case(r, "Loop_type_changes", text, Check(error="both float and int64"), n=n, x=x)
    text = "y: " + loop("y", 'n, "", x, x', "v", "next", "next = Neg (v)")
    case(r, "Loop_extra_input", text, Check(error="must take 4 inputs"), n=n, x=x)
    text = "y, ys: " + loop("y, ys", 'n, "", x', "v", "next", "next = Neg (v)")
    case(r, "Loop_extra_output", text, Check(error="must give 3 outputs"), n=n, x=x)

    # The first iteration takes the one branch, and later ones the other.
    first = "size = Shape <end = 1> (v) is_first = Equal (size, two)"
    first += branch("u", "is_first", "Cos (v)", "Sin (v)") + " next = Concat <axis = 0> (u, x)"
    text = "y: " + loop("y", 'n, "", x', "v", "next", first)
    case(r, "Loop_branch", text, GRADIENT, n=n, x=x, two=Const([2]))
    inner = """next = Loop (i, "", h) <body = b (int64 j, bool on, v) => (on2, v2) {
        on2 = Identity (on) p = MatMul (v, w) v2 = Add (p, h) }> out = Identity (next)"""
    text = "y, ys: " + loop("y, ys", 'n, "", x', "h", "next, out", inner)
    case(r, "Loop_nested", text, GRADIENT, n=n, x=x, w=w)
    for depth, check in ((6, VALUES), (7, Check(error="nested more than 6"))):
        text = f"y{depth} = Concat <axis = 0> (v{depth}, v{depth})"
        for k in range(depth, 0, -1):
            text = f"""y{k - 1} = Loop (n, "", v{k - 1}) <body = b (int64 i{k}, bool c{k}, v{k})
                => (d{k}, y{k}) {{ d{k} = Identity (c{k}) {text} }}>"""
        case(r, "Loop_deep", f"y0: {text}", check, n=np.array(1), v0=x)


def record_scans(r: Recorder) -> None:
    body = """body = b (h, p, q) => (next, u, v) {
        m = Mul (h, p) s = Add (m, q) next = Tanh (s) u = Identity (next) v = Mul (q, k) }"""

    def scan(attributes: str = "", inputs: str = "h0, a, b") -> str:
        return f"y, us, vs: y, us, vs = Scan ({inputs}) <num_scan_inputs = 2, {attributes} {body}>"

    h, k, a, b = r.floats(2, 3), r.floats(3), r.floats(4, 2, 3), r.floats(4, 3)
    case(r, "Scan", scan(), GRADIENT, h0=h, a=a, b=b, k=k)
    text = scan("scan_input_directions = [1, 0], scan_output_directions = [0, 1],")
    case(r, "Scan_directions", text, GRADIENT, opset=9, h0=h, a=a, b=b, k=k)
    text = scan("scan_input_axes = [1, -1], scan_output_axes = [-1, 1],")
    case(r, "Scan_axes", text, GRADIENT, h0=h, a=r.floats(2, 4, 3), b=b.T, k=k)
    check = Check(answers=[h, a[:0], b[:0]], only_as_declared=True)
    case(r, "Scan_empty", scan(), check, h0=h, a=a[:0], b=b[:0], k=k)
    for attributes, error in [
        ("", "differ in length: 4 and 3"),
        ("scan_input_axes = [0],", "must have 2 numbers"),
        ("scan_input_axes = [0, 2],", "axis"),
        ("scan_output_directions = [0, 2],", "must hold 0 or 1"),
    ]:
        case(r, "Scan_refused", scan(attributes), Check(error=error), h0=h, a=a, b=b[:3], k=k)
    text = scan().replace("num_scan_inputs = 2", "num_scan_inputs = 4")
    case(r, "Scan_refused", text, Check(error="from 1 to 3"), h0=h, a=a, b=b, k=k)

    a, b = r.floats(2, 4, 3), r.floats(2, 4, 3)
    case(r, "Scan8", scan("", '"", h0, a, b'), GRADIENT, opset=8, h0=h, a=a, b=b, k=k)
    text = scan("directions = [0, 1],", "n, h0, a, b")
    for lengths, check in (([2, 4], GRADIENT), ([2, 5], Check(error="from 1 to 4"))):
        case(r, "Scan8_lengths", text, check, opset=8, n=np.array(lengths), h0=h, a=a, b=b, k=k)


def record(r: Recorder) -> None:
    record_branches(r)
    record_loops(r)
    record_scans(r)
