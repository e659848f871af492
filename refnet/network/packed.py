"""Rows of falling lengths, laid out step by step, and a loop over the steps that leaves out finished rows.

Shapes: B rows, K steps, N = the rows of the first step, then those of the second, and so on.
"""

from typing import Any, Callable, Sequence, Tuple

from refnet.backend import tf
from refnet.network.loops import loop

# From what is carried, what is given at this step, and what each row has at all steps: what to carry on, and outputs.
Turn = Callable[[Any, Any, Any], Tuple[Any, Sequence[tf.Tensor]]]
_each = tf.nest.map_structure


class Packed:
    """`lengths` must fall from row to row, so that the rows still going are a prefix."""

    def __init__(self, lengths: tf.Tensor, steps: tf.Tensor) -> None:
        self._rows, self._steps = tf.size(lengths), steps
        self._going = tf.maximum(tf.reduce_sum(tf.cast(tf.sequence_mask(lengths, steps), tf.int32), 0), 1)  # [K]
        self._places = tf.cast(tf.where(tf.sequence_mask(self._going, self._rows))[:, ::-1], tf.int32)  # (row, step)

    def pack(self, tensor: tf.Tensor) -> tf.Tensor:
        """[B, K, W] to [N, W]."""
        return tf.gather_nd(tensor, self._places)

    def unpack(self, tensor: tf.Tensor) -> tf.Tensor:
        """[N, W] to [B, K, W], with zeros past a row's length."""
        whole = tf.scatter_nd(self._places, tensor, [self._rows, self._steps, tf.shape(tensor)[1]])
        whole.set_shape([None, None, tensor.shape[1]])
        return whole

    def previous(self, first: tf.Tensor, tensor: tf.Tensor) -> tf.Tensor:
        """For each of [N, W], what its row had a step earlier; `first` [B, W] stands before the first step."""
        return self.pack(tf.concat([first[:, None], self.unpack(tensor)], 1))

    def scan(
        self, step: Turn, carried: Any, given: Any, by_row: Any, outputs_like: Any, reverse: bool = False
    ) -> Tuple[Any, Any]:
        """What is carried at the end [B, ...], and the outputs [N, W]. It has no gradient.

        `given` is [N, W]. Going forward, finished rows are cut from what is carried; going back, rows join as zeros.
        """
        arrays = _each(lambda part: _by_step(self._steps).split(part, self._going), given)

        def turn(t: tf.Tensor, carried: Any, history: tf.TensorArray) -> Tuple[Any, tf.TensorArray]:
            count = self._going[t]
            carried = _padded(carried, count) if reverse else _first(carried, count)
            now = _each(lambda array, part: _shaped_like(array.read(t), part), arrays, given)
            carried, outputs = step(carried, now, _first(by_row, count))
            return carried, history.write(t, tf.concat(tf.nest.flatten(outputs), 1))

        start = _first(carried, self._going[-1]) if reverse else carried
        # With a few steps in flight, another core does the part of a step that does not wait for the one before.
        carried, history = loop(turn, (start, _by_step(self._steps)), self._steps, reverse, in_flight=3)
        like = tf.nest.flatten(outputs_like)
        parts = tf.split(history.concat(), tf.stack([tf.shape(part)[1] for part in like]), 1, len(like))
        outputs = tf.nest.pack_sequence_as(outputs_like, list(map(_shaped_like, parts, like)))
        return _padded(carried, self._rows), outputs


def _by_step(steps: tf.Tensor) -> tf.TensorArray:
    return tf.TensorArray(tf.float32, steps, infer_shape=False)


def _first(tensors: Any, count: tf.Tensor) -> Any:
    """The first rows of each tensor, which copies nothing."""
    end = tf.expand_dims(count, 0)
    return _each(lambda part: _shaped_like(tf.strided_slice(part, [0], end, [1]), part), tensors)


def _padded(tensors: Any, count: tf.Tensor) -> Any:
    """Each tensor with rows of zeros added, which copies nothing if none are."""
    added = count - tf.shape(tf.nest.flatten(tensors)[0])[0]
    paddings = {rank: added * tf.constant([[0, 1]] + [[0, 0]] * (rank - 1)) for rank in (2, 3)}
    return _each(lambda part: _shaped_like(tf.pad(part, paddings[part.shape.ndims]), part), tensors)


def _shaped_like(tensor: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """The tensor, known to have the shape of another but for its rows."""
    tensor.set_shape([None, *like.shape[1:]])
    return tensor
