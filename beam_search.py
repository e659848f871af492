"""Search over actions, each one word or one whole span, for a batch of examples at once.

Hypotheses advance token by token: at each position every one is fed its next token, and those that
have run out of tokens choose another action. Width 1 is the paper's greedy rule.

Each token, written or quoted, scores the log-probability that it belongs there plus a reward; a span's
tokens are all credited when it is chosen. docs/decoding.md gives the reasons.
"""

import heapq
import itertools
from collections import defaultdict
from typing import Any, Dict, Iterable, Iterator, List, NamedTuple, Optional, Sequence, Tuple, Union

import numpy as np

from refnet.backend import tf
from refnet.batcher import Batch
from refnet.corpus.subsequences import ngrams
from refnet.corpus.vocabulary import PAD, START, STOP, UNK
from refnet.hybrid_decoder import COPY, PREDICT, REFER, Decision
from refnet.model import Encoded, Model
from refnet.settings import Settings
from refnet.span_choice import FLOOR, Band, Spans

_LOOP_RUN = 4  # the run of tokens that `avoid_loops` does not let come twice
_NO_WORDS = frozenset([UNK, PAD, START])  # the paper writes them; in a user's own conversation they are never written


class Action(NamedTuple):
    choice: Union[int, Tuple[int, int]]  # an extended word id, or a span's first and last token
    switch: np.ndarray  # the switcher's probabilities when it was chosen
    copied: bool = False  # a word that owes more to the background than to the vocabulary
    certainty: float = 1.0  # the share of its tokens that can be expected to be right


class Hypothesis(NamedTuple):
    tokens: Tuple[int, ...] = ()  # extended ids, with the rest of a span that is still being fed
    actions: Tuple[Action, ...] = ()
    score: float = 0.0
    stopped: bool = False
    attention: Tuple[np.ndarray, ...] = ()  # on the background, at each position reached
    slot: int = 0  # its row in the latest decoder state

    @property
    def has_quoted(self) -> bool:
        return any(isinstance(action.choice, tuple) for action in self.actions)

    def then(self, action: Action, tokens: Sequence[int], gain: float) -> "Hypothesis":
        """This hypothesis after one more action. No tokens means STOP."""
        extended = ((*self.tokens, *tokens), (*self.actions, action), self.score + float(gain))
        return Hypothesis(*extended, not tokens, self.attention, self.slot)


Offers = Iterator[Hypothesis]  # best first, and made only when asked for


class Peeked(NamedTuple):
    best: Hypothesis
    others: Offers

    def offers(self) -> Offers:
        return itertools.chain([self.best], self.others)


def _peeked(offers: Offers) -> Optional[Peeked]:
    return next((Peeked(best, offers) for best in offers), None)


def _log(probabilities: Any) -> Any:
    return np.log(np.maximum(probabilities, FLOOR))


def _cost(hypothesis: Hypothesis) -> float:
    return -hypothesis.score


def _take(arrays: Any, rows: Sequence[int]) -> Any:
    """Some rows of a decision, or of the decoder's state, whatever that holds."""
    return tf.nest.map_structure(lambda part: part.take(rows, 0), arrays)


class Repeats:
    """The rule that no run of n tokens occurs twice. With n = 0, anything may.

    `avoid_loops` is a milder form. It lets a quote repeat itself, as the background did, but no word come four times.
    """

    def __init__(self, tokens: Tuple[int, ...], settings: Settings) -> None:
        self.mild = settings.avoid_loops and not settings.no_repeat_ngram
        self._tokens, self.n = tokens, _LOOP_RUN if self.mild else settings.no_repeat_ngram
        self._seen = set(ngrams(tokens, self.n))

    def first(self, more: Sequence[int]) -> Optional[int]:
        """The index of the first token in `more` that would break it."""
        if not self.n:
            return None
        text, added, written = (*self._tokens, *more), set(), len(self._tokens)
        for end in range(max(written + 1, self.n), len(text) + 1):
            run = text[end - self.n : end]
            stutters = len(set(run)) == 1 and end - self.n < written
            if run in self._seen or (stutters if self.mild else run in added):
                return end - 1 - written
            added.add(run)
        return None


class Beam:
    """One example's hypotheses, and the rules for extending them."""

    def __init__(self, batch: Batch, row: int, settings: Settings) -> None:
        self.row, self._settings = row, settings
        self.live = [Hypothesis(slot=row)]
        self._done: Dict[Tuple[int, ...], Hypothesis] = {}
        self._background = batch.backgrounds[row]
        self._can_quote = (
            settings.parts.spans and settings.actions != "generate" and bool(batch.examples[row].background)
        )
        self._never = _NO_WORDS if batch.examples[row].is_own else frozenset()
        self._only_quotes = settings.actions == "quote"
        self._min_length = max(settings.min_dec_steps, self._only_quotes)
        self._max_length = settings.max_dec_steps if settings.parts.words else 1  # without a decoder, one span is all
        self._band = Band(len(self._background), settings.max_span_len)

    def prefers_span(self, parent: Hypothesis, switch: np.ndarray) -> bool:
        """The paper's rule is that the switcher decides. It cannot choose a word where none is allowed."""
        no_word = self._only_quotes and len(parent.tokens) < self._min_length
        return self._can_quote and (switch[REFER] >= switch[PREDICT] + switch[COPY] or no_word)

    def may_quote(self, parent: Hypothesis, switch: np.ndarray) -> bool:
        """Whether a span could come next: in a wide beam always, and else also in place of an unlikely word."""
        instead = self._settings.min_word_probability > 0 and not parent.has_quoted
        return self.prefers_span(parent, switch) or (self._can_quote and (self._settings.beam_size > 1 or instead))

    def choices(
        self, parent: Hypothesis, switch: np.ndarray, spans: Optional[Peeked], words: Optional[Peeked]
    ) -> List[Offers]:
        """A wide beam weighs both kinds of action. Greedy search, offered both, takes the word if it is likely."""
        if self._settings.beam_size == 1 and spans and words:
            unlikely = words.best.actions[-1].certainty < self._settings.min_word_probability
            return [(spans if unlikely else words).offers()]
        if spans or words:
            return [each.offers() for each in (spans, words) if each]
        return [iter([parent.then(Action(STOP, switch, certainty=0), [], _log(0))])]  # all else is ruled out

    def words(self, parent: Hypothesis, switch: np.ndarray, words: np.ndarray, *parts: np.ndarray) -> Offers:
        """The parent's extensions by a word, from the candidates' predicted and copied parts. STOP is the first."""
        (predicted, copied), repeats = parts, Repeats(parent.tokens, self._settings)
        probabilities, may_stop = predicted + copied, len(parent.tokens) >= self._min_length
        if self._only_quotes:  # any word would end it
            probabilities[0] = switch[PREDICT] + switch[COPY]
        gains, skipped = _log(probabilities) + self._settings.word_reward, {*self._never, *[STOP] * (not may_stop)}
        for index in [0] if self._only_quotes else np.argsort(-probabilities, kind="stable"):
            if probabilities[index] < self._settings.min_word_probability:
                if parent.has_quoted:
                    index = 0 if may_stop else index
                elif self._can_quote and self._settings.beam_size > 1:
                    return  # spans take the place of this word and the rest
            word = int(words[index])
            if word not in skipped and repeats.first([word]) is None:
                action = Action(word, switch, bool(copied[index] > predicted[index]), float(probabilities[index]))
                yield parent.then(action, [] if word == STOP else [word], gains[index])
            skipped.add(word)

    def spans(self, parent: Hypothesis, switch: np.ndarray, start: np.ndarray, end: np.ndarray) -> Offers:
        """The parent's extensions by a span. The paper's best is the one with the highest start_i end_j."""
        settings, spans = self._settings, Spans(self._band, start, end)
        gains = _log(switch[REFER]) + np.cumsum((_log(spans.inside) + settings.quote_reward)[self._band.last], axis=1)
        if settings.beam_size > 1:
            merit = gains
        else:
            merit = spans.joint if settings.span_choice == "likeliest" else spans.overlaps()
        merit = np.where(self._band.allowed, merit, -np.inf)

        repeats = Repeats(parent.tokens, self._settings)
        while merit.max() > -np.inf:
            first, more = divmod(int(merit.argmax()), merit.shape[1])
            tokens = self._background[first : first + more + 1]
            repeat = repeats.first(tokens)
            if repeat is None:
                merit[first, more] = -np.inf
                action = Action((first, first + more), switch, certainty=spans.overlap(first, more))
                yield parent.then(action, tokens, gains[first, more])
            elif repeats.mild and settings.beam_size == 1:
                return  # it has nothing new to quote, and the next best span would be one that it does not want
            else:
                merit[first, repeat:] = -np.inf

    def keep_best(self, offers: Iterable[Offers]) -> None:
        """Keeps the best of the offers, one for each text. A finished one keeps its place, so the beam narrows."""
        live: Dict[Tuple[int, ...], Hypothesis] = {}
        for hypothesis in heapq.merge(*offers, key=_cost):
            if hypothesis.stopped or len(hypothesis.tokens) >= self._max_length:
                self._done[hypothesis.tokens] = min(
                    hypothesis, self._done.get(hypothesis.tokens, hypothesis), key=_cost
                )
            else:
                live.setdefault(hypothesis.tokens, hypothesis)
            if len(live) + len(self._done) >= self._settings.beam_size:
                break
        self.live = list(live.values())

    def finished(self) -> List[Hypothesis]:
        """The finished hypotheses, best first."""
        return sorted(self._done.values(), key=_cost)


def _next_actions(
    model: Model, encoded: Encoded, decision: Decision, deciding: Sequence[Tuple[Beam, Hypothesis]], settings: Settings
) -> List[Tuple[Beam, Offers]]:
    """What the deciding hypotheses can do next. A head runs only on the rows that may use it."""
    if not deciding:
        return []
    beams, parents = zip(*deciding)
    rows = np.array([beam.row for beam in beams])
    decision = _take(decision, [parent.slot for parent in parents])
    switch, everyone = decision.switch, range(len(deciding))
    spans: List[Optional[Peeked]] = [None] * len(deciding)
    words = list(spans)

    quoting = [i for i in everyone if beams[i].may_quote(parents[i], switch[i])]
    if quoting:
        for i, *pointers in zip(quoting, *model.run_span_head(encoded, rows[quoting], _take(decision, quoting))):
            spans[i] = _peeked(beams[i].spans(parents[i], switch[i], *pointers))

    wide = settings.beam_size > 1
    writing = [i for i in everyone if wide or not (spans[i] and beams[i].prefers_span(parents[i], switch[i]))]
    if writing and settings.parts.words:
        repeated = len(parents[0].tokens) * bool(settings.no_repeat_ngram or settings.avoid_loops)
        top = settings.beam_size + len({STOP, *_NO_WORDS}) + repeated  # all but the first may be ruled out
        for i, *likely in zip(writing, *model.run_word_head(encoded, rows[writing], _take(decision, writing), top)):
            words[i] = _peeked(beams[i].words(parents[i], switch[i], *likely))

    return [
        (beam, offers) for beam, *rest in zip(beams, parents, switch, spans, words) for offers in beam.choices(*rest)
    ]


def beam_search(model: Model, batch: Batch, encoded: Encoded, settings: Settings) -> List[List[Hypothesis]]:
    """Each row's finished hypotheses, best first."""
    beams, state = [Beam(batch, row, settings) for row in range(len(batch.examples))], encoded.first_state
    for position in itertools.count():
        live = [(beam, hypothesis) for beam in beams for hypothesis in beam.live]
        if not live:
            break
        tokens = [hypothesis.tokens[position - 1] if position else START for _, hypothesis in live]
        state = _take(state, [hypothesis.slot for _, hypothesis in live])
        state, decision = model.inference_step(encoded, [beam.row for beam, _ in live], state, tokens)

        offers: Dict[Beam, List[Offers]] = defaultdict(list)
        deciding = []
        for slot, (beam, hypothesis) in enumerate(live):
            attention = (*hypothesis.attention, decision.attention[slot])
            hypothesis = hypothesis._replace(slot=slot, attention=attention)
            if len(hypothesis.tokens) > position:  # inside a span
                offers[beam].append(iter([hypothesis]))
            else:
                deciding.append((beam, hypothesis))
        for beam, extensions in _next_actions(model, encoded, decision, deciding, settings):
            offers[beam].append(extensions)
        while offers:
            beam, its_offers = offers.popitem()  # which frees them, one beam at a time
            beam.keep_best(its_offers)
    return [beam.finished() for beam in beams]
