"""The experiment folder: its settings, its own copy of the data, its checkpoints and their validation scores."""

import math
import shutil
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Dict, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from refnet.corpus.vocabulary import Vocab, with_real_vocab_size
from refnet.settings import ADJUSTABLE, RECORDED, Settings
from refnet.storage import checkpoints
from refnet.storage.data_files import VOCAB
from refnet.util import UserError, is_locked, locked, log, read_json, remove, write_json

FORMAT = 1
KEEP_NEWEST = 3
KEEP_UNSCORED = 20  # end-of-epoch checkpoints that wait for `eval`
DATA_DIR, INITIAL_WEIGHTS = "data", "initial.ckpt"
_RECORD = "experiment.json"
_TRAINER_LOCK = ".trainer.lock"


class Origin(NamedTuple):
    """What an experiment was made from."""

    inputs: Mapping[str, str]  # a fingerprint of each split
    background: str = ""  # Holl-E's setting, if known
    init_from: str = ""


class Experiment(NamedTuple):
    """All paths are below `root`, so the folder can be moved or copied."""

    root: Path
    settings: Settings
    train_examples: int
    origin: Origin

    @staticmethod
    def exists(root: Path) -> bool:
        return (root / _RECORD).is_file()

    @classmethod
    def open(cls, root: Path) -> "Experiment":
        if not cls.exists(root):
            raise UserError(f"there is no experiment in {root}: train one, or check its folder and name")
        record = read_json(root / _RECORD)
        try:
            if record["format"] > FORMAT:
                raise UserError(f"{root} has format {record['format']}, from a newer version of RefNet")
            inputs = record["sources"]
            origin = Origin(inputs, inputs.pop("background", ""), inputs.pop("init_from", ""))
            return cls(root, Settings(**record["settings"]), record["train_examples"], origin)
        except (KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{root / _RECORD} is damaged: {error!r}") from None

    def save(self) -> None:
        """Writes the record that makes the folder an experiment."""
        inputs, *others = self.origin
        sources = {**inputs, **{name: value for name, value in zip(Origin._fields[1:], others) if value}}
        record = {"train_examples": self.train_examples, "sources": sources, "settings": self.settings.values(RECORDED)}
        write_json(self.root / _RECORD, {"format": FORMAT, **record})

    @property
    def data_dir(self) -> Path:
        return self.root / DATA_DIR

    @property
    def train_dir(self) -> Path:
        return self.root / "train"

    def vocab(self) -> Vocab:
        return Vocab.read(self.data_dir / VOCAB, self.settings.vocab_size)

    def refuse_other_vocab(self, path: Path) -> None:
        """Refuses a vocabulary that does not give this experiment's ids."""
        own, other = self.vocab().words, Vocab.read(path, self.settings.vocab_size).words
        if own != other:
            changed = (f"id {i} is {b[:40]!r}, not {a[:40]!r}" for i, (a, b) in enumerate(zip(own, other)) if a != b)
            difference = next(changed, f"it has {len(other):,} words, not {len(own):,}")
            raise UserError(f"{path} is not the vocabulary of {self.root}: {difference}")

    def refuse_other_settings(self, given: Mapping[str, Any]) -> None:
        """Refuses any given setting that differs from this experiment's, but for the adjustable ones."""
        given = with_real_vocab_size(given, self.data_dir / VOCAB)
        self.settings.refuse_changes(given, [name for name in RECORDED if name not in ADJUSTABLE], str(self.root))

    def split(self, name: str) -> Optional[Path]:
        path = self.data_dir / f"{name}.bin"
        return path if path.exists() else None

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.train_examples / self.settings.batch_size)

    @property
    def last_step(self) -> int:
        """The step at which training is finished."""
        return min(filter(None, (self.settings.epoch_num * self.steps_per_epoch, self.settings.max_steps)))

    def checkpoint(self, step: int) -> Path:
        return self.train_dir / f"model.ckpt-{step}"

    def steps(self) -> List[int]:
        """The steps that have a checkpoint, oldest first."""
        return checkpoints.steps(self.train_dir)

    def first_readable(self, steps: Sequence[int], for_training: bool = False) -> Tuple[int, checkpoints.Weights]:
        """The first of these steps whose checkpoint can be read, and its weights."""
        for step in steps:
            try:
                return step, checkpoints.read(self.checkpoint(step), for_training)
            except checkpoints.UnreadableCheckpoint as error:
                log.warning("Passing over a checkpoint: %s", error)
        raise checkpoints.UnreadableCheckpoint(f"no checkpoint in {self.train_dir} can be read")

    def history(self) -> List[Dict[str, Any]]:
        """The validation scores of each epoch so far."""
        path = self.root / "validation.json"
        return list(read_json(path)["epochs"]) if path.exists() else []

    def write_history(self, epochs: List[Dict[str, Any]]) -> None:
        """Replaces the history and marks its best epoch. Call it under `validating`."""
        best = _best_first(epochs)[:1]
        marked = self.checkpoint(best[0]).name if best else None
        write_json(self.root / "validation.json", {"best": marked, "epochs": sorted(epochs, key=lambda e: e["step"])})

    def validating(self) -> Any:
        """The lock that lets one process at a time add to the history."""
        return locked(self.root / ".validation.lock")

    def unscored_steps(self) -> List[int]:
        """The end-of-epoch checkpoints that are not in the history."""
        scored = {epoch["step"] for epoch in self.history()}
        return [step for step in self.steps() if step % self.steps_per_epoch == 0 and step not in scored]

    def preferred_steps(self) -> List[int]:
        """The checkpoints in the order to decode with: by validation BLEU, then the newest."""
        steps = self.steps()
        scored = [step for step in _best_first(self.history()) if step in steps]
        return scored + [step for step in reversed(steps) if step not in scored]

    def roll_back(self, step: int) -> None:
        """Sets aside the checkpoints after `step`, which could not be read, and forgets their scores."""
        for later in self.steps():
            if later > step:
                checkpoints.set_aside(self.checkpoint(later))
        with self.validating():
            kept = [epoch for epoch in self.history() if epoch["step"] <= step]
            if kept != self.history():
                self.write_history(kept)

    def prune(self) -> None:
        """Deletes all checkpoints but the newest few, the best, and the latest that wait to be scored."""
        waiting = self.unscored_steps()  # first, in case `eval` makes one the best meanwhile
        for step in waiting[:-KEEP_UNSCORED] if self.split("val") else ():
            log.warning("Deleting step %d unscored: only %d epochs can wait for --mode=eval", step, KEEP_UNSCORED)
        keep = {*waiting[-KEEP_UNSCORED:], *self.steps()[-KEEP_NEWEST:], *self.preferred_steps()[:1]}
        for step in set(self.steps()) - keep:
            checkpoints.delete(self.checkpoint(step))
        checkpoints.delete_leftovers(self.train_dir)


def _best_first(epochs: List[Dict[str, Any]]) -> List[int]:
    """BLEU is 0 until four words in a row are right, so ROUGE-L, and then the later epoch, breaks a tie."""
    return [e["step"] for e in sorted(epochs, key=lambda e: (e["bleu"], e["rouge_l"], e["step"]), reverse=True)]


def start_afresh(root: Path) -> None:
    """Clears what an earlier start left before its first checkpoint, and refuses a folder that is not ours."""
    claim = root / ".refnet"
    if checkpoints.steps(root / "train") or ((root / DATA_DIR).exists() and not claim.exists()):
        raise UserError(
            f"{root} has data or checkpoints but no {_RECORD}: choose another --exp_name "
            "(--init_from starts from a checkpoint)"
        )
    claim.touch()
    remove([root / _RECORD])
    shutil.rmtree(root / DATA_DIR, ignore_errors=True)


def is_training(root: Path) -> bool:
    """Whether a trainer holds the experiment now."""
    return is_locked(root / _TRAINER_LOCK)


@contextmanager
def sole_trainer(root: Path) -> Iterator[None]:
    """Keeps other trainers out of the experiment."""
    root.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for _ in range(5):  # `is_training` takes the lock for an instant
            try:
                stack.enter_context(locked(root / _TRAINER_LOCK, wait=False))
                break
            except BlockingIOError:
                time.sleep(0.05)
        else:
            raise UserError(f"another process is training {root}: wait for it, or choose another --exp_name")
        yield
