"""A baseline that learns nothing: the background's sentence that shares most words with the last turn."""

from typing import Sequence

from refnet.corpus.examples import last_turn
from refnet.corpus.spans import is_word, sentences
from refnet.data import Example


def best_sentence(example: Example) -> Sequence[str]:
    """The first, if several share as many."""
    asked = set(filter(is_word, last_turn(example)))
    return max(sentences(example.background), key=lambda sentence: len(asked.intersection(sentence)))
