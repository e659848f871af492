"""Products and look-ups, in the forms that TensorFlow computes fastest.

Shapes: B rows, T positions, C keys, D and N widths.
"""

from typing import Sequence

from refnet.backend import tf


def sizes(tensor: tf.Tensor) -> Sequence[tf.Tensor]:
    """Its dimensions at run time. Indexing `tf.shape` would add four ops for each, and the launch builds every op."""
    return tuple(tf.unstack(tf.shape(tensor)))


def project(inputs: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
    """[B, T, D] times [D, N], as one matrix product."""
    (depth, width), (rows, length, _) = matrix.shape.as_list(), sizes(inputs)
    return tf.reshape(tf.matmul(tf.reshape(inputs, [-1, depth]), matrix), [rows, length, width])


def project_real(inputs: tf.Tensor, mask: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
    """`project` where `mask` [B, T] is true, and zeros elsewhere."""
    real, shape = tf.where(mask), tf.shape(mask, out_type=tf.int64)
    return tf.scatter_nd(real, tf.gather_nd(inputs, real) @ matrix, [shape[0], shape[1], int(matrix.shape[1])])


def product_in_halves(rows: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
    """[B, D] times a large [D, N], as two products that two cores can share."""
    width = int(matrix.shape[1])
    return tf.concat([rows @ half for half in tf.split(matrix, [width // 2, width - width // 2], 1)], 1)


def _cells(columns: tf.Tensor) -> tf.Tensor:
    rows = tf.cumsum(tf.ones_like(columns, tf.float32), 0, exclusive=True)  # a GPU would leave `range` to the host
    return tf.stack([tf.cast(rows, tf.int64), columns], 2)


def take(table: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """Each row's own columns [B, C] of a table [B, N]."""
    return tf.gather_nd(table, _cells(columns))


def sum_by_key(wanted: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, bound: int) -> tf.Tensor:
    """For each key of `wanted` [B, C], the sum of the values [B, T] that have it. Keys are below `bound` + T."""
    if wanted.shape.as_list()[1] == 1:
        return tf.reduce_sum(values * tf.cast(tf.equal(keys, wanted), tf.float32), 1, keepdims=True)
    return take(tf.tensor_scatter_add(tf.fill(tf.shape(values) + [0, bound], 0.0), _cells(keys), values), wanted)
