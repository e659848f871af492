"""Train, decode and compare a grid of models and seeds."""

import json
import logging
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Dict, Iterator, List, NamedTuple, Optional, Sequence, Set

from refnet.commands import compare, train
from refnet.commands.decode import Decoding
from refnet.commands.prepare import prepare_into
from refnet.corpus.tally import Tally
from refnet.data import Dataset, Example
from refnet.output import Decoded, sentence_response
from refnet.pretrained.files import CONFIG, has_head
from refnet.pretrained.store import remembering
from refnet.progress import Pace
from refnet.runtime.workers import Workers
from refnet.scoring import comparison, published, tables
from refnet.scoring.references import MultiReferences, multi_references
from refnet.settings import Flags, Settings
from refnet.storage import results
from refnet.storage.experiment import Experiment, sole_trainer
from refnet.storage.grid import Grid, Run
from refnet.storage.new_experiment import open_for_training
from refnet.storage.ownership import Source
from refnet.storage.prepared import as_dataset
from refnet.storage.results import OUTPUT, Job
from refnet.storage.retention import unscored_steps
from refnet.storage.saved_reader import SavedReader
from refnet.storage.schedule import is_finished, last_step
from refnet.util import UserError, counted, log, read_json

_OUR_VERSIONS = "The baselines are our versions of those models, built from RefNet's parts, not their authors' code."


class Row(NamedTuple):
    name: str
    model: str  # empty for a row that has no published twin
    background: str
    outputs: Sequence[Path]
    experiments: Sequence[Optional[Path]]


class _Clock:
    """Says once how long training has to go, when a run has found its pace."""

    def __init__(self, steps_left: int) -> None:
        self._steps_left = steps_left
        self._pace: Optional[Pace] = None  # from the first step on

    def __call__(self) -> None:
        self._pace, self._steps_left = self._pace or Pace(), self._steps_left - 1
        self._pace.advance()
        left = self._steps_left > 0 and self._pace.time_for(self._steps_left)
        if left:
            log.info(f"Time left: about {left} for all runs at this one's pace, and their validation")
            self._steps_left = 0


def _prepare(grid: Grid, multi: Optional[MultiReferences]) -> None:
    """Whatever would stop the table at the end stops it here."""
    for background in grid.backgrounds:
        folder = grid.prepared_folder(background)
        if folder and not grid.is_prepared(background):
            prepare_into(folder, grid.data, background, grid.settings.get("max_bac_enc_steps"))
        files = grid.data_for(background).files
        if "test" not in files:
            raise UserError(f"{grid.data.path} gives no test split, so there would be nothing to put in the table")
        if multi:
            for example in Dataset(files["test"]):
                multi.require(example.example_id)


def _steps_left(grid: Grid, run: Run, like: Experiment) -> int:
    root = grid.root / run.name
    done = max(Experiment.open(root).steps(), default=0) if Experiment.exists(root) else 0
    return max(last_step(like) - done, 0)


def _train(grid: Grid) -> None:
    for number, run in enumerate(grid.runs):
        flags = grid.flags("train", run)
        with sole_trainer(flags.root):
            experiment = open_for_training(flags, grid.first())
            waiting = unscored_steps(experiment) and experiment.data.split("val")
            if waiting or not is_finished(experiment, max(experiment.steps(), default=0)):
                log.info(f"\nRun {number + 1} of {len(grid.runs)}: {flags.root}")
                clock = _Clock(sum(_steps_left(grid, later, experiment) for later in grid.runs[number:]))
                train.train(experiment, Workers(), flags, clock)


def _sentence_line(example: Example) -> str:
    return json.dumps(Decoded(example, sentence_response(example), scores={}).fields(n_best=False)) + "\n"


def _sentence_baseline(grid: Grid, background: str) -> Path:
    files = grid.data_for(background).split("test")
    folder, job = grid.root / "-".join(filter(None, ("sentence", background))), Job("reproduce", Source.of(files))
    if not results.is_done(folder, job):
        with as_dataset(files, None, Tally("test", Settings(max_bac_enc_steps=2**30))) as dataset:
            text = "".join(map(_sentence_line, dataset))
        with results.results_folder(folder, job, [OUTPUT]) as staging:
            (staging / OUTPUT).write_text(text)
    return folder / OUTPUT


def _reader_alone(grid: Grid, background: str) -> List[Path]:
    """The responses of the grid's encoder by itself, if it has an answer head."""
    runs = (Experiment.open(grid.root / run.name) for run in grid.runs if run.background == background)
    run = next((run for run in runs if run.settings.pretrained_encoder), None)
    encoder = run.data.encoder_files() if run else {}
    if not (run and has_head(encoder)):
        return []
    flags = Flags(
        "decode",
        reader=str(encoder[CONFIG].parent),
        data_path=run.data.split("test"),
        output_dir=grid.root / "-".join(filter(None, ("reader", background))),
        max_bac_enc_steps=run.settings.max_bac_enc_steps,
    )
    decoding = Decoding.of(flags)
    named = SavedReader(run.settings.pretrained_encoder, decoding.saved.encoder)  # and not after the copy's folder
    return [decoding._replace(saved=named, settings=named.settings_with(flags.settings)).output()]


def _rows(grid: Grid) -> Iterator[Row]:
    """Decodes what has not been. The models come first, then the rows that cost no training."""

    def named(name: str, background: str) -> str:
        return f"{name} ({background})" if len(grid.backgrounds) > 1 else name

    def row(model: str, background: str, variant: str = "", **search: Any) -> Row:
        flags = [grid.flags("decode", Run(background, model, seed), **search) for seed in grid.seeds]
        outputs = [Decoding.of(each).output() for each in flags]
        return Row(
            named(model + variant, background), "" if variant else model, background, outputs, [f.root for f in flags]
        )

    for background in grid.backgrounds:
        yield from (row(model, background) for model in grid.models)
    for background in grid.backgrounds:
        if "refnet" in grid.models:
            same = Experiment.open(grid.root / Run(background, "refnet", grid.seeds[0]).name).settings.same_start
            yield row("refnet", background, ", only quoting", actions="quote")
            yield row("refnet", background, ", only generating", actions="generate")
            yield row("refnet", background, ", the paper's start" if same else ", same start", same_start=not same)
        for output in _reader_alone(grid, background):
            yield Row(named("reader alone", background), "", background, [output], [None])
        yield Row(
            named("sentence baseline", background), "", background, [_sentence_baseline(grid, background)], [None]
        )


def _published(grid: Grid, rows: Sequence[Row], compared: comparison.Comparison) -> List[Dict[str, Any]]:
    """The published rows, with how ours differ, on the whole of Holl-E and on nothing else."""
    ids = [line.example_id for line in compared.systems[0].runs[0].lines]
    if not published.is_holl_e_test(ids) or grid.training_records(grid.backgrounds[0]) != published.TRAIN_EXAMPLES:
        return []
    setting = Experiment.open(grid.root / grid.runs[0].name).origin.background
    if not (setting or grid.backgrounds[0]):
        log.warning("This is Holl-E. For all its published figures, say which setting it has with --background.")
    ours = {(row.model, row.background or setting): cells for row, cells in zip(rows, compared.table["rows"])}
    return published.beside(ours, [background or setting for background in grid.backgrounds])


def _table(grid: Grid, rows: Sequence[Row], flags: Flags, multi: Optional[MultiReferences]) -> tables.Table:
    """Scoring many runs takes a while, so a table of these very files is not made again."""
    files = [*(output for row in rows for output in row.outputs), *filter(None, [flags.multi_ref_path])]
    folder, job = grid.root / "table", Job("reproduce", Source.of(files), " | ".join(row.name for row in rows))
    if not results.is_done(folder, job, compare.TABLE):
        systems = [
            comparison.System(row.name, list(map(compare.read_run, row.outputs, row.experiments))) for row in rows
        ]
        compared = comparison.compare(systems, multi)
        beside = _published(grid, rows, compared)
        compared.table["notes"] += [_OUR_VERSIONS] * (grid.models != ["refnet"]) + [published.SOURCE] * bool(beside)
        compared.table.update({"published": beside} if beside else {})
        compare.publish(compared, folder, job)
    return read_json(folder / compare.TABLE, {"rows": [dict], "scores": [str], "notes": [str]})


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """Every run and every decode would repeat what is amiss with the data."""
    said: Set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.levelno != logging.WARNING or record.getMessage() not in said
        said.add(record.getMessage())
        return new

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)


@_each_warning_once()
def run(flags: Flags) -> None:
    grid, multi = Grid(flags), multi_references(flags.multi_ref_path)
    for model in grid.models:
        Settings().replace(**{**flags.settings, "model": model})
    results.claim(grid.root / "table", Job("reproduce", Source([], "")), compare.FILES)
    log.info(f"Plan: prepare {grid.data.path}; train, validate and decode {counted(len(grid.runs), 'run')}; compare.")
    for each in grid.runs:
        root = grid.root / each.name
        steps = Experiment.open(root).steps() if Experiment.exists(root) else []
        log.info(f"  {root}" + (f", now at step {steps[-1]}" if steps else ""))
    _prepare(grid, multi)
    grid.save()
    with remembering(grid.root):
        _train(grid)
        rows = list(_rows(grid))
    print(tables.plain(_table(grid, rows, flags, multi)))
    print(f"Tables: {grid.root / 'table'}")
