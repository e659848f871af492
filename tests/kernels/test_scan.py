"""The loop and its derived gradient, beside the same steps unrolled and differentiated by TensorFlow."""

import numpy as np
import pytest

from graphs import assert_same_function, evaluate, random
from refnet.attention_util import additive_scores, weighted_sum
from refnet.backend import tf
from refnet.kernels.scan import scan


def variable(name, *shape):
    with tf.variable_scope("", reuse=tf.AUTO_REUSE, use_resource=False):
        return tf.get_variable(name, shape)


def recurrent(h, x, values):
    h = tf.tanh(tf.concat([h, x], 1) @ variable("w", 8, 4) + variable("b", 4) + values[:, 0])
    return h, h


def attending(h, x, values):
    weights = tf.nn.softmax(additive_scores(values, h + x, variable("v", 4)))
    return weighted_sum(weights, values), (weights, h * x)


def matrix_used_in_several_ways(h, x, values):
    w = variable("w", 4, 4)
    h = tf.tanh(tf.matmul(h, w, transpose_b=True) + x @ w + w[0] * tf.reduce_mean(values, 1))
    return h, h @ w


def tied_and_computed_matrices(h, x, values):
    w, gain = variable("w", 4, 4), tf.sigmoid(variable("gain"))
    h = gain * tf.nn.elu(tf.matmul(h, w, transpose_b=True) + x @ w + values[:, 1] @ tf.square(w))
    return h, h


def embedding_read_in_the_step(h, x, values):
    h = tf.tanh(h + x + values[:, 0]) + tf.gather(variable("table", 4, 4), tf.argmax(x, 1))
    return h, h


def state_that_is_not_read(_, x, values):
    return x, tf.matmul(x[:, None], values, transpose_b=True)[:, 0] * variable("gain", 1)


STEPS = [recurrent, attending, matrix_used_in_several_ways, tied_and_computed_matrices, embedding_read_in_the_step]


@pytest.mark.parametrize("step", [*STEPS, state_that_is_not_read])
@pytest.mark.parametrize("lengths", [[4, 2, 1], [1, 4, 0]])
def test_any_step_has_the_values_and_gradients_of_its_unrolled_form(graph, step, lengths):
    first, given, values = random(3, 4), random(3, 4, 4), random(3, 5, 4)
    fast, state, outputs = scan(step, first, given, values, tf.constant(lengths)), first, []
    for t in range(4):
        state, output = step(state, given[:, t], values)
        outputs.append(tf.nest.flatten(output))
    real = tf.sequence_mask(lengths, 4)
    assert_same_function(
        [tf.boolean_mask(each, real) for each in tf.nest.flatten(fast)],
        [tf.boolean_mask(tf.stack(each, 1), real) for each in zip(*outputs)],
        [given, values, *tf.trainable_variables(), *[first] * (step in STEPS)],
    )


def test_the_gradient_sees_the_random_numbers_that_the_step_drew(graph):
    def step(h, x, _):
        return h, x * tf.random_uniform(tf.shape(x))

    given = random(3, 4, 2)
    outputs = scan(step, random(3, 1), given, (), tf.constant([4, 4, 4]))
    drawn, gradient = evaluate([outputs / given, tf.gradients(outputs, given)[0]])
    assert len(np.unique(drawn.round(5))) == drawn.size
    np.testing.assert_allclose(gradient, drawn, rtol=1e-5)


def test_a_step_that_cannot_be_copied_is_refused(graph):
    def step(h, x, _):
        return h, tf.cond(tf.reduce_sum(x) > 0, lambda: x, lambda: -x)

    with pytest.raises(ValueError, match=r"tf\.where"):
        scan(step, random(3, 1), random(3, 4, 2), (), tf.constant([4, 4, 4]))
