"""Makes an experiment from what was given to `train`, or checks that against the experiment already there."""

import shutil
from pathlib import Path
from typing import Any, Dict, Iterator, Mapping, NamedTuple, Optional, Sequence

from refnet.corpus.conversations import DEFAULT_BACKGROUND
from refnet.corpus.vocabulary import Vocab
from refnet.data import Dataset, Example, write_examples
from refnet.settings import ADJUSTABLE, ARCHITECTURE, DECODING, Settings, updated
from refnet.storage import checkpoints, saved_model
from refnet.storage.data_files import SPLITS, VOCAB, WHOLE, Data, locate
from refnet.storage.experiment import Experiment
from refnet.storage.prepared import Tally, default_limit, prepare
from refnet.util import UserError, digest, log, publishing


class Request(NamedTuple):
    """What the user gave; None, or absent from `settings`, where they gave nothing."""

    root: Path
    settings: Mapping[str, Any]
    data_path: Optional[str] = None
    vocab_path: Optional[Path] = None
    background_setting: Optional[str] = None
    init_from: Optional[Path] = None


def open_for_training(request: Request) -> Experiment:
    """Call it as the sole trainer. An experiment with nothing to lose yet is made anew."""
    if not Experiment.exists(request.root):
        return _create(request)
    experiment = Experiment.open(request.root)
    outside_data = request.data_path and not _within(Path(request.data_path), experiment.data_dir)
    if outside_data and not experiment.steps() and not experiment.history():
        log.info("%s has no checkpoint yet, so it is made anew from this command.", request.root)
        return _create(request)
    return _resume(experiment, request)


def _within(path: Path, folder: Path) -> bool:
    return folder.resolve() in (path.resolve(), *path.resolve().parents)


def _sources(data: Data) -> Dict[str, str]:
    """A `.bin` file named directly is the training split; a raw one is all three."""
    return {"train" if name == WHOLE and not data.raw else name: digest(files) for name, files in data.files.items()}


def _resume(experiment: Experiment, request: Request) -> Experiment:
    root, own = experiment.root, experiment.sources
    vocab_path = request.vocab_path
    if request.data_path:
        data = locate(request.data_path)
        for name, fingerprint in _sources(data).items():
            if own.get(name) != fingerprint:
                raise UserError(
                    f"the {'' if name == WHOLE else name + ' '}data in {data.path} is not what {root} was made from: "
                    "leave out --data_path to go on with its own copy, or choose another --exp_name"
                )
        if "init_from" not in own:
            vocab_path = vocab_path or data.vocab
    made_with = experiment.background_setting
    if request.background_setting and made_with and request.background_setting != made_with:
        raise UserError(f"{root} was made with --background={made_with}, not {request.background_setting}")
    started_from = Path(own["init_from"]).resolve() if "init_from" in own else None
    if request.init_from and request.init_from.resolve() != started_from:
        raise UserError(
            f"{root} was not started from {request.init_from}: leave out --init_from to resume it, "
            "or choose another --exp_name"
        )
    if vocab_path:
        experiment.refuse_other_vocab(vocab_path)
    experiment.refuse_other_settings(request.settings, ADJUSTABLE)
    adjustments = {name: value for name, value in request.settings.items() if name in ADJUSTABLE}
    resumed = experiment._replace(settings=updated(experiment.settings, adjustments))
    if resumed != experiment:
        resumed.save()
    return resumed


def _create(request: Request) -> Experiment:
    root = request.root
    if not request.data_path:
        raise UserError(f"there is no experiment in {root} to resume: give --data_path to start one")
    data = locate(request.data_path)
    parent = _parent(request) if request.init_from else None
    settings = _first_settings(request, data, parent)
    vocab_path = parent.vocab_path if parent else request.vocab_path or data.vocab
    if not (vocab_path or data.raw):
        raise UserError(f"{data.path} comes with no vocabulary: name one with --vocab_path")

    sources = _sources(data)
    experiment = Experiment(root, settings, 0, sources)
    for path in filter(None, (Path(data.path), vocab_path, request.init_from)):
        if _within(path, experiment.data_dir):
            raise UserError(
                f"{experiment.data_dir} is where the experiment keeps its own copies: move {path} elsewhere"
            )
    experiment.start_afresh()
    background_setting = data.background_setting or request.background_setting
    if background_setting or data.raw:
        sources["background"] = background_setting or DEFAULT_BACKGROUND
    if data.raw:
        prepare(data, experiment.data_dir, sources["background"], settings.max_bac_enc_steps)
    else:
        _copy_splits(data, experiment.data_dir, settings.max_bac_enc_steps)
    if vocab_path:
        Vocab.read(vocab_path, settings.vocab_size)  # so that a fault is reported for the user's own file
        _copy([vocab_path], experiment.data_dir / VOCAB)
    if parent and request.init_from:
        sources["init_from"] = str(request.init_from)
        checkpoints.write(experiment.initial_weights, parent.weights)
        log.info("Starting from %s, with its vocabulary and sizes", parent.checkpoint)

    examples = len(Dataset([experiment.data_dir / "train.bin"]))
    if not examples:
        raise UserError(f"{data.path} has no example that can be trained on")
    experiment = experiment._replace(
        settings=settings._replace(vocab_size=len(experiment.vocab())), train_examples=examples
    )
    experiment.save()
    return experiment


def _parent(request: Request) -> saved_model.SavedModel:
    if request.init_from and request.init_from.is_dir():
        return saved_model.find(request.init_from, None, request.vocab_path)
    return saved_model.find(None, request.init_from, request.vocab_path)


def _first_settings(request: Request, data: Data, parent: Optional[saved_model.SavedModel]) -> Settings:
    """The paper's, then the parent model's sizes, then the data's background length, then the user's."""
    settings = Settings()
    if parent:
        settings = settings._replace(**{name: getattr(parent.settings, name) for name in (*ARCHITECTURE, *DECODING)})
    limit = data.max_bac_enc_steps
    if request.background_setting and not limit:
        limit = default_limit(request.background_setting)
    if limit and not settings.position_bias:  # that bias has the parent's length
        settings = settings._replace(max_bac_enc_steps=limit)
    if parent:
        return parent._replace(settings=settings).settings_with(request.settings)
    return updated(settings, request.settings)


def _copy(files: Sequence[Path], target: Path) -> None:
    with publishing(target.parent, [target.name]) as staging, (staging / target.name).open("wb") as joined:
        for path in files:
            with path.open("rb") as part:
                shutil.copyfileobj(part, joined)


def _copy_splits(data: Data, folder: Path, limit: int) -> None:
    """Every record is read here, so that a bad one stops the run now and not hours later."""
    tally = Tally()

    def trainable(dataset: Dataset) -> Iterator[Example]:
        for example in dataset:
            flaw = example.training_flaw()
            if flaw:
                tally.leave_out(example.example_id, flaw)
                continue
            if len(example.background) > limit:
                tally.notes[f"cut to their first {limit} background tokens (--max_bac_enc_steps)"] += 1
            yield example

    with publishing(folder, ["train.bin"]) as staging:
        tally.kept = write_examples(staging / "train.bin", trainable(Dataset(data.split("train"))))
    tally.report("train")
    for name in SPLITS[1:]:
        if Dataset(data.files.get(name, [])).verify():
            _copy(data.files[name], folder / f"{name}.bin")
