"""Score the end-of-epoch checkpoints not yet scored, and mark the best."""

import time
from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence, Set

from refnet import api
from refnet.commands.evaluation import Evaluation
from refnet.data import Dataset
from refnet.settings import Flags
from refnet.storage import checkpoints
from refnet.storage.data_files import locate
from refnet.storage.experiment import Experiment, is_training
from refnet.util import UserError, digest, log

_POLL_SECONDS = 0.5
_TRAINER_START_SECONDS = 3.0


class OtherValidationData(UserError):
    """The history holds scores on other data."""


class Validator:
    """Decodes greedily with the experiment's own settings, so that its epochs compare."""

    def __init__(self, experiment: Experiment, files: Sequence[Path]) -> None:
        self._experiment, self._files = experiment, files
        self._digest = digest(files)
        self._model: Optional[api.RefNet] = None
        self._unreadable: Set[int] = set()

    def score_pending(self) -> List[Dict[str, Any]]:
        """Adds every unscored epoch to the history, and returns the new entries."""
        experiment, added = self._experiment, []
        with experiment.validating():
            if any(epoch["data"] != self._digest for epoch in experiment.history()):
                raise OtherValidationData(
                    f"{self._files[0]} is not the data that {experiment.root} has been validated on, so the scores "
                    "would not compare; use --mode=decode to score other data"
                )
            for step in experiment.unscored_steps():
                model = None if step in self._unreadable else self._load(step)
                if model:
                    scores = Evaluation(model, Dataset(self._files)).run()
                    if "bleu" not in scores:
                        raise UserError(f"{self._files[0]} has no responses to validate against")
                    entry = {"epoch": step // experiment.steps_per_epoch, "step": step, **scores, "data": self._digest}
                    experiment.write_history([*experiment.history(), entry])
                    added.append(entry)
                    log.info("%s%s", summary(entry), " (best so far)" * (experiment.preferred_steps()[0] == step))
        return added

    def _load(self, step: int) -> Optional[api.RefNet]:
        checkpoint = self._experiment.checkpoint(step)
        try:
            if self._model:
                self._model.restore(checkpoint, checkpoints.read(checkpoint))
            else:
                # Decoding's usual, larger batch would set the trainer's peak of memory.
                batch_size = self._experiment.settings.batch_size
                self._model = api.load(self._experiment.root, checkpoint, batch_size=batch_size)
            return self._model
        except UserError as error:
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


def _wait_for_trainer(root: Path) -> None:
    """The two may have been launched together, so a trainer gets a moment to appear and make its experiment."""
    deadline = time.monotonic() + _TRAINER_START_SECONDS
    while not is_training(root) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    while is_training(root) and not Experiment.exists(root):
        time.sleep(_POLL_SECONDS)


def run(flags: Flags) -> None:
    """Without `single_pass`, it goes on for as long as a trainer does."""
    root, follow = flags.root, not flags.single_pass
    if follow:
        _wait_for_trainer(root)
    experiment = Experiment.open(root)
    if flags.vocab_path:
        experiment.refuse_other_vocab(flags.vocab_path)
    experiment.refuse_other_settings(flags.settings)
    data = locate(flags.data_path or experiment.data_dir)
    if data.raw:
        raise UserError(f"eval reads prepared data, and {data.path} is raw text; leave out --data_path, or prepare it")
    validator = Validator(experiment, data.split("val"))
    while True:
        going_on = follow and is_training(root)
        validator.score_pending()
        if not going_on:
            break
        time.sleep(_POLL_SECONDS)
    if not (experiment.history() and experiment.steps()):
        raise UserError(f"{root} has no end-of-epoch checkpoint yet")
    best = experiment.preferred_steps()[0]
    for entry in experiment.history():
        print(summary(entry) + " (best)" * (entry["step"] == best))
    print(f"Best checkpoint: {experiment.checkpoint(best)}")
