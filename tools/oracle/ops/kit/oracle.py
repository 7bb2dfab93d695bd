"""Builds cases and records what TensorFlow does with them."""

import contextlib
import zlib
from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf

from kit import graphs, noise, registry, schema, tensors
from kit.draft import Draft, raw
from kit.dtypes import CARRIERS
from kit.tolerance import EPSILON, Accuracy, tolerance

# The codes of a user's mistake. Any other shows a limit of TensorFlow and makes a poor test.
_USER_ERRORS = {
    tf.errors.INVALID_ARGUMENT: "INVALID_ARGUMENT",
    tf.errors.NOT_FOUND: "NOT_FOUND",
    tf.errors.FAILED_PRECONDITION: "FAILED_PRECONDITION",
    tf.errors.OUT_OF_RANGE: "OUT_OF_RANGE",
}
# A measured tolerance above this share of an output's largest value would let mistakes through.
_LOOSEST = 1e-4
_DRAWS = 20


class _IllConditioned(ValueError):
    """Rounding moves an output too far for the case to tell right from wrong."""


def make_suite(op: str, seed: int) -> tuple[schema.Suite, list[str]]:
    """Returns the suite of `op`, and the reason for each case that had to be dropped."""
    suite = schema.Suite(
        op=op, tier=registry.TIERS[op], seed=seed, tensorflow_version=tf.__version__
    )
    problems = []
    for recipe in registry.RECIPES[op]:
        key = [seed, zlib.crc32(f"{op}/{recipe.label}".encode())]
        turn_offset, dtype_offset = np.random.default_rng(key).integers(1000, size=2).tolist()
        for index in range(recipe.count):
            # Even cases take the main dtype and odd ones the others; each half takes every turn.
            step, odd = divmod(index, 2)
            choices = recipe.dtypes[1:] if odd and recipe.dtypes[1:] else recipe.dtypes[:1]
            dtype = choices[(dtype_offset + step) % len(choices)]
            turn = turn_offset + step + odd * ((recipe.count + 1) // 2)
            rng = np.random.default_rng([*key, index + 1])
            name = f"{op}_{recipe.label}_{index}_{dtype.name}"
            try:
                new_draft = partial(Draft, op, rng, turn, dtype, opaque=recipe.must_fail)
                suite.cases.append(_draw_case(name, recipe, new_draft))
            except (tf.errors.OpError, ValueError, TypeError) as error:
                reason = getattr(error, "message", str(error)).replace("\n", " ")
                problems.append(f"{name}: {reason[-300:]}")
    return suite, problems


def _reference_config() -> tf.compat.v1.ConfigProto:
    """One thread and no graph rewriting."""
    config = tf.compat.v1.ConfigProto(
        intra_op_parallelism_threads=1, inter_op_parallelism_threads=1
    )
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    return config


def _draw_case(name: str, recipe: registry.Recipe, new_draft: Callable[[], Draft]) -> schema.Case:
    for _ in range(_DRAWS):
        with contextlib.suppress(_IllConditioned):
            return _make_case(name, recipe, new_draft())
    raise ValueError(f"{_DRAWS} draws in a row were ill-conditioned")


def _make_case(name: str, recipe: registry.Recipe, draft: Draft) -> schema.Case:
    case = schema.Case(name=name)
    precisions = []
    with tf.Graph().as_default() as graph:
        for result in tf.nest.flatten(recipe.build(draft)):
            if isinstance(result, tf.Operation):
                case.targets.append(result.name)
                continue
            parts = (result.dtype.real_dtype, draft.dtype.real_dtype)
            involved = [t.name for t in parts if t.is_floating]
            precisions.append(max(involved, key=EPSILON.__getitem__, default=""))
            if result.dtype in CARRIERS:
                result = raw.Cast(x=result, DstT=CARRIERS[result.dtype])
            case.fetches.add(name=result.name)
    if not case.fetches:
        raise ValueError("the case fetches nothing")
    graph_def = graph.as_graph_def()
    _check_ops(draft.op, graphs.ops_used(graph_def))
    case.graph_def = graphs.canonical_bytes(graph_def)
    for feed, array in draft.feeds.items():
        case.feeds.add(name=feed, tensor=tensors.encode(array))

    try:
        outputs = _run(case, draft.feeds)
    except tf.errors.OpError as error:
        if not recipe.must_fail or error.error_code not in _USER_ERRORS:
            raise
        case.error_code = _USER_ERRORS[error.error_code]
        return case
    if recipe.must_fail:
        raise ValueError("TensorFlow accepts this case")
    for fetch, output, precision in zip(case.fetches, outputs, precisions, strict=True):
        fetch.expected = tensors.encode(output)
        if output.dtype.kind in "fc":
            fetch.rtol, fetch.atol = tolerance(recipe.accuracy, precision, output)
    if recipe.accuracy is Accuracy.MEASURED:
        _add_sensitivity(case, graph, draft.feeds, outputs)
    return case


def _add_sensitivity(
    case: schema.Case,
    graph: tf.Graph,
    feeds: dict[str, tensors.Array],
    outputs: list[tensors.Array],
) -> None:
    expected = {fetch.name: output for fetch, output in zip(case.fetches, outputs, strict=True)}
    bounds = noise.sensitivity(graph, feeds, expected, _reference_config())
    for fetch in case.fetches:
        fetch.atol += bounds[fetch.name]
        if not fetch.atol <= _LOOSEST * np.abs(expected[fetch.name]).max() < np.inf:
            raise _IllConditioned


def _check_ops(op: str, used: set[str]) -> None:
    """A case must use its op, and nothing that is untested or belongs to a later tier."""
    if hasattr(raw, op) and op not in used:
        raise ValueError(f"the graph does not use {op}")
    if later := {other for other in used if registry.TIERS.get(other, 3) > registry.TIERS[op]}:
        raise ValueError(f"the graph uses ops outside its tier: {sorted(later)}")


def _run(case: schema.Case, feeds: dict[str, tensors.Array]) -> list[tensors.Array]:
    """Runs the serialized graph, and fills in the static shapes inferred while importing it."""
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(case.graph_def), name="")
    for fetch in case.fetches:
        shape = graph.get_tensor_by_name(fetch.name).shape
        fetch.static_shape.SetInParent()
        if shape.rank is None:
            fetch.static_shape.unknown_rank = True
        else:
            fetch.static_shape.dims.extend(-1 if size is None else size for size in shape.as_list())
    with tf.compat.v1.Session(graph=graph, config=_reference_config()) as session:
        outputs, _ = session.run(
            ([fetch.name for fetch in case.fetches], list(case.targets)),
            {f"{name}:0": array for name, array in feeds.items()},
        )
    return [np.asarray(x, object if isinstance(x, bytes) else None) for x in outputs]
