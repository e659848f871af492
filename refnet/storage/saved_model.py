"""Finds trained weights, with the vocabulary and settings that belong to them."""

from pathlib import Path
from typing import Any, Mapping, NamedTuple, Optional, Tuple

from refnet.corpus.vocabulary import Vocab, with_real_vocab_size
from refnet.settings import ARCHITECTURE, SETTINGS, Flags, Settings, checked, with_role
from refnet.storage import checkpoints
from refnet.storage.data_files import VOCAB
from refnet.storage.experiment import Experiment
from refnet.util import UserError, log


class SavedModel(NamedTuple):
    checkpoint: Path
    weights: checkpoints.Weights
    settings: Settings
    vocab: Vocab
    vocab_path: Path
    experiment: Optional[Experiment]

    def settings_with(self, given: Mapping[str, Any]) -> Settings:
        """Its settings with the user's, of which none may contradict the weights."""
        given = with_real_vocab_size(checked(given, SETTINGS), self.vocab_path)
        limits = ("max_bac_enc_steps", "max_con_enc_steps") if self.settings.position_bias else ()
        self.settings.refuse_changes(given, [*with_role(ARCHITECTURE), *limits], str(self.checkpoint))
        return self.settings.replace(**given)


def named_by(flags: Flags) -> SavedModel:
    """A checkpoint with its vocabulary needs no experiment, but is held to one that was named."""
    alone = flags.checkpoint and not ("exp_name" in flags.given and Experiment.exists(flags.root))
    return find(None if alone else flags.root, flags.checkpoint, flags.vocab_path)


def find(root: Optional[Path], checkpoint: Optional[Path] = None, vocab_path: Optional[Path] = None) -> SavedModel:
    """An experiment's best checkpoint or a named one; or, with its vocabulary, a checkpoint from anywhere."""
    if checkpoint is not None:
        checkpoint = checkpoints.prefix_of(checkpoint)
        home = checkpoint.resolve().parent.parent
        if Experiment.exists(home):
            root, vocab_path = root or home, vocab_path or home / "data" / VOCAB
    experiment = Experiment.open(root) if root else None
    if experiment:
        if vocab_path:
            experiment.refuse_other_vocab(vocab_path)
        vocab_path = experiment.data_dir / VOCAB

    if checkpoint is not None:
        weights = checkpoints.read(checkpoint)
    elif experiment:
        checkpoint, weights = _best_readable(experiment)
    else:
        raise UserError("name an experiment or a checkpoint")
    found = checkpoints.architecture(weights, checkpoint)
    if vocab_path is None:
        raise UserError(f"{checkpoint} belongs to no experiment, so give its vocabulary with --vocab_path")
    if experiment:
        experiment.settings.refuse_changes(found, found, f"{experiment.root}, so {checkpoint} is another model's")

    settings = experiment.settings if experiment else Settings(**found)
    vocab = Vocab.read(vocab_path, settings.vocab_size)
    if len(vocab) < settings.vocab_size:
        raise UserError(
            f"the vocabulary {vocab_path} is too short for {checkpoint}: "
            f"with the four special tokens it has {len(vocab):,} words, not {settings.vocab_size:,}"
        )
    return SavedModel(checkpoint, weights, settings, vocab, vocab_path, experiment)


def _best_readable(experiment: Experiment) -> Tuple[Path, checkpoints.Weights]:
    steps = experiment.preferred_steps()
    if not steps:
        raise UserError(f"{experiment.root} has no checkpoint yet")
    step, weights = experiment.first_readable(steps)
    if step != max(steps):
        newest = experiment.checkpoint(max(steps))
        log.info("Using step %d, the best by validation. For the newest, give --checkpoint=%s", step, newest)
    return experiment.checkpoint(step), weights
