"""Examples to padded arrays, bucketed by background length and made ahead by a thread."""

import sys
import threading
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np
import six
from six.moves import queue

from refnet.corpus.vocabulary import PAD, START, STOP, UNK, Vocab
from refnet.data import Dataset, Example
from refnet.settings import Settings

POOL_BATCHES = 100  # batches' worth of examples that are sorted by length together
_QUEUE_BATCHES = 8


class Counts(NamedTuple):
    """What each term of the loss is divided by."""

    switch: float
    generation: float
    reference: float


class _Row(NamedTuple):
    background: List[int]  # extended ids, as in `context` and `targets`
    context: List[int]
    targets: List[int]
    unknown_words: List[str]  # the words that the extended ids stand for


def _encode(example: Example, vocab: Vocab, settings: Settings) -> _Row:
    background = example.background[: settings.max_bac_enc_steps]
    unknown: Dict[str, int] = {}
    background_ids = [
        unknown.setdefault(word, len(vocab) + len(unknown)) if index == UNK else index
        for word, index in zip(background, vocab.ids(background))
    ]

    def extended(tokens: Sequence[str]) -> List[int]:
        return [unknown.get(word, index) for word, index in zip(tokens, vocab.ids(tokens))]

    targets = [] if example.response is None else [*extended(example.response), STOP][: settings.max_dec_steps]
    context = extended(example.context[-settings.max_con_enc_steps :])
    return _Row(background_ids or [UNK], context, targets, list(unknown))


def _padded(rows: Sequence[Sequence[int]]) -> Tuple[np.ndarray, np.ndarray]:
    """The rows as one array, at least one column wide, and their lengths."""
    lengths = np.array([len(row) for row in rows], np.int32)
    ids = np.full((len(rows), max(1, lengths.max())), PAD, np.int32)
    for target, row in zip(ids, rows):
        target[: len(row)] = row
    return ids, lengths


class Batch:
    """Padded arrays for some examples. Every id is an extended id.

    Rows are ordered by response length, longest first, so that the rows which the decoder still
    needs at any step are a prefix. `positions` tells where each row's example came from.
    """

    def __init__(
        self, examples: Sequence[Example], vocab: Vocab, settings: Settings, positions: Optional[Sequence[int]] = None
    ) -> None:
        encoded = [_encode(example, vocab, settings) for example in examples]
        order = sorted(range(len(examples)), key=lambda row: -len(encoded[row].targets))
        rows = [encoded[row] for row in order]
        self.vocab = vocab
        self.examples = [examples[row] for row in order]
        self.positions = order if positions is None else [positions[row] for row in order]
        self.unknown_words = [row.unknown_words for row in rows]

        self.background, self.background_lengths = _padded([row.background for row in rows])
        self.context, self.context_lengths = _padded([row.context for row in rows])
        self.targets, self.target_lengths = _padded([row.targets for row in rows])
        self.inputs = np.insert(self.targets[:, :-1], 0, START, axis=1)

        b_start, b_end, r_start, r_end = np.array([(e.b_start, e.b_end, e.r_start, e.r_end) for e in self.examples]).T
        step = np.arange(self.targets.shape[1])
        real = step < self.target_lengths[:, None]
        self.span_steps = real & (step == r_start[:, None])
        self.switch_steps = real & ~((r_start[:, None] < step) & (step <= r_end[:, None]))
        self.labelled = (b_start >= 0) & (b_start < self.background_lengths)
        self.span_ends = np.clip(np.stack([b_start, b_end], 1), 0, self.background_lengths[:, None] - 1)
        self.counts = Counts(self.switch_steps.sum(), real.sum(), 2 * self.labelled.sum())

    def word(self, row: int, word_id: int) -> str:
        """The word that an extended id stands for in one row."""
        size = len(self.vocab)
        return self.vocab.words[word_id] if word_id < size else self.unknown_words[row][word_id - size]


def bucketed(examples: Sequence[Example], settings: Settings) -> List[List[int]]:
    """Groups the examples' indices into batches of about equal background length."""
    order = sorted(range(len(examples)), key=lambda i: min(len(examples[i].background), settings.max_bac_enc_steps))
    return [order[start : start + settings.batch_size] for start in range(0, len(order), settings.batch_size)]


class Batcher:
    """One pass over a data set, every example exactly once.

    With `epoch`, the order is shuffled, and depends only on the seed and the epoch, so training can
    `skip` to where it stopped. Without, examples move only within their pool.
    """

    def __init__(
        self, dataset: Dataset, vocab: Vocab, settings: Settings, epoch: Optional[int] = None, skip: int = 0
    ) -> None:
        self._dataset, self._vocab, self._settings = dataset, vocab, settings
        self._epoch, self._skip = epoch, skip

    def __iter__(self) -> Iterator[Batch]:
        """Yields what the reader thread queues, and raises what it raised."""
        ready: queue.Queue[Any] = queue.Queue(_QUEUE_BATCHES)
        abandoned = threading.Event()
        reader = threading.Thread(target=self._fill, args=(ready, abandoned), name="batcher", daemon=True)
        reader.start()
        try:
            item: Any
            for item in iter(ready.get, None):
                if not isinstance(item, Batch):
                    six.reraise(*item)
                yield item
        finally:
            abandoned.set()
            while not ready.empty():  # makes room for the reader's last put
                ready.get()

    def _fill(self, ready: "queue.Queue[Any]", abandoned: threading.Event) -> None:
        try:
            for batch in self._batches():
                if abandoned.is_set():
                    return
                ready.put(batch)
            ready.put(None)
        except Exception:
            ready.put(sys.exc_info())

    def _order(self, count: int, stream: int) -> np.ndarray:
        if self._epoch is None:
            return np.arange(count)
        return np.random.RandomState([self._settings.seed, self._epoch, stream]).permutation(count)

    def _batches(self) -> Iterator[Batch]:
        order = self._order(len(self._dataset), 0)
        pool_size = POOL_BATCHES * self._settings.batch_size
        first_pool, skip = divmod(self._skip, POOL_BATCHES)
        for start in range(first_pool * pool_size, len(order), pool_size):
            positions = order[start : start + pool_size].tolist()
            pool = list(self._dataset.read(positions))
            buckets = bucketed(pool, self._settings)
            for number in self._order(len(buckets), 1 + start)[skip:]:
                bucket = buckets[number]
                yield Batch([pool[i] for i in bucket], self._vocab, self._settings, [positions[i] for i in bucket])
            skip = 0
