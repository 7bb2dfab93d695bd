"""Inspection and clean-up of GraphDefs."""

import re
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

type GraphDef = tf.compat.v1.GraphDef


def _nodes(graph: GraphDef) -> Iterator[Any]:
    yield from graph.node
    for function in graph.library.function:
        yield from function.node_def


def ops_used(graph: GraphDef) -> set[str]:
    return {node.op for node in _nodes(graph)}


def canonical_bytes(graph: GraphDef) -> bytes:
    """Serializes `graph`, after renumbering functions, whose names hold a process-wide counter."""
    functions = sorted(
        graph.library.function, key=lambda f: int(re.findall(r"\d+", f.signature.name)[-1])
    )
    names = {function.signature.name: f"function_{i}" for i, function in enumerate(functions)}
    for function in functions:
        function.signature.name = names[function.signature.name]
        for argument in function.signature.input_arg:  # A loop condition's unused arguments.
            argument.name = re.sub(r".*___redundant_placeholder", "unused_", argument.name)
    graph.library.function.sort(key=lambda f: f.signature.name)
    for node in _nodes(graph):
        for value in node.attr.values():
            for reference in [value.func] if value.HasField("func") else value.list.func:
                reference.name = names[reference.name]
    graph.ClearField("debug_info")
    return bytes(graph.SerializeToString(deterministic=True))
