"""Clipping and Adam."""

from typing import Any, Mapping, NamedTuple

from refnet.backend import tf
from refnet.settings import Settings


class Update(NamedTuple):
    op: tf.Operation
    gradients: Mapping[str, tf.Tensor]  # dense and unclipped, by variable
    norm: tf.Tensor


def update(gradients: Mapping[tf.Variable, Any], losses: tf.Tensor, settings: Settings) -> Update:
    """One step. If a loss or a gradient is not finite, a CheckNumerics op fails before any weight changes."""
    # The norm takes the embedding's gradient one row per token, as the published code's does.
    norm = tf.global_norm(list(gradients.values()))
    dense = {variable.op.name: tf.convert_to_tensor(gradient) for variable, gradient in gradients.items()}
    checked_norm = tf.check_numerics(norm + 0 * tf.reduce_sum(losses), "loss or gradient")
    clipped, _ = tf.clip_by_global_norm(list(dense.values()), settings.max_grad_norm, checked_norm)
    step = tf.get_variable("global_step", initializer=0, trainable=False, use_resource=False)
    return Update(tf.train.AdamOptimizer(settings.lr).apply_gradients(zip(clipped, gradients), step), dense, norm)
