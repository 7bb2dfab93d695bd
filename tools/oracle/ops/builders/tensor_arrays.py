"""TensorFlow 1's tensor arrays: resources whose ops keep their order by handing on `flow`."""

from typing import Any

import tensorflow as tf

from kit.dice import Shape
from kit.draft import Draft, raw
from kit.dtypes import I64, WIDE, WIDE_SIGNED
from kit.registry import cases, rejects
from kit.tolerance import Accuracy


def _write(g: Draft, handle: tf.Tensor, flow: tf.Tensor, index: int, shape: Shape) -> tf.Tensor:
    return raw.TensorArrayWriteV3(handle=handle, index=g.arg(index), value=g.x(shape), flow_in=flow)


def _read(g: Draft, handle: tf.Tensor, flow: tf.Tensor, index: int) -> tf.Tensor:
    return raw.TensorArrayReadV3(handle=handle, index=g.arg(index), flow_in=flow, dtype=g.dtype)


@cases(
    tier2="TensorArrayV3 TensorArrayWriteV3 TensorArrayReadV3 TensorArraySizeV3",
    dtypes=WIDE_SIGNED,
    count=4,
)
def written_and_read(g: Draft) -> Any:
    """A dynamic array grows to hold a write. An item that was never written reads as zeros."""
    shape, grows = g.dims(g.between(0, 2), 1, 3), g.cycle(True, False)
    handle, flow = raw.TensorArrayV3(
        size=g.arg(1 if grows else 4), dtype=g.dtype, element_shape=shape, dynamic_size=grows
    )
    for index in (2, 0):
        flow = _write(g, handle, flow, index, shape)
    size = raw.TensorArraySizeV3(handle=handle, flow_in=flow)
    return size, [_read(g, handle, flow, index) for index in range(3)]


@cases(tier2="TensorArrayScatterV3 TensorArrayGatherV3", dtypes=WIDE_SIGNED, count=4)
def scattered_and_gathered(g: Draft) -> Any:
    rows = g.x([4, *g.dims(g.between(0, 2), 1, 3)])
    handle, flow = raw.TensorArrayV3(size=g.arg(4), dtype=g.dtype, clear_after_read=False)
    flow = raw.TensorArrayScatterV3(
        handle=handle, indices=g.arg(g.order(4)), value=rows, flow_in=flow
    )
    picks = g.arg(g.dims(g.n, 0, 3))
    return raw.TensorArrayGatherV3(handle=handle, indices=picks, flow_in=flow, dtype=g.dtype)


@cases(tier2="TensorArraySplitV3 TensorArrayConcatV3", dtypes=WIDE_SIGNED, count=4)
def split_and_joined(g: Draft) -> Any:
    lengths, tail = [*g.dims(2, 0, 3), g.between(1, 3)], g.dims(g.between(0, 1), 1, 3)
    handle, flow = raw.TensorArrayV3(size=g.arg(3), dtype=g.dtype, clear_after_read=False)
    flow = raw.TensorArraySplitV3(
        handle=handle, value=g.x([sum(lengths), *tail]), lengths=g.arg(lengths, I64), flow_in=flow
    )
    joined = raw.TensorArrayConcatV3(handle=handle, flow_in=flow, dtype=g.dtype)
    return joined, _read(g, handle, flow, 2)


@cases(tier2="TensorArrayGradV3", dtypes=WIDE, accuracy=Accuracy.ROUNDED, count=2)
def accumulated(g: Draft) -> Any:
    """Two handles for one source reach one array, which adds up its writes."""
    handle, flow = raw.TensorArrayV3(size=g.arg(2), dtype=g.dtype, element_shape=[g.n])
    flow = _write(g, handle, flow, 0, [g.n])
    for _ in range(2):
        gradients, flow = g.call(handle=handle, flow_in=flow, source="loss")
        flow = _write(g, gradients, flow, 0, [g.n])
    return _read(g, gradients, flow, 0), _read(g, gradients, flow, 1), _read(g, handle, flow, 0)


@cases(tier2="TensorArrayCloseV3", dtypes=WIDE_SIGNED, count=2)
def closed(g: Draft) -> Any:
    """What was read outlives the array."""
    handle, flow = raw.TensorArrayV3(size=g.arg(1), dtype=g.dtype)
    item = g.then(raw.Identity, input=_read(g, handle, _write(g, handle, flow, 0, [g.n]), 0))
    g.then(g.call, handle=handle)
    return g.then(raw.Neg, x=item)


def _past_the_end(g: Draft) -> Any:
    handle, flow = raw.TensorArrayV3(size=g.arg(g.n), dtype=g.dtype)
    return _write(g, handle, flow, g.n, [2]) if "Write" in g.op else _read(g, handle, flow, g.n)


rejects("TensorArrayWriteV3 TensorArrayReadV3", "index_out_of_range", _past_the_end)
