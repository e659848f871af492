"""What a `--data_path` holds: which files, for which splits, raw or prepared."""

import glob
import re
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional

from refnet.util import UserError, digest, read_json

SPLITS = ("train", "val", "test")
WHOLE = "all"  # the split of a file or glob that was named directly
VOCAB = "vocab"
MANIFEST = "prepared.json"
FORMAT = 1

_RAW_NAME = re.compile(r"(train|val|valid|validation|dev|test)(_data)?(\.jsonl?)?", re.IGNORECASE)


class DataFiles(NamedTuple):
    path: Path
    files: Dict[str, List[Path]]
    raw: bool
    vocab: Optional[Path] = None
    max_bac_enc_steps: Optional[int] = None  # the length it was prepared for
    background: Optional[str] = None  # Holl-E's setting

    def split(self, name: str) -> List[Path]:
        """The files that a mode reads when it wants this split."""
        files = self.files.get(name) or self.files.get(WHOLE)
        if not files:
            raise UserError(f"{self.path} has no {name} split")
        return files

    def fingerprints(self) -> Dict[str, str]:
        """One for each split. A `.bin` file named directly is the training split; a raw one is all three."""
        return {"train" if name == WHOLE and not self.raw else name: digest(self.files[name]) for name in self.files}


def locate(path: Path, raw_only: bool = False) -> DataFiles:
    """Looks at a folder, file or glob. In a folder, prepared data goes before raw text."""
    if path.is_dir():
        data = None if raw_only else _prepared_folder(path)
        if data:
            _refuse_stale(path)
        data = data or _raw_folder(path)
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
    return DataFiles(path, {WHOLE: files}, raw=not any(prepared))


def _prepared_folder(folder: Path) -> Optional[DataFiles]:
    files = {}
    for split in SPLITS:
        chunks = sorted(folder.glob(f"chunked/{split}_*.bin"), key=lambda path: (len(path.name), path.name))
        found = list(folder.glob(f"{split}.bin")) or chunks
        if found:
            files[split] = found
    if not files:
        return None
    manifest = read_json(folder / MANIFEST) if (folder / MANIFEST).exists() else {}
    if manifest.get("format", FORMAT) > FORMAT:
        raise UserError(f"{folder} was prepared by a newer version of RefNet")
    if manifest and not (folder / VOCAB).exists():
        raise UserError(f"{folder} has no {VOCAB}, so its preparation did not finish: run --mode=prepare again")
    vocab = folder / VOCAB if (folder / VOCAB).exists() else None
    return DataFiles(folder, files, False, vocab, manifest.get("max_bac_enc_steps"), manifest.get("background"))


def _refuse_stale(folder: Path) -> None:
    """A folder that was prepared in place holds its data twice, and the two must agree."""
    recorded = read_json(folder / MANIFEST).get("raw_files", {}) if (folder / MANIFEST).exists() else {}
    for name, fingerprint in recorded.items():
        if (folder / name).is_file() and digest([folder / name]) != fingerprint:
            raise UserError(f"{folder / name} has changed since {folder} was prepared: run --mode=prepare again")


def _raw_folder(folder: Path) -> Optional[DataFiles]:
    files: Dict[str, List[Path]] = {}
    for path in sorted(folder.iterdir()):
        match = _RAW_NAME.fullmatch(path.name)
        if match and path.is_file():
            split = match.group(1).lower() if match.group(1).lower() in SPLITS else "val"
            if split in files:
                raise UserError(f"both {files[split][0]} and {path} could be the {split} split: move one away")
            files[split] = [path]
    return DataFiles(folder, files, raw=True) if files else None
