"""Finds trained weights, with the vocabulary and settings that belong to them."""

from pathlib import Path
from typing import Any, Dict, Mapping, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from refnet.corpus.turns import DEFAULT_BACKGROUND, Reading
from refnet.corpus.vocabulary import Vocab, with_real_vocab_size
from refnet.defaults import OWN_DATA_DEFAULTS
from refnet.settings import ARCHITECTURE, DATA, SETTINGS, TRAINING, Flags, Settings, as_flags, checked, with_role
from refnet.storage import checkpoints, retention
from refnet.storage.architecture import READS_AN_ENCODER, architecture
from refnet.storage.data_files import VOCAB
from refnet.storage.experiment import Experiment
from refnet.storage.ownership import Source
from refnet.util import UserError, is_within, log

_BATCH_STATES = 30 * 300 * 256  # background tokens times hidden size, which decoding's memory follows


class SavedModel(NamedTuple):
    checkpoint: Path
    weights: Dict[str, np.ndarray]
    settings: Settings
    vocab: Vocab
    vocab_path: Path
    experiment: Optional[Experiment]
    source: Source  # what tells it from other models
    encoder: Mapping[str, Path]  # the files of its pretrained encoder, if it has one
    threshold: Optional[float]  # the confidence below which it declines, if validation has chosen one

    def take_weights(self) -> checkpoints.Weights:
        """Hands them over to the one model that is made of this, so that they are freed once it has its copy."""
        taken = dict(self.weights)
        self.weights.clear()
        return taken

    def refuse_other(self, fixed: Sequence[str], given: Mapping[str, Any]) -> None:
        """Refuses settings that contradict the weights: these, and the lengths of a position bias."""
        limits = ("max_bac_enc_steps", "max_con_enc_steps") if self.settings.position_bias else ()
        given = with_real_vocab_size(given, self.vocab_path)
        self.settings.refuse_changes(given, [*fixed, *limits], str(self.checkpoint))

    @property
    def reading(self) -> Reading:
        """Of a raw Holl-E record, it reads the background that it was trained on."""
        return Reading((self.experiment and self.experiment.origin.background) or DEFAULT_BACKGROUND)

    def say_what_is_assumed(self, given: Mapping[str, Any]) -> None:
        """A checkpoint without an experiment records only its variables."""
        unknown = [*with_role(DATA), *(name for name in ("same_start", "avoid_loops") if getattr(self.settings, name))]
        assumed = self.settings.values(name for name in unknown if name not in given)
        if assumed and not self.experiment:
            log.warning(f"{self.checkpoint} does not record its length limits. Assuming {as_flags(assumed)}")

    def settings_with(self, given: Mapping[str, Any]) -> Settings:
        """Its settings with the user's, to decode with."""
        given = checked(given, SETTINGS)
        self.refuse_other(with_role(ARCHITECTURE), given)
        if self.experiment:
            trained_with = [name for name in with_role(TRAINING) if name != "batch_size"]
            self.settings.refuse_changes(
                given, trained_with, f"{self.experiment.root}, whose training they cannot change"
            )
        self.say_what_is_assumed(given)
        self.settings.say_what_is_skipped(given)
        if self.settings.answerability and self.threshold is None and "min_confidence" not in given:
            log.warning(
                f"Validation has chosen no threshold for {self.checkpoint}, so it never declines. See --min_confidence"
            )
        chosen = {name: value for name, value in given.items() if name not in with_role(ARCHITECTURE)}
        limited = self.settings.replace(**chosen)
        return limited.replace(**{"batch_size": _decoding_batch_size(limited), **chosen})


def _decoding_batch_size(settings: Settings) -> int:
    """Up to four times training's for a small model, since the rows of a batch share each op's fixed cost."""
    rows = _BATCH_STATES // (settings.max_bac_enc_steps * settings.hidden_dim)
    return max(settings.batch_size, min(rows, 4 * settings.batch_size))


def named_by(flags: Flags) -> SavedModel:
    """A checkpoint with its vocabulary needs no experiment, but is held to one that was named."""
    alone = flags.checkpoint and not ("exp_name" in flags.given and Experiment.exists(flags.root))
    return find(None if alone else flags.root, flags.checkpoint, flags.vocab_path)


def find(root: Optional[Path], checkpoint: Optional[Path] = None, vocab_path: Optional[Path] = None) -> SavedModel:
    """An experiment's best checkpoint or a named one; or, with its vocabulary, a checkpoint from anywhere."""
    home = root
    if checkpoint is not None:
        checkpoint = checkpoints.prefix_of(checkpoint)
        home = checkpoint.resolve().parent.parent
        if Experiment.exists(home):
            root, vocab_path = root or home, vocab_path or Experiment.open(home).data.file(VOCAB)
        else:
            home = checkpoint
    experiment = Experiment.open(root) if root else None
    if experiment:
        if vocab_path:
            experiment.data.refuse_other_vocab(vocab_path, experiment.settings.vocab_size)
        vocab_path = experiment.data.file(VOCAB)

    if checkpoint is not None:
        weights = checkpoints.read(checkpoint)
    elif experiment:
        checkpoint, weights = _best_readable(experiment)
    else:
        raise UserError("name an experiment or a checkpoint")
    source = Source.of(checkpoints.identity(checkpoint), home)
    settings = experiment.settings if experiment else _recognised(weights, checkpoint)
    if vocab_path is None:
        raise UserError(f"{checkpoint} belongs to no experiment, so give its vocabulary with --vocab_path")
    # The encoder is not trained, so checkpoints do not hold it, and their experiment does.
    if READS_AN_ENCODER in weights and not (experiment and is_within(checkpoint, experiment.root)):
        raise UserError(f"{checkpoint} needs the pretrained encoder that its own experiment keeps: use it from there")
    encoder = experiment.data.encoder_files() if experiment else {}
    vocab = Vocab.read(vocab_path, settings.vocab_size)
    if len(vocab) < settings.vocab_size:
        raise UserError(
            f"the vocabulary {vocab_path} is too short for {checkpoint}: "
            f"with the four special tokens it has {len(vocab):,} words, not {settings.vocab_size:,}"
        )
    threshold = checkpoints.read_threshold(checkpoint)
    settings = settings.replace(min_confidence=threshold or 0.0)
    return SavedModel(checkpoint, dict(weights), settings, vocab, vocab_path, experiment, source, encoder, threshold)


def _recognised(weights: checkpoints.Weights, checkpoint: Path) -> Settings:
    """The overlap feature is not the published code's, and comes with the other defaults for a user's own data."""
    found = architecture(weights, checkpoint)
    return Settings(**{**(OWN_DATA_DEFAULTS if found["overlap_feature"] else {}), **found})


def _best_readable(experiment: Experiment) -> Tuple[Path, checkpoints.Weights]:
    steps, best = retention.preferred_steps(experiment), retention.best_checkpoint(experiment)
    if not steps:
        checkpoints.refuse_lost_index(experiment.train_dir)
        raise UserError(f"{experiment.root} has no checkpoint yet")
    if best and best in checkpoints.without_index(experiment.train_dir):
        log.warning(f"Passing over the best checkpoint: {checkpoints.files(best)[0]} is missing")
    step, weights = retention.first_readable(experiment, steps)
    if step != max(steps):
        why = "the best by validation" if step in experiment.history.best_steps() else "which has not been validated"
        log.info(f"Using step {step}, {why}. For the newest, give --checkpoint={experiment.checkpoint(max(steps))}")
    return experiment.checkpoint(step), weights
