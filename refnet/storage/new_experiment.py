"""Makes an experiment from what was given to `train`, or checks that against the experiment already there."""

import os
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Mapping, Optional

from refnet.corpus.tally import Tally
from refnet.corpus.turns import DEFAULT_BACKGROUND
from refnet.corpus.unanswerable import asked_first, asks_for_quotes, borrowed, lendable, wrong_passages
from refnet.corpus.vocabulary import Vocab, warn_if_unsorted
from refnet.data import Dataset, write_examples
from refnet.defaults import first_settings, quoting_as_the_data_does
from refnet.pretrained import files as encoder_files
from refnet.pretrained.pieces import refuse_unknown_text
from refnet.settings import ADJUSTABLE, ARCHITECTURE, DATA, Flags, Settings, with_role
from refnet.storage import checkpoints, saved_model
from refnet.storage.data_files import VOCAB, WHOLE, DataFiles, locate
from refnet.storage.experiment import DATA_DIR, Experiment, Origin, start_afresh
from refnet.storage.own_data import ADDED_DIR, ENCODER_DIR, INITIAL_WEIGHTS, OwnData
from refnet.storage.prepared import copy_files, copy_prepared, default_limit, prepare
from refnet.storage.retention import is_untrained
from refnet.storage.saved_model import SavedModel
from refnet.util import UserError, counted, is_within, log, remove

_FEW_TURNS = 500


def open_for_training(flags: Flags, sibling: Optional[Experiment] = None) -> Experiment:
    """Call it as the sole trainer. An experiment with nothing to lose yet is made anew.

    It takes the encoder of a `sibling` in a grid, and adapts to its data only if that did, so that the two compare.
    """
    if not Experiment.exists(flags.root):
        return _create(flags, sibling)
    experiment = Experiment.open(flags.root)
    if is_untrained(experiment) and flags.data_path and not is_within(flags.data_path, experiment.data.folder):
        log.info("%s has no checkpoint yet, so it is made anew from this command.", flags.root)
        return _create(flags, sibling)
    resumed = _resumed(experiment, flags)
    if resumed.settings.values(ADJUSTABLE) != experiment.settings.values(ADJUSTABLE):
        resumed.save()
    return resumed


def _resumed(experiment: Experiment, flags: Flags) -> Experiment:
    root, origin, vocab_path = experiment.root, experiment.origin, flags.vocab_path
    for name in experiment.data.fingerprints or ():
        experiment.data.file(name)
    if flags.data_path:
        data = locate(flags.data_path)
        for name, fingerprint in data.fingerprints().items():
            if fingerprint not in (origin.inputs.get(name), (experiment.data.fingerprints or {}).get(f"{name}.bin")):
                raise UserError(
                    f"the {'' if name == WHOLE else name + ' '}data in {data.path} is not what {root} was made from: "
                    "leave out --data_path to go on with its own copy, or choose another --exp_name"
                )
        if not origin.init_from:
            vocab_path = vocab_path or data.vocab
    if flags.background and flags.background != origin.background:
        raise UserError(f"{root} was not made with --background={flags.background}")
    if flags.init_from and not (origin.init_from and flags.init_from.resolve() == Path(origin.init_from).resolve()):
        raise UserError(
            f"{root} was not started from {flags.init_from}: leave out --init_from to resume it, "
            "or choose another --exp_name"
        )
    if vocab_path:
        experiment.data.refuse_other_vocab(vocab_path, experiment.settings.vocab_size)
    experiment.refuse_other_settings(flags.settings)
    settings = experiment.settings.replace(**{name: flags.settings[name] for name in ADJUSTABLE if name in flags.given})
    _refuse_idle_patience(settings, experiment.data.folder)
    first = Dataset([experiment.data.file("train.bin")] if experiment.data.fingerprints is None else [], most=100)
    if any(example.is_own and len(example.background) > settings.max_bac_enc_steps for example in first):
        log.warning(f"{root} cuts its training windows short, which loses spans. A new experiment chooses them again")
    return experiment._replace(settings=settings)


def _refuse_idle_patience(settings: Settings, folder: Path) -> None:
    if settings.patience and not (folder / "val.bin").exists():
        raise UserError("--patience watches the validation scores, and the data has no validation split")


def _create(flags: Flags, sibling: Optional[Experiment]) -> Experiment:
    root, folder = flags.root, flags.root / DATA_DIR
    if not flags.data_path:
        raise UserError(f"there is no experiment in {root} to resume: give --data_path to start one")
    data, parent = locate(flags.data_path), _parent(flags)
    data.check_background(flags.background)
    settings = _first_settings(flags, data, parent)
    vocab_path = parent.vocab_path if parent else flags.vocab_path or data.vocab
    if vocab_path:
        Vocab.read(vocab_path, settings.vocab_size)  # so that a fault is reported for the user's own file
        warn_if_unsorted(vocab_path, 0 if parent else settings.vocab_size)
    elif not data.raw:
        raise UserError(f"{data.path} comes with no vocabulary: name one with --vocab_path")
    kept_encoder = (parent and parent.encoder) or (sibling and sibling.data.encoder_files()) or {}
    kept_encoder = kept_encoder if settings.pretrained_encoder else {}
    adapts = data.is_own() and (sibling is None or sibling.any_length)
    encoder = kept_encoder or _checked_encoder(settings)
    for path in filter(None, (data.path, vocab_path, flags.init_from, *encoder.values())):
        if is_within(path, folder):
            raise UserError(f"{folder} is where the experiment keeps its own copies: move {path} elsewhere")
    background = data.background or flags.background or (DEFAULT_BACKGROUND if data.raw else "")
    origin = Origin(data.fingerprints(), background, str(flags.init_from or ""))

    start_afresh(root)
    train = prepare(data, folder, background, settings) if data.raw else copy_prepared(data, folder, settings)
    if adapts and "max_con_enc_steps" not in flags.settings and not (parent and settings.position_bias):
        settings = settings.replace(max_con_enc_steps=train.fit_context())
    if encoder:
        _keep_encoder(encoder, folder / ENCODER_DIR, shared=bool(kept_encoder))
    if vocab_path:
        copy_files([vocab_path], folder / VOCAB)
    if parent:
        checkpoints.write(folder / INITIAL_WEIGHTS, parent.weights)
        log.info("Starting from %s, with its vocabulary and sizes", parent.checkpoint)
    vocab = Vocab.read(folder / VOCAB, settings.vocab_size)
    if encoder:
        refuse_unknown_text(settings.pretrained_encoder, encoder, Dataset([folder / "train.bin"]))
    _check_fit(data, train, vocab, settings)
    _refuse_idle_patience(settings, folder)
    if train.kept < _FEW_TURNS and not parent:
        advice = "" if encoder else ", and --pretrained_encoder makes far more of few"
        log.warning(
            f"The model can learn little from {counted(train.kept, 'turn')}: it takes a thousand or two{advice}"
        )

    if adapts and "min_word_probability" not in flags.settings:
        settings = quoting_as_the_data_does(settings, train.spans, train.kept - train.unanswerable)
    may_add = encoder and adapts and flags.settings.get("answerability", True)
    added = _add_unanswerable(folder, encoder_files.has_head(encoder)) if may_add else 0
    answerability = flags.settings.get("answerability", settings.answerability or train.unanswerable + added > 0)
    settings = settings.replace(vocab_size=len(vocab), answerability=answerability)
    experiment = Experiment(root, settings, train.kept + added, origin, OwnData.of(folder), any_length=adapts)
    experiment.save()
    return experiment


def _first_settings(flags: Flags, data: DataFiles, parent: Optional[SavedModel]) -> Settings:
    """A parent's sizes and encoder are fixed. A flag may add a part to it, or take one away."""
    inherited = parent.settings.values([*with_role(DATA), "same_start"]) if parent else {}
    limit, given = data.max_bac_enc_steps or (flags.background and default_limit(flags.background)), flags.settings
    if limit and not (parent and parent.settings.position_bias):  # that bias has the parent's length
        inherited["max_bac_enc_steps"] = limit
    if parent:
        fixed = ["hidden_dim", "emb_dim", "vocab_size", *["pretrained_encoder"] * bool(parent.encoder)]
        parent.refuse_other(fixed, given)
        parent.say_what_is_assumed(given)
        kept = (name for name in with_role(ARCHITECTURE) if parent.encoder or name != "last_turn_alone")
        given = {**parent.settings.values(kept), **given, **parent.settings.values(fixed)}
    settings = first_settings(inherited, given, data.is_own(), data.has_turns())
    settings.say_what_is_skipped(flags.settings)
    return settings


def _checked_encoder(settings: Settings) -> Mapping[str, Path]:
    return encoder_files.find(settings.pretrained_encoder) if settings.pretrained_encoder else {}


def _keep_encoder(files: Mapping[str, Path], folder: Path, shared: bool) -> None:
    """Another experiment's files never change, so they are `shared` by hard links, where the file system has them."""
    folder.mkdir(exist_ok=True)
    for name, path in files.items():
        with suppress(OSError):
            if shared:
                os.link(path, folder / name)
        if not (folder / name).exists():
            copy_files([path], folder / name)
    if not shared:
        (folder / encoder_files.AS_WRITTEN).touch()


def _add_unanswerable(folder: Path, has_head: bool) -> int:
    """Writes the turns from which an encoder's model learns where there is no answer. Returns training's number."""
    train, added = Dataset([folder / "train.bin"]), folder / ADDED_DIR
    asks = asks_for_quotes(train)
    lent = lendable(train) if asks else []
    lends = any(borrowed(train, lent))
    added.mkdir(exist_ok=True)
    questions = chain(borrowed(train, lent), asked_first(train) if has_head else ()) if lends else ()
    count = write_examples(added / "train.bin", chain(questions, wrong_passages(train)))
    if lends and (folder / "val.bin").exists():
        write_examples(added / "val.bin", borrowed(Dataset([folder / "val.bin"]), lent))
    remove([path for path in added.iterdir() if not path.stat().st_size])
    if lends:
        log.info("The turns are questions with quoted answers, so other documents' are borrowed to teach declining")
    else:
        why = "could be asked of any of the documents" if asks else "are not just questions with quoted answers"
        log.info(f"The turns {why}, so none are borrowed to teach declining")
    if count:
        log.info(f"Training has {counted(count, 'more turn')} to teach declining")
    return count


def _check_fit(data: DataFiles, train: Tally, vocab: Vocab, settings: Settings) -> None:
    if not (settings.parts.words or train.spans):
        raise UserError(f"--model={settings.model} learns from spans alone, and {data.path} has none")
    train.warn(vocab)


def _parent(flags: Flags) -> Optional[SavedModel]:
    if flags.init_from and not flags.init_from.exists() and Experiment.exists(flags.log_root / flags.init_from):
        raise UserError(f"--init_from takes a path: give {flags.log_root / flags.init_from}")
    if flags.init_from and flags.init_from.is_dir():
        return saved_model.find(flags.init_from, None, flags.vocab_path)
    return saved_model.find(None, flags.init_from, flags.vocab_path) if flags.init_from else None
