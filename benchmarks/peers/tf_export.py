"""Writes an inference model's SavedModel, frozen graph and expected outputs: MODEL FOLDER."""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_models
import weights
import workloads as wl
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def export(name: str, folder: Path) -> None:
    batches = wl.batches_of(name)
    keras.utils.set_random_seed(0)
    model = tf_models.INFERENCE[name]()
    tf_models.check_parameters(model, batches[0])
    sample = wl.inputs(batches[0])
    weights.randomise(model, np.random.default_rng(0), sample["x"])

    def serve(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"y": model(list(tensors) if len(tensors) > 1 else tensors[0], training=False)}

    archive = keras.export.ExportArchive()
    archive.track(model)
    specs = [tf.TensorSpec((None, *x.shape[1:]), x.dtype, key) for key, x in sample.items()]
    function = archive.add_endpoint("serving_default", serve, specs).get_concrete_function()
    archive.write_out(str(folder / "saved_model"), verbose=False)

    frozen = convert_variables_to_constants_v2(function)
    assert frozen.outputs[0].name == "Identity:0"
    (folder / "frozen.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    for workload in batches:
        outputs = function(*map(tf.constant, wl.inputs(workload).values()))
        np.save(folder / f"y_b{workload.batch}.npy", outputs["y"])


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
