"""The LSTM's equations, and a bidirectional layer with a hand-written gradient.

Shapes: B batch, T time, H hidden, D input width, Z = 4H and any spare columns.

One direction is a recurrence over `projected` [B T, Z], a row for each position, in the `order` [T, B] of its steps.
It gives h at each position, [B T, H], and the last c.
"""

from typing import Any, Callable, List, NamedTuple, Sequence, Tuple

import numpy as np

from refnet.backend import tf
from refnet.network.layers import project, zero_rows
from refnet.network.loops import loop

_SATURATED = 1e4  # the sigmoid of this is exactly 1, and of its negative exactly 0
# The BiLSTM adds unused columns after the four gates. A kernel whose rows are a power of two apart fills only a few
# cache sets, which makes products with a few rows nearly twice as slow.
_SPARE = 16
STEPS_A_TURN = 8
_FLAGS = 8  # the columns that `flagged` adds: two in use, and spare ones for the same reason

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


def slopes(z: tf.Tensor, c_before: tf.Tensor) -> Tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The derivatives of `lstm_step`, for any number of steps at once: dh/dc, dc/dc_before, and for z gate by gate."""
    i, j, f, o = _gates(z, c_before.shape[1].value)
    tanh_c = tf.tanh(c_before * f + i * j)
    sigmoid_slope, tanh_slope = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad
    by_gate = [
        sigmoid_slope(y=i, dy=j),
        tanh_slope(y=j, dy=i),
        sigmoid_slope(y=f, dy=c_before),
        sigmoid_slope(y=o, dy=tanh_c),
    ]
    return tanh_slope(y=tanh_c, dy=o), f, tf.concat([*by_gate, z[:, 4 * c_before.shape[1].value :]], 1)


def step_back(
    dc: tf.Tensor, dh: tf.Tensor, its_slopes: Sequence[tf.Tensor], spare: Sequence[tf.Tensor] = ()
) -> Tuple[tf.Tensor, tf.Tensor]:
    """From the gradients of a step's c and h, those of its z and of the c before it."""
    h_by_c, f, by_gate = its_slopes
    dc += dh * h_by_c
    return tf.concat([dc, dc, dc, dh, *spare], 1) * by_gate, dc * f


def _looped(projected: tf.Tensor, kernel: tf.Tensor, order: tf.Tensor) -> Tuple[tf.Tensor, tf.Tensor]:
    """The recurrence on the CPU, where a loop's own ops cost as much as a step's: each turn takes several steps."""
    size, width = kernel.shape.as_list()
    length, examples = tf.unstack(tf.shape(order))
    copies = 1 + 1 // examples  # a lone example goes twice: TensorFlow is quicker with two rows than with one
    back, order = copies * tf.invert_permutation(tf.reshape(order, [-1])), tf.tile(order, [1, copies])
    rows, turns = copies * examples, length // STEPS_A_TURN
    by_turn, zeros, d_spare = tf.reshape(order, [turns, -1]), zero_rows(rows, size), zero_rows(rows, _SPARE)

    def history(columns: int) -> tf.TensorArray:
        return tf.TensorArray(tf.float32, turns, element_shape=[None, columns])

    def by_position(steps: tf.TensorArray) -> tf.Tensor:
        return tf.gather(tf.reshape(steps.stack(), [length * rows, steps.element_shape[1].value]), back)

    def of_turn(turn: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        return tf.gather(positions, tf.gather(by_turn, turn))

    def by_step(tensor: tf.Tensor) -> List[tf.Tensor]:
        return tf.split(tensor, STEPS_A_TURN)

    @tf.custom_gradient
    def run(projected: tf.Tensor, kernel: tf.Tensor) -> Any:
        def forward(turn: tf.Tensor, c: tf.Tensor, h: tf.Tensor, *histories: Any) -> Tuple[Any, ...]:
            steps = []
            for given in by_step(of_turn(turn, projected)):
                z, c_before = tf.matmul(h, kernel) + given, c
                c, h = lstm_step(z, c)
                steps.append((z, c_before, h))
            return (c, h, *(each.write(turn, tf.concat(parts, 0)) for each, parts in zip(histories, zip(*steps))))

        start = (zeros, zeros, history(width), history(size), history(size))
        last_c, _, zs, cs, hs = loop(forward, start, turns, reverse=False)
        outputs = by_position(hs)

        def gradient(d_outputs: tf.Tensor, d_last_c: tf.Tensor) -> Tuple[tf.Tensor, ...]:
            # The loop carries only dc and dh: the kernel's gradient is one product after it.
            transposed = tf.transpose(kernel)  # twice as fast in the loop as transpose_b
            d_outputs = tf.convert_to_tensor(d_outputs)

            def backward(turn: tf.Tensor, dc: tf.Tensor, dh: tf.Tensor, history: Any) -> Tuple[Any, ...]:
                parts, dzs = (of_turn(turn, d_outputs), *slopes(zs.read(turn), cs.read(turn))), []
                for d_output, *its_slopes in reversed(list(zip(*map(by_step, parts)))):
                    dz, dc = step_back(dc, dh + d_output, its_slopes, [d_spare])
                    dh = tf.matmul(dz, transposed)
                    dzs.append(dz)
                return dc, dh, history.write(turn, tf.concat(dzs[::-1], 0))

            start = (zeros + tf.reshape(d_last_c, [-1, size]), zeros, history(width))
            dz = by_position(loop(backward, start, turns, reverse=True)[-1])
            h_before = tf.gather(tf.concat([zeros, tf.gather(outputs, tf.reshape(order[:-1], [-1]))], 0), back)
            return dz, tf.matmul(h_before, dz, transpose_a=True)

        return (outputs, last_c[:examples]), gradient

    outputs, last_c = run(projected, kernel)
    return outputs, last_c


def _fused(projected: tf.Tensor, kernel: tf.Tensor, order: tf.Tensor) -> Tuple[tf.Tensor, tf.Tensor]:
    """The recurrence on a GPU, as one op. Its kernel is [I; kernel], since the inputs have been through theirs."""
    size = kernel.shape[0].value
    zeros, no_peephole = zero_rows(tf.shape(order)[1], size), tf.zeros([size])
    _, c, _, _, _, _, h = tf.raw_ops.BlockLSTM(
        seq_len_max=tf.shape(order, out_type=tf.int64)[0],
        x=tf.gather_nd(projected[:, : 4 * size], order[:, :, None]),
        cs_prev=zeros,
        h_prev=zeros,
        w=tf.concat([tf.eye(4 * size), kernel[:, : 4 * size]], 0),
        wci=no_peephole,
        wcf=no_peephole,
        wco=no_peephole,
        b=tf.zeros([4 * size]),
        forget_bias=0,
        cell_clip=-1,
    )
    back = tf.invert_permutation(tf.reshape(order, [-1]))
    return tf.gather_nd(tf.reshape(h, [-1, size]), back[:, None]), c[-1]  # unlike gather's, its gradient is dense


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
    product: Product, input_size: int, size: int, mask: tf.Tensor, init_mag: float, fused: bool = False
) -> Tuple[tf.Tensor, LstmState]:
    """A BiLSTM: its outputs [B, T, 2H], arbitrary on padding, and its final [forward; backward] state.

    `mask` [B, T] is true on real tokens. Padding's bias shuts the input gate and opens the forget gate, so c
    passes through unchanged. A reversed run therefore reaches its last real token with a zero state, and
    nothing needs reversing.
    """
    outputs, cs, hs = [], [], []
    rows, length = tf.unstack(tf.shape(mask))
    by_time = tf.range(length)[:, None] + length * tf.range(rows)
    recurrence = _fused if fused else _looped
    last = tf.maximum(tf.reduce_sum(tf.cast(mask, tf.int32), 1) - 1, 0)
    for name, final in (("fw", last), ("bw", tf.zeros_like(last))):
        with tf.variable_scope(f"bidirectional_rnn/{name}"):
            kernel, bias = lstm_variables(input_size, size, init_mag)
            for_input, for_state = tf.split(_widened(kernel), [input_size, size])
            biases = tf.stack([bias, bias + _per_gate(size, i=-_SATURATED, f=_SATURATED)])
            projected = product(for_input, _widened(biases))
            order = by_time if name == "fw" else by_time[::-1]
            h, c = recurrence(tf.reshape(projected, [-1, 4 * size + _SPARE]), for_state, order)
            h = tf.reshape(h, [rows, length, size])
        outputs.append(h)
        cs.append(c)
        hs.append(tf.gather_nd(h, tf.stack([tf.range(tf.size(final)), final], 1)))
    return tf.concat(outputs, 2), LstmState(tf.concat(cs, 1), tf.concat(hs, 1))
