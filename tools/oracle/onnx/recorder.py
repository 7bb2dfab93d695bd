"""Builds small ONNX models, and records their answers as testing/onnx_cases.h reads them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

Array = Any  # NumPy's, or anything that np.asarray takes.

OPSET = 23
OTHER_OPSETS = {"ai.onnx.ml": 3, "com.microsoft": 1}


@dataclass(frozen=True)
class Const:
    """An input that is stored in the model: an array, or a TensorProto."""

    value: Array


@dataclass(frozen=True)
class Check:
    """Where a case's answers come from, and what is compared."""

    # A number may be off by this, times the larger of 1 and its size. Half gets 2e-3 at least.
    tolerance: float = 1e-5
    # Compares gradients with finite differences. Keep the inputs away from kinks.
    gradient: bool = False
    # Takes the answers from the standard's reference code, for what ONNX Runtime lacks.
    reference: bool = False
    # The answers themselves, where neither has them.
    answers: Sequence[Array] | None = None
    # Loading or running must fail with this in the message.
    error: str = ""
    # Leaves out the runs with open sizes and with constant inputs.
    only_as_declared: bool = False


VALUES = Check()
GRADIENT = Check(gradient=True)
REFERENCE = Check(reference=True)


def tensor_of(name: str, value: Array) -> onnx.TensorProto:
    if isinstance(value, onnx.TensorProto):
        tensor = onnx.TensorProto()
        tensor.CopyFrom(value)
        tensor.name = name
        return tensor
    array = np.asarray(value)
    return numpy_helper.from_array(array.astype(object) if array.dtype.kind == "U" else array, name)


def declared(tensor: onnx.TensorProto) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(tensor.name, tensor.data_type, list(tensor.dims))


def answers_of(model: onnx.ModelProto, feeds: list[onnx.TensorProto], check: Check) -> list[Array]:
    if check.error or check.answers is not None:
        return list(check.answers or [])
    arrays = {feed.name: numpy_helper.to_array(feed) for feed in feeds}
    if check.reference:
        return list(ReferenceEvaluator(model).run(None, arrays))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return list(onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, arrays))


class Recorder:
    """The cases of one family."""

    def __init__(self, family: str, seed: int) -> None:
        self.family = family
        self.rng = np.random.default_rng([seed, *family.encode()])
        self.cases: list[onnx.NodeProto] = []
        self.counts: Counter[str] = Counter()

    def floats(self, *shape: int, low: float = -1, high: float = 1, dtype: Any = "f4") -> Array:
        return np.asarray(self.rng.uniform(low, high, shape), dtype)

    def ints(self, *shape: int, low: int = 0, high: int = 10, dtype: Any = "i8") -> Array:
        """From low up to, but not including, high."""
        return np.asarray(self.rng.integers(low, high, shape), dtype)

    def node(
        self,
        op: str,
        inputs: Sequence[Array | Const | None],
        check: Check = VALUES,
        *,
        outputs: int = 1,
        opset: int | Mapping[str, int] = OPSET,
        **attributes: Any,
    ) -> None:
        """A model of one node, such as "Relu" or "com.microsoft.Gelu". None leaves an input out."""
        domain, _, name = op.rpartition(".")
        names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
        results = [f"y{i}" for i in range(outputs)]
        node = helper.make_node(name, names, results, domain=domain, **attributes)
        values = {key: value for key, value in zip(names, inputs, strict=True) if key}
        self.graph(name, [node], values, results, check, opset=opset)

    def graph(
        self,
        name: str,
        nodes: Sequence[onnx.NodeProto],
        inputs: Mapping[str, Array | Const],
        outputs: Sequence[str],
        check: Check = VALUES,
        *,
        opset: int | Mapping[str, int] = OPSET,
        functions: Sequence[onnx.FunctionProto] = (),
    ) -> None:
        """`opset` is the standard domain's, or has one for each domain that needs another."""
        feeds = [tensor_of(k, v) for k, v in inputs.items() if not isinstance(v, Const)]
        stored = [tensor_of(k, v.value) for k, v in inputs.items() if isinstance(v, Const)]
        results = [helper.make_empty_tensor_value_info(output) for output in outputs]
        graph = helper.make_graph(nodes, name, [declared(feed) for feed in feeds], results, stored)
        opsets = {node.domain: OTHER_OPSETS.get(node.domain, 1) for node in nodes} | {"": OPSET}
        opsets |= {"": opset} if isinstance(opset, int) else opset
        imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]
        model = helper.make_model(graph, opset_imports=imports, functions=functions, ir_version=11)
        self.model(name, model, feeds, check)

    def model(
        self, name: str, model: onnx.ModelProto, feeds: list[onnx.TensorProto], check: Check
    ) -> None:
        name = re.sub(r"\W", "_", f"{self.family}_{name}")
        self.counts[name] += 1
        name += f"_{self.counts[name]}"
        try:
            values = answers_of(model, feeds, check)
        except Exception as error:
            raise RuntimeError(f"no answers for {name}") from error
        outputs = [] if check.error else model.graph.output
        answers = [tensor_of(o.name, value) for o, value in zip(outputs, values, strict=True)]
        is_half = any(answer.data_type == onnx.TensorProto.FLOAT16 for answer in answers)
        attributes: dict[str, Any] = {
            "model": model.SerializeToString(),
            "feeds": feeds,
            "answers": answers,
            "tolerance": max(float(check.tolerance), 2e-3 * is_half),
            "error": check.error,
            "gradient": int(check.gradient),
            "only_as_declared": int(check.only_as_declared),
        }
        given = {key: value for key, value in attributes.items() if value}
        self.cases.append(helper.make_node("Case", [], [], name=name, **given))

    def serialize(self) -> bytes:
        suite = helper.make_model(helper.make_graph(self.cases, self.family, [], []))
        return bytes(suite.SerializeToString())
