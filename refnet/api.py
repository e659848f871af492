"""A loaded model that answers."""

import math
import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Deque, Dict, Iterable, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Tuple, Union

import numpy as np

from refnet.batcher import Batch, Batcher
from refnet.beam_search import beam_search
from refnet.corpus.examples import convert
from refnet.corpus.layouts import questions
from refnet.corpus.records import Record
from refnet.data import Example, Examples
from refnet.losses import Losses
from refnet.model import Model
from refnet.passage_choice import from_surest_passages
from refnet.pretrained.reader import Reader
from refnet.reader_responses import quoting
from refnet.responses import Quote, Response, Token, describe
from refnet.runtime.cores import cores
from refnet.runtime.sessions import refuse_after_fork
from refnet.settings import Flags, Settings, with_keywords
from refnet.storage import checkpoints, saved_model, saved_reader
from refnet.storage.architecture import fitting
from refnet.util import UserError, cause_of, counted, log

__all__ = ["Quote", "RefNet", "Response", "Token", "UserError", "load"]

PathLike = Union[str, "os.PathLike[str]"]
_MOST_STREAMS = 2  # one batch's encoder fills the cores while another's search waits for Python


class Answer(NamedTuple):
    batch: Batch
    responses: List[Response]  # one a row
    terms: Mapping[str, np.ndarray]  # of the teacher-forced losses


def _even_size(examples: int, most: int) -> int:
    """The size of batch that gives each stream the same work, so that none waits at the end. It ignores the cores."""
    rounds = math.ceil(examples / (_MOST_STREAMS * most))
    return math.ceil(examples / (_MOST_STREAMS * rounds))


class RefNet:
    """A trained model in a graph and session of its own. `load` makes one. Threads may share it."""

    def __init__(self, saved: saved_model.SavedModel, settings: Settings, reader: Optional[Reader] = None) -> None:
        self.settings, self.vocab, self._reading = settings, saved.vocab, saved.reading
        self.streams = min(cores(), _MOST_STREAMS)  # batches under way at once
        refuse_after_fork()
        self._reader = reader or Reader.of_experiment(saved.encoder, settings)
        self._model = Model(settings, read=self._reader.widths if self._reader else None)
        self._closed = False
        self.restore(saved.checkpoint, saved.take_weights())

    def respond(self, background: str, context: Union[str, Sequence[str]] = ()) -> Response:
        """The next turn of a conversation about `background`. `context` is the turns so far, oldest first."""
        return self.respond_all([{"background": background, "context": context}])[0]

    def respond_all(self, conversations: Iterable[Mapping[str, Any]]) -> List[Response]:
        """A response for each conversation, in order, computed in batches.

        One is a mapping with a `background` and a `context`, or a chat log, whose last turn is answered.
        One in SQuAD's layout gives a response for each of its questions.
        """
        if isinstance(conversations, (str, Mapping)):
            raise UserError("respond_all takes a list of conversations; for one, use respond or put it in a list")
        limit = self.settings.max_bac_enc_steps
        records = (Record(value, f"conversation {number}") for number, value in enumerate(conversations, 1))
        turns = (
            turn._replace(response=None, references=())
            for record in records
            for turn in questions(record, self._reading)
        )
        examples = [convert(turn, limit).example for turn in turns]
        responses = [response for _, response in self.answer_all(examples)]
        cut = sum(response.question_unread > 0 for response in responses)
        if cut:
            log.warning(
                f"Only the last {self.settings.max_con_enc_steps} tokens of {counted(cut, 'question')} were read. "
                "Ask more briefly, or raise max_con_enc_steps"
            )
        return responses

    def answer_all(self, examples: Examples, losses: Optional[Losses] = None) -> Iterator[Tuple[Example, Response]]:
        """Each example with its response, in their order. Their teacher-forced losses are added to `losses`.

        An encoder reads several passages of a long document, and the example that comes back has the chosen one.
        """
        refuse_after_fork()
        self._refuse_if_closed()
        answer = partial(self._answer_each, losses=losses)
        encoded = self.settings.pretrained_encoder
        return from_surest_passages(answer, examples, self.settings) if encoded else answer(examples)

    def _answer_each(self, examples: Examples, losses: Optional[Losses]) -> Iterator[Tuple[Example, Response]]:
        waiting: Dict[int, Tuple[Example, Response]] = {}
        position = 0
        for batch, responses, terms in self._answers(examples, bool(losses)):
            if losses:
                losses.add(terms)
            waiting.update(zip(batch.positions, zip(batch.examples, responses)))
            while position in waiting:
                yield waiting.pop(position)
                position += 1

    def _answers(self, examples: Examples, with_losses: bool) -> Iterator[Answer]:
        """Each batch's answer, with several under way at once."""
        if len(examples) == 0:
            return
        if len(examples) <= self.settings.batch_size:  # with no thread to wait for
            yield self._answer(Batch(list(examples), self.vocab, self.settings, reader=self._reader), with_losses)
            return
        settings = self.settings.replace(batch_size=_even_size(len(examples), self.settings.batch_size))
        batches = Batcher(examples, self.vocab, settings, reader=self._reader)
        with ThreadPoolExecutor(self.streams) as pool:
            under_way: Deque["Future[Answer]"] = deque()
            try:
                for batch in batches:
                    under_way.append(pool.submit(self._answer, batch, with_losses))
                    if len(under_way) > self.streams:
                        yield under_way.popleft().result()
                while under_way:
                    yield under_way.popleft().result()
            finally:
                for future in under_way:
                    future.cancel()

    def _answer(self, batch: Batch, with_losses: bool) -> Answer:
        try:
            with self._model.run_encoder(batch, with_losses) as encoded:
                finished = beam_search(self._model, batch, encoded, self.settings)
        except Exception:
            self._refuse_if_closed()  # by another thread
            raise
        responses = []
        for row, hypotheses in enumerate(finished):
            p_answerable = float(encoded.p_answerable[row]) if self.settings.answerability else None
            of_head = self._reader.verdict(batch.read.question[row], batch.read.marks[row]) if self._reader else None
            best, *others = (describe(h, batch, row, p_answerable, of_head) for h in hypotheses[: self.settings.n_best])
            responses.append(best._replace(alternatives=others).at_threshold(self.settings.min_confidence))
        return Answer(batch, responses, encoded.terms)

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise UserError("the model has been closed: load it again") from None

    def restore(self, checkpoint: Path, weights: checkpoints.Weights) -> None:
        """Switches to a checkpoint of the same model. No other thread may be using it."""
        self._model.set_weights(fitting(weights, self._model.shapes, checkpoint))
        self.checkpoint = checkpoint

    def close(self) -> None:
        """Frees the model's memory."""
        self._closed = True
        self._model.session.close()
        if self._reader:
            self._reader.close()


class ReaderAlone(RefNet):
    """An encoder's own answer head in RefNet's place. It quotes one span or declines."""

    def __init__(self, saved: saved_reader.SavedReader, settings: Settings) -> None:
        refuse_after_fork()
        log.info(f"The answers are {saved.checkpoint}'s own, not RefNet's.")
        self.settings, self._reading, self.streams, self._closed = settings, saved.reading, 1, False
        self._head = Reader(saved.encoder, settings)

    def _answer_each(self, examples: Examples, losses: Optional[Losses]) -> Iterator[Tuple[Example, Response]]:
        settings, remaining = self.settings, iter(examples)
        for some in iter(lambda: list(islice(remaining, settings.batch_size)), []):
            try:
                spans = self._head.best_spans(some)
            finally:
                self._refuse_if_closed()
            for example, span in zip(some, spans):
                yield example, quoting(example, span, settings).at_threshold(settings.min_confidence)

    def close(self) -> None:
        self._closed = True
        self._head.close()


def opened(saved: saved_reader.Saved, settings: Settings) -> RefNet:
    """A trained model or a reader, ready to answer."""
    return ReaderAlone(saved, settings) if isinstance(saved, saved_reader.SavedReader) else RefNet(saved, settings)


def load(
    experiment: Optional[PathLike] = None,
    checkpoint: Optional[PathLike] = None,
    vocab_path: Optional[PathLike] = None,
    reader: Optional[PathLike] = None,
    **options: Any,
) -> RefNet:
    """Loads an experiment folder's best checkpoint, else its newest; or `checkpoint`.

    A checkpoint outside any experiment, such as one from the published code, needs `vocab_path`.
    Or `reader` names a question-answering encoder, on the Hub or in a folder, which then answers alone.
    `options` are the command line's search settings, length limits and batch size, such as `beam_size=4`.
    Raises UserError for anything that the caller can put right.
    """
    paths = [None if path is None else Path(os.path.expanduser(path)) for path in (experiment, checkpoint, vocab_path)]
    try:
        saved = saved_reader.find(os.fspath(reader), any(paths)) if reader else saved_model.find(*paths)
        return opened(saved, saved.settings_with(options))
    except (UserError, OSError) as error:
        raise UserError(cause_of(error) if isinstance(error, OSError) else with_keywords(str(error))) from None


def named_by(flags: Flags) -> RefNet:
    """The model that a command line names."""
    saved = saved_reader.named_by(flags)
    return opened(saved, saved.settings_with(flags.settings))
