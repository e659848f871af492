"""Examples to padded arrays, bucketed by background length and made ahead by a thread."""

import sys
import threading
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Sequence

import numpy as np
import six
from six.moves import queue

from refnet.corpus.paraphrase import used_words, widened
from refnet.corpus.vocabulary import PAD, START, STOP, UNK, Vocab
from refnet.data import Dataset, Example, Examples
from refnet.settings import Settings

POOL_BATCHES = 100  # batches' worth of examples that are sorted by length together
_ORDERED_POOL_BATCHES = 20  # without shuffling, where a pool and its answers are held until they are back in order
_QUEUE_BATCHES = 8


class Text(NamedTuple):
    """Padded extended ids. This and `Labels` hold a batch's arrays, or the tensors that they are fed to."""

    ids: Any  # [B, positions]
    lengths: Any  # [B]


class Labels(NamedTuple):
    targets: Any  # [B, K] at each decoder step
    real_steps: Any  # [B, K]: those with a target
    word_steps: Any  # [B, K]: those outside the span
    span_steps: Any  # [B, K]: the span's first
    labelled: Any  # [B]: whether the span starts inside the cut background
    span_ends: Any  # [B, 2, T]: how far each token there counts as its first, and as its last
    answerable: Any  # [B]
    judged: Any  # [B]: whether `answerable` is known
    used: Any  # [B, T]: the words that the response takes, if the model learns that


class Read(NamedTuple):
    """What a pretrained encoder makes of an example, or with a leading B of a batch."""

    words: Any  # [T, D]
    question: Any  # [D]
    marks: Any  # [T, marks and scores]


ReadFunction = Callable[[Sequence[Example]], Sequence[Read]]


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

    targets = [*extended(example.response), STOP][: settings.max_dec_steps] if example.response else []
    if not settings.parts.copies:
        targets = [UNK if target >= len(vocab) else target for target in targets]
    context = extended(example.context[-settings.max_con_enc_steps :])
    return _Row(background_ids or [UNK], context, targets, list(unknown))


def _padded(rows: Sequence[Sequence[int]]) -> Text:
    """The rows as one array, at least one column wide."""
    lengths = np.array([len(row) for row in rows], np.int32)
    ids = np.full((len(rows), max(1, int(lengths.max()))), PAD, np.int32)
    for target, row in zip(ids, rows):
        target[: len(row)] = row
    return Text(ids, lengths)


def _span_ends(examples: Sequence[Example], lengths: np.ndarray, settings: Settings) -> np.ndarray:
    """With `widen_spans` the other references share the weight, and the response's own span counts twice."""
    weights = np.zeros((len(examples), 2, lengths.max()), np.float32)
    for row, example, length in zip(weights, examples, lengths):
        others = [span for span in example.other_spans if settings.widen_spans and span[0] < length]
        spans = [(example.b_start, example.b_end)] * 2 + others
        for ends in np.clip(spans, 0, length - 1):
            row[[0, 1], ends] += 1 / len(spans)
    return weights


def _stacked(reads: Sequence[Read]) -> Read:
    def padded(rows: Sequence[np.ndarray]) -> np.ndarray:
        array = np.zeros((len(rows), max(map(len, rows)), *rows[0].shape[1:]), rows[0].dtype)
        for target, row in zip(array, rows):
            target[: len(row)] = row
        return array

    return Read(*map(padded, zip(*reads)))


class Batch:
    """Padded arrays for some examples. Every id is an extended id.

    Rows are ordered by response length, longest first, so that the rows which the decoder still
    needs at any step are a prefix. `positions` tells where each row's example came from.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        vocab: Vocab,
        settings: Settings,
        positions: Optional[Sequence[int]] = None,
        reader: Optional[ReadFunction] = None,
    ) -> None:
        encoded = [_encode(example, vocab, settings) for example in examples]
        order = sorted(range(len(examples)), key=lambda row: -len(encoded[row].targets))
        rows = [encoded[row] for row in order]
        self.vocab, self.settings = vocab, settings
        self.examples = [examples[row] for row in order]
        self.positions = order if positions is None else [positions[row] for row in order]
        self.unknown_words = [row.unknown_words for row in rows]

        background, context = _padded([row.background for row in rows]), _padded([row.context for row in rows])
        targets, lengths = _padded([row.targets for row in rows])
        inputs = Text(np.insert(targets[:, :-1], 0, START, axis=1), lengths)

        cut, taught = settings.max_bac_enc_steps, self.examples
        if settings.widen_spans:
            taught = [widened(example, settings.max_span_len, cut) for example in taught]
        b_start, r_start, r_end = np.array([(e.b_start, e.r_start, e.r_end) for e in taught]).T
        step = np.arange(targets.shape[1])
        real = step < lengths[:, None]
        labels = Labels(
            targets,
            real,
            word_steps=real & ((step < r_start[:, None]) | (r_end[:, None] < step)),
            span_steps=real & (step == r_start[:, None]),
            labelled=(b_start >= 0) & (b_start < background.lengths),
            span_ends=_span_ends(taught, background.lengths, settings),
            answerable=np.array([example.answerable is not False for example in self.examples]),
            judged=np.array([bool(example.response) or example.answerable is False for example in self.examples]),
            used=_padded(
                [used_words(e, cut, settings.max_dec_steps) if settings.learns_usage else [] for e in taught]
            ).ids,
        )
        self.backgrounds = [row.background for row in rows]
        self.read: Any = _stacked(reader(self.examples)) if reader else ()
        self.arrays = (background, context, inputs, labels, self.read)
        self.is_judged = bool(labels.judged.any())  # whether there is a loss to compute

    def word(self, row: int, word_id: int) -> str:
        """The word that an extended id stands for in one row."""
        size = len(self.vocab)
        return self.vocab.words[word_id] if word_id < size else self.unknown_words[row][word_id - size]


def _bucketed(examples: Sequence[Example], settings: Settings) -> List[List[int]]:
    """Groups the examples' indices into batches of about equal background length."""
    order = sorted(range(len(examples)), key=lambda i: min(len(examples[i].background), settings.max_bac_enc_steps))
    return [order[start : start + settings.batch_size] for start in range(0, len(order), settings.batch_size)]


class Batcher:
    """One pass over a data set, every example exactly once.

    With `epoch`, the order is shuffled, and depends only on the seed and the epoch, so training can
    `skip` to where it stopped. Without, examples move only within their pool.
    """

    def __init__(
        self,
        dataset: Examples,
        vocab: Vocab,
        settings: Settings,
        epoch: Optional[int] = None,
        skip: int = 0,
        reader: Optional[ReadFunction] = None,
    ) -> None:
        self._dataset, self._vocab, self._settings = dataset, vocab, settings
        self._epoch, self._skip, self._reader = epoch, skip, reader

    def __iter__(self) -> Iterator[Batch]:
        """Yields what its thread queues, and raises what it raised."""
        ready: queue.Queue[Any] = queue.Queue(_QUEUE_BATCHES)
        abandoned = threading.Event()
        threading.Thread(target=self._fill, args=(ready, abandoned), name="batcher", daemon=True).start()
        try:
            item: Any
            for item in iter(ready.get, None):
                if not isinstance(item, Batch):
                    six.reraise(*item)
                yield item
        finally:
            abandoned.set()
            while not ready.empty():  # makes room for the thread's last put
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
        batches = _ORDERED_POOL_BATCHES if self._epoch is None else POOL_BATCHES
        pool_size = batches * self._settings.batch_size
        first_pool, skip = divmod(self._skip, batches)
        for start in range(first_pool * pool_size, len(order), pool_size):
            positions = order[start : start + pool_size].tolist()
            data = self._dataset
            pool = list(data.read(positions)) if isinstance(data, Dataset) else [data[i] for i in positions]
            buckets = _bucketed(pool, self._settings)
            for number in self._order(len(buckets), 1 + start)[skip:]:
                bucket = buckets[number]
                examples, places = [pool[i] for i in bucket], [positions[i] for i in bucket]
                yield Batch(examples, self._vocab, self._settings, places, self._reader)
            skip = 0
