"""Plain operations in forms whose gradients are cheap inside the decoder's loop."""

from typing import Any, Callable, Iterable, List

from refnet.backend import tf


def plus(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """For tensors of one shape. In a loop, the gradient of `+` spends a dozen ops on undoing a broadcast."""
    return tf.add_n([a, b])


def linear_in_loop(matrix: tf.Tensor, bias: tf.Tensor) -> Callable[[tf.Tensor], tf.Tensor]:
    """x -> x matrix + bias, for use at every step.

    Its gradient reads a transpose made once. With a few rows, that is four times as fast as transpose_b.
    """
    matrix, transposed = tf.identity(matrix), tf.transpose(matrix)

    @tf.custom_gradient
    def product(x: tf.Tensor, weights: tf.Tensor) -> Any:
        return tf.matmul(x, weights), lambda dy: (tf.matmul(dy, transposed), tf.matmul(x, dy, transpose_a=True))

    return lambda x: tf.nn.bias_add(product(x, matrix), bias)


def first_rows(tensors: Any, count: tf.Tensor, dropped: tf.Tensor) -> Any:
    """The first rows of each tensor. A slice copies nothing, and this gradient is one op where a slice's is a dozen."""
    sizes = {rank: tf.stack([count] + [-1] * (rank - 1)) for rank in (2, 3)}
    paddings = {rank: tf.stack([[0, dropped]] + [[0, 0]] * (rank - 1)) for rank in (2, 3)}

    @tf.custom_gradient
    def cut(*whole: tf.Tensor) -> Any:
        def shaped(parts: Iterable[tf.Tensor]) -> List[tf.Tensor]:
            return [shaped_like(part, like) for part, like in zip(parts, whole)]

        def gradient(*ds: tf.Tensor) -> List[tf.Tensor]:
            return shaped(tf.pad(d, paddings[like.shape.ndims]) for d, like in zip(ds, whole))

        return shaped(tf.slice(part, [0] * part.shape.ndims, sizes[part.shape.ndims]) for part in whole), gradient

    return tf.nest.pack_sequence_as(tensors, cut(*tf.nest.flatten(tensors)))


def shaped_like(tensor: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """The tensor, known to have the shape of another but for its rows."""
    tensor.set_shape([None, *like.shape[1:]])
    return tensor
