"""RefNet from Python: load a trained model and ask it for responses.

import refnet
model = refnet.load("log/demo")
print(model.respond(background="...", context=["..."]))
"""

import os
from pathlib import Path
from typing import Any, Dict, Iterable, List, Mapping, Optional, Sequence, Tuple, Union

import numpy as np

import checkpoints
import trained
from batcher import Batch, bucketed
from beam_search import beam_search
from corpus.conversations import convert, read_turn
from corpus.records import Record
from model import Model
from responses import Quote, Response, Token, describe
from settings import Search, check
from util import UserError, log

__all__ = ["Quote", "RefNet", "Response", "Token", "UserError", "load"]

PathLike = Union[str, "os.PathLike[str]"]


class RefNet:
    """A trained model in a graph and session of its own. `load` makes one."""

    def __init__(self, found: trained.Trained, options: Mapping[str, Any]) -> None:
        check(options)
        self.search = Search(**{name: options[name] for name in Search._fields if name in options}).resolved()
        self.settings = found.settings_with({name: options[name] for name in options if name not in Search._fields})
        self.vocab = found.vocab
        self.checkpoint = found.checkpoint
        self.experiment = found.experiment
        self._model = Model(self.settings)
        checkpoints.load(self._model, found.weights, found.checkpoint)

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
        for bucket in bucketed(examples, self.settings):
            batch = Batch([examples[index] for index in bucket], self.vocab, self.settings, bucket)
            responses.update(zip(batch.positions, self.answer(batch)[0]))
        return [responses[index] for index in range(len(examples))]

    def answer(self, batch: Batch) -> Tuple[List[Response], np.ndarray]:
        """Each row's response, and the sums of the batch's teacher-forced losses."""
        memory, state, loss_sums = self._model.run_encoder(batch)
        responses = []
        for row, hypotheses in enumerate(beam_search(self._model, batch, memory, state, self.search)):
            best, *others = (describe(hypothesis, batch, row) for hypothesis in hypotheses[: self.search.n_best])
            responses.append(best._replace(alternatives=others))
        return responses, loss_sums

    def restore(self, checkpoint: Path) -> None:
        """Switches to another checkpoint of the same model."""
        checkpoints.load(self._model, checkpoints.read(checkpoint), checkpoint)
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
    return RefNet(trained.find(*paths), options)
