"""Makes an experiment from what was given to `train`, or checks that against the experiment already there."""

from pathlib import Path
from typing import Optional

from refnet.corpus.conversations import DEFAULT_BACKGROUND
from refnet.corpus.vocabulary import Vocab
from refnet.data import Dataset
from refnet.settings import ADJUSTABLE, ARCHITECTURE, DATA, Flags, Settings, with_role
from refnet.storage import checkpoints, saved_model
from refnet.storage.data_files import VOCAB, WHOLE, DataFiles, locate
from refnet.storage.experiment import DATA_DIR, INITIAL_WEIGHTS, Experiment, Origin, start_afresh
from refnet.storage.prepared import copy_files, copy_prepared, default_limit, prepare
from refnet.storage.saved_model import SavedModel
from refnet.util import UserError, log


def open_for_training(flags: Flags) -> Experiment:
    """Call it as the sole trainer. An experiment with nothing to lose yet is made anew."""
    if not Experiment.exists(flags.root):
        return _create(flags)
    experiment = Experiment.open(flags.root)
    outside_data = flags.data_path and not _within(flags.data_path, experiment.data_dir)
    if outside_data and not experiment.steps() and not experiment.history():
        log.info("%s has no checkpoint yet, so it is made anew from this command.", flags.root)
        return _create(flags)
    return _resume(experiment, flags)


def _within(path: Path, folder: Path) -> bool:
    return folder.resolve() in (path.resolve(), *path.resolve().parents)


def _resume(experiment: Experiment, flags: Flags) -> Experiment:
    root, origin, vocab_path = experiment.root, experiment.origin, flags.vocab_path
    if flags.data_path:
        data = locate(flags.data_path)
        for name, fingerprint in data.fingerprints().items():
            if origin.inputs.get(name) != fingerprint:
                raise UserError(
                    f"the {'' if name == WHOLE else name + ' '}data in {data.path} is not what {root} was made from: "
                    "leave out --data_path to go on with its own copy, or choose another --exp_name"
                )
        if not origin.init_from:
            vocab_path = vocab_path or data.vocab
    if flags.background and origin.background and flags.background != origin.background:
        raise UserError(f"{root} was made with --background={origin.background}, not {flags.background}")
    if flags.init_from and not (origin.init_from and flags.init_from.resolve() == Path(origin.init_from).resolve()):
        raise UserError(
            f"{root} was not started from {flags.init_from}: leave out --init_from to resume it, "
            "or choose another --exp_name"
        )
    if vocab_path:
        experiment.refuse_other_vocab(vocab_path)
    experiment.refuse_other_settings(flags.settings)
    adjusted = experiment.settings.replace(**{name: flags.settings[name] for name in ADJUSTABLE if name in flags.given})
    resumed = experiment._replace(settings=adjusted)
    if adjusted.values(ADJUSTABLE) != experiment.settings.values(ADJUSTABLE):
        resumed.save()
    return resumed


def _create(flags: Flags) -> Experiment:
    root, folder = flags.root, flags.root / DATA_DIR
    if not flags.data_path:
        raise UserError(f"there is no experiment in {root} to resume: give --data_path to start one")
    data, parent = locate(flags.data_path), _parent(flags)
    settings = _first_settings(flags, data, parent)
    vocab_path = parent.vocab_path if parent else flags.vocab_path or data.vocab
    if vocab_path:
        Vocab.read(vocab_path, settings.vocab_size)  # so that a fault is reported for the user's own file
    elif not data.raw:
        raise UserError(f"{data.path} comes with no vocabulary: name one with --vocab_path")
    for path in filter(None, (data.path, vocab_path, flags.init_from)):
        if _within(path, folder):
            raise UserError(f"{folder} is where the experiment keeps its own copies: move {path} elsewhere")
    background = data.background or flags.background or (DEFAULT_BACKGROUND if data.raw else "")
    origin = Origin(data.fingerprints(), background, str(flags.init_from or ""))

    start_afresh(root)
    if data.raw:
        prepare(data, folder, background, settings.max_bac_enc_steps)
    else:
        copy_prepared(data, folder, settings.max_bac_enc_steps)
    if vocab_path:
        copy_files([vocab_path], folder / VOCAB)
    if parent:
        checkpoints.write(folder / INITIAL_WEIGHTS, parent.weights)
        log.info("Starting from %s, with its vocabulary and sizes", parent.checkpoint)

    settings = settings.replace(vocab_size=len(Vocab.read(folder / VOCAB, settings.vocab_size)))
    experiment = Experiment(root, settings, len(Dataset([folder / "train.bin"])), origin)
    experiment.save()
    return experiment


def _parent(flags: Flags) -> Optional[SavedModel]:
    if flags.init_from and flags.init_from.is_dir():
        return saved_model.find(flags.init_from, None, flags.vocab_path)
    return saved_model.find(None, flags.init_from, flags.vocab_path) if flags.init_from else None


def _first_settings(flags: Flags, data: DataFiles, parent: Optional[SavedModel]) -> Settings:
    """The paper's, then the parent model's sizes, then the data's background length, then the user's."""
    settings = Settings(**parent.settings.values([*with_role(ARCHITECTURE, DATA), "same_start"]) if parent else {})
    limit = data.max_bac_enc_steps or (flags.background and default_limit(flags.background))
    if limit and not settings.position_bias:  # that bias has the parent's length
        settings = settings.replace(max_bac_enc_steps=limit)
    if parent:
        return parent._replace(settings=settings).settings_with(flags.settings)
    return settings.replace(**flags.settings)
