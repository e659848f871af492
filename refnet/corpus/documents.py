"""A long document, cut and indexed once. After that, a question costs about the same however long the document is."""

import threading
from bisect import bisect_left, bisect_right
from collections import OrderedDict
from functools import lru_cache
from typing import Callable, List, Optional, Sequence, Tuple

import numpy as np

from refnet.corpus.cutting import Range, bridge, cut
from refnet.corpus.ranking import Index, best_first
from refnet.corpus.spans import RESPONSE_TOKENS_SEARCHED, Run, locate_span, worth_quoting
from refnet.corpus.tokens import own_tokens, straighten

REMEMBERED_DOCUMENTS, REMEMBERED_CHARACTERS = 1000, 12_000_000  # they take about ten bytes a character
_PASSAGES_SEARCHED = 50  # for the occurrence of a span that a turn is about


class _Concordance:
    """Where each token of a text stands."""

    def __init__(self, text: str, pieces: Sequence[Range]) -> None:
        tokens = (token for start, end in pieces for token in own_tokens(text[start:end]))
        self._tokens = np.fromiter(map(hash, tokens), np.int64)
        self._order = np.argsort(self._tokens, kind="stable")

    def places(self, run: Sequence[str]) -> np.ndarray:
        """Where a run of tokens starts, in order. Only the places of its rarest token are looked at."""
        wanted = np.array([hash(token) for token in run], np.int64)
        firsts, ends = (np.searchsorted(self._tokens, wanted, side, self._order) for side in ("left", "right"))
        rarest = int(np.argmin(ends - firsts))
        starts = self._order[firsts[rarest] : ends[rarest]] - rarest
        starts = starts[(starts >= 0) & (starts + len(run) <= len(self._tokens))]
        for place, token in enumerate(wanted):
            starts = starts[self._tokens[starts + place] == token]
        return starts


class Document:
    """A text in pieces, which are about sentences. A passage is a range of pieces, and a span a range of tokens."""

    def __init__(self, text: str, limit: int) -> None:
        self.text, self._limit = text, limit
        self._pieces, self._before, self._passages, headings = cut(text, limit)
        self._indexed = self._passages[:1]  # with a bridge between each two
        for pair in zip(self._passages, self._passages[1:]):
            self._indexed += [bridge(self._before, *pair, limit), pair[1]]
        self._index = Index(f"{text[slice(*headings[n // 2])]} {self.text_of(p)}" for n, p in enumerate(self._indexed))
        self._concordance: Optional[_Concordance] = None

    def characters(self, passage: Range) -> Range:
        return self._pieces[passage[0]][0], self._pieces[passage[1] - 1][1]

    def tokens(self, passage: Range) -> Range:
        return self._before[passage[0]], self._before[passage[1]]

    def text_of(self, passage: Range) -> str:
        return self.text[slice(*self.characters(passage))]

    def ranked(self, turns: Sequence[str], most: int, holding: Optional[Range] = None) -> List[Tuple[Range, float]]:
        """The best passages for the last turn, with their scores. One more follows if none is `holding` that span."""
        scores = self._index.scores(turns)
        found = [(self._indexed[number], float(scores[number])) for number in best_first(scores, most)]
        if holding:
            first, end = bisect_right(self._before, holding[0]) - 1, bisect_left(self._before, holding[1])
            if not any(start <= first and end <= stop for (start, stop), _ in found):
                number = bisect_left(self._passages, (first + 1, 0)) - 1  # the last that starts in time
                found.append((self._holding(self._passages[number], first, end), float(scores[2 * number])))
        return found

    def _fits(self, first: int, end: int) -> bool:
        return self._before[end] - self._before[first] <= self._limit

    def _holding(self, passage: Range, first: int, end: int) -> Range:
        """The passage, moved on as far as it takes to hold these pieces, or as many of them as fit."""
        start, stop = passage[0], max(passage[1], end)
        while start < first and not self._fits(start, stop):
            start += 1
        while stop > start + 1 and not self._fits(start, stop):
            stop -= 1
        return start, stop

    def _places(self, run: Sequence[str]) -> np.ndarray:
        self._concordance = self._concordance or _Concordance(self.text, self._pieces)
        return self._concordance.places(run)

    def _piece_at(self, character: int) -> int:
        return max(bisect_left(self._pieces, (character + 1, 0)) - 1, 0)

    def _locate_in(self, passage: Range, span: str, offset: Optional[int]) -> Optional[Tuple[int, int]]:
        text, before = straighten(self.text_of(passage)), self._before[passage[0]]
        near = max((offset or 0) - self.characters(passage)[0], 0)
        found = locate_span(span, text, own_tokens(text), near, whole_tokens=offset is None)
        return found and (before + found[0], before + found[1])

    def locate(self, span: str, offset: Optional[int]) -> Optional[Tuple[int, int]]:
        """As `locate_span`. All the text is searched only if the span is neither at its offset nor whole tokens."""
        tokens, piece = own_tokens(span), self._piece_at(offset or 0)
        if offset is not None:
            found = self._locate_in((piece, self._piece_at(offset + len(span)) + 1), span, offset)
            if found:
                return found
        places = self._places(tokens)
        if len(places):
            first = int(places[np.argmin(abs(places - self._before[piece]))])
            return first, first + len(tokens) - 1
        return self._locate_in((0, len(self._pieces)), span, offset)

    def place_asked_about(self, run: Sequence[str], turns: Sequence[str]) -> Optional[int]:
        """Where a run of tokens that occurs several times starts, in the best passage that has it."""
        places = self._places(run)
        for number in best_first(self._index.scores(turns), _PASSAGES_SEARCHED) if len(places) > 1 else ():
            first, end = self.tokens(self._indexed[number])
            inside = places[(first <= places) & (places + len(run) <= end)]
            if len(inside):
                return int(inside[0])
        return None

    def shared_run(self, response: Sequence[str]) -> Optional[Run]:
        """As `spans.shared_run`."""
        best, searched = Run(0, 0, 0), response[:RESPONSE_TOKENS_SEARCHED]
        for start in range(len(searched)):
            for length in range(best.length + 1, len(searched) - start + 1):
                places = self._places(searched[start : start + length])
                if not len(places):
                    break
                best = Run(int(places[0]), start, length)
        return best if worth_quoting(best, response) else None


_remembered: "OrderedDict[Tuple[str, int], Tuple[threading.Lock, Callable[[], Document]]]" = OrderedDict()
_REMEMBERING = threading.Lock()


def document_of(text: str, limit: int) -> Document:
    """The text in passages of at most `limit` tokens. Threads that ask for one text wait for the first of them."""
    with _REMEMBERING:
        if (text, limit) not in _remembered:
            room = REMEMBERED_CHARACTERS - sum(len(other) for other, _ in _remembered)
            while _remembered and (room < len(text) or len(_remembered) == REMEMBERED_DOCUMENTS):
                (oldest, _), _ = _remembered.popitem(last=False)
                room += len(oldest)
            _remembered[text, limit] = threading.Lock(), lru_cache(1)(lambda: Document(text, limit))
        _remembered.move_to_end((text, limit))
        making, made = _remembered[text, limit]
    with making:
        return made()


def is_long(text: str, limit: int) -> bool:
    """Whether it has more than `limit` tokens. Its first words usually tell."""
    return len(text.split(None, limit)) > limit or len(own_tokens(text)) > limit
