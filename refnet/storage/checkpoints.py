"""Checkpoint files, in TensorFlow's format and with the published names."""

import re
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Collection, Iterator, List, Mapping, Optional

import numpy as np

from refnet.backend import is_damage, tf
from refnet.runtime.devices import choose_gpu, confined_to
from refnet.runtime.sessions import saver
from refnet.util import STAGING_PREFIX, UserError, publishing, read_json, remove, write_json

Weights = Mapping[str, np.ndarray]

_SUFFIXES = (".index", ".data-00000-of-00001")  # a checkpoint exists once its index does
_THRESHOLD = ".threshold.json"


class UnreadableCheckpoint(UserError):
    """A checkpoint whose files are gone or damaged, or whose weights are not finite."""


def files(prefix: Path) -> List[Path]:
    """The files of the checkpoint `.../model.ckpt-STEP`."""
    return [prefix.with_name(prefix.name + suffix) for suffix in _SUFFIXES]


def prefix_of(path: Path) -> Path:
    """The checkpoint that a user means, who may have named one of its files."""
    if path.is_dir():
        raise UserError(f"{path} is a folder; name a checkpoint, such as {path / 'model.ckpt-STEP'}")
    return Path(re.sub(r"\.(index|meta|data-00000-of-00001)$", "", str(path)))


def steps(folder: Path) -> List[int]:
    """The steps of the checkpoints in a folder, oldest first."""
    names = (re.fullmatch(r"model\.ckpt-(\d+)\.index", path.name) for path in folder.glob("*.index"))
    return sorted(int(name.group(1)) for name in names if name)


def delete(prefix: Path) -> None:
    """Removes a checkpoint."""
    remove([*files(prefix), _threshold_file(prefix)])


def without_index(folder: Path) -> List[Path]:
    """The checkpoints of which only the weights' file is there."""
    prefixes = map(prefix_of, sorted(folder.glob(f"model.ckpt-*{_SUFFIXES[1]}")))
    return [prefix for prefix in prefixes if not files(prefix)[0].exists()]


def refuse_lost_index(folder: Path) -> None:
    """For a folder in which no checkpoint is whole: names the missing file, if one has lost only its index."""
    for prefix in without_index(folder)[-1:]:
        _refuse_missing_files(prefix)


def _refuse_missing_files(prefix: Path) -> None:
    missing = [path for path in files(prefix) if not path.is_file()]
    if missing:
        none = f"there is no checkpoint {prefix}: expected a path like log/NAME/train/model.ckpt-STEP"
        raise UnreadableCheckpoint(none if missing == files(prefix) else f"{missing[0]} is missing from its checkpoint")


def delete_leftovers(folder: Path, but: Optional[Path]) -> None:
    """Removes what a process that was killed while saving or deleting left of a checkpoint."""
    for staging in folder.glob(f"{STAGING_PREFIX}*"):
        if _THRESHOLD not in staging.name:  # which `eval` may be writing now
            shutil.rmtree(staging)
    remove(files(prefix)[1] for prefix in without_index(folder) if prefix != but)


def set_aside(prefix: Path) -> None:
    """Renames a damaged checkpoint to `damaged.model.ckpt-STEP`, where nothing looks for it."""
    remove([_threshold_file(prefix)])
    for old, new in zip(files(prefix), files(prefix.with_name(f"damaged.{prefix.name}"))):
        if old.exists():
            old.replace(new)


def publish(prefix: Path, save: Callable[[Path], None]) -> None:
    """Has `save` write a checkpoint, which then appears whole or not at all."""
    with publishing(prefix.parent, [path.name for path in files(prefix)]) as staging:
        try:
            save(staging / prefix.name)
        except tf.errors.OpError as error:
            cause = error.message.splitlines()[0].rpartition("; ")[2]
            raise UserError(f"could not save {prefix}: {cause}. Earlier checkpoints are intact") from None


def write(prefix: Path, weights: Weights) -> None:
    """Publishes a checkpoint of weights that no model holds."""
    config = confined_to(choose_gpu())
    config.device_count["GPU"] = 0
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        fed = {name: tf.placeholder(np.asarray(value).dtype) for name, value in weights.items()}
        publish(prefix, saver(session, fed, {fed[name]: weights[name] for name in fed}))


@contextmanager
def _reader(prefix: Path) -> Iterator[Any]:
    """TensorFlow reads a path as a glob, so it is given links with plain names."""
    _refuse_missing_files(prefix)
    with tempfile.TemporaryDirectory() as scratch:
        for link, target in zip(files(Path(scratch, "model")), files(prefix)):
            link.symlink_to(target.resolve())
        try:
            yield tf.train.NewCheckpointReader(str(Path(scratch, "model")))
        except (tf.errors.OpError, IndexError, ValueError) as error:
            cause = getattr(error, "message", str(error)).replace(str(Path(scratch, "model")), str(prefix))
            if is_damage(error):
                raise UnreadableCheckpoint(f"the checkpoint {prefix} is damaged ({cause})") from None
            raise UserError(f"could not read {prefix}: {cause}") from None


def read(prefix: Path, for_training: bool = False) -> Weights:
    """The model's variables; to train on, the optimiser's too."""
    with _reader(prefix) as reader:
        names = reader.get_variable_to_shape_map()
        weights = {name: reader.get_tensor(name) for name in (names if for_training else of_model(names))}
    if not all(np.isfinite(value).all() for value in weights.values()):
        raise UnreadableCheckpoint(f"the checkpoint {prefix} is damaged (some weights are not finite)")
    return weights


def of_model(names: Collection[str]) -> List[str]:
    """Those that are not the optimiser's. Its variables lie outside the model's scope, or below another variable."""
    return [name for name in names if name.startswith("seq2seq/") and name.rpartition("/")[0] not in names]


def _threshold_file(prefix: Path) -> Path:
    return prefix.with_name(prefix.name + _THRESHOLD)


def write_threshold(prefix: Path, min_confidence: float) -> None:
    """Keeps beside a checkpoint the confidence below which it declines."""
    write_json(_threshold_file(prefix), {"min_confidence": min_confidence})


def read_threshold(prefix: Path) -> Optional[float]:
    """What validation chose for a checkpoint, if anything."""
    path = _threshold_file(prefix)
    return read_json(path, {"min_confidence": float})["min_confidence"] if path.exists() else None


def identity(prefix: Path) -> List[Path]:
    """Small files that differ whenever its answers could: the index has a checksum of each variable."""
    return [path for path in (files(prefix)[0], _threshold_file(prefix)) if path.exists()]
