"""Decoding a data set: responses in input order, their scores, and the files that hold them."""

import json
import tempfile
from collections import deque
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Dict, Iterator, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from refnet.api import RefNet, Response
from refnet.batcher import Batcher, Counts
from refnet.corpus.conversations import DEFAULT_BACKGROUND, read_turns
from refnet.data import Dataset, Example, write_examples
from refnet.model import mean_losses
from refnet.progress import Progress
from refnet.scoring.report import Report
from refnet.scoring.scorer import MultiReferences, Scorer
from refnet.settings import DECODING, Search
from refnet.storage import checkpoints
from refnet.storage.data_files import WHOLE, Data
from refnet.storage.prepared import Tally, examples_from
from refnet.storage.results import HYPOTHESES, OUTPUT, REFERENCES, REPORT, SCORES, results_folder
from refnet.util import UserError, digest, log, write_json


class Decoded(NamedTuple):
    example: Example
    response: Response
    scores: Dict[str, float]


class Evaluation:
    """One pass of a model over a data set. Iterate over it, then ask for `scores`."""

    def __init__(self, model: RefNet, dataset: Dataset, multi: Optional[MultiReferences] = None) -> None:
        self._model, self._dataset = model, dataset
        self._scorer = Scorer(multi)
        self._loss_sums, self._loss_counts = np.zeros((2, len(Counts._fields)))

    def __iter__(self) -> Iterator[Decoded]:
        for example, response in self._in_order():
            tokens, spans = response.response.split(), response.spans.split()
            scores = self._scorer.add(
                example.example_id, tokens, spans, example.response, example.span, example.span_found
            )
            yield Decoded(example, response, scores)

    def run(self) -> Dict[str, Any]:
        """The scores, for a caller who does not want the responses."""
        deque(self, maxlen=0)
        return self.scores()

    def _in_order(self) -> Iterator[Tuple[Example, Response]]:
        waiting: Dict[int, Tuple[Example, Response]] = {}
        position = 0
        with Progress("Decoding", len(self._dataset), "example") as progress:
            batches = Batcher(self._dataset, self._model.vocab, self._model.settings)
            for batch, responses, loss_sums in self._model.answer_all(batches):
                self._loss_sums += loss_sums
                self._loss_counts += batch.counts
                waiting.update(zip(batch.positions, zip(batch.examples, responses)))
                progress.advance(len(responses))
                while position in waiting:
                    yield waiting.pop(position)
                    position += 1

    def scores(self) -> Dict[str, Any]:
        """The scores, and the losses as if the data were one batch; nothing without references."""
        scores = self._scorer.scores()
        if self._loss_counts.any():
            scores.update(mean_losses(self._loss_sums, self._loss_counts))
        return scores


@contextmanager
def _as_dataset(files: Sequence[Path], raw: bool, background_setting: str, limit: int) -> Iterator[Dataset]:
    """Raw text is prepared into a temporary file, so it takes the same path as prepared data."""
    if not raw:
        yield Dataset(files)
        return
    with tempfile.TemporaryDirectory() as scratch:
        path, tally = Path(scratch, "examples.bin"), Tally()
        write_examples(path, examples_from(read_turns(files, background_setting, need_response=False), limit, tally))
        tally.report(files[0].name)
        yield Dataset([path])


def _check(dataset: Dataset, limit: int, multi: Optional[MultiReferences]) -> None:
    """Meets any bad record or missing id before the long part."""
    cut = 0
    for example in dataset:
        cut += len(example.background) > limit
        if multi:
            multi.require(example.example_id)
    if cut:
        log.info("%s backgrounds are cut to their first %d tokens (--max_bac_enc_steps)", f"{cut:,}", limit)


def _default_folder(model: RefNet, files: Sequence[Path], variant: Optional[str]) -> Path:
    """A name that differs whenever the responses could."""
    if model.experiment is None:
        raise UserError("without an experiment, give --output_dir")
    usual = {
        **model.experiment.settings._asdict(),
        **Search(model.search.beam_size).resolved()._asdict(),
        "beam_size": 1,
    }
    used = {**{name: getattr(model.settings, name) for name in DECODING}, **model.search._asdict()}
    parts = [files[0].stem[:80], variant, model.checkpoint.name.replace("model.", "")]
    parts += [f"{name}={value}" for name, value in used.items() if value != usual[name]]
    if files != [model.experiment.split("test")]:
        parts.insert(1, digest(files)[:8])
    if model.checkpoint.resolve().parent != model.experiment.train_dir.resolve():
        parts.append(digest(checkpoints.files(model.checkpoint)[:1])[:8])
    return model.experiment.root / "decode" / "-".join(filter(None, parts))


def _answer_fields(response: Response) -> Dict[str, Any]:
    fields = {name: getattr(response, name) for name in ("response", "spans", "actions", "text", "score")}
    return {**fields, "quotes": [quote._asdict() for quote in response.quotes]}


def _line(decoded: Decoded, n_best: bool) -> str:
    example, response, scores = decoded
    line = {"example_id": example.example_id, **_answer_fields(response)}
    if example.response is not None:
        line.update(reference=" ".join(example.response), reference_span=" ".join(example.span))
    if example.span_found:
        line["span_found"] = True
    if n_best:
        line["n_best"] = [_answer_fields(each) for each in (response, *response.alternatives)]
    return json.dumps({**line, **scores}, ensure_ascii=False)


def decode(
    model: RefNet,
    data: Data,
    background_setting: Optional[str] = None,
    output_dir: Optional[Path] = None,
    multi: Optional[MultiReferences] = None,
) -> Tuple[Path, Dict[str, Any]]:
    """Decodes the test split. Returns the folder of results, and the scores if there are references."""
    files, limit = data.split("test"), model.settings.max_bac_enc_steps
    if data.raw and model.experiment and digest(files) == model.experiment.sources.get(WHOLE):
        log.warning(
            "This is the file that the model was trained on. Without --data_path, only its test part is scored."
        )
    trained_with = model.experiment.background_setting if model.experiment else None
    background_setting = background_setting or trained_with or DEFAULT_BACKGROUND
    variant = background_setting if data.raw and background_setting != DEFAULT_BACKGROUND else None
    folder = output_dir or _default_folder(model, files, variant)
    with ExitStack() as stack:
        dataset = stack.enter_context(_as_dataset(files, data.raw, background_setting, limit))
        if not len(dataset):
            raise UserError(f"{files[0]} has no examples")
        _check(dataset, limit, multi)
        log.info("Decoding %s examples with %s", f"{len(dataset):,}", model.checkpoint)

        staging = stack.enter_context(
            results_folder(folder, files, [OUTPUT, SCORES, HYPOTHESES, REFERENCES, REPORT], variant)
        )
        output, hypotheses, references, page = (
            stack.enter_context((staging / name).open("w", encoding="utf-8", errors="surrogateescape"))
            for name in (OUTPUT, HYPOTHESES, REFERENCES, REPORT)
        )
        evaluation, report = Evaluation(model, dataset, multi), Report(page, model.settings)
        for decoded in evaluation:
            print(_line(decoded, model.search.n_best > 1), file=output)
            print(decoded.response.response, file=hypotheses)
            print(*(decoded.example.response or ()), file=references)
            report.add(*decoded)

        scores = evaluation.scores()
        limits = {name: getattr(model.settings, name) for name in DECODING}
        run = {
            "examples": len(dataset),
            "checkpoint": str(model.checkpoint),
            "search": {**model.search._asdict(), **limits},
        }
        report.finish({**scores, **run})
        if scores:
            scores.update(run)
            write_json(staging / SCORES, scores)
        if "bleu" not in scores:
            (staging / REFERENCES).unlink()
    return folder, scores
