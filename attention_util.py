"""Additive and Luong attention. This file needs only TensorFlow, so it can be copied out alone.

Shapes: B batch, T positions, D their width, H the decoder's hidden size.
"""

from typing import Any, Optional, Tuple

import tensorflow.compat.v1 as tf

_NEVER = -1e10


def masked(scores: tf.Tensor, mask: Optional[tf.Tensor]) -> tf.Tensor:
    """Scores that get no weight from a softmax where `mask`, which may broadcast, is zero or false."""
    return scores if mask is None else scores + _NEVER * (1 - tf.cast(mask, scores.dtype))


def padding_scores(mask: tf.Tensor) -> tf.Tensor:
    """What `masked` adds: zero on real positions."""
    return masked(tf.zeros_like(mask, tf.float32), mask)


def weighted_sum(weights: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """[B, T] weights over [B, T, D] values: [B, D]."""
    return tf.squeeze(tf.raw_ops.BatchMatMul(x=tf.expand_dims(weights, 1), y=values), 1)  # matmul would broadcast


def additive_scores(keys: tf.Tensor, query: tf.Tensor, v: tf.Tensor) -> tf.Tensor:
    """v . tanh(key_t + query), for keys [B, T, D], query [B, D] and v [D]: [B, T]."""
    features = tf.tanh(keys + tf.expand_dims(query, 1))
    flat = tf.matmul(tf.reshape(features, [-1, int(v.shape[0])]), tf.expand_dims(v, 1))
    return tf.reshape(flat, [-1, tf.unstack(tf.shape(keys))[1]])


def luong_scores(values: tf.Tensor, h: tf.Tensor, positions: Optional[int], initializer: Any = None) -> tf.Tensor:
    """h alpha . value_t, for values [B, T, D] and h [B, H]: [B, T]. With a number of positions, b_alpha_t is added."""
    shape, glorot = [int(h.shape[1]), int(values.shape[2])], tf.glorot_uniform_initializer()
    query = tf.matmul(h, tf.get_variable("alpha", shape, initializer=initializer or glorot))
    scores = tf.squeeze(tf.raw_ops.BatchMatMul(x=tf.expand_dims(query, 1), y=values, adj_y=True), 1)
    if positions:
        scores += tf.get_variable("b_alpha", [positions], initializer=tf.zeros_initializer())[: tf.shape(values)[1]]
    return scores


def attention_context_vector(
    encoder_outputs: Any,
    previous_state: Any,
    time_major: bool = False,
    weight_initializer: Any = None,
    suprise_bias: bool = False,
    mask: Optional[tf.Tensor] = None,
    max_length: Optional[int] = None,
) -> Tuple[tf.Tensor, tf.Tensor]:
    """Luong attention (Luong, Pham and Manning 2015), with the interface of Matthew Baas (2018).

    Its variables are made in the current variable scope, and calls in one scope share them.

    Args:
        encoder_outputs: [B, T, D], or a (forward, backward) pair to be concatenated.
        previous_state: an RNN's state: a tensor, an LSTM's (c, h), or a stack of either.
            The top layer's hidden state is the query.
        time_major: whether `encoder_outputs` is [T, B, D].
        weight_initializer: for `alpha`; Glorot uniform by default.
        suprise_bias: whether to add a learned bias for each position.
        mask: [B, T] whatever `time_major` is; zero or false on padding.
        max_length: the most positions there can be. Only the bias needs it, and only if T is dynamic.

    Returns:
        The context [B, D] and the weights [B, T, 1].
    """
    outputs = tf.concat(encoder_outputs, 2) if isinstance(encoder_outputs, (tuple, list)) else encoder_outputs
    outputs = tf.transpose(outputs, [1, 0, 2]) if time_major else tf.convert_to_tensor(outputs)
    h = previous_state
    while isinstance(h, (tuple, list)):
        h = h[-1]
    h = tf.convert_to_tensor(h)

    positions = (max_length or outputs.shape.as_list()[1]) if suprise_bias else None
    if suprise_bias and positions is None:
        raise ValueError("suprise_bias needs max_length when the number of positions is not static")
    with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE):
        alphas = tf.nn.softmax(masked(luong_scores(outputs, h, positions, weight_initializer), mask))
    return weighted_sum(alphas, outputs), tf.expand_dims(alphas, 2)
