"""What runs of tokens have in common: n-grams, and the longest common subsequence."""

from typing import Dict, Iterator, Sequence, Tuple, TypeVar

T = TypeVar("T")


def ngrams(tokens: Sequence[T], n: int) -> Iterator[Tuple[T, ...]]:
    """Each run of n tokens, in order."""
    return zip(*(tokens[start:] for start in range(n)))


def common_subsequences(first: Sequence[str], second: Sequence[str]) -> Iterator[int]:
    """For 0, 1, 2 ... tokens of `second`, a row of the usual table, held as the bits of an integer.

    Bit i is set if token i of `first` makes the longest common subsequence longer, so the set bits count its length.
    """
    places: Dict[str, int] = {}
    for place, token in enumerate(first):
        places[token] = places.get(token, 0) | 1 << place
    row = ones = (1 << len(first)) - 1
    yield 0
    for token in second:
        matches = row & places.get(token, 0)
        row = ((row + matches) | (row - matches)) & ones
        yield row ^ ones
