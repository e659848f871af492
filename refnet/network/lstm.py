"""One step of an LSTM, and its derivatives.

Shapes: H hidden, D input width. z holds the four gates, and may have spare columns after them.
"""

from typing import NamedTuple, Sequence, Tuple

import numpy as np

from refnet.backend import tf


class LstmState(NamedTuple):
    c: tf.Tensor
    h: tf.Tensor


class Gates(NamedTuple):
    i: tf.Tensor
    j: tf.Tensor
    f: tf.Tensor
    o: tf.Tensor


def per_gate(size: int, i: float = 0, f: float = 0) -> np.ndarray:
    """A bias [4H] for the input gate and the forget gate."""
    return np.repeat(np.array([i, 0, f, 0], np.float32), size)


def lstm_variables(input_size: int, size: int, init_mag: float) -> Tuple[tf.Tensor, tf.Tensor]:
    """The kernel [D + H, 4H], and the bias [4H] with the forget gate's 1 added."""
    with tf.variable_scope("lstm_cell"):
        uniform = tf.random_uniform_initializer(-init_mag, init_mag)
        kernel = tf.get_variable("kernel", [input_size + size, 4 * size], initializer=uniform)
        bias = tf.get_variable("bias", [4 * size], initializer=tf.zeros_initializer())
    return kernel, bias + per_gate(size, f=1)


def gates_of(z: tf.Tensor, size: int) -> Gates:
    """The gates, from z = [x; h] kernel + bias."""
    i, j, f, o, _ = tf.split(z, [size] * 4 + [z.shape[1].value - 4 * size], axis=1)
    return Gates(tf.sigmoid(i), tf.tanh(j), tf.sigmoid(f), tf.sigmoid(o))


def lstm_step(gates: Gates, c: tf.Tensor) -> LstmState:
    """The next state."""
    c = c * gates.f + gates.i * gates.j
    return LstmState(c, gates.o * tf.tanh(c))


def slopes(gates: Gates, c_before: tf.Tensor, spare: Sequence[tf.Tensor] = ()) -> Tuple[tf.Tensor, ...]:
    """The derivatives of a step, for any number of steps at once: dh/dc, dc/dc_before, and for z gate by gate."""
    i, j, f, o = gates
    tanh_c = tf.tanh(c_before * f + i * j)
    sigmoid_slope, tanh_slope = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad
    by_gate = [
        sigmoid_slope(y=i, dy=j),
        tanh_slope(y=j, dy=i),
        sigmoid_slope(y=f, dy=c_before),
        sigmoid_slope(y=o, dy=tanh_c),
    ]
    return tanh_slope(y=tanh_c, dy=o), f, tf.concat([*by_gate, *spare], 1)


def step_back(
    dc: tf.Tensor, dh: tf.Tensor, its_slopes: Sequence[tf.Tensor], spare: Sequence[tf.Tensor] = ()
) -> Tuple[tf.Tensor, tf.Tensor]:
    """From the gradients of a step's c and h, those of its z and of the c before it."""
    h_by_c, f, by_gate = its_slopes
    dc += dh * h_by_c
    return tf.concat([dc, dc, dc, dh, *spare], 1) * by_gate, dc * f
