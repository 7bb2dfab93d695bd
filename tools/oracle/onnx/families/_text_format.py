"""Cases whose nodes are written in ONNX's text format, which suits subgraphs and functions."""

from collections.abc import Sequence

from onnx import parser

from recorder import OPSET, VALUES, Array, Check, Const, Recorder

# The domain of the models' own functions.
LOCAL = "local"


def function(signature: str, body: str, opset: int = OPSET, overload: str = "") -> str:
    imports = f'opset_import: ["" : {opset}, "{LOCAL}" : 1]'
    return f'<domain: "{LOCAL}", overload: "{overload}", {imports}> {signature} {{ {body} }}'


def case(
    r: Recorder,
    name: str,
    text: str,
    check: Check = VALUES,
    *,
    opset: int = OPSET,
    functions: Sequence[str] = (),
    **inputs: Array | Const,
) -> None:
    """`text` is "OUTPUTS: NODES"."""
    outputs, _, body = text.partition(":")
    r.graph(
        name,
        parser.parse_graph(f"main () => () {{ {body} }}").node,
        inputs,
        outputs.replace(",", " ").split(),
        check,
        opset={"": opset, LOCAL: 1} if functions else opset,
        functions=[parser.parse_function(each) for each in functions],
    )
