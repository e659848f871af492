"""Lets a lone greedy row read a large vocabulary's matrix once for a run of words, and not once for each.

Reading it takes far longer than one row's arithmetic, and empties the cache. So the next words are guessed from the
commonest alone, and the word head then takes all their steps together. The search sees only the real head's results:
a wrong guess costs time, and changes nothing.
"""

from collections import deque
from typing import Deque, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from refnet.corpus.vocabulary import STOP
from refnet.hybrid_decoder import REFER, Decision, State
from refnet.model import Encoded, Model

_MOST_GUESSES = 8

Words = Sequence[np.ndarray]


class _Guess(NamedTuple):
    word: int
    stepped: Tuple[State, Decision]  # once it has been fed
    words: Words  # the word head's results there


class Lookahead:
    """A model's step and heads, for one search of an encoded batch."""

    def __init__(self, model: Model, encoded: Encoded, greedy: bool) -> None:
        self._model, self._encoded, self._guessing = model, encoded, greedy and model.guesses
        self._ahead: Deque[_Guess] = deque()
        self._state = encoded.first_state
        self._words: Optional[Words] = None  # at that state, if they are known already

    def step(self, rows: Sequence[int], state: State, tokens: Sequence[int]) -> Tuple[State, Decision]:
        """`Model.inference_step`. A guess is for a lone greedy row, which stays alone. A wrong one is the last."""
        if self._ahead and self._ahead[0].word != tokens[0]:
            self._ahead.clear()
            self._guessing = False
        if self._ahead:
            _, (self._state, decision), self._words = self._ahead.popleft()
        else:
            (self._state, decision), self._words = self._model.inference_step(self._encoded, rows, state, tokens), None
        return self._state, decision

    def spans(self, rows: Sequence[int], decision: Decision) -> Sequence[np.ndarray]:
        """`Model.run_span_head`."""
        return self._model.run_span_head(self._encoded, rows, decision)

    def words(self, rows: Sequence[int], decision: Decision, top: int) -> Words:
        """`Model.run_word_head` after the latest step."""
        if self._words is not None:
            return self._words
        if self._guessing and len(self._state.h) == 1:
            return self._words_ahead(rows[0], decision, top)
        return self._model.run_word_head(self._encoded, rows, decision, top)

    def _words_ahead(self, row: int, decision: Decision, top: int) -> Words:
        """Guesses up to a span or the end, and keeps what the search will ask for if it agrees."""
        model, encoded, guessed, steps = self._model, self._encoded, [], [(self._state, decision)]
        for _ in range(_MOST_GUESSES):
            word = model.guess_word(encoded, row, steps[-1][1])
            if word == STOP:
                break
            guessed.append(word)
            steps.append(model.inference_step(encoded, [row], steps[-1][0], [word]))
            if steps[-1][1].switch[0, REFER] >= 0.5:  # the search will probably quote
                break
        decisions = Decision(*map(np.concatenate, zip(*(decision for _, decision in steps))))
        # Each word written can rule out one more.
        words = model.run_word_head(encoded, [row] * len(steps), decisions, top + len(guessed))
        now, *later = zip(*(part[:, None] for part in words))
        self._ahead.extend(map(_Guess, guessed, steps[1:], later))
        return now
