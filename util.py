"""What every module needs: the error type, messages, and safe reading and writing of files."""

import errno
import fcntl
import hashlib
import json
import logging
import os
import re
import shutil
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Optional, Sequence

log = logging.getLogger("refnet")

PYTHONS = ((3, 6), (3, 7), (3, 8), (3, 14))
STAGING_PREFIX = ".unfinished-"
_WRITER_LOCK = ".lock"
# What network and cluster file systems answer when they have no fsync or flock.
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOLCK)
_BLOCK_BYTES = 1 << 20
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class UserError(Exception):
    """A mistake that the user can put right. The message names the cause."""


class _Unsupported(SystemExit, UserError):
    """If nothing catches it, Python prints the message without a traceback."""


def unsupported(fault: str = "") -> UserError:
    """The one message for a Python on which RefNet cannot run."""
    return _Unsupported(
        "RefNet needs Python 3.14 with TensorFlow 2.22, or Python 3.6 to 3.8 with TensorFlow 1.15.\n"
        f"This is Python {sys.version_info[0]}.{sys.version_info[1]}{fault}.\n"
        "In a clone of RefNet, this fetches a Python if need be, sets up .venv and runs the demo:\n"
        "    make demo\n"
        "Or install RefNet on Python 3.14:\n"
        "    python3.14 -m venv .venv-3.14 && .venv-3.14/bin/pip install '.[serve,pretrained]'"
    )


@contextmanager
def needing_extra(extra: str, feature: str) -> Iterator[None]:
    """Around the imports of an optional extra."""
    try:
        yield
    except ImportError as error:
        raise UserError(
            f"{feature} needs the extra `{extra}` ({error}). In a clone of RefNet, install it with: "
            f"{sys.executable} -m pip install '.[{extra}]'"
        ) from None


def cause_of(error: OSError) -> str:
    """The file and what went wrong with it."""
    return ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)


def printable(text: str) -> str:
    """Replaces the characters that a terminal would obey rather than show."""
    return _CONTROL_CHARACTER.sub("\ufffd", text)


def abridged(names: Sequence[str], most: int = 5) -> str:
    """Lists the first few names and counts the rest."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, noun: str) -> str:
    """As in "1 turn" and "1,200 turns"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def decoded(content: bytes, name: str, line: int = 1) -> str:
    """The text of a UTF-8 file's bytes, which start on `line`, without any byte-order mark."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise UserError(f"{name}, line {line}: the text is not UTF-8; save the file as UTF-8") from None


def read_text(path: Path, max_bytes: int) -> str:
    """A UTF-8 file's text."""
    if path.stat().st_size > max_bytes:
        raise UserError(f"{path} is longer than the limit of {max_bytes:,} bytes")
    return decoded(path.read_bytes(), str(path))


def digest(paths: Iterable[Path]) -> str:
    """A fingerprint of the files' bytes, end to end."""
    sha = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            for block in iter(partial(file.read, _BLOCK_BYTES), b""):
                sha.update(block)
    return sha.hexdigest()[:16]


@contextmanager
def publishing(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yields a scratch folder whose files replace `names` in `folder` if the block succeeds.

    The first name vouches for the others: it leaves first and arrives last, so whoever finds it
    finds one whole set. A single file is replaced atomically.
    """
    if folder.is_file():
        raise UserError(f"{folder} is a file, but a folder is needed there")
    folder.mkdir(parents=True, exist_ok=True)
    prefix = f"{STAGING_PREFIX}{names[0]}-"
    for other in folder.glob(prefix + "*"):
        if is_locked(other / _WRITER_LOCK):
            raise UserError(f"another process is writing {folder / names[0]}")
        shutil.rmtree(other, ignore_errors=True)  # a killed writer left it
    with tempfile.TemporaryDirectory(prefix=prefix, dir=str(folder)) as scratch, locked(Path(scratch, _WRITER_LOCK)):
        staging = Path(scratch)
        try:
            yield staging
        except OSError as error:
            error.filename = error.filename or str(folder / names[0])  # a full disk names no file
            raise
        written = [name for name in names if (staging / name).exists()]
        for name in written:
            _sync(staging / name)
        if len(names) > 1:
            remove(folder / name for name in names)
        for name in reversed(written):
            os.replace(staging / name, folder / name)
        _sync(folder)


def _if_supported(call: Callable[..., None], *arguments: Any) -> bool:
    try:
        call(*arguments)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        return False
    return True


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        _if_supported(os.fsync, descriptor)
    finally:
        os.close(descriptor)


def is_within(path: Path, folder: Path) -> bool:
    """Whether a path is the folder, or lies below it."""
    return folder.resolve() in (path.resolve(), *path.resolve().parents)


def remove(paths: Iterable[Path]) -> None:
    """Deletes, in order, those of the files that exist."""
    for path in paths:
        if path.exists():
            path.unlink()


def write_json(path: Path, value: Any) -> None:
    """Replaces a JSON file atomically."""
    with publishing(path.parent, [path.name]) as staging:
        (staging / path.name).write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


def _misfit(value: Any, shape: Any, name: str) -> Optional[str]:
    """The first part of a value that does not have its shape."""
    kind: Any = type(shape) if isinstance(shape, (dict, list)) else (int, float) if shape is float else shape
    if not isinstance(value, kind):
        return name
    if isinstance(shape, dict):
        needed = {key.rstrip("?"): shape[key] for key in shape if key[-1] != "?" or value.get(key[:-1]) is not None}
        return next(filter(None, (_misfit(value.get(key), needed[key], f"`{key}`") for key in needed)), None)
    parts = value if isinstance(shape, list) else ()
    return next(filter(None, (_misfit(part, shape[0], f"an item of {name}") for part in parts)), None)


def read_json(path: Path, shape: Any) -> Any:
    """Reads one of our own files. A shape is a type, `[shape]`, or `{key: shape}`, where `key?` may be missing."""
    try:
        value = json.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged: {error}") from None
    misfit = _misfit(value, shape, "its content")
    if misfit:
        raise UserError(f"{path} is damaged: {misfit} is missing or has the wrong shape")
    return value


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[bool]:
    """Holds a lock that ends with its process, and yields whether the file system has locks at all.

    Without `wait`, a taken lock raises BlockingIOError.
    """
    with path.open("a") as file:
        yield _if_supported(fcntl.flock, file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def is_locked(path: Path) -> bool:
    """Whether anyone holds the lock now."""
    try:
        with locked(path, wait=False):
            return False
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
