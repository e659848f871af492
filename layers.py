"""Two pieces that the encoder and the decoder both build with."""

from typing import Tuple

from backend import tf
from settings import Settings


def small_variable(name: str, shape: Tuple[int, ...], settings: Settings) -> tf.Variable:
    """A variable that starts close to zero."""
    return tf.get_variable(name, shape, initializer=tf.truncated_normal_initializer(0, settings.trunc_norm_init_std))


def project(inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """[B, T, D] times [D, N], as one matrix product."""
    flat = tf.matmul(tf.reshape(inputs, [-1, kernel.shape[0].value]), kernel)
    shape = tf.shape(inputs)
    return tf.reshape(flat, [shape[0], shape[1], kernel.shape[1].value])
