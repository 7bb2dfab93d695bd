"""Times TensorFlow's session on the training step that //benchmarks:eager calls XorStep."""

import functools
import statistics
import timeit

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1


def dense(x: tf.Tensor, units: int) -> tf.Tensor:
    kernel = tf.Variable(v1.glorot_uniform_initializer()([x.shape[1], units]))
    return tf.nn.bias_add(x @ kernel, tf.Variable(tf.zeros([units])))


def main() -> None:
    inputs = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32)
    targets = np.array([[0], [1], [1], [0]], np.float32)
    with tf.Graph().as_default():
        x, y = (v1.placeholder(tf.float32, each.shape) for each in (inputs, targets))
        loss = tf.reduce_mean(tf.math.squared_difference(dense(tf.tanh(dense(x, 8)), 1), y))
        train = v1.train.AdamOptimizer(0.05).minimize(loss)
        for name, threads in (("its default threads", 0), ("the calling thread", -1)):
            with v1.Session(config=v1.ConfigProto(inter_op_parallelism_threads=threads)) as session:
                session.run(v1.global_variables_initializer())
                step = functools.partial(session.run, [loss, train], {x: inputs, y: targets})
                seconds = statistics.median(timeit.repeat(step, number=1000, repeat=7)) / 1000
                print(f"Session.run on {name}: {seconds * 1e6:.1f} us")


if __name__ == "__main__":
    main()
