"""A bidirectional LSTM over a padded batch, as `bidirectional_dynamic_rnn` computes it with two `LSTMCell`s.

Shapes: B batch, T time, D input width, H hidden, Z = 4H and the spare columns.
"""

from typing import Any, Callable, List, Sequence, Tuple

import numpy as np

from refnet.backend import tf
from refnet.kernels.arrays import sizes
from refnet.kernels.loops import Tensors, loop, with_gradient

_STEPS_A_TURN = 8  # on the CPU a loop's own ops cost as much as a small step's
_LARGE = 128  # above this hidden size half as many will do, which builds the graph sooner
_SATURATED = 1e4  # the sigmoid of this is exactly 1, and of its negative exactly 0
# Unused columns after the four gates. A kernel whose rows are a power of two apart fills only a few cache sets, which
# makes products with a few rows nearly twice as slow.
_SPARE = 16

Product = Callable[[tf.Tensor], tf.Tensor]  # the whole input [B, T, D] times a matrix [D, Z]


def bilstm(times: Product, weights: Sequence[Tensors], mask: tf.Tensor, on_gpu: bool) -> Tensors:
    """The outputs [B, T, 2H], which mean nothing on padding, and the final c and h [B, 2H].

    It takes the input as a function that multiplies it, so that an input with structure need not be built. `weights`
    has each direction's kernel [D + H, 4H] and bias [4H], and `mask` [B, T] is true on real tokens.

    On padding the input gate is shut and the forget gate open, so c passes through. A backward run therefore reaches
    its last real token with a zero state, and nothing needs reversing.
    """
    rows, length = sizes(mask)
    by_time = tf.expand_dims(tf.range(length), 1) + length * tf.range(rows)  # [T, B]: each step's positions
    last = tf.maximum(tf.reduce_sum(tf.cast(mask, tf.int32), 1) - 1, 0)
    padding, results = tf.reshape(tf.cast(~mask, tf.int32), [-1]), []
    for (kernel, bias), order, final in zip(weights, (by_time, tf.reverse(by_time, [0])), (last, 0 * last)):
        size = int(bias.shape[0]) // 4
        for_input, for_state = tf.split(tf.pad(kernel, [[0, 0], [0, _SPARE]]), [int(kernel.shape[0]) - size, size])
        offsets = np.array([[0, 0, 1, 0], [-_SATURATED, 0, _SATURATED, 0]], np.float32).repeat(size, 1)  # real, padding
        inputs = tf.reshape(times(for_input), [-1, 4 * size + _SPARE]), for_state, bias
        h, c = _fused(*inputs, offsets, order, padding) if on_gpu else _Run(*inputs, offsets, order, padding).results
        h = tf.reshape(h, [rows, length, size])
        results.append((h, c, tf.gather_nd(h, tf.stack([tf.range(rows), final], 1))))
    return [tf.concat(pair, -1) for pair in zip(*results)]


def _fused(
    projected: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, offsets: Any, order: tf.Tensor, padding: tf.Tensor
) -> Tensors:
    """One direction on a GPU, as one op. Its kernel is [I; kernel], since the inputs have been through theirs."""
    size = int(kernel.shape[0])
    zeros, no_peephole = tf.fill([tf.shape(order)[1], size], 0.0), tf.zeros([size])
    _, c, _, _, _, _, h = tf.raw_ops.BlockLSTM(
        seq_len_max=tf.shape(order, out_type=tf.int64)[0],
        x=tf.gather_nd(projected[:, : 4 * size] + tf.gather(offsets, padding), order[:, :, None]),
        cs_prev=zeros,
        h_prev=zeros,
        w=tf.concat([tf.eye(4 * size), kernel[:, : 4 * size]], 0),
        wci=no_peephole,
        wcf=no_peephole,
        wco=no_peephole,
        b=bias,
        forget_bias=0,
        cell_clip=-1,
    )
    back = tf.invert_permutation(tf.reshape(order, [-1]))
    return tf.gather_nd(tf.reshape(h, [-1, size]), back[:, None, None]), c[-1]  # unlike gather's, its gradient is dense


class _Run:
    """One direction on the CPU. `results` are h [B T, H] at each position, and the last c."""

    def __init__(
        self, projected: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, offsets: Any, order: tf.Tensor, padding: Any
    ) -> None:
        self._kernel, self._size, self._order = kernel, int(kernel.shape[0]), order
        self._steps = _STEPS_A_TURN // 2 if self._size > _LARGE else _STEPS_A_TURN
        length, self._examples = sizes(order)
        # A batch of one goes twice, because TensorFlow multiplies two rows faster than one.
        self._rows = tf.maximum(self._examples, 2)
        order = tf.broadcast_to(order, [length, self._rows])
        # Steps of padding fill up the first turn. They write where the first real step then does.
        extra = -length % self._steps
        self._by_turn = tf.gather(order, tf.nn.relu(tf.range(-extra, length)))
        self._by_turn = tf.reshape(self._by_turn, [-1, self._steps * self._rows])
        kinds = tf.pad(tf.gather(padding, order), [[extra, 0], [0, 0]], constant_values=1)
        self._turns, self._zeros = sizes(self._by_turn)[0], tf.fill([self._rows, self._size], 0.0)
        self._down, self._across = tf.constant(0), tf.constant(1)  # inside a loop, a constant is an op in each turn
        self._outputs, c, self._history = self._forward(
            projected, tf.pad(bias + offsets, [[0, 0], [0, _SPARE]]), tf.reshape(kinds, [self._turns, -1])
        )
        self.results = with_gradient([self._outputs, c[: self._examples]], [projected, kernel, bias], self._backward)

    def _by_step(self, tensor: tf.Tensor) -> List[tf.Tensor]:
        return tf.split(tensor, self._steps, self._down)

    def _filled(self, rows: tf.Tensor, positions: tf.Tensor, steps: Tensors) -> tf.Tensor:
        """Writes a turn's results where they belong, in place and while they are in the cache."""
        return tf.raw_ops.InplaceUpdate(x=rows, i=positions, v=tf.concat(steps, self._down))

    def _forward(self, projected: tf.Tensor, biases: tf.Tensor, kinds: tf.Tensor) -> Sequence[Any]:
        """The outputs, the last c, and for the gradient each step's gates and the c before it."""
        widths = tf.constant([self._size] * 4 + [_SPARE])

        def turn(number: tf.Tensor, c: tf.Tensor, h: tf.Tensor, outputs: tf.Tensor, history: Any) -> Tuple[Any, ...]:
            positions, steps = tf.gather(self._by_turn, number), []
            for given in self._by_step(tf.gather(projected, positions) + tf.gather(biases, tf.gather(kinds, number))):
                i, j, f, o, _ = tf.split(tf.matmul(h, self._kernel) + given, widths, self._across, 5)
                i, j, f, o, c_before = tf.sigmoid(i), tf.tanh(j), tf.sigmoid(f), tf.sigmoid(o), c
                c = c * f + i * j
                h = o * tf.tanh(c)
                steps.append((h, i, j, f, o, c_before))
            hs, *kept = zip(*steps)
            history = history.write(number, tf.concat([part for parts in kept for part in parts], self._down))
            return c, h, self._filled(outputs, positions, hs), history

        history = tf.TensorArray(tf.float32, self._turns, element_shape=[None, self._size])
        start = self._zeros, self._zeros, _unfilled(projected, self._size), history
        last_c, _, outputs, history = loop(turn, start, self._turns, reverse=False)
        return outputs, last_c, history

    def _backward(self, d_outputs: tf.Tensor, d_last_c: tf.Tensor) -> Tensors:
        """The gradients of `projected`, the kernel and the bias. The loop carries only dc and dh."""
        spare, d_spare = tf.fill([self._steps * self._rows, _SPARE], 0.0), tf.fill([self._rows, _SPARE], 0.0)
        transposed = tf.transpose(self._kernel)  # twice as fast in the loop as transpose_b
        sigmoid, tanh = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad

        def turn(number: tf.Tensor, dc: tf.Tensor, dh: tf.Tensor, d_projected: tf.Tensor) -> Tuple[tf.Tensor, ...]:
            positions, dzs = tf.gather(self._by_turn, number), []
            i, j, f, o, c_before = tf.split(self._history.read(number), 5, self._down)
            tanh_c = tf.tanh(c_before * f + i * j)
            slopes = [sigmoid(y=i, dy=j), tanh(y=j, dy=i), sigmoid(y=f, dy=c_before), sigmoid(y=o, dy=tanh_c), spare]
            parts = tf.gather(d_outputs, positions), tanh(y=tanh_c, dy=o), f, tf.concat(slopes, self._across)
            for d_output, h_by_c, its_f, by_gate in reversed(list(zip(*map(self._by_step, parts)))):
                dh += d_output
                dc += dh * h_by_c
                dzs.append(tf.concat([dc, dc, dc, dh, d_spare], self._across) * by_gate)
                dc, dh = dc * its_f, tf.matmul(dzs[-1], transposed)
            return dc, dh, self._filled(d_projected, positions, dzs[::-1])

        dc = self._zeros + tf.reshape(d_last_c, [-1, self._size])  # for both rows of a batch of one
        start = dc, self._zeros, _unfilled(d_outputs, 4 * self._size + _SPARE)
        d_projected = loop(turn, start, self._turns, reverse=True)[-1]
        h_before = tf.pad(tf.gather(self._outputs, tf.reshape(self._order[:-1], [-1])), [[self._examples, 0], [0, 0]])
        h_before = tf.gather(h_before, tf.invert_permutation(tf.reshape(self._order, [-1])))
        # A column of ones has the same product give the bias's gradient.
        d_weights = tf.matmul(tf.pad(h_before, [[0, 0], [0, 1]], constant_values=1), d_projected, transpose_a=True)
        return d_projected, d_weights[:-1], d_weights[-1, :-_SPARE]


def _unfilled(like: tf.Tensor, width: int) -> tf.Tensor:
    return tf.raw_ops.Empty(shape=[sizes(like)[0], width], dtype=tf.float32)
