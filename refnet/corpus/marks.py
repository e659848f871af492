"""What an encoder of lower-case tokens cannot see of a background: what has been said of it, and how it is laid out."""

from typing import Sequence

import numpy as np

from refnet.corpus.ranking import topic_words
from refnet.corpus.subsequences import ngrams
from refnet.corpus.tokens import token_offsets

MARKS, TURN_MARKS = 9, 7
QUOTED_BEFORE, QUOTED_LATELY = 1, 2  # those marks' columns
_TURN_WEIGHT = 3.0  # they stand beside hundreds of the encoder's features
_RUN = 3  # tokens in a row that count as a quote
_RECENT_TOKENS = 45  # about one question and its answer


def _quoted(background: Sequence[str], said: Sequence[str]) -> np.ndarray:
    """For each word, whether it lies in a run of tokens that was said."""
    runs = set(ngrams(said, _RUN))
    starts = [run in runs for run in ngrams([*background, *[""] * (_RUN - 1)], _RUN)]
    return np.convolve(starts, np.ones(_RUN))[: len(background)] > 0


def conversation_marks(background: Sequence[str], asked: Sequence[str], earlier: Sequence[str]) -> np.ndarray:
    """[T, 4]: the question has the word; it has been quoted; it has been quoted lately; how long the talk is."""
    question = set(asked)
    columns = (
        [word in question for word in background],
        _quoted(background, earlier),
        _quoted(background, earlier[-_RECENT_TOKENS:]),
        np.full(len(background), np.log1p(len(earlier) / _RECENT_TOKENS)),
    )
    return np.stack(columns, 1).astype(np.float32)


def layout_marks(background: Sequence[str], source: str) -> np.ndarray:
    """[T, 5]: how far in the word is; it starts a line; a paragraph; it ends a line; it has a capital."""
    marks = np.zeros((len(background), 5), np.float32)
    marks[:, 0] = np.arange(len(background)) / len(background)
    offsets = token_offsets(source, background) if source.strip() else []
    if offsets:
        breaks = np.array([source.count("\n", end, start) for (_, end), (start, _) in zip(offsets, offsets[1:])])
        marks[1:, 1], marks[1:, 2], marks[:-1, 3] = breaks > 0, breaks > 1, breaks > 0
        marks[:, 4] = [source[start : start + 1].isupper() for start, _ in offsets]
    return marks


def marks(background: Sequence[str], asked: Sequence[str], earlier: Sequence[str], source: str) -> np.ndarray:
    """[T, MARKS]: both kinds."""
    return np.concatenate([conversation_marks(background, asked, earlier), layout_marks(background, source)], 1)


def turn_marks(marked: np.ndarray, background: Sequence[str], asked: Sequence[str]) -> np.ndarray:
    """[TURN_MARKS], which hint whether there is an answer. The first four are the means of `conversation_marks`.

    Then: whether anything was said before; how long the question is; the share of its topic that the background has.
    """
    means, topic = marked[:, :4].mean(0), topic_words(" ".join(asked))
    shared = len(topic & topic_words(" ".join(background))) / (len(topic) + 0.5)
    return _TURN_WEIGHT * np.array([*means, means[3] > 0, np.log1p(len(asked)) / 2, shared], np.float32)
