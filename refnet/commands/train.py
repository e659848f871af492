"""Train or resume, validating after each epoch."""

import logging
import signal
import time
from contextlib import closing
from pathlib import Path
from typing import Callable, Iterator, Mapping, Optional, Tuple

from refnet.backend import tf
from refnet.batcher import Batcher
from refnet.commands.validation import OtherValidationData, Validator, remembering_reader
from refnet.model import Model, NotFinite, Weights
from refnet.network.network import ANSWERABILITY
from refnet.progress import Progress
from refnet.runtime.signals import STOP_SIGNALS, stopping_afterwards
from refnet.runtime.workers import Workers
from refnet.settings import Flags
from refnet.storage import checkpoints
from refnet.storage.architecture import fitting
from refnet.storage.experiment import INITIAL_WEIGHTS, Experiment, sole_trainer
from refnet.storage.new_experiment import open_for_training
from refnet.storage.summaries import Summaries
from refnet.util import UserError, counted, log

_LOSSES = "loss {total_loss:.2f} (sw {switch_loss:.1f} gen {generation_loss:.1f} ref {reference_loss:.1f})"


def run(flags: Flags) -> None:
    """Trains an experiment up to its goal. Of several workers, only the first writes."""
    workers = Workers.join()
    try:
        if workers.rank == 0:
            with sole_trainer(flags.root):
                lead(open_for_training(flags), workers, flags)
        else:
            _follow(flags.root, workers)
    except tf.errors.UnknownError as error:
        if workers.size == 1:
            raise
        cause = error.message.splitlines()[0][:200]
        raise UserError(f"another worker has stopped ({cause}). The same command resumes") from None


def _follow(root: Path, workers: Workers) -> None:
    log.setLevel(logging.ERROR)
    for number in STOP_SIGNALS:  # the first worker decides when to stop, after it has saved
        signal.signal(number, signal.SIG_IGN)
    workers.meet()
    experiment = Experiment.open(root)
    trainer = Trainer(experiment, workers, *_newest_good(experiment))
    workers.meet()
    while not workers.meet():
        for _ in trainer.epoch():
            pass


def lead(experiment: Experiment, workers: Workers, flags: Flags, on_step: Callable[[], None] = lambda: None) -> None:
    """Trains, validates and saves, as the sole trainer or the first worker."""
    val = experiment.split("val")
    step, weights = _newest_good(experiment)
    experiment.roll_back(step)
    first_step, trainer = step, Trainer(experiment, workers, step, weights)
    del weights
    validator = Validator(experiment, [val], trainer.reader) if val and flags.validate else None
    workers.meet()  # the experiment is ready for the others to read,
    workers.meet()  # and they have read it
    if step and not experiment.is_finished(step):
        log.info(f"Resuming {experiment.root} from step {step}")
    with closing(Summaries(experiment.train_dir)) as summaries, closing(trainer):
        while True:
            try:
                scored = validator.score_pending() if validator else []
            except OtherValidationData:
                log.warning("Leaving validation to --mode=eval, which has scored this experiment on other data.")
                validator, scored = None, []
            for entry in scored:
                summaries.add("validation", entry, entry["step"])
            experiment.prune()
            if workers.meet(ending=experiment.is_finished(trainer.step)):
                break
            _train_epoch(trainer, summaries, flags.checkpoint_secs, on_step)
    if validator:
        validator.warn()
    finished = f"{experiment.root} is finished, at step {trainer.step}"
    if trainer.step < experiment.last_step:
        log.info(
            f"{finished}: {experiment.settings.patience} epochs brought no better score. Raise --patience to go on."
        )
    elif trainer.step == first_step:
        log.info(f"{finished}. Raise --epoch_num or --max_steps to go on.")


def _newest_good(experiment: Experiment) -> Tuple[int, Weights]:
    """The step and weights to go on from."""
    try:
        return experiment.first_readable(experiment.steps()[::-1], for_training=True)
    except checkpoints.UnreadableCheckpoint as error:
        if len(experiment.steps()) > 1:
            raise UserError(f"{error}: restore them, or choose another --exp_name") from None
    return 0, checkpoints.read(experiment.data_dir / INITIAL_WEIGHTS) if experiment.origin.init_from else {}


class Trainer:
    """A model and its place in the data."""

    def __init__(self, experiment: Experiment, workers: Workers, step: int, weights: Weights) -> None:
        self.experiment, self.step = experiment, step
        self._vocab, self._dataset = experiment.vocab(), experiment.training_set()
        self._model: Optional[Model] = None
        self.reader = remembering_reader(experiment, workers.gpu)
        if step < experiment.last_step:  # a finished experiment need not wait for a graph
            self._model = Model(experiment.settings, True, workers, self.reader.width if self.reader else 0)
            # A parent that never met an unanswerable turn has no weights for telling one.
            new = [name for name in self._model.shapes if not step and name not in weights and ANSWERABILITY in name]
            needed = {name: shape for name, shape in self._model.shapes.items() if name not in new}
            self._model.set_weights(weights and fitting(weights, needed, experiment.checkpoint(step)))

    @property
    def model(self) -> Model:
        assert self._model, "a finished experiment has none"
        return self._model

    def close(self) -> None:
        if self._model:
            self._model.session.close()
        if self.reader:
            self.reader.close()

    def epoch(self) -> Iterator[Mapping[str, float]]:
        """Takes the steps that are left of this epoch, and yields each one's figures."""
        epoch, skip = divmod(self.step, self.experiment.steps_per_epoch)
        asked = time.monotonic()
        for batch in Batcher(self._dataset, self._vocab, self.experiment.settings, epoch, skip, self.reader):
            waited = time.monotonic() - asked
            try:
                losses = self.model.run_train_step(batch)
            except NotFinite:
                raise UserError(
                    f"the loss or its gradient is not finite at step {self.step + 1}, on the examples "
                    f"{', '.join(example.example_id for example in batch.examples)}. It reached no weights. "
                    f"Training resumes from step {max(self.experiment.steps(), default=0)}; try a lower --lr"
                ) from None
            self.step += 1
            yield {**losses, "seconds_waiting_for_data": waited}
            asked = time.monotonic()
            if self.step >= self.experiment.last_step:
                break

    def save(self) -> None:
        self.experiment.add_checkpoint(self.step, self.model.get_weights())


def _train_epoch(trainer: Trainer, summaries: Summaries, checkpoint_secs: float, on_step: Callable[[], None]) -> None:
    experiment, first_step = trainer.experiment, trainer.step
    name = f"Epoch {first_step // experiment.steps_per_epoch + 1}"
    total, started = 0.0, time.monotonic()
    saved_at, saved_step = started, first_step
    with stopping_afterwards() as signals:
        with Progress(name, experiment.last_step, "step", first_step) as progress:
            for losses in trainer.epoch():
                total += losses["total_loss"]
                summaries.add("train", losses, trainer.step)
                progress.advance(1, _LOSSES.format(**losses), announce=trainer.step == 1)
                on_step()
                if signals:
                    break
                if time.monotonic() - saved_at >= checkpoint_secs:
                    trainer.save()
                    saved_at, saved_step = time.monotonic(), trainer.step
        if trainer.step > saved_step:
            trainer.save()
        steps, seconds = trainer.step - first_step, time.monotonic() - started
        log.info(
            f"{name}: mean loss {total / steps:.2f} over {counted(steps, 'step')} in {seconds:.0f} s, "
            + f"saved at step {trainer.step}"
            + ". The same command goes on from there" * bool(signals)
        )
