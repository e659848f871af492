"""Score the end-of-epoch checkpoints not yet scored, and mark the best."""

import math
import time
from pathlib import Path
from typing import Any, Dict, Iterable, List, Optional, Sequence, Set, Tuple

from refnet.api import RefNet
from refnet.commands.answering import Evaluation
from refnet.corpus.tally import Tally
from refnet.data import Dataset
from refnet.output import line_of, sentence_response
from refnet.passage_choice import Answered
from refnet.pretrained.reader import Reader
from refnet.pretrained.store import remembering
from refnet.scoring.declining import best_threshold
from refnet.scoring.lines import Line
from refnet.scoring.scorer import Scorer, answer_score, title
from refnet.settings import Flags
from refnet.storage import checkpoints, saved_model
from refnet.storage.data_files import locate
from refnet.storage.experiment import Experiment, is_training
from refnet.storage.history import Entry, deciding_score
from refnet.storage.prepared import as_dataset
from refnet.storage.retention import unscored_steps
from refnet.storage.schedule import steps_per_epoch
from refnet.util import UserError, digest, log

_POLL_SECONDS = 0.5
_TRAINER_START_SECONDS = 3.0


class Validator:
    """Decodes greedily with the experiment's own settings, so that its epochs compare."""

    def __init__(self, experiment: Experiment, files: Sequence[Path], reader: Optional[Reader]) -> None:
        self._experiment, self._files, self._reader = experiment, files, reader
        self._digest, self._borrowed = digest(files), Dataset(experiment.data.added("val"))
        self._model: Optional[RefNet] = None
        self._unreadable: Set[int] = set()
        self._best: Optional[Tuple[Evaluation, Entry]] = None  # if this validator scored it
        self._tally: Optional[Tally] = None

    def is_on_other_data(self) -> bool:
        """Whether the history holds scores that would not compare with ours."""
        return any(entry["data"] != self._digest for entry in self._experiment.history.entries())

    def score_pending(self) -> List[Entry]:
        """Adds every unscored epoch to the history, and returns the new entries."""
        experiment, history, added = self._experiment, self._experiment.history, []
        with history.writing():
            if self.is_on_other_data():
                raise UserError(
                    f"{self._files[0]} is not the data that {experiment.root} has been validated on, so the scores "
                    "would not compare; use --mode=decode to score other data"
                )
            for step in unscored_steps(experiment):
                model = None if step in self._unreadable else self._load(step)
                if model:
                    self._tally = Tally("val", experiment.settings)
                    with as_dataset(self._files, None, self._tally) as dataset:
                        evaluation = Evaluation(model, dataset)
                        scores = self._scores(evaluation, model)
                    added.append(
                        {"epoch": step // steps_per_epoch(experiment), "step": step, **scores, "data": self._digest}
                    )
                    history.write([*history.entries(), added[-1]])
                    is_best = history.best_steps()[0] == step
                    self._best = (evaluation, scores) if is_best else self._best
                    log.info(summary(added[-1]) + " (best so far)" * is_best)
        return added

    def warn(self, of_the_data: bool = False) -> None:
        """Says what is amiss with the best epoch that it has scored, and with the data if nobody has yet."""
        if of_the_data and self._tally:
            self._tally.warn(self._experiment.data.vocab(self._experiment.settings.vocab_size))
        if self._best:
            self._best[0].warn_if_useless(self._best[1])

    def compare_with_baseline(self) -> None:
        """Gives the best epoch's score beside that of a baseline which learns nothing."""
        history = self._experiment.history
        for best in [entry for entry in history.entries() if entry["step"] == history.best_steps()[0]]:
            name = deciding_score(best)
            with as_dataset(self._files, None, Tally("val", self._experiment.settings)) as dataset:
                theirs = _scores_of(line_of(example, sentence_response(example)) for example in dataset).get(name) or 0
            ours = best.get(name) or 0
            log.info(
                f"Best validation {title(name)}: {ours:.2f}, in epoch {best['epoch']}. The sentence baseline, which "
                f"learns nothing, has {theirs:.2f}" + ", so this model is no better" * (ours <= theirs)
            )

    def _scores(self, evaluation: Evaluation, model: RefNet) -> Dict[str, Any]:
        answers = [(example, response) for example, response, _ in evaluation]
        scores = evaluation.scores()
        if not scores:
            raise UserError(f"{self._files[0]} has no responses to validate against")
        if self._experiment.settings.answerability:
            scores.update(_scores_at_best_threshold(answers, list(model.answer_all(self._borrowed))))
            checkpoints.write_threshold(model.checkpoint, scores["min_confidence"])
        return {**scores, "any_length": True} if self._experiment.any_length else scores

    def _load(self, step: int) -> Optional[RefNet]:
        experiment, checkpoint = self._experiment, self._experiment.checkpoint(step)
        try:
            if self._model:
                self._model.restore(checkpoint, checkpoints.read(checkpoint))
            else:
                # Decoding's usual, larger batch would set the trainer's peak of memory.
                self._model = RefNet(saved_model.find(experiment.root, checkpoint), experiment.settings, self._reader)
            return self._model
        except checkpoints.UnreadableCheckpoint as error:
            log.warning("Not validating a checkpoint: %s", error)
            self._unreadable.add(step)
            return None


def _lines(answers: Iterable[Answered], threshold: float = 0) -> List[Line]:
    return [line_of(example, response.at_threshold(threshold)) for example, response in answers]


def _scores_of(lines: Iterable[Line]) -> Dict[str, Any]:
    scorer = Scorer()
    for line in lines:
        scorer.add(line)
    return scorer.scores()


def _scores_at_best_threshold(answers: Sequence[Answered], borrowed: Sequence[Answered]) -> Dict[str, Any]:
    """The `min_confidence` that gives the best `answer_f1` with the borrowed questions, and the scores without them."""
    both = [*answers, *borrowed]
    gains = [
        (answer_score(no) or 0) - (answer_score(yes) or 0) for yes, no in zip(_lines(both), _lines(both, math.inf))
    ]
    threshold = best_threshold([response.confidence for _, response in both], gains)
    return {**_scores_of(_lines(answers, threshold)), "min_confidence": threshold}


def summary(entry: Entry) -> str:
    """One epoch of the history, on one line."""
    parts = [
        f"{title(name)} {entry[name]:.2f}" for name in ("answer_f1", "bleu", "rouge_l") if entry.get(name) is not None
    ]
    if entry.get("span_num"):
        parts.append(f"F1 {entry['f1']:.2f}" + " against found spans" * bool(entry.get("found_spans")))
    if entry.get("min_confidence"):
        parts.append(f"declining below {entry['min_confidence']:.3f}")
    return f"Epoch {entry['epoch']} validation: {', '.join(parts)}, loss {entry.get('total_loss', 0):.2f}"


def _wait_for_trainer(root: Path) -> None:
    """The two may have been launched together, so a trainer gets a moment to appear and make its experiment."""
    deadline = time.monotonic() + _TRAINER_START_SECONDS
    while not is_training(root) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    while is_training(root) and not Experiment.exists(root):
        time.sleep(_POLL_SECONDS)


def _validation_files(experiment: Experiment, path: Optional[Path]) -> Sequence[Path]:
    if not path:
        own = experiment.data.split("val")
        if not own:
            raise UserError(f"{experiment.root} has no val split: give --data_path")
        return [own]
    data = locate(path)
    if data.raw:
        raise UserError(f"eval reads prepared data, and {data.path} is raw text; leave out --data_path, or prepare it")
    return data.split("val")


def run(flags: Flags) -> None:
    """Without `single_pass`, it goes on for as long as a trainer does."""
    root, follow = flags.root, not flags.single_pass
    if follow:
        _wait_for_trainer(root)
    experiment = Experiment.open(root)
    if flags.vocab_path:
        experiment.data.refuse_other_vocab(flags.vocab_path, experiment.settings.vocab_size)
    experiment.refuse_other_settings(flags.settings, adjustable=())
    files = _validation_files(experiment, flags.data_path)
    with remembering(root):
        reader = Reader.of_experiment(experiment.data.encoder_files(), experiment.settings)
        validator = Validator(experiment, files, reader)
        while True:
            going_on = follow and is_training(root)
            validator.score_pending()
            if not going_on:
                break
            time.sleep(_POLL_SECONDS)
    validator.warn(of_the_data=True)
    kept = [step for step in experiment.history.best_steps() if step in experiment.steps()]
    if not kept:
        raise UserError(f"{root} has no end-of-epoch checkpoint yet")
    for entry in experiment.history.entries():
        print(summary(entry) + " (best)" * (entry["step"] == kept[0]))
    print(f"Best checkpoint: {experiment.checkpoint(kept[0])}")
