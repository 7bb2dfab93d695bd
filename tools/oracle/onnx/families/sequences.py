"""Sequences and optionals. Cases hold only tensors, so each reads what it has built."""

import numpy as np

from families._text_format import case
from recorder import GRADIENT, VALUES, Check, Const, Recorder

# Shows the order of the items, whose widths differ.
JOIN = "y = ConcatFromSequence <axis = 1> (t) n = SequenceLength (t)"


def record_edits(r: Recorder) -> None:
    a, b, c, d = (r.floats(2, width) for width in (1, 2, 3, 4))
    build = "s = SequenceConstruct (a, b, c)"
    for op, text, positions, wrong in [
        ("SequenceAt", "y: {} z = SequenceAt (s, p) y = Transpose (z)", (0, 2, -1, -3), (3, -4)),
        ("SequenceInsert", "y, n: {} t = SequenceInsert (s, d, p)" + JOIN, (0, 3, -1, -3), (4, -4)),
        ("SequenceErase", "y, n: {} t = SequenceErase (s, p)" + JOIN, (0, 2, -2, -3), (3, -4)),
    ]:
        for p in (*positions, *wrong, 2**32):
            check = GRADIENT if p in positions else Check(error="there is no")
            position = np.array(p, "i4" if p < 0 else "i8")
            case(r, op, text.format(build), check, a=a, b=b, c=c, d=d, p=position)
    text = f"y, n: {build} u = SequenceErase (s) t = SequenceInsert (u, d) {JOIN}"
    case(r, "at_the_end", text, GRADIENT, a=a, b=b, c=c, d=d)
    # An edit leaves the sequence that it was given as it is.
    text = f"y, n: t = SequenceConstruct (a, b) u = SequenceErase (t, p) {JOIN}"
    text = text.replace("SequenceLength (t)", "SequenceAt (u, p)")
    case(r, "shared", text, GRADIENT, a=a, b=b, p=0)
    text = "y, z: s = SequenceConstruct (a, b) y = SequenceAt (s, p) z = SequenceAt (s, q)"
    case(r, "ranks_differ", text, GRADIENT, a=a, b=r.floats(), p=0, q=1)
    case(r, "strings", text, a=np.array(["a", "b"]), b=np.array(["c"]), p=-1, q=0)
    case(r, "types_differ", text, Check(error="both float and int64"), a=a, b=[1], p=0, q=1)

    case(r, "SequenceEmpty", "n: s = SequenceEmpty () n = SequenceLength (s)")
    text = f"y, n: s = SequenceEmpty <dtype = 3> () t = SequenceInsert (s, a, p) {JOIN}"
    case(r, "SequenceEmpty", text, a=r.ints(2, 2, dtype="i1"), p=0)
    for node in ("y = SequenceAt (s, p)", "t = SequenceErase (s) y = SequenceLength (t)"):
        case(r, "empty", f"y: s = SequenceEmpty () {node}", Check(error="is empty"), p=0)
    for new_axis in (0, 1):
        text = f"""y: s = SequenceConstruct (a) t = SequenceErase (s)
            y = ConcatFromSequence <axis = 0, new_axis = {new_axis}> (t)"""
        case(r, "empty", text, Check(error="is empty"), a=a)
    case(r, "no_sequence", "n: n = SequenceLength (a)", Check(error="needs a sequence"), a=a)


def record_pieces(r: Recorder) -> None:
    x = r.floats(2, 5, 3)
    read = "y = SequenceAt (s, last) z = SequenceAt (s, first) n = SequenceLength (s)"
    first, last = Const(0), Const(-1)
    for attributes in (
        "axis = 0",
        "axis = -2",
        "axis = 1, keepdims = 0",
        "axis = -1, keepdims = 0",
    ):
        text = f"y, z, n: s = SplitToSequence <{attributes}> (x) {read}"
        case(r, "SplitToSequence", text, GRADIENT, x=x, first=first, last=last)
    for axis, split in [(1, 2), (1, 9), (-1, 1), (1, [3, 0, 2]), (0, np.array([1, 1], "i4"))]:
        for keepdims in (0, 1) if np.min(split) == 1 else (1,):
            text = f"y, z, n: s = SplitToSequence <axis = {axis}, keepdims = {keepdims}> (x, k) "
            case(r, "SplitToSequence", text + read, GRADIENT, x=x, k=split, first=first, last=last)
    text = "n: s = SplitToSequence <keepdims = 0> (x, k) n = SequenceLength (s)"
    case(r, "SplitToSequence_refused", text, Check(error="must be 1"), x=x, k=2)
    text = "n: s = SplitToSequence <axis = 1> (x, k) n = SequenceLength (s)"
    case(r, "SplitToSequence_empty", text, x=x[:, :0], k=2)
    for k, error in [(0, "positive"), ([2, 2], "add up"), ([6, -1], "add up"), ([[5]], "vector")]:
        case(r, "SplitToSequence_refused", text, Check(error=error), x=x, k=k)

    for axis, new_axis, b in [
        (0, 0, r.floats(1, 5, 3)),
        (-1, 0, r.floats(2, 5, 1)),
        (1, 0, r.floats(2, 0, 3)),
        (0, 1, -x),
        (2, 1, -x),
        (-1, 1, -x),
    ]:
        text = f"""y: s = SequenceConstruct (x, b, x)
            y = ConcatFromSequence <axis = {axis}, new_axis = {new_axis}> (s)"""
        case(r, "ConcatFromSequence", text, GRADIENT, x=x, b=b)
    case(r, "ConcatFromSequence", text, Check(error="both the shapes"), x=x, b=x[:1])
    # The one item of another rank leaves the rank of the rest unknown.
    text = """y: s = SequenceConstruct (x, x, b) t = SequenceErase (s)
        z = ConcatFromSequence <axis = -2> (t) u = SplitToSequence <axis = -1> (z, k)
        y = ConcatFromSequence <axis = 1> (u)"""
    case(r, "rank_unknown", text, GRADIENT, x=x, b=r.floats(2), k=1)


def record_loops(r: Recorder) -> None:
    x = r.floats(2, 1)
    for position in ("", ", zero"):
        text = f"""y, n: e = SequenceEmpty ()
            t, last = Loop (count, "", e, x) <body = b (int64 i, bool c, s, v) => (d, s2, v2) {{
                d = Identity (c) s2 = SequenceInsert (s, v {position})
                u = Sin (v) v2 = Concat <axis = 1> (u, x) }}> {JOIN}"""
        case(r, "in_loop", text, GRADIENT, count=3, x=x, zero=Const(0))
    # Only from the second iteration on is there an item to read, and its rank is needed.
    text = f"""y, n: e = SequenceEmpty ()
        t = Loop (count, "", e) <body = b (int64 i, bool c, s) => (d, s2) {{
            d = Identity (c) later = Greater (i, zero)
            v = If (later) <
                then_branch = t () => (a) {{
                    p = SequenceAt (s, end) q = Transpose (p) a = Cos (q) }},
                else_branch = e () => (a) {{ a = Identity (x) }}>
            s2 = SequenceInsert (s, v) }}> {JOIN}"""
    case(r, "read_in_loop", text, GRADIENT, count=3, x=r.floats(2, 2), zero=Const(0), end=Const(-1))
    for c in (True, False):
        text = f"""y, n: s = If (c) <
            then_branch = t () => (a) {{ a = SequenceEmpty () }},
            else_branch = e () => (a) {{ a = SequenceConstruct (x, x) }}>
            u = SequenceInsert (s, x) t = Identity (u) {JOIN}"""
        case(r, "in_branch", text, GRADIENT, c=c, x=x)

    a, b = r.floats(2, 2), r.floats(2, 3)
    for others, check in (("b, a", GRADIENT), ("b", Check(error="differ in length: 2 and 1"))):
        text = f"""y, n, sizes: s = SequenceConstruct (a, b) u = SequenceConstruct ({others})
            t, shapes = SequenceMap (s, x, u) <
              body = g (float[] p, float[] k, float[] q) => (float[] m, int64[] z) {{
                j = Concat <axis = 1> (p, q) m = Mul (j, k) z = Shape (q) }}>
            {JOIN} sizes = ConcatFromSequence <axis = 0, new_axis = 1> (shapes)"""
        case(r, "SequenceMap", text, check, a=a, b=b, x=x)


def record_optionals(r: Recorder) -> None:
    x = r.floats(2, 3)
    read = "has = OptionalHasElement (o) z = OptionalGetElement (o)"
    case(r, "Optional", f"has, y: o = Optional (x) {read} y = Transpose (z)", GRADIENT, x=x)
    case(r, "Optional_tensor", f"has, z: o = Neg (x) {read}", GRADIENT, x=x)
    for wrap in ("Optional", "Identity"):
        text = f"has, y: s = SequenceConstruct (x) o = {wrap} (s) {read} y = SequenceAt (z, p)"
        case(r, "Optional_sequence", text, GRADIENT, x=x, p=0)
    case(r, "Optional_no_input", "has: has = OptionalHasElement ()")
    none = "Optional <type: type_proto = float[]> ()"
    case(r, "Optional_empty", f"has: o = {none} has = OptionalHasElement (o)")
    case(r, "Optional_empty", f"z: o = {none} {read}", Check(error="the optional is empty"))
    for c, check in ((True, VALUES), (False, Check(error="the optional is empty"))):
        text = f"""y: o = If (c) <
            then_branch = t () => (a) {{ a = Optional (x) }},
            else_branch = e () => (a) {{ a = {none} }}> {read} y = Transpose (z)"""
        case(r, "Optional_in_branch", text, check, c=c, x=x)
    text = f"""z: e = {none}
        o = Loop (count, "", e) <body = b (int64 i, bool c, v) => (d, v2) {{
            d = Identity (c) full = OptionalHasElement (v)
            u = If (full) <
                then_branch = t () => (a) {{ p = OptionalGetElement (v) a = Transpose (p) }},
                else_branch = e () => (a) {{ a = Sin (x) }}>
            v2 = Optional (u) }}> {read}"""
    case(r, "Optional_in_loop", text, Check(answers=[np.sin(x).T], gradient=True), count=4, x=x)


def record(r: Recorder) -> None:
    record_edits(r)
    record_pieces(r)
    record_loops(r)
    record_optionals(r)
