"""Pieces that the encoder and the decoder both build with."""

from typing import Tuple

from refnet.backend import tf
from refnet.settings import Settings


def small_variable(name: str, shape: Tuple[int, ...], settings: Settings) -> tf.Variable:
    """A variable that starts close to zero."""
    return tf.get_variable(name, shape, initializer=tf.truncated_normal_initializer(0, settings.trunc_norm_init_std))


def zero_rows(rows: tf.Tensor, width: int) -> tf.Tensor:
    """[rows, width] zeros. With numpy 1.20 or later, TensorFlow 1.15's `zeros` fails on a size that is a tensor."""
    return tf.fill([rows, width], 0.0)


def project(inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """[B, T, D] times [D, N], as one matrix product."""
    flat = tf.matmul(tf.reshape(inputs, [-1, kernel.shape[0].value]), kernel)
    shape = tf.shape(inputs)
    return tf.reshape(flat, [shape[0], shape[1], kernel.shape[1].value])
