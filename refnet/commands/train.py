"""Train or resume, validating after each epoch."""

import logging
import os
import signal
import time
from contextlib import closing, contextmanager
from typing import Any, Iterator, List, Mapping, Tuple

from refnet.backend import tf
from refnet.batcher import Batcher
from refnet.commands.validation import OtherValidationData, Validator
from refnet.data import Dataset
from refnet.model import Model, NotFinite, Weights
from refnet.progress import Progress
from refnet.runtime.workers import Workers
from refnet.settings import Flags
from refnet.storage import checkpoints
from refnet.storage.experiment import INITIAL_WEIGHTS, Experiment, sole_trainer
from refnet.storage.new_experiment import open_for_training
from refnet.storage.summaries import Summaries
from refnet.util import UserError, log

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_LOSSES = "loss {total_loss:.2f} (sw {switch_loss:.1f} gen {generation_loss:.1f} ref {reference_loss:.1f})"


def run(flags: Flags) -> None:
    """Trains an experiment up to its goal. Of several workers, only the first writes."""
    workers = Workers.join()
    try:
        if workers.rank == 0:
            with sole_trainer(flags.root):
                _lead(open_for_training(flags), workers, flags.validate, flags.checkpoint_secs)
        else:
            _follow(flags, workers)
    except tf.errors.UnknownError as error:
        if workers.size == 1:
            raise
        cause = error.message.splitlines()[0][:200]
        raise UserError(f"another worker has stopped ({cause}). The same command resumes") from None


def _follow(flags: Flags, workers: Workers) -> None:
    log.setLevel(logging.ERROR)
    for number in STOP_SIGNALS:  # the first worker decides when to stop, after it has saved
        signal.signal(number, signal.SIG_IGN)
    workers.meet()
    experiment = Experiment.open(flags.root)
    trainer = Trainer(experiment, workers, *_newest_good(experiment))
    workers.meet()
    while trainer.step < experiment.last_step:
        for _ in trainer.epoch():
            pass
    workers.meet()


def _lead(experiment: Experiment, workers: Workers, validate: bool, checkpoint_secs: float) -> None:
    trainer = Trainer(experiment, workers, *_newest_good(experiment))
    experiment.roll_back(trainer.step)
    workers.meet()  # the experiment is ready for the others to read,
    workers.meet()  # and they have read it

    val = experiment.split("val")
    validator = Validator(experiment, [val]) if val and validate else None
    if trainer.step >= experiment.last_step:
        log.info(
            "%s is finished, at step %d. Raise --epoch_num or --max_steps to go on.", experiment.root, trainer.step
        )
    elif trainer.step:
        log.info("Resuming %s from step %d", experiment.root, trainer.step)
    with closing(Summaries(experiment.train_dir)) as summaries:
        while True:
            try:
                for entry in validator.score_pending() if validator else ():
                    summaries.add("validation", entry, entry["step"])
            except OtherValidationData:
                log.warning("Leaving validation to --mode=eval, which has scored this experiment on other data.")
                validator = None
            experiment.prune()
            if trainer.step >= experiment.last_step:
                break
            _train_epoch(trainer, summaries, checkpoint_secs)
    workers.meet()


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
        if step < experiment.last_step:  # a finished experiment need not wait for a graph
            self._vocab, self._dataset = experiment.vocab(), Dataset([experiment.data_dir / "train.bin"])
            self._model = Model(experiment.settings, training=True, workers=workers)
            if weights:
                self._model.set_weights(checkpoints.fitting(weights, self._model.shapes, experiment.checkpoint(step)))
            else:
                self._model.set_weights({})

    def epoch(self) -> Iterator[Mapping[str, float]]:
        """Takes the steps that are left of this epoch, and yields each one's figures."""
        epoch, skip = divmod(self.step, self.experiment.steps_per_epoch)
        asked = time.monotonic()
        for batch in Batcher(self._dataset, self._vocab, self.experiment.settings, epoch, skip):
            waited = time.monotonic() - asked
            try:
                losses = self._model.run_train_step(batch)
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
        """Writes a checkpoint, and only then drops old ones."""
        checkpoints.write(self.experiment.checkpoint(self.step), self._model.get_weights())
        self.experiment.prune()


def _train_epoch(trainer: Trainer, summaries: Summaries, checkpoint_secs: float) -> None:
    experiment, first_step = trainer.experiment, trainer.step
    name = f"Epoch {first_step // experiment.steps_per_epoch + 1}"
    total, started = 0.0, time.monotonic()
    saved_at, saved_step = started, first_step
    with _postponed_signals() as signals:
        with Progress(name, experiment.last_step, "step", first_step) as progress:
            for losses in trainer.epoch():
                total += losses["total_loss"]
                summaries.add("train", losses, trainer.step)
                progress.advance(1, _LOSSES.format(**losses), announce=trainer.step == 1)
                if signals:
                    break
                if time.monotonic() - saved_at >= checkpoint_secs:
                    trainer.save()
                    saved_at, saved_step = time.monotonic(), trainer.step
        if trainer.step > saved_step:
            trainer.save()
        steps, seconds = trainer.step - first_step, time.monotonic() - started
        log.info(
            f"{name}: mean loss {total / steps:.2f} over {steps} steps in {seconds:.0f} s, saved at step {trainer.step}"
        )


@contextmanager
def _postponed_signals() -> Iterator[List[int]]:
    """Lists Ctrl-C and SIGTERM as they come, and lets the first take effect when the block has ended."""
    received: List[int] = []

    def note(number: int, _: Any) -> None:
        received.append(number)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a further Ctrl-C does not wait

    handlers = {number: signal.signal(number, note) for number in STOP_SIGNALS}
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if received:
        os.kill(os.getpid(), received[0])
