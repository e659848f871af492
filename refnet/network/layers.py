"""Pieces that the encoder and the decoder both build with."""

import copy
import itertools
import zlib
from typing import Any, Callable, Optional, Tuple

import numpy as np

from refnet.backend import tf
from refnet.settings import Settings

Layer = Callable[[tf.Tensor], tf.Tensor]


def seeded_by_name(getter: Callable[..., Any], name: str, *, initializer: Any, shape: Any, **options: Any) -> Any:
    """A getter under which a variable's first values follow from the seed and its name, not from the ops before it."""
    if isinstance(initializer, np.ndarray):  # of any float type, as word vectors come
        initializer, shape = tf.constant_initializer(initializer), initializer.shape if shape is None else shape
    elif initializer is None or hasattr(initializer, "seed"):
        initializer = copy.copy(initializer or tf.glorot_uniform_initializer())
        initializer.seed = zlib.crc32(name.encode())
    return getter(name, initializer=initializer, shape=shape, **options)


def width(tensor: tf.Tensor) -> int:
    """The size of its last dimension."""
    return int(tensor.shape[-1])


def small_variable(name: str, shape: Tuple[int, ...], settings: Settings) -> tf.Variable:
    """A variable that starts close to zero."""
    return tf.get_variable(name, shape, initializer=tf.truncated_normal_initializer(0, settings.trunc_norm_init_std))


def cell_variables(scope: str, shape: Tuple[int, int], settings: Settings, bias: float = 0) -> Tuple[tf.Variable, ...]:
    """The kernel and the bias of a recurrent cell's gates."""
    uniform = tf.random_uniform_initializer(-settings.rand_unif_init_mag, settings.rand_unif_init_mag)
    kernel = tf.get_variable(f"{scope}/kernel", shape, initializer=uniform)
    return kernel, tf.get_variable(f"{scope}/bias", shape[1:], initializer=tf.constant_initializer(bias))


def dropout(step: Optional[tf.Tensor], worker: int, settings: Settings) -> Layer:
    """Dropout for a training step, else nothing. It follows from the seed and the step, so a resumed run repeats it."""
    places = itertools.count()

    def drop(x: tf.Tensor) -> tf.Tensor:
        if step is None or not settings.dropout:
            return x
        seed = tf.stack([settings.seed + (next(places) << 32) + (worker << 48), tf.cast(step, tf.int64)])
        kept = tf.random.stateless_uniform(tf.shape(x), seed) >= settings.dropout
        return x * (tf.cast(kept, tf.float32) / (1 - settings.dropout))

    return drop
