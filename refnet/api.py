"""A loaded model that answers."""

import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from queue import LifoQueue
from typing import Any, Deque, Dict, Iterable, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Union

import numpy as np

from refnet.batcher import Batch, bucketed
from refnet.beam_search import beam_search
from refnet.corpus.conversations import convert, read_turn
from refnet.corpus.records import Record
from refnet.model import Model
from refnet.responses import Quote, Response, Token, describe
from refnet.settings import Search, Settings, check
from refnet.storage import checkpoints, saved_model
from refnet.util import UserError, log

__all__ = ["Quote", "RefNet", "Response", "Token", "UserError", "load"]

PathLike = Union[str, "os.PathLike[str]"]
DECODING_STREAMS = 2  # one batch's encoder fills the cores while another's search waits for Python
_BATCH_TOKENS = 19_200  # of background


class Answer(NamedTuple):
    batch: Batch
    responses: List[Response]  # one a row
    loss_sums: np.ndarray  # teacher-forced


def _decoding_batch_size(settings: Settings) -> int:
    """Up to four times training's, since the rows of a batch share each reading of the vocabulary's weights."""
    return int(np.clip(_BATCH_TOKENS // settings.max_bac_enc_steps, settings.batch_size, 4 * settings.batch_size))


class RefNet:
    """A trained model in a graph and session of its own. `load` makes one."""

    def __init__(self, found: saved_model.SavedModel, options: Mapping[str, Any]) -> None:
        check(options)
        self.search = Search(**{name: options[name] for name in Search._fields if name in options}).resolved()
        self.settings = found.settings_with({name: options[name] for name in options if name not in Search._fields})
        if "batch_size" not in options:
            self.settings = self.settings._replace(batch_size=_decoding_batch_size(self.settings))
        self.vocab = found.vocab
        self.checkpoint = found.checkpoint
        self.experiment = found.experiment
        model = Model(self.settings)
        checkpoints.load(model, found.weights, found.checkpoint)
        self._models = [model]
        self._idle: "LifoQueue[Model]" = LifoQueue()  # a model holds one encoded batch at a time
        self._idle.put(model)

    def respond(self, background: str, context: Union[str, Sequence[str]] = ()) -> Response:
        """The next turn of a conversation about `background`. `context` is the turns so far, oldest first."""
        return self.respond_all([{"background": background, "context": context}])[0]

    def respond_all(self, conversations: Iterable[Mapping[str, Any]]) -> List[Response]:
        """A response for each mapping with a `background` and a `context`, in order, computed in batches."""
        limit = self.settings.max_bac_enc_steps
        turns = (read_turn(Record(value, f"conversation {n}"), n) for n, value in enumerate(conversations, 1))
        converted = [convert(turn._replace(response=None), limit) for turn in turns]
        shortened = sum(each.shortened for each in converted)
        if shortened:
            log.warning(
                "%d of %d backgrounds shortened to the %d tokens that best match the context",
                shortened,
                len(converted),
                limit,
            )
        examples = [each.example for each in converted]
        responses: Dict[int, Response] = {}
        buckets = bucketed(examples, self.settings)
        batches = (Batch([examples[i] for i in bucket], self.vocab, self.settings, bucket) for bucket in buckets)
        for answer in self.answer_all(batches) if len(buckets) > 1 else map(self.answer, batches):
            responses.update(zip(answer.batch.positions, answer.responses))
        return [responses[index] for index in range(len(examples))]

    def answer(self, batch: Batch) -> Answer:
        """Encodes and searches one batch."""
        model = self._idle.get()
        try:
            state, loss_sums = model.run_encoder(batch)
            finished = beam_search(model, batch, state, self.search)
        finally:
            self._idle.put(model)
        responses = []
        for row, hypotheses in enumerate(finished):
            best, *others = (describe(hypothesis, batch, row) for hypothesis in hypotheses[: self.search.n_best])
            responses.append(best._replace(alternatives=others))
        return Answer(batch, responses, loss_sums)

    def answer_all(self, batches: Iterable[Batch]) -> Iterator[Answer]:
        """Each batch's answer, in order, with several under way at once."""
        while len(self._models) < DECODING_STREAMS:
            self._models.append(self._models[0].twin())
            self._idle.put(self._models[-1])
        with ThreadPoolExecutor(DECODING_STREAMS) as pool:
            under_way: Deque["Future[Answer]"] = deque()
            try:
                for batch in batches:
                    under_way.append(pool.submit(self.answer, batch))
                    if len(under_way) > DECODING_STREAMS:
                        yield under_way.popleft().result()
                while under_way:
                    yield under_way.popleft().result()
            finally:
                for future in under_way:
                    future.cancel()

    def restore(self, checkpoint: Path) -> None:
        """Switches to another checkpoint of the same model."""
        weights = checkpoints.read(checkpoint)
        for model in self._models:
            checkpoints.load(model, weights, checkpoint)
        self.checkpoint = checkpoint

    def close(self) -> None:
        """Frees the model's memory."""
        for model in self._models:
            model.session.close()


def load(
    experiment: Optional[PathLike] = None,
    checkpoint: Optional[PathLike] = None,
    vocab_path: Optional[PathLike] = None,
    **options: Any,
) -> RefNet:
    """Loads an experiment folder's best checkpoint, else its newest; or `checkpoint`.

    A checkpoint outside any experiment, such as one from the published code, needs `vocab_path`.
    `options` are the command line's search settings, length limits and batch size, such as `beam_size=4`.
    Raises UserError for anything that the caller can put right.
    """
    paths = (None if path is None else Path(path) for path in (experiment, checkpoint, vocab_path))
    return RefNet(saved_model.find(*paths), options)
