"""The longest common subsequence of two runs of tokens."""

from typing import Dict, Iterator, Sequence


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
