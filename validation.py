"""Scores an experiment's end-of-epoch checkpoints, for the trainer or beside it."""

import time
from collections import deque
from pathlib import Path
from typing import Any, Dict, List, Mapping, Optional, Sequence, Set

import refnet
from checkpoints import DamagedCheckpoint
from data import Dataset
from decode import Evaluation
from experiment import Experiment, is_training
from settings import refuse_changes
from splits import VOCAB, locate
from trained import refuse_other_vocab, with_real_vocab_size
from util import UserError, digest, log

_POLL_SECONDS = 1.0
_TRAINER_START_SECONDS = 3.0


class Validator:
    """Decodes greedily with the experiment's own settings, so that its epochs compare."""

    def __init__(self, experiment: Experiment, files: Sequence[Path]) -> None:
        self._experiment, self._files = experiment, files
        self._digest = digest(files)
        self._model: Optional[refnet.RefNet] = None
        self._unreadable: Set[int] = set()
        if any(epoch["data"] != self._digest for epoch in experiment.history()):
            raise UserError(
                f"{files[0]} is not the data that {experiment.root} has been validated on, so the scores would "
                "not compare; use --mode=decode to score other data"
            )

    def score_pending(self) -> List[Dict[str, Any]]:
        """Adds every unscored epoch to the history, and returns the new entries."""
        experiment, added = self._experiment, []
        with experiment.validating():
            for step in experiment.unscored_steps():
                model = None if step in self._unreadable else self._load(step)
                if model:
                    evaluation = Evaluation(model, Dataset(self._files))
                    deque(evaluation, maxlen=0)
                    scores = evaluation.scores()
                    if "bleu" not in scores:
                        raise UserError(f"{self._files[0]} has no responses to validate against")
                    entry = {"epoch": step // experiment.steps_per_epoch, "step": step, **scores, "data": self._digest}
                    experiment.write_history([*experiment.history(), entry])
                    added.append(entry)
                    log.info("%s%s", summary(entry), " (best so far)" * (experiment.preferred_steps()[0] == step))
        return added

    def _load(self, step: int) -> Optional[refnet.RefNet]:
        checkpoint = self._experiment.checkpoint(step)
        try:
            if self._model:
                self._model.restore(checkpoint)
            else:
                self._model = refnet.load(self._experiment.root, checkpoint)
            return self._model
        except DamagedCheckpoint as error:
            log.warning("Not validating a checkpoint: %s", error)
            self._unreadable.add(step)
            return None


def summary(entry: Dict[str, Any]) -> str:
    """One epoch of the history, on one line."""
    found = " against found spans" if entry.get("found_spans") else ""
    return (
        f"Epoch {entry['epoch']} validation: BLEU {entry['bleu']:.2f}, ROUGE-L {entry['rouge_l']:.2f}, "
        f"F1 {entry['f1']:.2f}{found}, loss {entry['total_loss']:.2f}"
    )


def evaluate(
    root: Path, data_path: Optional[str], vocab_path: Optional[Path], given: Mapping[str, Any], follow: bool
) -> Experiment:
    """The `eval` mode. With `follow`, it goes on for as long as a trainer does."""
    deadline = time.monotonic() + _TRAINER_START_SECONDS  # the two may have been launched together
    while follow and (not Experiment.exists(root) if is_training(root) else time.monotonic() < deadline):
        time.sleep(_POLL_SECONDS / 10)
    experiment = Experiment.open(root)
    if vocab_path:
        refuse_other_vocab(experiment, vocab_path)
    given = with_real_vocab_size(given, experiment.data_dir / VOCAB)
    refuse_changes(experiment.settings, given, list(given), str(root))
    data = locate(data_path or str(experiment.data_dir))
    if data.raw:
        raise UserError(f"eval reads prepared data, and {data.path} is raw text; leave out --data_path, or prepare it")
    validator = Validator(experiment, data.split("val"))
    while True:
        going_on = follow and is_training(root)
        validator.score_pending()
        if not going_on:
            break
        time.sleep(_POLL_SECONDS)
    if not experiment.history():
        raise UserError(f"{root} has no end-of-epoch checkpoint yet")
    return experiment
