"""A finished hypothesis as people read it: its text, its quotes, and where each token came from."""

import re
from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from refnet.batcher import Batch
from refnet.beam_search import Hypothesis
from refnet.corpus.cutting import Range
from refnet.corpus.examples import last_turn
from refnet.corpus.ranking import topic_words
from refnet.corpus.spans import is_word
from refnet.corpus.tokens import MISSING_SPACE, fold, straighten, token_offsets
from refnet.corpus.vocabulary import STOP
from refnet.data import Example
from refnet.pretrained.head import Verdict
from refnet.settings import Settings

QUOTED, COPIED, PREDICTED = "quoted", "copied", "predicted"
STRONGEST_WEIGHTS = 3
_ATTACHES_LEFT = re.compile(r"[.,;:!?%)\]}…”’-]+|n['’]t|['’](s|m|d|re|ve|ll)?")
_ATTACHES_RIGHT = re.compile(r"[(\[{$£€“‘-]")


class Quote(NamedTuple):
    """`text` is `background[start:end]`, and stands in the response's text from `position` on."""

    text: str
    start: int
    end: int
    position: int


class Token(NamedTuple):
    word: str
    origin: str  # quoted, copied or predicted
    switch: Tuple[float, ...]  # p_predict, p_copy and p_ref when its action was chosen
    attention: List[Tuple[int, float]]  # the strongest weights, by background token


class Response(NamedTuple):
    """An answer. `str()` gives its readable text."""

    text: str
    quotes: List[Quote]
    response: str  # tokens joined by spaces, as they are scored
    spans: str  # the quoted tokens, joined
    actions: List[Any]  # each a word id or [first, last]
    score: float
    tokens: List[Token]
    alternatives: Sequence[Any] = ()  # the other Responses of the n best
    confidence: float = 1.0
    answerable: bool = True  # false if the model declined
    window: Optional[Tuple[int, int]] = None  # the characters of the background that were read, if not all
    withheld: Any = None  # if it declined, the Response that it would have given
    question_unread: int = 0  # the tokens at the start of the last turn that were past the limit
    head_confidence: Optional[float] = None  # of the answer head under RefNet, if its encoder has one

    def __str__(self) -> str:
        return self.text

    def at_threshold(self, min_confidence: float) -> "Response":
        """The rule for declining: this response, or an empty one if its confidence is lower."""
        if self.confidence >= min_confidence:
            return self
        nothing: Dict[str, Any] = {"quotes": [], "actions": [], "tokens": [], "alternatives": ()}
        return self._replace(text="", response="", spans="", answerable=False, withheld=self, **nothing)

    def marked(self, before: str, after: str) -> str:
        """The text with these marks around each quote."""
        text = self.text
        for quote in reversed(self.quotes):
            text = text[: quote.position] + before + quote.text + after + text[quote.position + len(quote.text) :]
        return text


class _Writer:
    """Joins words and quotes into a sentence."""

    def __init__(self) -> None:
        self.text = ""
        self._attach_next = True
        self._sentence_starts = True

    def add(self, written: str, tokens: Sequence[str]) -> int:
        """Appends a piece made of these tokens, and returns where it starts."""
        closes_quotation = tokens[0] == '"' and self.text.count('"') % 2 == 1
        if not (self._attach_next or closes_quotation or _ATTACHES_LEFT.fullmatch(tokens[0])):
            self.text += " "
        position = len(self.text)
        self.text += written
        opens_quotation = tokens[-1] == '"' and self.text.count('"') % 2 == 1
        self._attach_next = opens_quotation or bool(_ATTACHES_RIGHT.fullmatch(tokens[-1]))
        self._sentence_starts = tokens[-1] in (".", "!", "?") or (
            self._sentence_starts and not any(map(is_word, tokens))
        )
        return position

    def add_word(self, written: str, token: str) -> None:
        """Appends a generated word, with a capital where English wants one."""
        self.add(written[0].upper() + written[1:] if self._sentence_starts or token == "i" else written, [token])


def _strongest(attention: Sequence[np.ndarray], length: int) -> List[List[Tuple[int, float]]]:
    weights = np.stack(attention)[:, :length]
    places = np.argsort(-weights, axis=1)[:, :STRONGEST_WEIGHTS]
    return [list(zip(*row)) for row in zip(places.tolist(), np.take_along_axis(weights, places, 1).tolist())]


def extent_read(example: Example, settings: Settings) -> Dict[str, Any]:
    """The fields of a response that tell what the model has left out of its input."""
    extent: Dict[str, Any] = {"window": example.window}
    if len(example.background) > settings.max_bac_enc_steps:
        end = token_offsets(example.text, example.background[: settings.max_bac_enc_steps])[-1][1]
        extent["window"] = example.source_start, example.source_start + end
    if example.is_own and len(example.context) > settings.max_con_enc_steps:
        extent["question_unread"] = max(len(last_turn(example)) - settings.max_con_enc_steps, 0)
    return extent


def _cut_between_sentences(text: str, words: Sequence[str], first: Range, last: Range) -> Tuple[List[str], int, int]:
    """A quote's words and characters, without the half of a first or last token like "edge.It" that is not its own.

    Only a common word after the stop tells such a token from a name, like "os.Exit".
    """
    kept, start, end = list(words), first[0], last[1]
    opening, closing = (MISSING_SPACE.search(text, *token) for token in (first, last))
    if opening and not topic_words(text[opening.end() : first[1]]):
        start, kept[0] = opening.end(), fold(straighten(text[opening.end() : first[1]]))
    if closing and not topic_words(text[closing.end() : end]):
        end, kept[-1] = closing.start(), fold(straighten(text[last[0] : closing.start()]))
    return kept, start, end


def describe(
    hypothesis: Hypothesis,
    batch: Batch,
    row: int,
    p_answerable: Optional[float] = None,
    of_head: Optional[Verdict] = None,
) -> Response:
    """The response that a hypothesis for one row of the batch stands for."""
    example = batch.examples[row]
    background = example.background[: len(batch.backgrounds[row])]
    source = example.text
    offsets = token_offsets(source, background)
    attention = iter(_strongest(hypothesis.attention, len(background)))

    writer = _Writer()
    quotes: List[Quote] = []
    tokens: List[Token] = []
    for choice, switch, copied, _ in hypothesis.actions:
        if isinstance(choice, tuple):
            words, origin = background[choice[0] : choice[1] + 1], QUOTED
            first, last = offsets[choice[0]], offsets[choice[1]]
            start, end = first[0], last[1]
            if example.is_own and first != last:
                words, start, end = _cut_between_sentences(source, words, first, last)
            position = writer.add(source[start:end], words)
            quotes.append(Quote(source[start:end], example.source_start + start, example.source_start + end, position))
        elif choice == STOP:
            break
        else:
            word = batch.word(row, choice)
            place = _place_of(word, background, hypothesis.attention[len(tokens)]) if copied else None
            words, origin = [word], PREDICTED if place is None else COPIED
            writer.add_word(word if place is None else source[slice(*offsets[place])], word)
        # A span that ends the response by its length is never fed, so its later tokens have no attention.
        tokens += [Token(word, origin, tuple(switch.tolist()), next(attention, [])) for word in words]

    return Response(
        text=writer.text or ".",
        quotes=quotes,
        response=" ".join(token.word for token in tokens) or ".",
        spans=" ".join(token.word for token in tokens if token.origin == QUOTED),
        actions=[list(choice) if isinstance(choice, tuple) else choice for choice, *_ in hypothesis.actions],
        score=hypothesis.score,
        tokens=tokens,
        confidence=_confidence(_mean_certainty(hypothesis), p_answerable, of_head.credit if of_head else 1),
        head_confidence=of_head.confidence if of_head else None,
        **extent_read(example, batch.settings),
    )


def _confidence(certainty: float, p_answerable: Optional[float], credit: float) -> float:
    """For a model that may decline: the score that answering can expect, as a share of that and declining's."""
    if p_answerable is None:
        return certainty
    answering = p_answerable * certainty * credit
    return answering / (answering + 1 - p_answerable) if answering else 0.0


def _mean_certainty(hypothesis: Hypothesis) -> float:
    """Over the tokens, each with its action's; STOP counts only in an empty response."""
    actions = [action for action in hypothesis.actions if action.choice != STOP] or hypothesis.actions
    lengths = [a.choice[1] - a.choice[0] + 1 if isinstance(a.choice, tuple) else 1 for a in actions]
    return min(1.0, sum(action.certainty * length for action, length in zip(actions, lengths)) / sum(lengths))


def _place_of(word: str, background: Sequence[str], attention: np.ndarray) -> Optional[int]:
    """The occurrence of a word that was attended to most."""
    places = [place for place, token in enumerate(background) if token == word]
    return max(places, key=lambda place: attention[place]) if places else None
