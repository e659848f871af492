"""Which documents are near-copies or overlapping excerpts of each other, so that a split can keep them together.

A document is the set of its runs of six words. Each run points to the longest document that has it, and only the
documents that are pointed to are compared, so the time is about linear in the text.
"""

import re
import zlib
from typing import Dict, List, Sequence

import numpy as np

from refnet.corpus.tokens import fold

_RUN_WORDS = 6
# Two documents belong together if they share 15 runs, which is 20 words in a row. That is bounded by these shares of
# the shorter one: a short document has fewer, and two long ones may share as many by chance.
_SHARED_RUNS, _LEAST_SHARE, _MOST_SHARE = 15, 0.05, 0.6
_COMMON_SHARE, _COMMON_DOCUMENTS, _UNIVERSAL_SHARE = 0.1, 4, 0.9
_OWN_RUNS = 20
_COMPARED = 3
_WORD = re.compile(r"\w+")


def runs_of(text: str) -> np.ndarray:
    """A hash of each different run of words in a text. A text of fewer words is one run."""
    words = np.array([zlib.crc32(word.encode()) for word in _WORD.findall(fold(text))], np.uint64)
    hashes = np.zeros(max(len(words) - _RUN_WORDS + 1, 1), np.uint64)
    for place in range(min(_RUN_WORDS, len(words))):
        hashes = hashes * np.uint64(1_099_511_628_211) + words[place : place + len(hashes)]
    return np.unique(hashes)


def _without_boilerplate(documents: Sequence[np.ndarray]) -> List[np.ndarray]:
    """Drops the runs that many documents have, such as a chat's instructions, from those with enough of their own.

    A document with little else is a copy of that common text, and keeps it.
    """
    runs, counts = np.unique(np.concatenate(documents), return_counts=True)
    kept = []
    for document in documents:
        having = counts[np.searchsorted(runs, document)]
        is_own = having < max(_COMMON_SHARE * len(documents), _COMMON_DOCUMENTS)
        of_some = np.sum(~is_own & (having < _UNIVERSAL_SHARE * len(documents)))
        kept.append(document[is_own] if is_own.sum() >= max(_OWN_RUNS, of_some / 2) else document)
    return kept


def _count_shared(shorter: np.ndarray, longer: np.ndarray) -> int:
    return int(np.sum(longer[np.searchsorted(longer, shorter).clip(max=len(longer) - 1)] == shorter))


def groups(documents: Sequence[np.ndarray]) -> List[List[int]]:
    """The documents' numbers, group by group, in the order of each group's first. A document is its `runs_of`."""
    documents = _without_boilerplate(documents)
    order = sorted(range(len(documents)), key=lambda number: -len(documents[number]))
    runs, firsts, counts = np.unique(np.concatenate([documents[n] for n in order]), True, return_counts=True)
    owners = np.repeat(order, [len(documents[number]) for number in order])[firsts]
    leaders = list(range(len(documents)))

    def leader(number: int) -> int:
        while leaders[number] != number:
            leaders[number] = leaders[leaders[number]]
            number = leaders[number]
        return number

    for number, document in enumerate(documents):
        places = np.searchsorted(runs, document)
        places = places[owners[places] != number]
        others, which, seen = np.unique(owners[places], return_inverse=True, return_counts=True)
        needed = np.clip(_SHARED_RUNS, _LEAST_SHARE * len(document), _MOST_SHARE * len(document))
        # A run that several documents have points to only one, so those with the rarest runs are counted in full.
        for other in np.argsort(-np.bincount(which, 1 / counts[places], 1), kind="stable")[
            : min(_COMPARED, len(others))
        ]:
            seen[other] = _count_shared(document, documents[others[other]])
        for other in others[seen >= needed].tolist():
            leaders[leader(other)] = leader(number)

    found: Dict[int, List[int]] = {}
    for number in range(len(documents)):
        found.setdefault(leader(number), []).append(number)
    return list(found.values())
