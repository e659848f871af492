"""The LSTM's equations, and a bidirectional layer with a hand-written gradient.

Shapes: B batch, T time, H hidden, D input width, Z = 4H and any spare columns.
"""

from typing import Any, Callable, List, NamedTuple, Tuple

import numpy as np

from refnet.backend import tf
from refnet.network.layers import project, zero_rows

_SATURATED = 1e4  # the sigmoid of this is exactly 1, and of its negative exactly 0
# The BiLSTM adds unused columns after the four gates. A kernel whose rows are a power of two apart fills only a few
# cache sets, which makes products with a few rows nearly twice as slow.
_SPARE = 16
_FLAGS = 8  # the columns that `product_with` adds: two in use, and spare ones for the same reason

# A whole input times a kernel [D, Z], plus the bias [2, Z] of real tokens or of padding: [B, T, Z]. A BiLSTM takes
# this function in place of its input, so that a structured input need not be built.
Product = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


class LstmState(NamedTuple):
    c: tf.Tensor
    h: tf.Tensor


class Gates(NamedTuple):
    i: tf.Tensor
    j: tf.Tensor
    f: tf.Tensor
    o: tf.Tensor


def _per_gate(size: int, i: float = 0, f: float = 0) -> np.ndarray:
    return np.repeat(np.array([i, 0, f, 0], np.float32), size)


def _widened(matrix: tf.Tensor) -> tf.Tensor:
    return tf.pad(matrix, [[0, 0], [0, _SPARE]])


def lstm_variables(input_size: int, size: int, init_mag: float) -> Tuple[tf.Tensor, tf.Tensor]:
    """The kernel [D + H, 4H], and the bias [4H] with the forget gate's 1 added."""
    with tf.variable_scope("lstm_cell"):
        uniform = tf.random_uniform_initializer(-init_mag, init_mag)
        kernel = tf.get_variable("kernel", [input_size + size, 4 * size], initializer=uniform)
        bias = tf.get_variable("bias", [4 * size], initializer=tf.zeros_initializer())
    return kernel, bias + _per_gate(size, f=1)


def _gates(z: tf.Tensor, size: int) -> Gates:
    i, j, f, o, _ = tf.split(z, [size] * 4 + [z.shape[1].value - 4 * size], axis=1)
    return Gates(tf.sigmoid(i), tf.tanh(j), tf.sigmoid(f), tf.sigmoid(o))


def lstm_step(z: tf.Tensor, c: tf.Tensor) -> LstmState:
    """The next state, from z = [x; h] kernel + bias."""
    gates = _gates(z, c.shape[1].value)
    c = c * gates.f + gates.i * gates.j
    return LstmState(c, gates.o * tf.tanh(c))


def _lstm_step_gradient(
    z: tf.Tensor, c_before: tf.Tensor, c: tf.Tensor, dc: tf.Tensor, dh: tf.Tensor
) -> Tuple[List[tf.Tensor], tf.Tensor]:
    """The gradients of `lstm_step` for z, gate by gate, and for c."""
    i, j, f, o = _gates(z, c.shape[1].value)
    tanh_c = tf.tanh(c)
    through_sigmoid, through_tanh = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad
    dc += through_tanh(y=tanh_c, dy=dh * o)
    dz = [
        through_sigmoid(y=i, dy=dc * j),
        through_tanh(y=j, dy=dc * i),
        through_sigmoid(y=f, dy=dc * c_before),
        through_sigmoid(y=o, dy=dh * tanh_c),
    ]
    return dz, dc * f


def _scan(step: Callable[..., Tuple[Any, ...]], state: Tuple[Any, ...], length: tf.Tensor, reverse: bool) -> Any:
    """Folds `step(t, *state)` over time, with no automatic gradient."""
    first, end, stride = (length - 1, tf.constant(-1), -1) if reverse else (tf.constant(0), length, 1)
    return tf.while_loop(
        lambda t, *_: tf.not_equal(t, end),
        lambda t, *carried: (t + stride, *step(t, *carried)),
        (first, *state),
        back_prop=False,
        parallel_iterations=1,
    )[1:]


def _recurrence(projected: tf.Tensor, kernel: tf.Tensor, reverse: bool) -> Tuple[tf.Tensor, tf.Tensor]:
    """Runs one direction over inputs that are already projected to [B, T, Z]: all h, and the last c."""
    size, width = kernel.shape.as_list()
    rows, length, _ = tf.unstack(tf.shape(projected))
    zeros, d_spare = zero_rows(rows, size), zero_rows(rows, _SPARE)
    by_row = tf.range(rows)[:, None] + rows * tf.range(length)

    def history(columns: int) -> tf.TensorArray:
        return tf.TensorArray(tf.float32, length, element_shape=[None, columns])

    def stacked(steps: tf.TensorArray) -> tf.Tensor:
        by_time = steps.stack()
        return tf.gather(tf.reshape(by_time, [-1, by_time.shape[2].value]), by_row)  # twice as fast as a transpose

    @tf.custom_gradient
    def run(projected: tf.Tensor, kernel: tf.Tensor) -> Any:
        def forward(t: tf.Tensor, c: tf.Tensor, h: tf.Tensor, zs: Any, cs: Any, hs: Any) -> Tuple[Any, ...]:
            z = tf.matmul(h, kernel) + tf.gather(projected, t, axis=1)
            new = lstm_step(z, c)
            return new.c, new.h, zs.write(t, z), cs.write(t, c), hs.write(t, new.h)

        start = (zeros, zeros, history(width), history(size), history(size))
        last_c, _, zs, cs, hs = _scan(forward, start, length, reverse)
        outputs = stacked(hs)

        def gradient(d_outputs: tf.Tensor, d_last_c: tf.Tensor) -> Tuple[tf.Tensor, ...]:
            # The loop carries only dc and dh: the kernel's gradient is one product after it.
            transposed = tf.transpose(kernel)  # twice as fast in the loop as transpose_b
            d_outputs = tf.convert_to_tensor(d_outputs)

            def backward(t: tf.Tensor, c: tf.Tensor, dc: tf.Tensor, dh: tf.Tensor, dzs: Any) -> Tuple[Any, ...]:
                c_before = cs.read(t)
                d_gates, dc = _lstm_step_gradient(zs.read(t), c_before, c, dc, dh + tf.gather(d_outputs, t, axis=1))
                dz = tf.concat([*d_gates, d_spare], 1)
                return c_before, dc, tf.matmul(dz, transposed), dzs.write(t, dz)

            start = (last_c, tf.reshape(d_last_c, [-1, size]), zeros, history(width))
            dz = stacked(_scan(backward, start, length, not reverse)[-1])
            before = [outputs[:, 1:], zeros[:, None]] if reverse else [zeros[:, None], outputs[:, :-1]]
            h_before = tf.reshape(tf.concat(before, 1), [-1, size])
            return dz, tf.matmul(h_before, tf.reshape(dz, [-1, width]), transpose_a=True)

        return (outputs, last_c), gradient

    outputs, last_c = run(projected, kernel)
    return outputs, last_c


def product_with(inputs: tf.Tensor, mask: tf.Tensor) -> Product:
    """The `Product` of a plain input [B, T, D]. Columns for "real" and "padding" make it add the bias too."""
    flagged = tf.concat([inputs, tf.one_hot(tf.cast(~mask, tf.int32), _FLAGS)], 2)
    return lambda kernel, biases: project(flagged, tf.concat([kernel, tf.pad(biases, [[0, _FLAGS - 2], [0, 0]])], 0))


def bilstm(
    product: Product, input_size: int, size: int, mask: tf.Tensor, init_mag: float
) -> Tuple[tf.Tensor, LstmState]:
    """A BiLSTM: its outputs [B, T, 2H], arbitrary on padding, and its final [forward; backward] state.

    `mask` [B, T] is true on real tokens. Padding's bias shuts the input gate and opens the forget gate, so c
    passes through unchanged. A reversed run therefore reaches its last real token with a zero state, and
    nothing needs reversing.
    """
    outputs, cs, hs = [], [], []
    last = tf.maximum(tf.reduce_sum(tf.cast(mask, tf.int32), 1) - 1, 0)
    for name, final in (("fw", last), ("bw", tf.zeros_like(last))):
        with tf.variable_scope(f"bidirectional_rnn/{name}"):
            kernel, bias = lstm_variables(input_size, size, init_mag)
            for_input, for_state = tf.split(_widened(kernel), [input_size, size])
            biases = tf.stack([bias, bias + _per_gate(size, i=-_SATURATED, f=_SATURATED)])
            projected = product(for_input, _widened(biases))
            h, c = _recurrence(projected, for_state, reverse=name == "bw")
        outputs.append(h)
        cs.append(c)
        hs.append(tf.gather_nd(h, tf.stack([tf.range(tf.size(final)), final], 1)))
    return tf.concat(outputs, 2), LstmState(tf.concat(cs, 1), tf.concat(hs, 1))
