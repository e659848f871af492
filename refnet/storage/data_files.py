"""What a `--data_path` holds: which files, for which splits, raw or prepared."""

import glob
import re
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, Dict, List, Mapping, NamedTuple, Optional, Sequence

from refnet.corpus.layouts import holl_e, layout_of
from refnet.corpus.records import read_records
from refnet.corpus.turns import DEFAULT_BACKGROUND
from refnet.data import Dataset
from refnet.storage.ownership import SOURCE_SHAPE
from refnet.util import UserError, abridged, digest, log, read_json

SPLITS = ("train", "val", "test")
WHOLE = "all"  # the split of a file or glob that was named directly
VOCAB = "vocab"
MANIFEST = "prepared.json"
FORMAT = 3

_MANIFEST_SHAPE = {
    "format": int,
    "background?": str,
    "max_bac_enc_steps?": int,
    "raw_files?": dict,
    "input?": SOURCE_SHAPE,
    "written?": dict,
    **{f"{split}?": {"examples": int} for split in SPLITS},
}
_SPLIT_WORD = re.compile(r"(?<![a-z])(train|val|valid|validation|dev|test)(?![a-z])", re.IGNORECASE)
_RAW_NAME = re.compile(_SPLIT_WORD.pattern + r"(_data)?(\.jsonl?)?", re.IGNORECASE)


class DataFiles(NamedTuple):
    path: Path
    files: Dict[str, List[Path]]
    raw: bool
    vocab: Optional[Path] = None
    max_bac_enc_steps: Optional[int] = None  # the length it was prepared for
    background: Optional[str] = None  # the Holl-E setting it was prepared for

    def split(self, name: str) -> List[Path]:
        """The files that a mode reads when it wants this split."""
        files = self.files.get(name) or self.files.get(WHOLE)
        if not files:
            raise UserError(f"{self.path} has no {name} split")
        return files

    def fingerprints(self) -> Dict[str, str]:
        """One for each split. A `.bin` file named directly is the training split; a raw one is all three."""
        return {"train" if name == WHOLE and not self.raw else name: digest(self.files[name]) for name in self.files}

    def is_own(self) -> bool:
        """Whether these are a user's own conversations, not Holl-E's layout or the published code's records."""
        files = next(iter(self.files.values()))
        if self.raw:
            return not _is_holl_e(files[0], (files[0].stat().st_size, files[0].stat().st_mtime_ns))
        return any(example.is_own for example in Dataset(files[:1], most=100))

    def has_turns(self) -> bool:
        """Whether its examples will say where each turn of the context starts. The published code's records do not."""
        files = next(iter(self.files.values()))
        return self.raw or any(example.source or example.turns for example in Dataset(files[:1], most=100))

    def check_background(self, wanted: str) -> None:
        """Refuses a `--background` that could not take effect."""
        if wanted and wanted != DEFAULT_BACKGROUND and self.is_own():
            raise UserError(f"--background is for Holl-E's layout, and {self.path} has one background a turn")
        if wanted and not (self.raw or self.background):
            log.warning(f"{self.path} does not record its background setting, so --background={wanted} is not checked")
        if wanted and self.background and wanted != self.background:
            raise UserError(
                f"{self.path} was prepared with --background={self.background}, not {wanted}: use the raw data"
            )


@lru_cache()
def _is_holl_e(path: Path, _version: Any) -> bool:
    """It is remembered, since a JSON list is read whole even for its first record."""
    return any(layout_of(record) is holl_e for record in islice(read_records(path), 1))


def locate(path: Path, raw_only: bool = False) -> DataFiles:
    """Looks at a folder, file or glob. In a folder, prepared data goes before raw text."""
    if path.is_dir():
        data = (None if raw_only else _prepared_folder(path)) or _raw_folder(path)
        if not data:
            kinds = "" if raw_only else "prepared data (train.bin, val.bin, test.bin) nor "
            raise UserError(f"{path} holds no {kinds}raw text (train, val or test as .jsonl or .json)")
        return data
    files = [path] if path.is_file() else [Path(name) for name in sorted(glob.glob(str(path))) if Path(name).is_file()]
    if not files:
        raise UserError(f"no file or folder matches {path}")
    prepared = [file.suffix.lower() == ".bin" for file in files]
    if any(prepared) and (raw_only or not all(prepared)):
        problem = "is prepared already; give raw text" if raw_only else "matches both .bin files and others"
        raise UserError(f"{path} {problem}")
    return DataFiles(path, _by_split(files, path), raw=not any(prepared))


def _split_of(path: Path) -> Optional[str]:
    """The split that a file's name says it holds, if it names just one."""
    named = {word if word in SPLITS else "val" for word in _SPLIT_WORD.findall(path.name.lower())}
    return named.pop() if len(named) == 1 else None


def _by_split(files: Sequence[Path], pattern: Path) -> Dict[str, List[Path]]:
    """A glob over the files of several splits keeps them apart."""
    splits = {split: [file for file in files if _split_of(file) == split] for split in SPLITS}
    unnamed = [file.name for file in files if not _split_of(file)]
    named = {split: found for split, found in splits.items() if found}
    if len(named) + bool(unnamed) < 2 or set(named) == {"train"}:
        return {WHOLE: list(files)}
    if unnamed:
        raise UserError(f"{pattern} matches {' and '.join(named)} files, and others of no split: {abridged(unnamed)}")
    return named


def read_manifest(folder: Path) -> Mapping[str, Any]:
    """What `prepare` recorded in a folder, if it made it."""
    path = folder / MANIFEST
    if path.exists() and read_json(path, {"format": int})["format"] > FORMAT:
        raise UserError(f"{folder} was prepared by a newer version of RefNet")
    return read_json(path, _MANIFEST_SHAPE) if path.exists() else {}


def _prepared_folder(folder: Path) -> Optional[DataFiles]:
    files = {}
    for split in SPLITS:
        chunks = sorted(folder.glob(f"chunked/{split}_*.bin"), key=lambda path: (len(path.name), path.name))
        found = list(folder.glob(f"{split}.bin")) or chunks
        if found:
            files[split] = found
    if not files:
        return None
    manifest, again = read_manifest(folder), "run --mode=prepare again"
    if manifest and not (folder / VOCAB).exists():
        raise UserError(f"{folder} has no {VOCAB}, so its preparation did not finish: {again}")
    for split in SPLITS:
        if manifest.get(split, {}).get("examples") and not sum(path.stat().st_size for path in files.get(split, ())):
            raise UserError(f"{folder / split}.bin is missing or empty, though {MANIFEST} lists it: {again}")
    _refuse_stale(folder, manifest.get("raw_files", {}))
    vocab = folder / VOCAB if (folder / VOCAB).exists() else None
    return DataFiles(folder, files, False, vocab, manifest.get("max_bac_enc_steps"), manifest.get("background"))


def raw_files_in(folder: Path) -> List[Path]:
    """The files in a folder that are named as a split's raw text is."""
    return [path for path in sorted(folder.iterdir()) if _RAW_NAME.fullmatch(path.name) and path.is_file()]


def _refuse_stale(folder: Path, recorded: Mapping[str, str]) -> None:
    """A folder that was prepared in place holds its data twice, and the two must agree."""
    if not recorded:
        return
    for path in sorted({*raw_files_in(folder), *(folder / name for name in recorded)}):
        if path.is_file() and recorded.get(path.name) != digest([path]):
            change = "has changed since" if path.name in recorded else "was added after"
            raise UserError(f"{path} {change} {folder} was prepared: run --mode=prepare again")


def _raw_folder(folder: Path) -> Optional[DataFiles]:
    files: Dict[str, List[Path]] = {}
    for path in raw_files_in(folder):
        split = str(_split_of(path))
        if split in files:
            raise UserError(f"both {files[split][0]} and {path} could be the {split} split: move one away")
        files[split] = [path]
    return DataFiles(folder, files, raw=True) if files else None
