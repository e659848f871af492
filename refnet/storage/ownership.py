"""The one rule for a folder that we fill: replace only what the same job made, and refuse before touching anything."""

from pathlib import Path
from typing import Any, Mapping, NamedTuple, Optional, Sequence

from refnet.util import UserError, digest

SOURCE_SHAPE = {"files": [str], "digest": str}


class Source(NamedTuple):
    """Something that a job read. The same files, edited or not, and a copy of them, are the same source."""

    files: Sequence[str]
    digest: str

    @classmethod
    def of(cls, contents: Sequence[Path], place: Optional[Path] = None) -> "Source":
        """The source with these files, known by their paths or else by the `place` that holds them."""
        return cls([str(path.resolve()) for path in ([place] if place else contents)], digest(contents))

    def is_in(self, record: Mapping[str, Any]) -> bool:
        """Whether a stored record of a source means this one."""
        return record["files"] == self.files or record["digest"] == self.digest


def refuse_unless_free(folder: Path, names: Sequence[str], advice: str = "choose another --output_dir") -> None:
    """For a folder with no record of ours: none of the files that we would write may be there."""
    for name in names:
        if (folder / name).exists():
            raise UserError(f"{folder / name} is not ours to replace: {advice}")


def refuse_if_edited(folder: Path, names: Sequence[str], written: Mapping[str, Any]) -> None:
    """For a folder whose record has a fingerprint of each file that was `written`: they must still be those."""
    for name in names:
        if (folder / name).exists() and written.get(name) != digest([folder / name]):
            raise UserError(f"{folder / name} is not ours to replace, since it was edited or added: move it away first")
