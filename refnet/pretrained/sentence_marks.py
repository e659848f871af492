"""What RefNet gets beside an answer head's scores: how the background's sentences stand to the head and the talk."""

from typing import Sequence

import numpy as np

from refnet.corpus.marks import QUOTED_BEFORE, QUOTED_LATELY
from refnet.corpus.ranking import topic_words
from refnet.corpus.spans import STOPS
from refnet.corpus.tokens import MISSING_SPACE, token_offsets

SENTENCE_MARKS, TOPIC_MARKS = 11, 4
_TOPIC_WEIGHT = 3.0  # they stand beside hundreds of the encoder's features


def sentence_marks(background: Sequence[str], source: str, marked: np.ndarray, p_start: np.ndarray) -> np.ndarray:
    """[T, SENTENCE_MARKS], from the words' `marks` and the head's chances that its answer starts at each."""
    offsets = token_offsets(source, background) or [(0, 0)]
    is_stop = np.array([token in STOPS for token in background])
    holds_stop = np.array([bool(MISSING_SPACE.search(source, *offset)) for offset in offsets])
    is_first = np.append(True, is_stop[:-1]) | holds_stop
    is_last = np.append(is_stop[1:], True) & ~is_stop | holds_stop
    sentence = np.cumsum(is_first) - 1

    def summed(values: np.ndarray) -> np.ndarray:
        """For each word, the sum over its sentence."""
        return np.bincount(sentence, values)[sentence]

    quoted, lately, length = marked[:, QUOTED_BEFORE], marked[:, QUOTED_LATELY], summed(np.ones(len(background)))
    after_last_quote = lately.any() & (np.cumsum(lately[::-1])[::-1] == 0)
    opens = sentence == 0
    columns = (
        *(is_stop, holds_stop, is_first, is_last, opens, opens & ~quoted.any(), after_last_quote),
        *(summed(quoted) / length, summed(lately) / length, summed(p_start), np.log(summed(p_start) + 0.01) / 4),
    )
    return np.stack(columns, 1).astype(np.float32)


def topic_marks(background: Sequence[str], asked: Sequence[str], earlier: Sequence[str]) -> np.ndarray:
    """[TOPIC_MARKS]: how many of the question's topic words the background has and lacks: all, and the new ones."""
    there, topic, said = (topic_words(" ".join(tokens)) for tokens in (background, asked, earlier))
    counts = [len(some) for words in (topic, topic - said) for some in (words & there, words - there)]
    return _TOPIC_WEIGHT * np.log1p(counts, dtype=np.float32)
