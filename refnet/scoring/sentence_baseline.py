"""A baseline that learns nothing: the background's sentence that shares most words with the last turn."""

from typing import Tuple

from refnet.corpus.examples import last_turn
from refnet.corpus.spans import is_word, sentences
from refnet.corpus.tokens import token_offsets
from refnet.data import Example


def best_sentence(example: Example) -> Tuple[str, str]:
    """The first that shares most: its tokens joined by spaces, and its text as it was written."""
    asked, each = set(filter(is_word, last_turn(example))), sentences(example.background)
    best = max(range(len(each)), key=lambda number: len(asked.intersection(each[number])))
    source, before = example.text, sum(map(len, each[:best]))
    offsets = token_offsets(source, example.background)[before : before + len(each[best])]
    return " ".join(each[best]), source[offsets[0][0] : offsets[-1][1]] if offsets else ""
