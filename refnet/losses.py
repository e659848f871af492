"""The losses, by name. Each is a sum over the batch, and the count that the sum is divided by.

Shapes: B batch, T background tokens, K decoder steps.
"""

from collections import defaultdict
from typing import Callable, Dict, Mapping, NamedTuple, Optional, Tuple

import numpy as np

from refnet.backend import tf
from refnet.batcher import Labels
from refnet.hybrid_decoder import COPY, PREDICT, REFER, Decision, Memory, point, word_probability
from refnet.network.encoder import Encoding
from refnet.network.heads import usage_logits
from refnet.settings import Settings

Term = Tuple[tf.Tensor, tf.Tensor]
_USAGE_WEIGHT = 0.05  # it sums over a hundred words, and is to weigh about as much as the pointers


class Forward(NamedTuple):
    """What the model has made of a batch when it is fed the right responses."""

    encoding: Encoding
    memory: Memory
    decisions: Decision  # [B, K, ...]
    answerable_logit: Optional[tf.Tensor]  # [B]


def _surprise(probability: tf.Tensor) -> tf.Tensor:
    return -tf.log(probability + 1e-10)


def switch(forward: Forward, labels: Labels, _: Settings) -> Term:
    """-log p_ref at a span's first step, and -log p_gen at each step outside a span."""
    p = forward.decisions.switch
    p_ref, p_gen = p[:, :, REFER], p[:, :, PREDICT] + p[:, :, COPY]
    surprise = labels.span_steps * _surprise(p_ref) + labels.word_steps * _surprise(p_gen)
    return tf.reduce_sum(surprise), tf.reduce_sum(labels.span_steps + labels.word_steps)


def generation(forward: Forward, labels: Labels, settings: Settings) -> Term:
    """-log P(target) at every real step, those inside a span too. No other step meets the vocabulary."""
    steps = tf.where(labels.real_steps > 0)
    targets, decided = tf.nest.map_structure(lambda x: tf.gather_nd(x, steps), (labels.targets, forward.decisions))
    probability = word_probability(targets, decided, tf.gather(forward.memory.background, steps[:, 0]), settings)
    return tf.reduce_sum(_surprise(probability)), tf.reduce_sum(labels.real_steps)


def reference(forward: Forward, labels: Labels, settings: Settings) -> Term:
    """-log p_ref, -log start and -log end at a span's first step. No other step meets the pointers."""
    output = tf.reduce_sum(labels.span_steps[:, :, None] * forward.decisions.output, 1)
    pointers = tf.stack(point(output, forward.memory, settings), 1)  # [B, 2, T]
    pointing = labels.labelled * tf.reduce_sum(labels.span_ends * _surprise(pointers), [1, 2])  # [B]
    surprise = _surprise(forward.decisions.switch[:, :, REFER]) + pointing[:, None]
    return tf.reduce_sum(labels.span_steps * surprise), 2 * tf.reduce_sum(labels.labelled)


def answerability(forward: Forward, labels: Labels, _: Settings) -> Term:
    """Not the paper's: -log P(whether the turn has an answer)."""
    surprise = tf.nn.sigmoid_cross_entropy_with_logits(labels=labels.answerable, logits=forward.answerable_logit)
    return tf.reduce_sum(labels.judged * surprise), tf.reduce_sum(labels.judged)


def usage(forward: Forward, labels: Labels, _: Settings) -> Term:
    """Not the paper's: -log P(whether the response takes a word), over the background."""
    m, mask = forward.encoding.texts[0]
    surprise = tf.nn.sigmoid_cross_entropy_with_logits(labels=labels.used, logits=usage_logits(m))
    counted = labels.labelled[:, None] * tf.cast(mask, tf.float32)
    return _USAGE_WEIGHT * tf.reduce_sum(counted * surprise), tf.reduce_sum(labels.labelled)


def coverage(forward: Forward, labels: Labels, _: Settings) -> Term:
    """Not the paper's: at every real step, the attention that goes where earlier steps' has been."""
    again = tf.reduce_sum(tf.minimum(forward.decisions.attention, forward.decisions.coverage), 2)
    return tf.reduce_sum(labels.real_steps * again), tf.reduce_sum(labels.real_steps)


def terms(forward: Forward, labels: Labels, settings: Settings) -> Dict[str, tf.Tensor]:
    """The [sum, count] of each loss that this model has."""
    has: Mapping[Callable[[Forward, Labels, Settings], Term], bool] = {
        switch: settings.parts.words and settings.parts.spans,
        generation: settings.parts.words,
        reference: settings.parts.spans,
        answerability: settings.answerability,
        usage: settings.learns_usage,
        coverage: settings.coverage,
    }
    return {loss.__name__: tf.stack(loss(forward, labels, settings)) for loss in has if has[loss]}


class Losses:
    """The terms' sums and counts over some batches."""

    def __init__(self) -> None:
        self._terms: Dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))

    def add(self, terms: Mapping[str, np.ndarray]) -> "Losses":
        for name, term in terms.items():
            self._terms[name] += term
        return self

    @property
    def counted(self) -> bool:
        return any(count for _, count in self._terms.values())

    def means(self) -> Dict[str, float]:
        """The paper's three losses, any others that have been counted, and their total."""
        means = {"switch_loss": 0.0, "generation_loss": 0.0, "reference_loss": 0.0}
        means.update({f"{name}_loss": float(s / max(n, 1)) for name, (s, n) in self._terms.items() if s or n})
        return {"total_loss": sum(means.values()), **means}
