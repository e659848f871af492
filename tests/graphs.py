"""Compares a fast form with the literal equations, in value and in gradient."""

import numpy as np

from refnet.backend import tf


def random(*shape):
    return tf.constant(np.random.RandomState(sum(shape)).randn(*shape), tf.float32)


def evaluate(fetches, feed=None):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer(), feed)
        return session.run(fetches, feed)


def assert_same_function(fast, literal, inputs):
    def value_and_gradients(outputs):
        flat = tf.concat([tf.reshape(output, [-1]) for output in outputs], 0)
        weights = tf.sin(tf.cast(tf.range(tf.size(flat)), tf.float32))
        return [flat, *map(tf.convert_to_tensor, tf.gradients(tf.reduce_sum(flat * weights), inputs))]

    for ours, theirs in zip(*evaluate([value_and_gradients(fast), value_and_gradients(literal)])):
        assert np.abs(theirs).max() > 1e-3
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
