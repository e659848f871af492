"""The experiment folder: its record, where its parts lie, and who may write there."""

import shutil
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Iterator, List, Mapping, NamedTuple, Sequence

from refnet.corpus.vocabulary import with_real_vocab_size
from refnet.settings import ADJUSTABLE, RECORDED, Flags, Settings
from refnet.storage import checkpoints
from refnet.storage.data_files import VOCAB
from refnet.storage.history import HISTORY, History
from refnet.storage.own_data import OwnData
from refnet.storage.ownership import refuse_unless_free
from refnet.util import UserError, abridged, is_locked, locked, log, read_json, remove, write_json

FORMAT = 3
DATA_DIR, TRAIN_DIR = "data", "train"
_RECORD = "experiment.json"
_SHAPE = {"train_examples": int, "settings": dict, "sources": dict, "files?": dict}
_CLAIM, _TRAINER_LOCK = ".refnet", ".trainer.lock"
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
    data: OwnData
    any_length: bool = False  # whether its best epoch is picked by a score that works for short answers too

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
            settings = Settings().replace(**record["settings"])
        except UserError as error:
            raise UserError(f"{root / _RECORD} is damaged: {error}") from None
        data = OwnData(root / DATA_DIR, record.get("files"))
        return cls(root, settings, record["train_examples"], origin, data, bool(record.get("any_length")))

    def save(self) -> None:
        """Writes the record that makes the folder an experiment."""
        origin = {**self.origin.inputs, "background": self.origin.background, "init_from": self.origin.init_from}
        sources = {name: value for name, value in origin.items() if value}
        record = {"format": FORMAT, "train_examples": self.train_examples, "sources": sources}
        if self.data.fingerprints is None:  # it stays what it was
            record.update(format=1, settings=self.settings.given)
        else:
            record.update(
                files=self.data.fingerprints, settings=self.settings.values(RECORDED), any_length=self.any_length
            )
        write_json(self.root / _RECORD, record)

    @property
    def train_dir(self) -> Path:
        return self.root / TRAIN_DIR

    @property
    def history(self) -> History:
        return History(self.root)

    def refuse_other_settings(self, given: Mapping[str, Any], adjustable: Sequence[str] = ADJUSTABLE) -> None:
        """Refuses any given setting that differs from this experiment's, but for the adjustable ones."""
        given = with_real_vocab_size(given, self.data.file(VOCAB))
        self.settings.refuse_changes(given, [name for name in RECORDED if name not in adjustable], str(self.root))

    def checkpoint(self, step: int) -> Path:
        return self.train_dir / f"model.ckpt-{step}"

    def steps(self) -> List[int]:
        """The steps that have a checkpoint, oldest first."""
        return checkpoints.steps(self.train_dir)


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
