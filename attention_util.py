"""Additive and Luong attention. This file needs only TensorFlow 1, so it can be copied out alone.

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


def dot_products(values: tf.Tensor, query: tf.Tensor) -> tf.Tensor:
    """value_t . query, for values [B, T, D] and query [B, D]: [B, T]."""
    return tf.squeeze(tf.raw_ops.BatchMatMul(x=values, y=tf.expand_dims(query, 2)), 2)


def _features(keys: tf.Tensor, query: tf.Tensor) -> tf.Tensor:
    return tf.tanh(keys + tf.expand_dims(query, 1))


def additive_scores(keys: tf.Tensor, query: tf.Tensor, v: tf.Tensor) -> tf.Tensor:
    """v . tanh(key_t + query), for keys [B, T, D], query [B, D] and v [D]: [B, T]."""
    flat = tf.matmul(tf.reshape(_features(keys, query), [-1, v.shape[0].value]), tf.expand_dims(v, 1))
    return tf.reshape(flat, [-1, tf.shape(keys)[1]])


def additive_gradients(
    keys: tf.Tensor, query: tf.Tensor, v: tf.Tensor, d_scores: tf.Tensor
) -> Tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The gradients of the keys, the query and each row's v. It computes the tanh again rather than keep it."""
    features = _features(keys, query)
    d_features = tf.matmul(tf.reshape(d_scores, [-1, 1]), tf.expand_dims(v, 0))  # three times as fast as broadcasting
    d_keys = tf.raw_ops.TanhGrad(y=features, dy=tf.reshape(d_features, tf.shape(keys)))
    return d_keys, weighted_sum(tf.ones_like(d_scores), d_keys), weighted_sum(d_scores, features)


def luong_variables(
    state_size: int, output_size: int, positions: Optional[int], initializer: Any = None
) -> Tuple[tf.Variable, Optional[tf.Variable]]:
    """`alpha` [H, D], Glorot uniform by default, and `b_alpha` if it is given a number of positions."""
    alpha = tf.get_variable(
        "alpha", [state_size, output_size], initializer=initializer or tf.glorot_uniform_initializer()
    )
    bias = tf.get_variable("b_alpha", [positions], initializer=tf.zeros_initializer()) if positions else None
    return alpha, bias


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

    positions = (max_length or outputs.shape[1].value) if suprise_bias else None
    if suprise_bias and positions is None:
        raise ValueError("suprise_bias needs max_length when the number of positions is not static")
    with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE):
        alpha, bias = luong_variables(h.shape[1].value, outputs.shape[2].value, positions, weight_initializer)
    scores = dot_products(outputs, tf.matmul(h, alpha))
    alphas = tf.nn.softmax(masked(scores if bias is None else scores + bias[: tf.shape(outputs)[1]], mask))
    return weighted_sum(alphas, outputs), tf.expand_dims(alphas, 2)
