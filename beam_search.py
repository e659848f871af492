"""Search over actions, each one word or one whole span, for a batch of examples at once.

Hypotheses advance token by token: at each position every one is fed its next token, and those that
have run out of tokens choose another action. Width 1 is the paper's greedy rule.

Each token, written or quoted, scores the log-probability that it belongs there plus a reward; a span's
tokens are all credited when it is chosen. docs/decoding.md gives the reasons.
"""

import itertools
from typing import Dict, Iterable, Iterator, List, NamedTuple, Optional, Sequence, Set, Tuple, Union

import numpy as np

from refnet.batcher import Batch
from refnet.corpus.vocabulary import START, STOP
from refnet.hybrid_decoder import COPY, PREDICT, REFER, State
from refnet.model import Model
from refnet.settings import Search

_FLOOR = 1e-30  # keeps the logarithm of an underflowed probability finite


class Action(NamedTuple):
    choice: Union[int, Tuple[int, int]]  # an extended word id, or a span's first and last token
    switch: np.ndarray  # the switcher's probabilities when it was chosen
    copied: bool = False  # a word that owes more to the background than to the vocabulary


class Hypothesis(NamedTuple):
    tokens: Tuple[int, ...] = ()  # extended ids, with the rest of a span that is still being fed
    actions: Tuple[Action, ...] = ()
    score: float = 0.0
    stopped: bool = False
    attention: Tuple[np.ndarray, ...] = ()  # on the background, at each position reached
    slot: int = 0  # its row in the latest decoder state

    def then(self, action: Action, tokens: Sequence[int], gain: float) -> "Hypothesis":
        """This hypothesis after one more action. No tokens means STOP."""
        extended = ((*self.tokens, *tokens), (*self.actions, action), self.score + float(gain))
        return Hypothesis(*extended, not tokens, self.attention, self.slot)


def _log(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, _FLOOR))


def _ranked(hypotheses: Iterable[Hypothesis]) -> List[Hypothesis]:
    return sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)


def _first_repeat(tokens: Tuple[int, ...], more: Sequence[int], n: int) -> Optional[int]:
    """The index of the first token in `more` that would end a run of n tokens seen before."""
    if n:
        text = (*tokens, *more)
        seen = set()
        for end in range(n, len(text) + 1):
            if end > len(tokens) and text[end - n : end] in seen:
                return end - 1 - len(tokens)
            seen.add(text[end - n : end])
    return None


class Beam:
    """One example's hypotheses, and the rules for extending them."""

    def __init__(self, model: Model, batch: Batch, row: int, search: Search) -> None:
        self.row = row
        self.live = [Hypothesis(slot=row)]
        self._done: Dict[Tuple[int, ...], Hypothesis] = {}
        self._background = batch.background[row, : batch.background_lengths[row]].tolist()
        self.can_quote = search.actions != "generate" and bool(batch.examples[row].background)
        self._only_quotes = search.actions == "quote"
        self._width, self._word_reward, self._quote_reward = search.beam_size, search.word_reward, search.quote_reward
        self._min_length, self._no_repeat = search.min_dec_steps or 0, search.no_repeat_ngram or 0
        self._max_length = model.settings.max_dec_steps
        # The band of allowed spans is indexed [first, last - first].
        length = len(self._background)
        last = np.arange(length)[:, None] + np.arange(min(model.settings.max_span_len + 1, length))
        self._allowed, self._last = last < length, np.minimum(last, length - 1)

    def banned_words(self, hypothesis: Hypothesis) -> Set[int]:
        """The words that would repeat a run, and STOP while it is too early."""
        tokens, n = hypothesis.tokens, self._no_repeat
        last = tokens[len(tokens) - n + 1 :]
        banned = {tokens[end] for end in range(n - 1, len(tokens)) if tokens[end - n + 1 : end] == last} if n else set()
        if len(tokens) < max(self._min_length, self._only_quotes):
            banned.add(STOP)
        return banned

    def words(
        self, parent: Hypothesis, switch: np.ndarray, words: np.ndarray, predicted: np.ndarray, copied: np.ndarray
    ) -> List[Hypothesis]:
        """The parent's best extensions by a word."""
        skipped, found = self.banned_words(parent), []
        probabilities = predicted + copied
        gains = _log(probabilities) + self._word_reward
        for index in [0] if self._only_quotes else np.argsort(-probabilities, kind="stable"):
            word = int(words[index])
            if word not in skipped:
                skipped.add(word)
                action = Action(word, switch, copied=bool(copied[index] > predicted[index]))
                found.append(parent.then(action, [] if word == STOP else [word], gains[index]))
                if len(found) == self._width:
                    break
        return found

    def spans(self, parent: Hypothesis, switch: np.ndarray, start: np.ndarray, end: np.ndarray) -> List[Hypothesis]:
        """The parent's best extensions by a span. At width 1 that is the one with the highest start_i end_j."""
        joint = start[: len(self._last), None].astype(np.float64) * end[self._last] * self._allowed
        # A token is in the span if that starts at or before it, and has not ended before it.
        starting, ending = joint.sum(1), np.bincount(self._last.ravel(), joint.ravel())
        inside = (np.cumsum(starting - ending) + ending) / max(starting.sum(), _FLOOR)
        gains = _log(switch[REFER]) + np.cumsum((_log(inside) + self._quote_reward)[self._last], axis=1)
        merit = np.where(self._allowed, joint if self._width == 1 else gains, -np.inf)

        found: Dict[Tuple[int, ...], Hypothesis] = {}
        while len(found) < self._width:
            first, more = divmod(int(merit.argmax()), merit.shape[1])
            if merit[first, more] == -np.inf:
                break
            tokens = tuple(self._background[first : first + more + 1])
            repeat = _first_repeat(parent.tokens, tokens, self._no_repeat)
            if repeat is None:
                merit[first, more] = -np.inf
                found.setdefault(tokens, parent.then(Action((first, first + more), switch), tokens, gains[first, more]))
            else:
                merit[first, repeat:] = -np.inf
        return list(found.values())

    def keep_best(self, candidates: Sequence[Hypothesis]) -> None:
        """Keeps the best candidates, one for each text. A finished one keeps its place, so the beam narrows."""
        self.live = []
        seen = set()
        for hypothesis in _ranked(candidates):
            if len(self.live) + len(self._done) >= self._width:
                break
            if hypothesis.stopped or len(hypothesis.tokens) >= self._max_length:
                rivals = [hypothesis, self._done.get(hypothesis.tokens, hypothesis)]
                self._done[hypothesis.tokens] = _ranked(rivals)[0]
            elif hypothesis.tokens not in seen:
                seen.add(hypothesis.tokens)
                self.live.append(hypothesis)

    def finished(self) -> List[Hypothesis]:
        """The finished hypotheses, best first."""
        return _ranked(self._done.values())


def _take(state: State, slots: Sequence[int]) -> State:
    return State(*(part[slots] for part in state))


def _extensions(
    model: Model, state: State, deciding: Sequence[Tuple[Beam, Hypothesis]], search: Search
) -> Iterator[Tuple[Beam, List[Hypothesis]]]:
    """Each deciding hypothesis's best next actions. A head runs only on the rows that may use it."""
    rows = np.array([beam.row for beam, _ in deciding])
    state = _take(state, [hypothesis.slot for _, hypothesis in deciding])
    switch, output = model.run_switcher(rows, state)
    found: List[List[Hypothesis]] = [[] for _ in deciding]

    def add_spans(chosen: List[int]) -> None:
        chosen = [index for index in chosen if deciding[index][0].can_quote]
        if chosen:
            for index, *pointers in zip(chosen, *model.run_span_head(rows[chosen], output[chosen])):
                beam, parent = deciding[index]
                found[index] += beam.spans(parent, switch[index], *pointers)

    def add_words(chosen: List[int]) -> None:
        if chosen:
            top = search.beam_size + max(len(deciding[index][0].banned_words(deciding[index][1])) for index in chosen)
            attention = state.background_attention[chosen]
            heads = model.run_word_head(rows[chosen], attention, switch[chosen], output[chosen], top)
            for index, *candidates in zip(chosen, *heads):
                beam, parent = deciding[index]
                found[index] += beam.words(parent, switch[index], *candidates)

    # Width 1 masks the branch that the switcher rejects, unless the other has nothing to offer.
    everyone, wide = range(len(deciding)), search.beam_size > 1
    refers = switch[:, REFER] >= switch[:, PREDICT] + switch[:, COPY]
    add_spans([index for index in everyone if wide or refers[index]])
    add_words([index for index in everyone if wide or not found[index]])
    add_spans([index for index in everyone if not (wide or refers[index] or found[index])])

    for index, (beam, parent) in enumerate(deciding):
        # With every action ruled out, all that is left is to stop.
        yield beam, found[index] or [parent.then(Action(STOP, switch[index]), [], _log(0))]


def beam_search(model: Model, batch: Batch, state: State, search: Search) -> List[List[Hypothesis]]:
    """Each row's finished hypotheses, best first, for the batch that the model has just encoded."""
    beams = [Beam(model, batch, row, search) for row in range(len(batch.examples))]
    for position in itertools.count():
        live = [(beam, hypothesis) for beam in beams for hypothesis in beam.live]
        if not live:
            break
        tokens = [hypothesis.tokens[position - 1] if position else START for _, hypothesis in live]
        state = _take(state, [hypothesis.slot for _, hypothesis in live])
        state = model.inference_step([beam.row for beam, _ in live], state, tokens)

        candidates: Dict[Beam, List[Hypothesis]] = {beam: [] for beam, _ in live}
        deciding = []
        for slot, (beam, hypothesis) in enumerate(live):
            attention = (*hypothesis.attention, state.background_attention[slot])
            hypothesis = hypothesis._replace(slot=slot, attention=attention)
            if len(hypothesis.tokens) > position:
                candidates[beam].append(hypothesis)
            else:
                deciding.append((beam, hypothesis))
        for beam, extensions in _extensions(model, state, deciding, search) if deciding else ():
            candidates[beam] += extensions
        for beam, hypotheses in candidates.items():
            beam.keep_best(hypotheses)
    return [beam.finished() for beam in beams]
