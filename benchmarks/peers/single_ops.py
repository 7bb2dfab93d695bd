"""Times common ops alone, on about a million elements, in Runnel and in TensorFlow."""

import argparse
import json
import pathlib
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

Value = Any  # An array, a tensor or a constant.
raw = tf.raw_ops
RANDOM = np.random.default_rng(0)
SIDE = 1024
# Builds the op from a function that turns an array into a fed value.
Case = Callable[[Callable[[Value], Value]], Value]


def floats(*shape: int) -> Value:
    return RANDOM.uniform(0.1, 2, shape or (SIDE, SIDE)).astype(np.float32)


def signed(*shape: int) -> Value:
    return floats(*shape) - 1


def flags() -> Value:
    return signed() > 0


def integers(limit: int, *shape: int) -> Value:
    return RANDOM.integers(0, limit, shape, np.int32)


def images() -> Value:
    return signed(8, 64, 64, 32)


def variable() -> Value:
    """One that the first run initializes, so that a GraphDef is enough."""
    name = tf.compat.v1.get_default_graph().unique_name("variable")
    handle = raw.VarHandleOp(dtype=tf.float32, shape=(SIDE, SIDE), shared_name=name)
    first = tf.cond(
        raw.VarIsInitializedOp(resource=handle),
        lambda: tf.no_op(),
        lambda: raw.AssignVariableOp(resource=handle, value=tf.ones((SIDE, SIDE))),
    )
    with tf.control_dependencies([first]):
        return tf.identity(handle)


def positional(op: str, *inputs: Callable[[], Value] | Value, **attrs: Value) -> Case:
    """An input that is a function is fed what it returns, and any other is a constant."""
    function = getattr(raw, op).__wrapped__
    return lambda feed: function(
        *[x() if x is variable else feed(x()) if callable(x) else x for x in inputs], **attrs
    )


def elementwise_cases() -> dict[str, Case]:
    groups: list[tuple[str, list[Value]]] = [
        (
            "Abs Ceil Cos Elu Erf Erfc Exp Floor IsFinite IsNan L2Loss LeakyRelu LogSoftmax Neg "
            "OnesLike Relu Relu6 Round Selu Sigmoid Sign Sin Softmax Softplus Square Tanh "
            "ZerosLike",
            [signed],
        ),
        ("Log Log1p Reciprocal Rsqrt Sqrt", [floats]),
        (
            "Add AddV2 Div DivNoNan EluGrad Equal FloorDiv FloorMod Greater GreaterEqual "
            "LeakyReluGrad Less LessEqual Maximum Minimum Mul NotEqual Pow RealDiv Relu6Grad "
            "ReluGrad RsqrtGrad SeluGrad SigmoidGrad SoftplusGrad SqrtGrad SquaredDifference Sub "
            "TanhGrad SoftmaxCrossEntropyWithLogits MatMul",
            [floats, floats],
        ),
        ("LogicalNot Where", [flags]),
        ("LogicalAnd LogicalOr", [flags, flags]),
        ("Select SelectV2", [flags, signed, signed]),
    ]
    return {op: positional(op, *inputs) for names, inputs in groups for op in names.split()}


def reduction_cases() -> dict[str, Case]:
    return {
        f"{op}/{axis}": positional(op, flags if op in ("All", "Any") else floats, axis)
        for op in (
            "All",
            "Any",
            "ArgMax",
            "ArgMin",
            "Cumsum",
            "Max",
            "Mean",
            "Min",
            "Prod",
            "Sum",
        )
        for axis in (0, 1)
    }


def window_cases() -> dict[str, Case]:
    shape, same, pool = (8, 64, 64, 32), ([1] * 4, "SAME"), ([1, 2, 2, 1], [1, 2, 2, 1], "VALID")
    cases = {}
    for op, depth in (("Conv2D", 32), ("DepthwiseConv2dNative", 1)):
        size = (3, 3, 32, depth)

        def weights(size: tuple[int, ...] = size) -> Value:
            return signed(*size)

        cases[op] = positional(op, images, weights, *same)
        cases[op + "BackpropInput"] = positional(
            op + "BackpropInput", shape, weights, images, *same
        )
        cases[op + "BackpropFilter"] = positional(
            op + "BackpropFilter", images, size, images, *same
        )

    def pooled() -> Value:
        return signed(8, 32, 32, 32)

    def channels() -> Value:
        return floats(32)

    return cases | {
        "AvgPool": positional("AvgPool", images, *pool),
        "MaxPool": positional("MaxPool", images, *pool),
        "AvgPoolGrad": positional("AvgPoolGrad", shape, pooled, *pool),
        "MaxPoolGrad": lambda feed: raw.MaxPoolGrad.__wrapped__(
            x := feed(images()), tf.nn.max_pool2d(x, *pool), feed(pooled()), *pool
        ),
        "BiasAdd": positional("BiasAdd", images, channels),
        "BiasAddGrad": positional("BiasAddGrad", images),
        "FusedBatchNormV3": lambda feed: positional(
            "FusedBatchNormV3", images, channels, channels, [], []
        )(feed)[:3],
        "FusedBatchNormGradV3": lambda feed: positional(
            "FusedBatchNormGradV3", images, images, channels, channels, channels, 0.0
        )(feed)[:3],
        "SpaceToBatchND": positional("SpaceToBatchND", images, [2, 2], [[0, 0]] * 2),
        "BatchToSpaceND": positional("BatchToSpaceND", images, [2, 2], [[0, 0]] * 2),
    }


def movement_cases() -> dict[str, Case]:
    def rows() -> Value:
        return integers(SIDE, SIDE)

    def points() -> Value:
        return integers(SIDE, SIDE * SIDE, 2)

    def matrices() -> Value:
        return signed(64, 128, 128)

    def seed(feed: Callable[[Value], Value]) -> tuple[Value, Value, int]:
        return feed(np.array([1], np.uint64)), np.array([0, 0], np.uint64), 1

    whole, inner = (SIDE, SIDE), ([1, 1], [SIDE - 1, SIDE - 1])
    return {
        "AddN": lambda feed: tf.add_n([feed(signed()) for _ in range(3)]),
        "ConcatV2": lambda feed: tf.concat([feed(signed(SIDE, 512)) for _ in range(2)], 1),
        "Pack": lambda feed: tf.stack([feed(signed(SIDE, 256)) for _ in range(4)], 1),
        "Einsum": lambda feed: tf.einsum("bik,bjk->bij", feed(matrices()), feed(matrices())),
        "DynamicStitch": lambda feed: tf.dynamic_stitch(
            [feed(RANDOM.permutation(SIDE).astype(np.int32))], [feed(signed())]
        ),
        "BatchMatMulV2": positional("BatchMatMulV2", matrices, matrices),
        "BroadcastTo": positional("BroadcastTo", lambda: signed(SIDE), whole),
        "Cast": positional("Cast", signed, tf.int32),
        "Fill": positional("Fill", whole, lambda: np.float32(1)),
        "GatherV2": positional("GatherV2", signed, rows, 0),
        "GatherNd": positional("GatherNd", signed, points),
        "ScatterNd": positional("ScatterNd", points, lambda: signed(SIDE * SIDE), whole),
        "InvertPermutation": positional(
            "InvertPermutation", lambda: RANDOM.permutation(SIDE * SIDE).astype(np.int32)
        ),
        "OneHot": positional("OneHot", rows, SIDE, 1.0, 0.0),
        "Pad": positional("Pad", signed, [[1, 1]] * 2),
        "PadV2": positional("PadV2", signed, [[1, 1]] * 2, 1.0),
        "Range": positional("Range", 0, lambda: np.int32(SIDE * SIDE), 1),
        "ReverseV2": positional("ReverseV2", signed, [1]),
        "Slice": positional("Slice", signed, *inner),
        "StridedSlice": positional("StridedSlice", signed, *inner, [1, 2]),
        "StridedSliceGrad": positional(
            "StridedSliceGrad", whole, *inner, [1, 1], lambda: signed(SIDE - 2, SIDE - 2)
        ),
        "Split": positional("Split", 1, signed, 4),
        "SplitV": positional("SplitV", signed, [24, 1000], 1, 2),
        "Unpack": positional("Unpack", lambda: signed(SIDE, 4, 256), 4, axis=1),
        "Tile": positional("Tile", lambda: signed(256, 256), [4, 4]),
        "Transpose": positional("Transpose", signed, [1, 0]),
        "TopKV2": positional("TopKV2", signed, 10),
        "Unique": positional("Unique", lambda: integers(1 << 16, SIDE * SIDE)),
        "UnsortedSegmentSum": positional("UnsortedSegmentSum", signed, rows, SIDE),
        "SparseSoftmaxCrossEntropyWithLogits": positional(
            "SparseSoftmaxCrossEntropyWithLogits", signed, rows
        ),
        "TensorListStack": lambda feed: raw.TensorListStack.__wrapped__(
            raw.TensorListFromTensor.__wrapped__(feed(signed()), [SIDE]), [SIDE], tf.float32
        ),
        "StatelessRandomUniformV2": lambda feed: raw.StatelessRandomUniformV2.__wrapped__(
            whole, *seed(feed)
        ),
        "StatelessRandomNormalV2": lambda feed: raw.StatelessRandomNormalV2.__wrapped__(
            whole, *seed(feed)
        ),
        "StatelessRandomUniformIntV2": lambda feed: raw.StatelessRandomUniformIntV2.__wrapped__(
            whole, *seed(feed), 0, 100
        ),
    }


def variable_cases() -> dict[str, Case]:
    v, rate = variable, 1e-3

    def rows() -> Value:
        return integers(SIDE, SIDE)

    inputs: dict[str, list[Value]] = {
        "AssignVariableOp": [v, signed],
        "AssignAddVariableOp": [v, signed],
        "AssignSubVariableOp": [v, signed],
        "ResourceGather": [v, rows, tf.float32],
        "ResourceScatterAdd": [v, rows, signed],
        "ResourceScatterUpdate": [v, rows, signed],
        "ResourceApplyGradientDescent": [v, rate, signed],
        "ResourceApplyMomentum": [v, v, rate, signed, 0.9],
        "ResourceApplyKerasMomentum": [v, v, rate, signed, 0.9],
        "ResourceApplyAdagrad": [v, v, rate, signed],
        "ResourceApplyAdam": [v, v, v, 0.9, 0.99, rate, 0.9, 0.99, 1e-8, signed],
        "ResourceApplyRMSProp": [v, v, v, rate, 0.9, 0.9, 1e-7, signed],
        "ResourceApplyFtrl": [v, v, v, signed, rate, 0.1, 0.1, -0.5],
    }
    return {op: positional(op, *given) for op, given in inputs.items()}


def compare(case: Case, options: argparse.Namespace, folder: pathlib.Path) -> tuple[float, float]:
    """The median milliseconds of Runnel and of TensorFlow."""
    feeds: dict[Value, Value] = {}

    def feed(array: Value) -> Value:
        placeholder = tf.compat.v1.placeholder(array.dtype, array.shape)
        feeds[placeholder] = array
        return placeholder

    with tf.Graph().as_default() as graph:
        results = tf.nest.flatten(case(feed))
    (folder / "op.pb").write_bytes(graph.as_graph_def().SerializeToString())
    command = [options.runnel, "bench", folder / "op.pb", "--json", f"--threads={options.threads}"]
    command.append(f"--seconds={options.seconds}")
    for i, (placeholder, array) in enumerate(feeds.items()):
        np.save(folder / f"{i}.npy", array)
        command.append(f"--input={placeholder.name}={folder}/{i}.npy")
    command += [f"--{'output' if tf.is_tensor(r) else 'target'}={r.name}" for r in results]
    ours = json.loads(subprocess.check_output(command))["median_ms"]

    config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=options.threads)
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        request = config_pb2.CallableOptions(
            feed=[placeholder.name for placeholder in feeds],
            fetch=[r.name for r in results if tf.is_tensor(r)],
            target=[r.name for r in results if not tf.is_tensor(r)],
        )
        run = session._make_callable_from_options(request)
        arrays = [aligned(array) for array in feeds.values()]
        times: list[float] = []
        while len(times) < 5 or sum(times[1:]) < options.seconds:
            start = time.perf_counter()
            run(*arrays)
            times.append(time.perf_counter() - start)
    return ours, 1e3 * statistics.median(times[1:])


def aligned(array: Value) -> Value:
    """TensorFlow copies a feed that is not aligned to 64 bytes."""
    memory = np.empty(array.nbytes + 64, np.uint8)
    start = -memory.ctypes.data % 64
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runnel", help="the runnel command")
    parser.add_argument("--ops", default="", help="a regular expression; all if not given")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.2)
    options = parser.parse_args()
    cases = elementwise_cases() | reduction_cases() | window_cases()
    cases |= movement_cases() | variable_cases()
    ratios = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in sorted(name for name in cases if re.search(options.ops, name)):
            ours, theirs = compare(cases[name], options, pathlib.Path(folder))
            ratios[name] = theirs / ours
            print(f"{name:40} {ours:8.3f} ms {theirs:8.3f} ms in TensorFlow {theirs / ours:6.2f}x")
    worst = min(ratios, key=ratios.__getitem__)
    mean = statistics.geometric_mean(ratios.values())
    print(f"{len(ratios)} cases, geometric mean {mean:.2f}x, worst {worst} {ratios[worst]:.2f}x")


if __name__ == "__main__":
    main()
