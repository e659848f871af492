"""One direction of a BiLSTM, in the form that suits the device and the job.

Shapes: B batch, T time, H hidden, Z = 4H and any spare columns.
"""

from typing import Any, Callable, List, Sequence, Tuple

from refnet.backend import Defun, tf
from refnet.network.layers import zero_rows
from refnet.network.loops import loop
from refnet.network.lstm import Gates, gates_of, lstm_step, slopes, step_back
from refnet.runtime.graph import make_lean

STEPS_A_TURN = 8
# Unused columns after the four gates. A kernel whose rows are a power of two apart fills only a few cache sets, which
# makes products with a few rows nearly twice as slow.
SPARE = 16

# From `projected` [B T, Z], a row for each position, the kernel [H, Z] and the `order` [T, B] in which the steps take
# the positions: h at each position, [B T, H], and the last c.
Recurrence = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], Tuple[tf.Tensor, tf.Tensor]]


def recurrence_for(size: int, on_gpu: bool, training: bool) -> Recurrence:
    """The form for all the layers of one graph."""
    if on_gpu:
        return _fused
    return _with_gradient if training else _shared(size)


class _Loop:
    """The recurrence on the CPU, where a loop's own ops cost as much as a step's: each turn takes several steps."""

    def __init__(self, kernel: tf.Tensor, order: tf.Tensor) -> None:
        self._kernel, (self._size, self._width) = kernel, kernel.shape.as_list()
        length, self._examples = tf.unstack(tf.shape(order), 2)
        # A lone example goes twice, since TensorFlow is quicker with two rows than with one. Both give the same.
        copies = 1 + tf.cast(tf.equal(self._examples, 1), tf.int32)
        self._order, self._rows, self._turns = order, copies * self._examples, length // STEPS_A_TURN
        self._by_turn = tf.reshape(tf.tile(order, [1, copies]), [self._turns, -1])
        self._zeros = zero_rows(self._rows, self._size)

    def forward(self, projected: tf.Tensor, remember: bool) -> Sequence[Any]:
        """The outputs and the last c; then, if it is to `remember` them, each step's gates and the c before it."""

        def turn(number: tf.Tensor, c: tf.Tensor, h: tf.Tensor, outputs: tf.Tensor, *histories: Any) -> Tuple[Any, ...]:
            positions, steps = tf.gather(self._by_turn, number), []
            for given in _by_step(tf.gather(projected, positions)):
                gates, c_before = gates_of(tf.matmul(h, self._kernel) + given, self._size), c
                c, h = lstm_step(gates, c)
                steps.append((h, *gates, c_before))
            hs, *to_remember = zip(*steps)
            written = (history.write(number, tf.concat(parts, 0)) for history, parts in zip(histories, to_remember))
            return (c, h, _filled(outputs, positions, hs), *written)

        kept = len(Gates._fields) + 1 if remember else 0
        histories = (tf.TensorArray(tf.float32, self._turns, element_shape=[None, self._size]) for _ in range(kept))
        start = (self._zeros, self._zeros, _unfilled(projected, self._size), *histories)
        last_c, _, outputs, *remembered = loop(turn, start, self._turns, reverse=False)
        return (outputs, last_c[: self._examples], *remembered)

    def backward(self, went: Sequence[Any], d_outputs: tf.Tensor, d_last_c: tf.Tensor) -> Tuple[tf.Tensor, tf.Tensor]:
        """The gradients of `projected` and the kernel. The loop carries only dc and dh."""
        outputs, _, *histories = went
        spare, d_spare = zero_rows(STEPS_A_TURN * self._rows, SPARE), zero_rows(self._rows, SPARE)
        transposed = tf.transpose(self._kernel)  # twice as fast in the loop as transpose_b

        def turn(number: tf.Tensor, dc: tf.Tensor, dh: tf.Tensor, d_projected: tf.Tensor) -> Tuple[tf.Tensor, ...]:
            positions, dzs = tf.gather(self._by_turn, number), []
            *gates, c_before = (history.read(number) for history in histories)
            parts = (tf.gather(d_outputs, positions), *slopes(Gates(*gates), c_before, [spare]))
            for d_output, *its_slopes in reversed(list(zip(*map(_by_step, parts)))):
                dz, dc = step_back(dc, dh + d_output, its_slopes, [d_spare])
                dh = tf.matmul(dz, transposed)
                dzs.append(dz)
            return dc, dh, _filled(d_projected, positions, dzs[::-1])

        dc = self._zeros + tf.reshape(d_last_c, [-1, self._size])  # for both rows of a lone example
        d_projected = loop(turn, (dc, self._zeros, _unfilled(d_outputs, self._width)), self._turns, reverse=True)[-1]
        h_before = tf.pad(tf.gather(outputs, tf.reshape(self._order[:-1], [-1])), [[self._examples, 0], [0, 0]])
        h_before = tf.gather(h_before, tf.invert_permutation(tf.reshape(self._order, [-1])))
        return d_projected, tf.matmul(h_before, d_projected, transpose_a=True)


def _unfilled(like: tf.Tensor, width: int) -> tf.Tensor:
    return tf.raw_ops.Empty(shape=[tf.shape(like)[0], width], dtype=tf.float32)


def _filled(rows: tf.Tensor, positions: tf.Tensor, steps: Sequence[tf.Tensor]) -> tf.Tensor:
    """Writes a turn's results where they belong, in place and while they are in the cache."""
    return tf.raw_ops.InplaceUpdate(x=rows, i=positions, v=tf.concat(steps, 0))


def _by_step(tensor: tf.Tensor) -> List[tf.Tensor]:
    return tf.split(tensor, STEPS_A_TURN)


def _with_gradient(projected: tf.Tensor, kernel: tf.Tensor, order: tf.Tensor) -> Tuple[tf.Tensor, tf.Tensor]:
    @tf.custom_gradient
    def run(projected: tf.Tensor, kernel: tf.Tensor) -> Any:
        steps = _Loop(kernel, order)
        went = steps.forward(projected, remember=True)
        return went[:2], lambda d_outputs, d_last_c: steps.backward(went, tf.convert_to_tensor(d_outputs), d_last_c)

    outputs, last_c = run(projected, kernel)
    return outputs, last_c


def _shared(size: int) -> Recurrence:
    """The loop as one function that all the layers call. Building it for each would take a sixth of the launch."""

    @Defun(tf.float32, tf.float32, tf.int32, noinline=True, shape_func=lambda _: [[None, size]] * 2)
    def recurrence(projected: tf.Tensor, kernel: tf.Tensor, order: tf.Tensor) -> Sequence[tf.Tensor]:
        make_lean(tf.get_default_graph())
        projected.set_shape([None, 4 * size + SPARE])
        kernel.set_shape([size, 4 * size + SPARE])
        return _Loop(kernel, order).forward(projected, remember=False)

    return recurrence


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
