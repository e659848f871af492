"""Clipping and Adam."""

from typing import Any, Mapping, NamedTuple

from refnet.backend import tf
from refnet.settings import Settings


class Update(NamedTuple):
    op: tf.Operation
    gradients: Mapping[str, tf.Tensor]  # dense and unclipped, by variable
    norm: tf.Tensor


def _rate(step: tf.Variable, settings: Settings) -> Any:
    """It does not depend on the goal and never reaches 0, so a finished run can go on as if it had not stopped."""
    if not settings.lr_half_life:
        return settings.lr
    return settings.lr * tf.maximum(0.5 ** (tf.cast(step, tf.float32) / settings.lr_half_life), 0.1)


def optimiser(rate: Any) -> tf.train.Optimizer:
    """Any other may take its place: a checkpoint keeps whatever variables it makes."""
    return tf.train.AdamOptimizer(rate)


def update(gradients: Mapping[tf.Variable, Any], losses: tf.Tensor, step: tf.Variable, settings: Settings) -> Update:
    """One step. If a loss or a gradient is not finite, a CheckNumerics op fails before any weight changes."""
    # The norm takes the embedding's gradient one row per token, as the published code's does.
    norm = tf.global_norm(list(gradients.values()))
    dense = {variable.op.name: tf.convert_to_tensor(gradient) for variable, gradient in gradients.items()}
    checked_norm = tf.check_numerics(norm + 0 * tf.reduce_sum(losses), "loss or gradient")
    clipped, _ = tf.clip_by_global_norm(list(dense.values()), settings.max_grad_norm, checked_norm)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):  # such as a moving average's
        return Update(optimiser(_rate(step, settings)).apply_gradients(zip(clipped, gradients), step), dense, norm)
