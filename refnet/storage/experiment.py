"""The experiment folder: its settings, its own copy of the data, and its checkpoints."""

import math
import shutil
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Dict, Iterator, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from refnet.corpus.vocabulary import Vocab, with_real_vocab_size
from refnet.data import Dataset
from refnet.settings import ADJUSTABLE, RECORDED, Flags, Settings
from refnet.storage import checkpoints
from refnet.storage.data_files import MANIFEST, VOCAB
from refnet.storage.history import HISTORY, History
from refnet.storage.ownership import refuse_unless_free
from refnet.util import UserError, abridged, digest, is_locked, locked, log, read_json, remove, write_json

FORMAT = 2
KEEP_NEWEST = 3
KEEP_UNSCORED = 20  # end-of-epoch checkpoints that wait for `eval`
DATA_DIR, TRAIN_DIR, INITIAL_WEIGHTS, ENCODER_DIR = "data", "train", "initial.ckpt", "encoder"
_RECORD = "experiment.json"
_SHAPE = {"train_examples": int, "settings": dict, "sources": dict, "files?": dict}
_CLAIM, _TRAINED, _TRAINER_LOCK = ".refnet", ".trained", ".trainer.lock"
_ANOTHER_NAME = "choose another --exp_name"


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
    files: Optional[Mapping[str, str]] = None  # a fingerprint of each file in `data_dir`; format 1 has none

    @staticmethod
    def exists(root: Path) -> bool:
        return (root / _RECORD).is_file()

    @classmethod
    def open(cls, root: Path) -> "Experiment":
        if not cls.exists(root):
            near = [str(path) for path in (*sorted(root.glob("*")), Flags.log_root / root) if cls.exists(path)]
            advice = f"there is one in {abridged(near, 3)}" if near else "train one, or check its folder and name"
            raise UserError(f"there is no experiment in {root}: {advice}")
        version = read_json(root / _RECORD, {"format": int})["format"]
        if version > FORMAT:
            raise UserError(f"{root} has format {version}, from a newer version of RefNet")
        record = read_json(root / _RECORD, _SHAPE)
        inputs = {name: str(value) for name, value in record["sources"].items()}
        origin = Origin(inputs, inputs.pop("background", ""), inputs.pop("init_from", ""))
        try:
            return cls(
                root, Settings().replace(**record["settings"]), record["train_examples"], origin, record.get("files")
            )
        except UserError as error:
            raise UserError(f"{root / _RECORD} is damaged: {error}") from None

    def save(self) -> None:
        """Writes the record that makes the folder an experiment."""
        origin = {**self.origin.inputs, "background": self.origin.background, "init_from": self.origin.init_from}
        sources = {name: value for name, value in origin.items() if value}
        record = {"format": FORMAT, "train_examples": self.train_examples, "sources": sources}
        if self.files is None:  # it stays what it was
            record.update(format=1, settings=vars(self.settings))
        else:
            record.update(files=self.files, settings=self.settings.values(RECORDED))
        write_json(self.root / _RECORD, record)

    @property
    def data_dir(self) -> Path:
        return self.root / DATA_DIR

    @property
    def train_dir(self) -> Path:
        return self.root / TRAIN_DIR

    @property
    def history(self) -> History:
        return History(self.root)

    def file(self, name: str) -> Path:
        """A file of its data, if that is still the one it was made with."""
        path = self.data_dir / name
        if not path.is_file():
            raise UserError(f"{path} is missing: put it back, or {_ANOTHER_NAME}")
        if self.files is not None and self.files.get(name) != digest([path]):
            raise UserError(
                f"{path} is not the file that the experiment was made with: put that back, or {_ANOTHER_NAME}"
            )
        return path

    def split(self, name: str) -> Optional[Path]:
        """The checked file of a split, if it has that split."""
        name += ".bin"
        return self.file(name) if name in (self.files or ()) or (self.data_dir / name).exists() else None

    def training_set(self) -> Dataset:
        dataset = Dataset([self.file("train.bin")])
        if len(dataset) != self.train_examples:
            raise UserError(f"{dataset.paths[0]} has {len(dataset):,} examples, not the {self.train_examples:,} it had")
        return dataset

    def encoder_files(self) -> Dict[str, Path]:
        """The checked files of its pretrained encoder, by their names, if it has one."""
        return {Path(name).name: self.file(name) for name in self.files or () if Path(name).parent.name == ENCODER_DIR}

    def vocab(self) -> Vocab:
        return Vocab.read(self.file(VOCAB), self.settings.vocab_size)

    def refuse_other_vocab(self, path: Path) -> None:
        """Refuses a vocabulary that does not give this experiment's ids."""
        own, other = self.vocab().words, Vocab.read(path, self.settings.vocab_size).words
        if own != other:
            changed = (f"id {i} is {b[:40]!r}, not {a[:40]!r}" for i, (a, b) in enumerate(zip(own, other)) if a != b)
            difference = next(changed, f"it has {len(other):,} words, not {len(own):,}")
            raise UserError(f"{path} is not the vocabulary of {self.root}: {difference}")

    def refuse_other_settings(self, given: Mapping[str, Any], adjustable: Sequence[str] = ADJUSTABLE) -> None:
        """Refuses any given setting that differs from this experiment's, but for the adjustable ones."""
        given = with_real_vocab_size(given, self.file(VOCAB))
        self.settings.refuse_changes(given, [name for name in RECORDED if name not in adjustable], str(self.root))

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.train_examples / self.settings.batch_size)

    @property
    def last_step(self) -> int:
        """The step at which training is finished, unless its patience ends first."""
        return min(filter(None, (self.settings.epoch_num * self.steps_per_epoch, self.settings.max_steps)))

    def is_finished(self, step: int) -> bool:
        """Whether training has nothing to do after this step."""
        return step >= self.last_step or 0 < self.settings.patience <= self.history.epochs_without_gain()

    def checkpoint(self, step: int) -> Path:
        return self.train_dir / f"model.ckpt-{step}"

    def steps(self) -> List[int]:
        """The steps that have a checkpoint, oldest first."""
        return checkpoints.steps(self.train_dir)

    def add_checkpoint(self, step: int, weights: checkpoints.Weights) -> None:
        """Writes a checkpoint, and only then drops old ones."""
        checkpoints.write(self.checkpoint(step), weights)
        (self.root / _TRAINED).touch()
        self.prune()

    def is_untrained(self) -> bool:
        """Whether it has never had a checkpoint. One that has lost them all is refused."""
        if not self.steps() and (self.history.entries() or (self.root / _TRAINED).exists()):
            raise UserError(
                f"{self.train_dir} has none of the checkpoints that {self.root} had. Starting again would replace "
                f"its validation history: put them back, or {_ANOTHER_NAME}"
            )
        return not self.steps()

    def first_readable(self, steps: Sequence[int], for_training: bool = False) -> Tuple[int, checkpoints.Weights]:
        """The first of these steps whose checkpoint can be read, and its weights."""
        for step in steps:
            try:
                return step, checkpoints.read(self.checkpoint(step), for_training)
            except checkpoints.UnreadableCheckpoint as error:
                log.warning("Passing over a checkpoint: %s", error)
        raise checkpoints.UnreadableCheckpoint(f"no checkpoint in {self.train_dir} can be read")

    def unscored_steps(self) -> List[int]:
        """The end-of-epoch checkpoints that are not in the history."""
        scored = self.history.best_steps()
        return [step for step in self.steps() if step % self.steps_per_epoch == 0 and step not in scored]

    def preferred_steps(self) -> List[int]:
        """The checkpoints in the order to decode with: by validation, then the newest."""
        steps = self.steps()
        scored = [step for step in self.history.best_steps() if step in steps]
        return scored + [step for step in reversed(steps) if step not in scored]

    def roll_back(self, step: int) -> None:
        """Sets aside the checkpoints after `step`, which could not be read, and the scores after it."""
        for later in self.steps():
            if later > step:
                checkpoints.set_aside(self.checkpoint(later))
        remove([] if step else [self.root / _TRAINED])
        history = self.history
        with history.writing():
            kept = [entry for entry in history.entries() if entry["step"] <= step]
            if kept != history.entries():
                copy = self.root / f"validation-until-{history.entries()[-1]['step']}.json"
                shutil.copyfile(history.path, copy)
                log.warning(f"The epochs after step {step} have no checkpoint and are run again. Their scores: {copy}")
                history.write(kept)

    def prune(self) -> None:
        """Deletes all checkpoints but the newest few, the best, and the latest that wait to be scored."""
        waiting = self.unscored_steps()  # first, in case `eval` makes one the best meanwhile
        if len(waiting) > KEEP_UNSCORED and (self.data_dir / "val.bin").exists():
            log.warning(f"Deleting step {waiting[0]} unscored: only {KEEP_UNSCORED} epochs can wait for --mode=eval")
        keep = {*waiting[-KEEP_UNSCORED:], *self.steps()[-KEEP_NEWEST:], *self.preferred_steps()[:1]}
        for step in set(self.steps()) - keep:
            checkpoints.delete(self.checkpoint(step))
        checkpoints.delete_leftovers(self.train_dir)


def fingerprints(data_dir: Path) -> Dict[str, str]:
    """The value of `Experiment.files`. The manifest is only there to be read by people."""
    files = (path for path in sorted(data_dir.rglob("*")) if path.is_file() and path.name != MANIFEST)
    return {str(path.relative_to(data_dir)): digest([path]) for path in files}


def refuse_as_output(folder: Path) -> None:
    """An experiment's data and checkpoints are written by its trainer alone."""
    for place in (folder.resolve(), *folder.resolve().parents):
        if place.name in (DATA_DIR, TRAIN_DIR) and Experiment.exists(place.parent):
            raise UserError(f"{folder} belongs to the experiment {place.parent}: choose another --output_dir")


def start_afresh(root: Path) -> None:
    """Clears what an earlier start left before its first checkpoint."""
    (root / _CLAIM).touch()
    remove([root / _RECORD])
    shutil.rmtree(root / DATA_DIR, ignore_errors=True)


def is_training(root: Path) -> bool:
    """Whether a trainer holds the experiment now."""
    return is_locked(root / _TRAINER_LOCK)


@contextmanager
def sole_trainer(root: Path) -> Iterator[None]:
    """Keeps other trainers out of the experiment. A folder with others' files where ours would go is refused."""
    if not Experiment.exists(root):
        ours = (root / _CLAIM).exists() and not checkpoints.steps(root / TRAIN_DIR)
        names = [HISTORY] if ours else [HISTORY, DATA_DIR, TRAIN_DIR]
        refuse_unless_free(
            root, names, f"there is no {_RECORD}, so {_ANOTHER_NAME} (--init_from starts from a checkpoint)"
        )
    root.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for _ in range(5):  # `is_training` takes the lock for an instant
            try:
                if not stack.enter_context(locked(root / _TRAINER_LOCK, wait=False)):
                    log.warning(f"The file system of {root} has no locks, so a second trainer cannot be noticed there.")
                break
            except BlockingIOError:
                time.sleep(0.05)
        else:
            raise UserError(f"another process is training {root}: wait for it, or {_ANOTHER_NAME}")
        yield
