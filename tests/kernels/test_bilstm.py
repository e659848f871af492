from functools import partial

import pytest

from graphs import assert_same_function, random
from refnet.backend import tf
from refnet.kernels.arrays import project
from refnet.kernels.bilstm import bilstm


def plain_lstm(inputs, mask, kernel, bias):
    """The outputs, and the last c and h. A row keeps its state on padding."""
    c = h = tf.zeros([inputs.shape[0], 5])
    outputs = []
    for x, real in zip(tf.unstack(inputs, axis=1), tf.unstack(mask, axis=1)):
        i, j, f, o = tf.split(tf.concat([x, h], 1) @ kernel + bias, 4, 1)
        new_c = c * tf.sigmoid(f + 1) + tf.sigmoid(i) * tf.tanh(j)
        c, h = tf.where(real, new_c, c), tf.where(real, tf.sigmoid(o) * tf.tanh(new_c), h)
        outputs.append(h)
    return tf.stack(outputs, 1), c, h


@pytest.mark.parametrize("on_gpu", [False, True])
@pytest.mark.parametrize("lengths", [[6, 1, 0, 4], [1], [3, 17]])
def test_bilstm_equals_the_plain_equations_on_ragged_lengths(graph, fully_unrolled, lengths, on_gpu):
    inputs, mask = random(len(lengths), max(lengths), 3), tf.sequence_mask(lengths, max(lengths))
    weights = [(scale * random(8, 20), scale * random(20)) for scale in (0.5, -0.3)]
    outputs, c, h = bilstm(partial(project, inputs), weights, mask, on_gpu)
    fw, bw = plain_lstm(inputs, mask, *weights[0]), plain_lstm(inputs[:, ::-1], mask[:, ::-1], *weights[1])
    both = [tf.concat(pair, -1) for pair in zip(fw, (bw[0][:, ::-1], *bw[1:]))]
    assert_same_function(
        [tf.boolean_mask(outputs, mask), c, h],
        [tf.boolean_mask(both[0], mask), *both[1:]],
        [inputs, *tf.nest.flatten(weights)],
    )
