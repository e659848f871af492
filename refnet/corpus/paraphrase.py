"""What a response takes from the background beyond its span.

A response often follows a sentence of the background with a word changed here and there. Its span is then only the
longest unchanged piece, and a model that learns to quote that stops in the middle of the sentence.
"""

from difflib import SequenceMatcher
from typing import List, Sequence, Tuple

import numpy as np

from refnet.corpus.subsequences import common_subsequences
from refnet.data import Example


def _growth(background: Sequence[str], response: Sequence[str]) -> Tuple[np.ndarray, Sequence[int]]:
    """For 0, 1, 2 ... more tokens of background: how many the response shares, and how many of its own that takes."""
    found = list(common_subsequences(response, background))
    return np.array([bin(bits).count("1") for bits in found]), [bits.bit_length() for bits in found]


def widened(example: Example, max_span_len: int, background_limit: int) -> Example:
    """The example with the span, around its own, whose common subsequence with the response has the best F1."""
    background, response = example.background[:background_limit], example.response or []
    length = example.b_end - example.b_start + 1
    room = max_span_len + 1 - length
    if min(example.b_start, example.r_start) < 0 or example.b_end >= len(background) or room <= 0:
        return example
    before, taken_before = _growth(background[: example.b_start][::-1][:room], response[: example.r_start][::-1])
    after, taken_after = _growth(background[example.b_end + 1 :][:room], response[example.r_end + 1 :])
    added = np.add.outer(np.arange(len(before)), np.arange(len(after)))
    f1 = (length + np.add.outer(before, after)) / (length + added + len(response)) * (added <= room)
    left, right = divmod(int(f1.argmax()), len(after))
    return example._replace(
        b_start=example.b_start - left,
        b_end=example.b_end + right,
        r_start=example.r_start - taken_before[left],
        r_end=example.r_end + taken_after[right],
    )


def used_words(example: Example, background_limit: int, response_limit: int) -> List[int]:
    """For each word of the background, whether the response has it in order, with a neighbour or inside the span."""
    background, response = example.background[:background_limit], (example.response or [])[:response_limit]
    used = [0] * len(background)
    for first, _, length in SequenceMatcher(None, background, response, autojunk=False).get_matching_blocks():
        if length > 1 or example.b_start <= first <= example.b_end:
            used[first : first + length] = [1] * length
    return used
