"""What the conversation has said of each word of the background. An answer seldom repeats what has been quoted."""

from typing import Sequence

import numpy as np

MARKS = 4
_RUN = 3  # tokens in a row that count as a quote
_RECENT_TOKENS = 45  # about one question and its answer


def _quoted(background: Sequence[str], said: Sequence[str]) -> np.ndarray:
    """For each word, whether it lies in a run of tokens that was said."""
    runs = set(zip(*(said[start:] for start in range(_RUN))))
    starts = [tuple(background[place : place + _RUN]) in runs for place in range(len(background))]
    return np.convolve(starts, np.ones(_RUN))[: len(background)] > 0


def marks(background: Sequence[str], asked: Sequence[str], earlier: Sequence[str]) -> np.ndarray:
    """[T, MARKS]: the question has the word; it has been quoted; it has been quoted lately; how long the talk is."""
    question = set(asked)
    columns = (
        [word in question for word in background],
        _quoted(background, earlier),
        _quoted(background, earlier[-_RECENT_TOKENS:]),
        np.full(len(background), np.log1p(len(earlier) / _RECENT_TOKENS)),
    )
    return np.stack(columns, 1).astype(np.float32)
