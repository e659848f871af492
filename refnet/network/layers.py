"""Pieces that the encoder and the decoder both build with."""

import copy
import itertools
import zlib
from typing import Any, Callable, Optional, Tuple

from refnet.backend import tf
from refnet.settings import Settings

Layer = Callable[[tf.Tensor], tf.Tensor]


def seeded_by_name(getter: Callable[..., tf.Variable], name: str, *, initializer: Any, **options: Any) -> tf.Variable:
    """A getter under which a variable's first values follow from the seed and its name, not from the ops before it."""
    initializer = tf.glorot_uniform_initializer() if initializer is None else copy.copy(initializer)
    initializer.seed = zlib.crc32(name.encode())
    return getter(name, initializer=initializer, **options)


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


def project_real(inputs: tf.Tensor, mask: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """`project` where `mask` [B, T] is true, and zeros elsewhere: half of a batch's contexts can be padding."""
    real, shape = tf.where(mask), tf.shape(mask, out_type=tf.int64)
    return tf.scatter_nd(real, tf.gather_nd(inputs, real) @ kernel, [shape[0], shape[1], kernel.shape[1].value])


def linear_gradients(inputs: tf.Tensor, d_outputs: tf.Tensor) -> Tuple[tf.Tensor, tf.Tensor]:
    """The gradients of a linear map's matrix and bias."""
    return tf.matmul(inputs, d_outputs, transpose_a=True), tf.reduce_sum(d_outputs, 0)


def dropout(step: Optional[tf.Tensor], settings: Settings) -> Layer:
    """Dropout for a training step, else nothing. It follows from the seed and the step, so a resumed run repeats it."""
    places = itertools.count()

    def drop(x: tf.Tensor) -> tf.Tensor:
        if step is None or not settings.dropout:
            return x
        seed = tf.stack([settings.seed + (next(places) << 32), tf.cast(step, tf.int64)])
        kept = tf.random.stateless_uniform(tf.shape(x), seed) >= settings.dropout
        return x * (tf.cast(kept, tf.float32) / (1 - settings.dropout))

    return drop
