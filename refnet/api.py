"""A loaded model that answers."""

import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Deque, Dict, Iterable, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Tuple, Union

import numpy as np

from refnet.batcher import Batch, Batcher
from refnet.beam_search import beam_search
from refnet.corpus.conversations import convert, read_turn
from refnet.corpus.records import Record
from refnet.data import Example, Examples
from refnet.model import Losses, Model
from refnet.responses import Quote, Response, Token, describe
from refnet.settings import Settings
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

    def __init__(self, saved: saved_model.SavedModel, options: Mapping[str, Any]) -> None:
        self.settings = saved.settings_with(options)
        if "batch_size" not in options:
            self.settings = self.settings.replace(batch_size=_decoding_batch_size(self.settings))
        self.vocab, self.experiment = saved.vocab, saved.experiment
        self._model = Model(self.settings)
        self.restore(saved.checkpoint, saved.weights)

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
            log.warning(f"{shortened} backgrounds shortened to the {limit} tokens that best match the context")
        return [response for _, response in self.answer_all([each.example for each in converted])]

    def answer_all(self, examples: Examples, losses: Optional[Losses] = None) -> Iterator[Tuple[Example, Response]]:
        """Each example with its response, in their order. Their teacher-forced losses are added to `losses`."""
        waiting: Dict[int, Tuple[Example, Response]] = {}
        position = 0
        for batch, responses, loss_sums in self._answers(Batcher(examples, self.vocab, self.settings)):
            if losses:
                losses.add(loss_sums, batch.counts)
            waiting.update(zip(batch.positions, zip(batch.examples, responses)))
            while position in waiting:
                yield waiting.pop(position)
                position += 1

    def _answers(self, batches: Iterable[Batch]) -> Iterator[Answer]:
        """Each batch's answer, with several under way at once."""
        with ThreadPoolExecutor(DECODING_STREAMS) as pool:
            under_way: Deque["Future[Answer]"] = deque()
            try:
                for batch in batches:
                    under_way.append(pool.submit(self._answer, batch))
                    if len(under_way) > DECODING_STREAMS:
                        yield under_way.popleft().result()
                while under_way:
                    yield under_way.popleft().result()
            finally:
                for future in under_way:
                    future.cancel()

    def _answer(self, batch: Batch) -> Answer:
        with self._model.run_encoder(batch) as encoded:
            finished = beam_search(self._model, batch, encoded, self.settings)
        responses = []
        for row, hypotheses in enumerate(finished):
            best, *others = (describe(hypothesis, batch, row) for hypothesis in hypotheses[: self.settings.n_best])
            responses.append(best._replace(alternatives=others))
        return Answer(batch, responses, encoded.loss_sums)

    def restore(self, checkpoint: Path, weights: checkpoints.Weights) -> None:
        """Switches to a checkpoint of the same model."""
        self._model.set_weights(checkpoints.fitting(weights, self._model.shapes, checkpoint))
        self.checkpoint = checkpoint

    def close(self) -> None:
        """Frees the model's memory."""
        self._model.session.close()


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
