"""A large vocabulary's distributions, read at a few words.

Shapes: B rows, C words, T background tokens, H hidden, V vocabulary.
"""

from typing import Any, Tuple

from refnet.backend import tf


def cells_of(columns: tf.Tensor) -> tf.Tensor:
    """For columns [B, C] of each row, their (row, column): [B, C, 2]."""
    rows = tf.cumsum(tf.ones_like(columns, tf.float32), 0, exclusive=True)  # a GPU would leave `range` to the host
    return tf.stack([tf.cast(rows, tf.int64), columns], 2)


def attention_on(words: tf.Tensor, background: tf.Tensor, attention: tf.Tensor, vocab_size: int) -> tf.Tensor:
    """The sum of a_i where background_i = w, [B, C]."""
    if words.shape[1].value == 1:  # a target in training. A search has hundreds, too many to compare with each token
        return tf.reduce_sum(attention * tf.cast(tf.equal(background, words), tf.float32), 1, keepdims=True)
    by_word = tf.fill(tf.shape(attention) + [0, vocab_size], 0.0)
    return tf.gather_nd(tf.tensor_scatter_add(by_word, cells_of(background), attention), cells_of(words))


def linear_of_few(rows: tf.Tensor, matrix: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    """rows matrix + bias, where reading the matrix takes longer than the arithmetic: two cores can each read a half."""
    rows = tf.pad(rows, [[0, 1], [0, 0]])  # TensorFlow takes twice as long over one row as over two
    halves = tf.split(matrix, [matrix.shape[1].value // 2, -1], 1)
    return tf.nn.bias_add(tf.concat([(rows @ half)[:-1] for half in halves], 1), bias)


def softmax_at(output: tf.Tensor, matrix: tf.Tensor, bias: tf.Tensor, cells: tf.Tensor) -> tf.Tensor:
    """softmax(output matrix + bias) [B, V] at one cell [B, 1, 2] a row. It and its gradient need one [B, V] in all."""

    @tf.custom_gradient
    def pick(output: tf.Tensor, matrix: tf.Tensor, bias: tf.Tensor) -> Any:
        softmax = tf.nn.softmax(tf.nn.xw_plus_b(output, matrix, bias))
        picked = tf.gather_nd(softmax, cells)

        def gradient(d_picked: tf.Tensor) -> Tuple[tf.Tensor, ...]:
            # d p_c / d logit_w = -p_c (p_w - [w = c]). The factor goes on the small side of each product.
            factor, errors = -d_picked * picked, tf.tensor_scatter_sub(softmax, cells, tf.ones_like(picked))
            d_weights = tf.matmul(tf.concat([factor * output, factor], 1), errors, transpose_a=True)
            flat = tf.reshape(d_weights, [-1])  # whose first part is not copied, as its first rows would be
            d_matrix, d_bias = flat[: -bias.shape[0].value], flat[-bias.shape[0].value :]
            return factor * tf.matmul(errors, matrix, transpose_b=True), tf.reshape(d_matrix, matrix.shape), d_bias

        return picked, gradient

    return pick(output, matrix, bias)
