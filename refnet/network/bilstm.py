"""A bidirectional LSTM layer.

Shapes: B batch, T time, H hidden, D input width, Z = 4H and any spare columns.
"""

from typing import Callable, Tuple

from refnet.backend import tf
from refnet.network.layers import project
from refnet.network.lstm import LstmState, lstm_variables, per_gate
from refnet.network.recurrence import SPARE, STEPS_A_TURN, Recurrence

_SATURATED = 1e4  # the sigmoid of this is exactly 1, and of its negative exactly 0
_FLAGS = 8  # the columns that `flagged` adds: two in use, and some for the same reason as SPARE

# A whole input times a kernel [D, Z], plus the bias [2, Z] of real tokens or of padding: [B, T, Z]. A BiLSTM takes
# this function in place of its input, so that a structured input need not be built.
Product = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def _widened(matrix: tf.Tensor) -> tf.Tensor:
    return tf.pad(matrix, [[0, 0], [0, SPARE]])


def in_whole_turns(tensor: tf.Tensor) -> tf.Tensor:
    """[B, T, ...] with zeros added until T is a multiple of STEPS_A_TURN, as `bilstm` needs it."""
    padded = tf.pad(tensor, [[0, 0], [0, -tf.shape(tensor)[1] % STEPS_A_TURN]] + [[0, 0]] * (tensor.shape.ndims - 2))
    padded.set_shape([None, None, *tensor.shape[2:]])
    return padded


def flagged(inputs: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """[B, T, D] with columns for "real" and "padding", so that a product with `with_biases` adds the bias too."""
    return tf.concat([inputs, tf.one_hot(tf.cast(~mask, tf.int32), _FLAGS)], 2)


def with_biases(kernel: tf.Tensor, biases: tf.Tensor) -> tf.Tensor:
    """The kernel with a row for each column that `flagged` adds."""
    return tf.concat([kernel, tf.pad(biases, [[0, _FLAGS - 2], [0, 0]])], 0)


def product_with(inputs: tf.Tensor, mask: tf.Tensor) -> Product:
    """The `Product` of a plain input [B, T, D]."""
    inputs = flagged(inputs, mask)
    return lambda kernel, biases: project(inputs, with_biases(kernel, biases))


def bilstm(
    product: Product, input_size: int, size: int, mask: tf.Tensor, init_mag: float, recurrence: Recurrence
) -> Tuple[tf.Tensor, LstmState]:
    """A BiLSTM: its outputs [B, T, 2H], arbitrary on padding, and its final [forward; backward] state.

    `mask` [B, T] is true on real tokens. Padding's bias shuts the input gate and opens the forget gate, so c
    passes through unchanged. A reversed run therefore reaches its last real token with a zero state, and
    nothing needs reversing.
    """
    outputs, cs, hs = [], [], []
    rows, length = tf.unstack(tf.shape(mask))
    by_time = tf.range(length)[:, None] + length * tf.range(rows)
    last = tf.maximum(tf.reduce_sum(tf.cast(mask, tf.int32), 1) - 1, 0)
    for name, final in (("fw", last), ("bw", tf.zeros_like(last))):
        with tf.variable_scope(f"bidirectional_rnn/{name}"):
            kernel, bias = lstm_variables(input_size, size, init_mag)
            for_input, for_state = tf.split(_widened(kernel), [input_size, size])
            biases = tf.stack([bias, bias + per_gate(size, i=-_SATURATED, f=_SATURATED)])
            projected = product(for_input, _widened(biases))
            order = by_time if name == "fw" else by_time[::-1]
            h, c = recurrence(tf.reshape(projected, [-1, 4 * size + SPARE]), for_state, order)
            h = tf.reshape(h, [rows, length, size])
        outputs.append(h)
        cs.append(c)
        hs.append(tf.gather_nd(h, tf.stack([tf.range(tf.size(final)), final], 1)))
    return tf.concat(outputs, 2), LstmState(tf.concat(cs, 1), tf.concat(hs, 1))
