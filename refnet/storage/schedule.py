"""When an experiment's epochs end, and when its training does."""

import math

from refnet.storage.experiment import Experiment


def steps_per_epoch(experiment: Experiment) -> int:
    return math.ceil(experiment.train_examples / experiment.settings.batch_size)


def last_step(experiment: Experiment) -> int:
    """The step at which training is finished, unless its patience ends first."""
    settings = experiment.settings
    return min(filter(None, (settings.epoch_num * steps_per_epoch(experiment), settings.max_steps)))


def is_finished(experiment: Experiment, step: int) -> bool:
    """Whether training has nothing to do after this step."""
    return step >= last_step(experiment) or 0 < experiment.settings.patience <= experiment.history.epochs_without_gain()
