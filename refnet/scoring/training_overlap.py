"""Which of the scored turns the model was also trained on, judged by their content."""

import heapq
import zlib
from array import array
from typing import Set

from refnet.corpus.subsequences import ngrams
from refnet.data import Dataset, Example

_CONTEXT_TOKENS = 40  # from its end, since stored contexts differ in how far back they go
_RUN_TOKENS, _SAMPLED_RUNS = 8, 16


def _exchange(example: Example) -> int:
    return hash((tuple(example.context[-_CONTEXT_TOKENS:]), tuple(example.response or ())))


def _runs(example: Example) -> Set[int]:
    """A number for each run of tokens in the background, the same in every process."""
    runs = ngrams(example.background, min(_RUN_TOKENS, len(example.background)))
    return {zlib.crc32(" ".join(run).encode()) for run in runs}


def _samples(example: Example) -> Set[int]:
    exchange = _exchange(example)
    return {hash((exchange, run)) for run in heapq.nsmallest(_SAMPLED_RUNS, _runs(example))}


def also_in_training(scored: Dataset, training: Dataset) -> Set[int]:
    """The positions of the turns whose context and response training has too, with much the same background.

    Two windows of one document need not overlap, so beside a window the context and response are enough.
    The training set is streamed, and memory holds a few numbers for each scored turn.
    """
    exchanges = {_exchange(example) for example in scored if example.response or example.answerable is False}
    if not exchanges:
        return set()
    twins, repeated, in_windows = array("q"), set(), set()
    for position, example in enumerate(training):
        exchange = _exchange(example)
        if exchange in exchanges:
            twins.append(position)
            repeated.add(exchange)
            in_windows.update([exchange] * example.shortened)
    if not twins:
        return set()

    unseen = {sample for example in scored if _exchange(example) in repeated for sample in _samples(example)}
    for example in training.read(twins):
        exchange = _exchange(example)
        unseen.difference_update(hash((exchange, run)) for run in _runs(example))

    def is_repeated(example: Example) -> bool:
        if not example.response and example.answerable is not False:
            return False
        if example.response and (example.shortened or _exchange(example) in in_windows):
            return True
        samples = _samples(example)
        return 2 * len(samples & unseen) <= len(samples)

    return {n for n, example in enumerate(scored) if _exchange(example) in repeated and is_repeated(example)}
