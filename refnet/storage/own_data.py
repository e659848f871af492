"""An experiment's own copy of its data, and whether that is still what it was made with."""

from pathlib import Path
from typing import Dict, List, Mapping, NamedTuple, Optional

from refnet.corpus.vocabulary import Vocab
from refnet.storage.data_files import MANIFEST, VOCAB
from refnet.util import UserError, digest

INITIAL_WEIGHTS, ENCODER_DIR = "initial.ckpt", "encoder"
ADDED_DIR = "added"  # turns that teach declining, made from each split


class OwnData(NamedTuple):
    folder: Path
    fingerprints: Optional[Mapping[str, str]]  # of each file; format 1 has none

    @classmethod
    def of(cls, folder: Path) -> "OwnData":
        """What a folder holds now. The manifest is only there to be read by people."""
        files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.name != MANIFEST)
        return cls(folder, {str(path.relative_to(folder)): digest([path]) for path in files})

    def file(self, name: str) -> Path:
        """A file, if it is still the same."""
        path, advice = self.folder / name, "or train a new experiment"
        if not path.is_file():
            raise UserError(f"{path} is missing: put it back, {advice}")
        if self.fingerprints is not None and self.fingerprints.get(name) != digest([path]):
            raise UserError(f"{path} is not the file that the experiment was made with: put that back, {advice}")
        return path

    def split(self, name: str) -> Optional[Path]:
        """The checked file of a split, if it has that split."""
        name += ".bin"
        return self.file(name) if name in (self.fingerprints or ()) or (self.folder / name).exists() else None

    def added(self, name: str) -> List[Path]:
        """The checked file of the turns that were added to a split, if any were."""
        return list(filter(None, [self.split(f"{ADDED_DIR}/{name}")]))

    def encoder_files(self) -> Dict[str, Path]:
        """The checked files of its pretrained encoder, by their names, if it has one."""
        return {Path(n).name: self.file(n) for n in self.fingerprints or () if Path(n).parent.name == ENCODER_DIR}

    def vocab(self, size: int) -> Vocab:
        return Vocab.read(self.file(VOCAB), size)

    def refuse_other_vocab(self, path: Path, size: int) -> None:
        """Refuses a vocabulary that does not give the same ids."""
        own, other = self.vocab(size).words, Vocab.read(path, size).words
        if own != other:
            changed = (f"id {i} is {b[:40]!r}, not {a[:40]!r}" for i, (a, b) in enumerate(zip(own, other)) if a != b)
            difference = next(changed, f"it has {len(other):,} words, not {len(own):,}")
            raise UserError(f"{path} is not the vocabulary of {self.folder.parent}: {difference}")
