"""Two heads that the paper does not have.

Shapes: B batch, T background tokens.
"""

from typing import Optional

from refnet.attention_util import padding_scores, weighted_sum
from refnet.backend import tf
from refnet.batcher import Read
from refnet.kernels.arrays import project
from refnet.network.encoder import EncodedText, Encoding
from refnet.network.layers import Layer, width

_USAGE_PRIOR, _USAGE_SCALE = -1.5, 3.0  # a response takes about one word in five; m is small


def _mean(text: EncodedText) -> tf.Tensor:
    return weighted_sum(tf.nn.softmax(padding_scores(text.mask)), text.values)


def usage_logits(m: tf.Tensor) -> tf.Tensor:
    """The log-odds [B, T] that the response takes each word."""
    return _USAGE_PRIOR + _USAGE_SCALE * project(m, tf.get_variable("usage/w", [width(m), 1]))[:, :, 0]


def answerable_logit(encoding: Encoding, start: Optional[tf.Tensor], read: Optional[Read], drop: Layer) -> tf.Tensor:
    """The log-odds [B] that there is an answer, from where a quote would `start` and from the question."""
    background, context = encoding.texts[0], encoding.texts[-1]
    place = _mean(background) if start is None else weighted_sum(start, background.values)
    if read:  # the marks after the question's vector are few, and each says much, so none is dropped
        question = [drop(read.question[:, : width(read.words)]), read.question[:, width(read.words) :]]
    else:
        question = [_mean(context)]
    features = tf.concat([place, *question], 1)
    with tf.variable_scope("answerability", initializer=tf.zeros_initializer()):
        return tf.nn.xw_plus_b(features, tf.get_variable("w", [width(features), 1]), tf.get_variable("v", [1]))[:, 0]
