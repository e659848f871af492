"""Which passages a turn is about: BM25 on its words, and a leaning to stay where the conversation was."""

import re
from typing import Any, Iterable, List, Optional, Sequence, Set

import numpy as np

from refnet.corpus.tokens import fold

_K1, _B = 1.2, 0.75
_PAIR_WEIGHT = 0.3  # of two neighbouring words, against one
_BRIDGE_SHARE, _BRIDGE_TOLL = 0.72, 0.1
_TURNS_FOLLOWED = 6
_WORDS_READ = 300  # of a turn
# The leaning to stay, where a word that only one passage has earns about 1: the least, for each word of the turn, the
# most, and what a word such as "it" adds.
_STAY_LEAST, _STAY_PER_WORD, _STAY_MOST, _STAY_IF_REFERRING = 0.2, 0.35, 1.0, 0.7
_WORD = re.compile(r"[^\W_]+")
_ENDING = re.compile(r"(?<=...)(?:(?<!s)s|ed|ing|es?|ie[sd]?|(?:y|(?<=gh)t)(?:s|ed|ing)?)$")
_REFERRING = frozenset("it its that this they them their those these he him his she her else".split())
_NO_TOPIC = _REFERRING | frozenset(
    """a an the of in on at to for from by with about as and or but if not no yes is are was were be been am do does did
    have has had can could will would should i me my we you your s t n m d ll re ve there any some more what which who
    whom when where why how much many so then too also tell please thanks thank ok okay""".split()
)


def _words(text: str) -> List[str]:
    """They are the same for a text and for its tokens, so a model's answer may come back as either."""
    return _WORD.findall(fold(text))


def _stems(words: Iterable[str]) -> List[str]:
    return [_ENDING.sub("", word[:10])[:6] for word in words if word not in _NO_TOPIC]


def topic_words(text: str) -> Set[str]:
    """The stems by which a text is matched."""
    return set(_stems(_words(text)))


def _terms(stems: Sequence[str]) -> List[int]:
    """Each word and each pair of neighbours as a number: even for a word, odd for a pair."""
    return [hash(stem) & ~1 for stem in stems] + [hash(pair) | 1 for pair in zip(stems, stems[1:])]


def rarity(having: Any, passages: int) -> Any:
    """Of words that so many of the passages have: 1 for a single one, and nearly 0 for all."""
    return np.log((passages + 1) / (np.maximum(having, 1) + 0.5)) / np.log((passages + 1) / 1.5)


def _of_neighbours(values: np.ndarray) -> Any:
    """For each bridge, the larger of its two neighbours' values."""
    return np.maximum(values[:-1:2], values[2::2])


class Index:
    """For each term, in order, the passages that have it and what it earns there.

    Every second passage is a bridge between its neighbours. It counts only where it matches better than both. BM25
    favours a short neighbour, so a bridge also earns by how much more of the turn it holds than they do.
    """

    def __init__(self, passages: Iterable[str]) -> None:
        counted = [np.unique(np.array(_terms(_stems(_words(text))), np.int64), return_counts=True) for text in passages]
        terms, counts = map(np.concatenate, zip(*counted))
        self._size = len(counted)
        numbers = np.repeat(np.arange(self._size, dtype=np.int32), [len(each) for each, _ in counted])
        lengths = np.bincount(numbers, counts, self._size) + 1
        _, which = np.unique(terms, return_inverse=True)
        worth = rarity(np.bincount(which, numbers % 2 == 0), len(lengths[::2]))[which]
        worth *= np.where(terms & 1, _PAIR_WEIGHT, 1)
        earned = worth * counts * (_K1 + 1) / (counts + _K1 * (1 - _B + _B * lengths / lengths[::2].mean())[numbers])
        order = np.argsort(terms)
        self._terms, self._numbers = terms[order], numbers[order]
        self._earned, self._worth = (values[order].astype(np.float32) for values in (earned, worth))

    def scores(self, turns: Sequence[str]) -> np.ndarray:
        """Each passage's score for the last turn. Each earlier turn only hands on the passage that it was about."""
        scores = np.zeros(self._size)
        place: Optional[int] = None
        for turn in turns[-_TURNS_FOLLOWED:]:
            words = _words(turn)
            stems = _stems(words)[:_WORDS_READ]
            scores = self._matches(stems)
            if place is not None:
                scores[place] += min(_STAY_LEAST + _STAY_PER_WORD * len(stems), _STAY_MOST)
                scores[place] += 0 if _REFERRING.isdisjoint(words) else _STAY_IF_REFERRING
            bridges = scores[1::2] - _BRIDGE_TOLL
            scores[1::2] = np.where(bridges > _of_neighbours(scores), bridges, -1)
            place = int(scores.argmax()) if scores.max() > 0 else None
        return scores

    def _matches(self, stems: Sequence[str]) -> np.ndarray:
        terms = np.array(list(dict.fromkeys(_terms(stems))), np.int64)
        scores, held = np.zeros((2, self._size))
        for first, end in zip(np.searchsorted(self._terms, terms), np.searchsorted(self._terms, terms, "right")):
            scores[self._numbers[first:end]] += self._earned[first:end]
            held[self._numbers[first:end]] += self._worth[first:end]
        gain = held[1::2] / np.maximum(_of_neighbours(held), 1e-6)
        scores[1::2] = np.maximum(scores[1::2], _BRIDGE_SHARE * gain * _of_neighbours(scores))
        return scores


def best_first(scores: np.ndarray, most: int) -> List[int]:
    """The places of the highest scores that are not negative. Of equal ones the first wins."""
    least = np.partition(scores, -most)[-most] if most < len(scores) else 0
    places = np.flatnonzero(scores >= max(least, 0))
    return list(places[np.argsort(-scores[places], kind="stable")[:most]].tolist())
