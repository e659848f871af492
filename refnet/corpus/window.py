"""The part of a long document that a conversation is most likely about."""

import math
from collections import defaultdict
from typing import Dict, List, Optional, Sequence, Tuple

import numpy as np

from refnet.corpus.spans import is_word

_HALF_LIFE = 8  # context tokens after which a word counts half
_CONTEXT_TOKENS = 200


def best_window(
    background: Sequence[str], context: Sequence[str], size: int, containing: Optional[Tuple[int, int]] = None
) -> int:
    """The first token of the `size` tokens that best match the context, and hold `containing` if given.

    A window earns each context word, and each pair of neighbours, once: more for one that is rare in
    the document or late in the context, and most where it lies away from the window's edges.
    """
    count = len(background) - size + 1
    if count <= 1:
        return 0
    scores = np.zeros(count)
    recency = _terms(context[-_CONTEXT_TOKENS:])
    places: Dict[Tuple[str, ...], List[int]] = defaultdict(list)
    for place, word in enumerate(background):
        for term in ((word,), tuple(background[place : place + 2])):
            if term in recency:
                places[term].append(place)

    # What a term earns at each place of a window, from its last place to its first: half at the edges.
    from_edge = np.minimum(np.arange(size), np.arange(size)[::-1]) / size
    taper = np.minimum(1, 0.5 + 2 * from_edge)
    for term, found in places.items():
        earned = np.zeros(len(background) + size)
        for place in found:
            np.maximum(earned[place : place + size], taper, out=earned[place : place + size])
        rarity = math.log(1 + len(background) / size / len(found))
        scores += recency[term] * rarity * earned[size - 1 : size - 1 + count]

    first, last = 0, count - 1
    if containing:
        last = min(last, containing[0])
        first = min(max(0, containing[1] - size + 1), last)
    return first + int(np.argmax(scores[first : last + 1]))


def _terms(context: Sequence[str]) -> Dict[Tuple[str, ...], float]:
    """The context's words and pairs, each with the weight of its latest occurrence."""
    weights: Dict[Tuple[str, ...], float] = {}
    for place, word in enumerate(context):
        if is_word(word):
            weight = 0.5 ** ((len(context) - 1 - place) / _HALF_LIFE)
            weights[(word,)] = weights[tuple(context[place : place + 2])] = weight
    return weights
