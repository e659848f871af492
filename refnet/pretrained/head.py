"""What an answer head's scores say: its best span, and features for RefNet.

Scores are [N, 2]: each piece's as an answer's start and as its end. Those of the very first piece stand for no answer.
"""

import re
from typing import NamedTuple, Tuple

import numpy as np

MAX_ANSWER_PIECES = 30
WORD_FEATURES, QUESTION_FEATURES = 6, 4
_WORD_SCALE, _QUESTION_SCALE = 0.1, 0.5  # scores and gaps lie within about 15 of zero
_CHANCE_AS_SCORE = 6.0  # gives a probability about their range
_P_START = 3  # its column among the word features
_DOUBT = 0.6  # the log-odds that an answer loses for each unit of a sure head's gap below 0
_GAP_OF_ONE_LOGIT = 3.0  # the head is surer than it is right
_INSIDE_A_WORD = re.compile(r"\d\d|[^\W\d_\u0e00-\u1dff\u2e80-\U0010ffff]{2}")  # of a script that has spaces


class Span(NamedTuple):
    """The head's best answer, whether or not it would rather decline."""

    first: int  # the background's tokens that it touches
    last: int
    start: int  # its characters in `Example.text`, which can begin or end inside a token, as in "$5" or "1990s"
    end: int
    gap: float  # its score less that of no answer, which compares between passages. The head answers if it is above 0

    @property
    def confidence(self) -> float:
        return _confidence(self.gap)


class Verdict(NamedTuple):
    """What the head thinks of a turn that RefNet answers."""

    confidence: float
    credit: float  # from 0 to 1: it scales the score that RefNet's answer can expect


def _confidence(gap: float) -> float:
    """From 0 to 1, and 0.5 where the gap is 0."""
    return float(0.5 + 0.5 * np.tanh(gap / _GAP_OF_ONE_LOGIT / 2))


def best_pieces(scores: np.ndarray) -> Tuple[float, int, int]:
    """The best span's score, and its first and last piece."""
    pieces = np.arange(len(scores))
    lasts = np.minimum(pieces[:, None] + np.arange(MAX_ANSWER_PIECES), len(scores) - 1)
    sums = scores[:, :1] + scores[lasts, 1]
    first, length = np.unravel_index(sums.argmax(), sums.shape)
    return float(sums[first, length]), int(first), int(lasts[first, length])


def whole_words(text: str, start: int, end: int) -> Tuple[int, int]:
    """Widens a range that begins or ends inside a word or a number."""
    while start > 0 and _INSIDE_A_WORD.match(text, start - 1):
        start -= 1
    while _INSIDE_A_WORD.match(text, end - 1):
        end += 1
    return start, end


def softmax(scores: np.ndarray) -> np.ndarray:
    """Scores as probabilities."""
    weights: np.ndarray = np.exp(scores - scores.max())
    return weights / float(weights.sum())


def word_features(starts: np.ndarray, ends: np.ndarray, gap: float) -> np.ndarray:
    """[T, WORD_FEATURES]: the two scores; the gap; the chances that an answer starts at, ends at, and has the word."""
    p_start, p_end = softmax(starts), softmax(ends)
    inside = np.cumsum(p_start) * np.cumsum(p_end[::-1])[::-1]
    scaled = (_WORD_SCALE * scores for scores in (starts, ends, np.full(len(starts), gap)))
    return np.stack([*scaled, p_start, p_end, inside], 1).astype(np.float32)


def verdict(of_question: np.ndarray, of_words: np.ndarray) -> Verdict:
    """From what starts with the head's `question_features`, and with its `word_features`.

    It also finds no answer where it is lost, as with a long explanation. So it is believed as far as it singles out a
    place: then it knows what is asked for, and has seen that this is not it.
    """
    gap, sharpness = float(of_question[0]) / _QUESTION_SCALE, float(of_words[:, _P_START].max())
    return Verdict(_confidence(gap), float(np.exp(_DOUBT * sharpness**2 * min(gap, 0))))


def question_features(no_answer: np.ndarray, gap: float, starts: np.ndarray, quoted: np.ndarray) -> np.ndarray:
    """[QUESTION_FEATURES]: the gap; the two scores of no answer; the chance that the answer was `quoted` before."""
    return _QUESTION_SCALE * np.array([gap, *no_answer, _CHANCE_AS_SCORE * (softmax(starts) @ quoted)], np.float32)
