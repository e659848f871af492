"""Train or resume, validating after each epoch."""

import logging
import signal
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Callable, Dict, Optional, Tuple

from refnet.backend import tf
from refnet.batcher import Batch, Batcher
from refnet.commands.validation import Validator
from refnet.data import Dataset
from refnet.model import Model, NotFinite, Weights
from refnet.network.standard import statistics
from refnet.pretrained.reader import Reader
from refnet.pretrained.store import remembering
from refnet.progress import Pace, Progress
from refnet.runtime.signals import STOP_SIGNALS, stopping_afterwards
from refnet.runtime.workers import Workers
from refnet.settings import Flags
from refnet.storage import checkpoints, retention
from refnet.storage.architecture import READS_AN_ENCODER, fitting
from refnet.storage.experiment import Experiment, sole_trainer
from refnet.storage.new_experiment import open_for_training
from refnet.storage.own_data import INITIAL_WEIGHTS
from refnet.storage.schedule import is_finished, last_step, steps_per_epoch
from refnet.storage.summaries import Summaries
from refnet.util import UserError, counted, log

_SAMPLE = 64  # examples, from which an encoder's vectors are standardised
_LOSSES = "loss {total_loss:.2f} (sw {switch_loss:.1f} gen {generation_loss:.1f} ref {reference_loss:.1f})"


def run(flags: Flags) -> None:
    """Of several workers, the first makes the experiment ready for the others, and alone writes and speaks."""
    workers = Workers.join()
    try:
        with ExitStack() as stack:
            if workers.rank == 0:
                stack.enter_context(sole_trainer(flags.root))
                experiment = open_for_training(flags)
            else:
                log.setLevel(logging.ERROR)
                for number in STOP_SIGNALS:  # the first worker decides when to stop, after it has saved
                    signal.signal(number, signal.SIG_IGN)
            workers.meet()
            stack.enter_context(remembering(flags.root))
            train(Experiment.open(flags.root) if workers.rank else experiment, workers, flags)
    except tf.errors.UnknownError as error:
        if workers.size == 1:
            raise
        cause = error.message.splitlines()[0][:200]
        raise UserError(f"another worker has stopped ({cause}). The same command resumes") from None


def train(experiment: Experiment, workers: Workers, flags: Flags, on_step: Callable[[], None] = lambda: None) -> None:
    """The training loop, from the newest checkpoint to the experiment's goal."""
    settings, leads, last = experiment.settings, workers.rank == 0, last_step(experiment)
    vocab, dataset = experiment.data.vocab(settings.vocab_size), _examples(experiment)
    reader = Reader.of_experiment(experiment.data.encoder_files(), settings, workers.gpu)
    first_step, model = _resumed(experiment, workers, reader, dataset)
    step, val = first_step, experiment.data.split("val")
    validator = Validator(experiment, [val], reader) if val and flags.validate and leads else None

    with ExitStack() as stack:
        summaries = stack.enter_context(closing(Summaries(experiment.train_dir)))
        if reader:
            stack.callback(reader.close)
            if last - step >= steps_per_epoch(experiment) and not is_finished(experiment, step):
                reader.read_ahead(dataset)
        if model:
            stack.callback(model.session.close)
        pace = Pace()
        while True:
            if validator and validator.is_on_other_data():
                log.warning("Leaving validation to --mode=eval, which has scored this experiment on other data.")
                validator = None
            for entry in validator.score_pending() if validator else ():
                summaries.add("validation", entry, entry["step"])
            if leads:
                retention.prune(experiment)
            if workers.meet(ending=leads and is_finished(experiment, step)) or not model:
                break

            (epoch, skip), losses = divmod(step, steps_per_epoch(experiment)), []
            saved = asked = started = time.monotonic()
            with ExitStack() as this_epoch:
                signals = this_epoch.enter_context(stopping_afterwards()) if leads else []
                with Progress(f"Epoch {epoch + 1}", last, "step", step, pace) as progress:
                    for batch in Batcher(dataset, vocab, settings, epoch, skip, reader):
                        waited, step = time.monotonic() - asked, step + 1
                        figures = _train_step(model, batch, step, experiment)
                        losses.append(figures["total_loss"])
                        progress.advance(1, _LOSSES.format(**figures), announce=step == 1)
                        on_step()
                        ends = bool(signals) or step >= last or step % steps_per_epoch(experiment) == 0
                        if leads:
                            summaries.add("train", {**figures, "seconds_waiting_for_data": waited}, step)
                        if leads and (ends or time.monotonic() - saved >= flags.checkpoint_secs):
                            retention.add_checkpoint(experiment, step, model.save)
                            saved = time.monotonic()
                        if ends:
                            break
                        asked = time.monotonic()
                log.info(
                    f"Epoch {epoch + 1}: mean loss {sum(losses) / len(losses):.2f} over {counted(len(losses), 'step')} "
                    f"in {time.monotonic() - started:.0f} s, saved at step {step}"
                    + ". The same command goes on from there"
                    * bool(signals)
                )
    if validator:
        validator.warn()
        validator.compare_with_baseline()
    finished = f"{experiment.root} is finished, at step {step}"
    if step < last:
        log.info(f"{finished}: {settings.patience} epochs brought no better score. Raise --patience to go on.")
    elif step == first_step:
        log.info(f"{finished}. Raise --epoch_num or --max_steps to go on.")


def _examples(experiment: Experiment) -> Dataset:
    dataset = Dataset([experiment.data.file("train.bin"), *experiment.data.added("train")])
    had = experiment.train_examples
    if len(dataset) != had:
        raise UserError(f"{dataset.paths[0]} has {len(dataset):,} examples, not the {had:,} it had")
    return dataset


def _resumed(
    experiment: Experiment, workers: Workers, reader: Optional[Reader], dataset: Dataset
) -> Tuple[int, Optional[Model]]:
    """The step to go on from, and the model at that step. A finished experiment need not wait for a graph."""
    weights: Weights
    try:
        step, weights = retention.first_readable(experiment, experiment.steps()[::-1], for_training=True)
        source = experiment.checkpoint(step)
    except checkpoints.UnreadableCheckpoint as error:
        if len(experiment.steps()) > 1:
            raise UserError(f"{error}: restore them, or choose another --exp_name") from None
        step, source = 0, Path(experiment.origin.init_from)
        weights = checkpoints.read(experiment.data.folder / INITIAL_WEIGHTS) if experiment.origin.init_from else {}
    workers.meet()  # all have read the same files before the first changes any
    if workers.rank == 0:
        retention.roll_back(experiment, step)
    if step >= last_step(experiment):
        return step, None
    if step and not is_finished(experiment, step):
        log.info(f"Resuming {experiment.root} from step {step}")
    model = Model(experiment.settings, True, workers, reader.widths if reader else None)
    weights = weights and fitting(weights, model.shapes, source, warm_start=not step)
    if reader and READS_AN_ENCODER not in weights:
        sample = dataset.read(range(0, len(dataset), 1 + len(dataset) // _SAMPLE))
        weights = {**weights, **statistics(reader(list(sample)))}
    model.set_weights(weights)
    return step, model


def _train_step(model: Model, batch: Batch, step: int, experiment: Experiment) -> Dict[str, float]:
    try:
        return model.run_train_step(batch)
    except NotFinite:
        raise UserError(
            f"the loss or its gradient is not finite at step {step}, on the examples "
            f"{', '.join(example.example_id for example in batch.examples)}. It reached no weights. "
            f"Training resumes from step {max(experiment.steps(), default=0)}; try a lower --lr"
        ) from None
