"""Which of an experiment's checkpoints are kept, which is used, and what happens when some are lost."""

import shutil
from pathlib import Path
from typing import Callable, List, Optional, Sequence, Tuple

from refnet.storage import checkpoints
from refnet.storage.experiment import Experiment
from refnet.storage.schedule import steps_per_epoch
from refnet.util import UserError, log, remove

KEEP_NEWEST = 3
KEEP_UNSCORED = 20  # end-of-epoch checkpoints that wait for `eval`
_TRAINED = ".trained"


def add_checkpoint(experiment: Experiment, step: int, save: Callable[[Path], None]) -> None:
    """Writes a checkpoint, and only then drops old ones."""
    checkpoints.publish(experiment.checkpoint(step), save)
    (experiment.root / _TRAINED).touch()
    prune(experiment)


def is_untrained(experiment: Experiment) -> bool:
    """Whether it has never had a checkpoint. One that has lost them all is refused."""
    if not experiment.steps() and (experiment.history.entries() or (experiment.root / _TRAINED).exists()):
        checkpoints.refuse_lost_index(experiment.train_dir)
        raise UserError(
            f"{experiment.train_dir} has none of the checkpoints that {experiment.root} had. Starting again would "
            "replace its validation history: put them back, or choose another --exp_name"
        )
    return not experiment.steps()


def first_readable(
    experiment: Experiment, steps: Sequence[int], for_training: bool = False
) -> Tuple[int, checkpoints.Weights]:
    """The first of these steps whose checkpoint can be read, and its weights."""
    for step in steps:
        try:
            return step, checkpoints.read(experiment.checkpoint(step), for_training)
        except checkpoints.UnreadableCheckpoint as error:
            log.warning("Passing over a checkpoint: %s", error)
    raise checkpoints.UnreadableCheckpoint(f"no checkpoint in {experiment.train_dir} can be read")


def unscored_steps(experiment: Experiment) -> List[int]:
    """The end-of-epoch checkpoints that are not in the history."""
    scored = experiment.history.best_steps()
    return [step for step in experiment.steps() if step % steps_per_epoch(experiment) == 0 and step not in scored]


def preferred_steps(experiment: Experiment) -> List[int]:
    """The checkpoints in the order to decode with: by validation, then the newest."""
    steps = experiment.steps()
    scored = [step for step in experiment.history.best_steps() if step in steps]
    return scored + [step for step in reversed(steps) if step not in scored]


def best_checkpoint(experiment: Experiment) -> Optional[Path]:
    """The best by validation, whether or not its files are still there."""
    return next(map(experiment.checkpoint, experiment.history.best_steps()), None)


def roll_back(experiment: Experiment, step: int) -> None:
    """Sets aside the checkpoints after `step`, which could not be read, and the scores after it."""
    for later in experiment.steps():
        if later > step:
            checkpoints.set_aside(experiment.checkpoint(later))
    remove([] if step else [experiment.root / _TRAINED])
    history = experiment.history
    with history.writing():
        kept = [entry for entry in history.entries() if entry["step"] <= step]
        if kept != history.entries():
            copy = experiment.root / f"validation-until-{history.entries()[-1]['step']}.json"
            shutil.copyfile(history.path, copy)
            log.warning(f"The epochs after step {step} have no checkpoint and are run again. Their scores: {copy}")
            history.write(kept)


def prune(experiment: Experiment) -> None:
    """Deletes all checkpoints but the newest few, the best, and the latest that wait to be scored."""
    waiting = unscored_steps(experiment)  # first, in case `eval` makes one the best meanwhile
    if len(waiting) > KEEP_UNSCORED and (experiment.data.folder / "val.bin").exists():
        log.warning(f"Deleting step {waiting[0]} unscored: only {KEEP_UNSCORED} epochs can wait for --mode=eval")
    keep = {*waiting[-KEEP_UNSCORED:], *experiment.steps()[-KEEP_NEWEST:], *preferred_steps(experiment)[:1]}
    for step in set(experiment.steps()) - keep:
        checkpoints.delete(experiment.checkpoint(step))
    checkpoints.delete_leftovers(experiment.train_dir, but=best_checkpoint(experiment))
