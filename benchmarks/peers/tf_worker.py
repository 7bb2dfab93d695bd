"""TensorFlow as a peer (modes: onednn, eigen, xla, frozen)."""

# The framework is not installed where types are checked.
# mypy: allow-subclassing-any, allow-untyped-decorators

import tensorflow as tf
import worker
import workloads as wl
from tensorflow.core.protobuf import config_pb2, rewriter_config_pb2


def _saved_model(job: worker.Job) -> worker.Step:
    tf.config.optimizer.set_experimental_options({"auto_mixed_precision_onednn_bfloat16": job.bf16})
    loaded = tf.saved_model.load(str(job.folder / "saved_model"))
    tensors = [tf.constant(x) for x in wl.inputs(job.workload).values()]
    function = tf.function(
        lambda *xs: loaded.serving_default(*xs)["y"], jit_compile=job.mode == "xla"
    )
    return lambda: function(*tensors).numpy()


def _frozen(job: worker.Job) -> worker.Step:
    """Constant weights behind a session callable, the nearest Python gets to the C++ API."""
    arrays = wl.inputs(job.workload)
    graph_def = tf.compat.v1.GraphDef.FromString((job.folder / "frozen.pb").read_bytes())
    with tf.Graph().as_default() as graph:
        feeds = {name: tf.compat.v1.placeholder(x.dtype, x.shape) for name, x in arrays.items()}
        (y,) = tf.import_graph_def(graph_def, feeds, ["Identity:0"])
    config = config_pb2.ConfigProto(
        intra_op_parallelism_threads=job.threads, inter_op_parallelism_threads=-1
    )
    if job.bf16:
        rewrites = config.graph_options.rewrite_options
        rewrites.auto_mixed_precision_onednn_bfloat16 = rewriter_config_pb2.RewriterConfig.ON
    session = tf.compat.v1.Session(graph=graph, config=config)
    options = config_pb2.CallableOptions(feed=[t.name for t in feeds.values()], fetch=[y.name])
    run, values = session._make_callable_from_options(options), list(arrays.values())
    return lambda: run(*values)[0]


def _training(job: worker.Job) -> worker.Step:
    import keras
    import tf_models

    keras.mixed_precision.set_global_policy("mixed_bfloat16" if job.bf16 else "float32")
    model, optimizer = getattr(tf_models.Trainee(), job.workload.model)()
    tf_models.check_parameters(model, job.workload)
    optimizer.build(model.trainable_weights)

    @tf.function(jit_compile=job.mode == "xla")
    def step(x: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            logits = tf.cast(model(x, training=True), tf.float32)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        return loss

    tensors = [tf.constant(x) for x in wl.inputs(job.workload).values()]
    return lambda: step(*tensors).numpy()


def build(job: worker.Job) -> worker.Step:
    tf.config.threading.set_intra_op_parallelism_threads(job.threads)
    tf.config.threading.set_inter_op_parallelism_threads(job.threads)
    if job.workload.suite == "train":
        return _training(job)
    return _frozen(job) if job.mode == "frozen" else _saved_model(job)


if __name__ == "__main__":
    worker.main(build)
