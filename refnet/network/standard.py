"""A pretrained encoder's vectors, shifted and scaled as a sample of the training data says.

Much of a raw vector is the same for every word. Dropout turns that part into noise, which drowns the rest.
"""

from typing import Dict, Sequence

import numpy as np

from refnet.backend import tf
from refnet.batcher import Read
from refnet.network.layers import width

SCOPE = "seq2seq/standard/"
_DEVIATION, _LEAST_VARIANCE = 0.5, 0.01


def standardised(read: Read) -> Read:
    """Its variables are not trained, and change nothing until they are given their `statistics`."""

    def fixed(name: str, like: tf.Tensor, value: float) -> tf.Variable:
        start = tf.constant_initializer(value)
        return tf.get_variable(f"standard/{name}", [width(like)], initializer=start, trainable=False)

    words = tf.cast(read.words, tf.float32)
    return read._replace(
        words=(words - fixed("word_mean", words, 0)) * fixed("word_scale", words, 1),
        question=read.question - fixed("question_mean", read.question, 0),
    )


def statistics(sample: Sequence[Read]) -> Dict[str, np.ndarray]:
    """The values of those variables."""
    words = np.concatenate([read.words for read in sample]).astype(np.float32)
    return {
        f"{SCOPE}word_mean": words.mean(0),
        f"{SCOPE}word_scale": _DEVIATION / np.sqrt(words.var(0) + _LEAST_VARIANCE),
        f"{SCOPE}question_mean": np.mean([read.question for read in sample], 0),
    }
