from collections import namedtuple

import numpy as np
import pytest

from graphs import assert_same_function, evaluate, random
from refnet.attention_util import additive_scores, attention_context_vector
from refnet.backend import tf

RNG = np.random.RandomState(0)
OUTPUTS, H, BIAS = (RNG.randn(*shape).astype(np.float32) for shape in ((2, 5, 6), (2, 3), (9,)))
MASK = np.arange(5) < np.array([[5], [2]])
Lstm = namedtuple("Lstm", "c h")  # as TensorFlow 1's LSTMStateTuple
STATES = {
    "stacked lstm": lambda h: (Lstm(h + 1, h + 2), Lstm(h + 3, h)),
    "lstm": lambda h: Lstm(h + 1, h),
    "stacked gru": lambda h: [h + 1, h],
    "gru": lambda h: h,
}


@pytest.mark.parametrize("offset", [0, 100])  # trained keys and queries can be large, and cancel
def test_additive_scores_and_their_gradients_equal_the_literal_equation(graph, offset):
    keys, query, v = random(2, 5, 4) + offset, random(2, 4) - offset, random(4)
    literal = tf.reduce_sum(v * tf.tanh(keys + query[:, None]), 2)
    assert_same_function([additive_scores(keys, query, v)], [literal], [keys, query, v])


@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize("pair", [False, True])
@pytest.mark.parametrize("bias, mask", [(False, None), (True, MASK)])
def test_luong_equals_numpy(graph, state, time_major, pair, bias, mask):
    fed = tf.placeholder(tf.float32, [None, None, 6])
    outputs = (fed[:, :, :2], fed[:, :, 2:]) if pair else fed
    result = attention_context_vector(
        outputs, STATES[state](tf.constant(H)), time_major, suprise_bias=bias, mask=mask, max_length=9
    )
    alpha, *b_alpha = tf.trainable_variables()
    feed = {fed: OUTPUTS.swapaxes(0, 1) if time_major else OUTPUTS, **{b.initial_value: BIAS for b in b_alpha}}
    (context, alphas), alpha = evaluate([result, alpha], feed)

    weights = np.exp(np.einsum("bh,hd,btd->bt", H, alpha, OUTPUTS) + bias * BIAS[:5]) * (1 if mask is None else mask)
    weights /= weights.sum(1, keepdims=True)
    np.testing.assert_allclose(alphas, weights[:, :, None], atol=1e-5)
    np.testing.assert_allclose(context, np.einsum("bt,btd->bd", weights, OUTPUTS), atol=1e-5)


def test_calls_in_one_scope_share_their_variables(graph):
    for _ in range(2):
        attention_context_vector(OUTPUTS, H, weight_initializer=tf.ones_initializer(), suprise_bias=True)
    assert [(v.op.name, v.shape.as_list()) for v in tf.trainable_variables()] == [("alpha", [3, 6]), ("b_alpha", [5])]
    assert evaluate(tf.trainable_variables()[0]).min() == 1


def test_the_bias_needs_a_known_length(graph):
    with pytest.raises(ValueError, match="max_length"):
        attention_context_vector(tf.placeholder(tf.float32, [None, None, 6]), H, suprise_bias=True)
