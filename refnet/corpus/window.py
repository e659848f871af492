"""The part of a long document that a conversation is most likely about."""

import math
import zlib
from collections import defaultdict
from typing import Dict, List, Sequence, Tuple

import numpy as np

from refnet.corpus.spans import is_word
from refnet.corpus.tokens import token_offsets
from refnet.data import Example

_HALF_LIFE = 8  # context tokens after which a word counts half
_CONTEXT_TOKENS = 200


def windowed(example: Example, size: int, training: bool) -> Example:
    """The example with at most `size` tokens of background: those that best match the context.

    Only in `training` may the span choose the window: elsewhere that would give the answer away.
    """
    if len(example.background) <= size:
        return example
    first = best_window(example.background, example.context, size)
    if training and example.b_start >= 0:
        highest = min(example.b_start, len(example.background) - size)
        lowest = min(max(example.b_end - size + 1, 0), highest)
        if not lowest <= first <= highest:
            # The nearest window that holds the span has it at an edge, which a model would learn. Any other will do.
            first = lowest + zlib.crc32(" ".join([*example.context, *example.span]).encode()) % (highest - lowest + 1)
    offsets = token_offsets(example.source, example.background[: first + size])
    start, end = offsets[first][0], offsets[-1][1]
    inside = first <= example.b_start < first + size
    return example._replace(
        background=example.background[first : first + size],
        b_start=example.b_start - first if inside else -1,
        b_end=min(example.b_end - first, size - 1) if inside else -1,
        source=example.source[start:end],
        source_start=example.source_start + start,
        shortened=True,
    )


def best_window(background: Sequence[str], context: Sequence[str], size: int) -> int:
    """The first token of the `size` tokens that best match the context.

    A window earns each context word, and each pair of neighbours, once: more for one that is rare in
    the document or late in the context, and most where it lies away from the window's edges.
    """
    count = len(background) - size + 1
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
    return int(np.argmax(scores))


def _terms(context: Sequence[str]) -> Dict[Tuple[str, ...], float]:
    """The context's words and pairs, each with the weight of its latest occurrence."""
    weights: Dict[Tuple[str, ...], float] = {}
    for place, word in enumerate(context):
        if is_word(word):
            weight = 0.5 ** ((len(context) - 1 - place) / _HALF_LIFE)
            weights[(word,)] = weights[tuple(context[place : place + 2])] = weight
    return weights
