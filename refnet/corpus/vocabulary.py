"""Words and their ids, and the `word count` file that lists them."""

import re
from pathlib import Path
from typing import Any, Counter, Dict, Iterable, List, Mapping, Optional, Sequence, Tuple

from refnet.util import UserError, abridged, log, read_text

SPECIALS = ("[PAD]", "[UNK]", "[START]", "[STOP]")
PAD, UNK, START, STOP = range(len(SPECIALS))
MAX_FILE_BYTES = 100_000_000
_COUNT = re.compile(r"^[ \t]*\S+[ \t]+([0-9]{1,18})[ \t\r]*$", re.MULTILINE)


class Vocab:
    """Ids for words. Text that looks like a special token is an unknown word like any other."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = [*SPECIALS, *words]
        self._ids = {word: index for index, word in enumerate(words, len(SPECIALS))}

    def __len__(self) -> int:
        return len(self.words)

    def ids(self, tokens: Iterable[str]) -> List[int]:
        """Each token's id, or UNK."""
        lookup = self._ids.get
        return [lookup(token, UNK) for token in tokens]

    @classmethod
    def read(cls, path: Path, size: int = 0) -> "Vocab":
        """Reads as many words as make `size` with the special ones; 0 reads all."""
        return cls([word for word, _ in _entries(path, size - len(SPECIALS) if size else None)])


def _entries(path: Path, most: Optional[int]) -> List[Tuple[str, int]]:
    lines: Dict[str, int] = {}
    entries: List[Tuple[str, int]] = []
    skipped = []
    for number, line in enumerate(re.split("\r\n?|\n", read_text(path, MAX_FILE_BYTES)), 1):
        if len(entries) == most:
            break
        fields = re.findall("[^ \t]+", line)
        # The published code gives no id to a line with other fields, and its checkpoints count on that.
        if len(fields) != 2:
            skipped += [str(number)] * bool(fields)
            continue
        word, count = fields
        if not count.strip().isdecimal():
            raise UserError(f"{path}, line {number}: expected `word count`, but {count[:40]!r} is no count")
        if word in SPECIALS:
            raise UserError(f"{path}, line {number}: {word} is built in and must not be listed")
        if word in lines:
            raise UserError(f"{path}, line {number}: {word[:40]!r} is already on line {lines[word]}")
        lines[word] = number
        entries.append((word, int(count[:18])))
    if not entries:
        raise UserError(f"{path} is not a vocabulary: it has no line of the form `word count`")
    if skipped:
        log.warning("%s: skipped what is not `word count` on line %s", path, abridged(skipped))
    return entries


def warn_if_unsorted(path: Path, size: int) -> None:
    """A vocabulary is cut by the order of its lines, which had better be that of frequency."""
    counts = [int(count) for count in _COUNT.findall(read_text(path, MAX_FILE_BYTES))]
    kept = size - len(SPECIALS) if size else len(counts)
    rarest = min(counts[:kept], default=0)
    commoner = sum(count > rarest for count in counts[kept:])
    if commoner:
        log.warning(
            f"{path} is not sorted by count, so --vocab_size={size} drops {commoner:,} words that are commoner than "
            "one it keeps. Sort it, or give --vocab_size=0"
        )


def write_vocab(path: Path, counts: Counter[str]) -> None:
    """Lists the words, most frequent first and ties in the order they were counted."""
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{word} {count}\n" for word, count in counts.most_common())


def with_real_vocab_size(given: Mapping[str, Any], path: Path) -> Mapping[str, Any]:
    """`--vocab_size` is an upper limit, so it is compared as the size that it would give."""
    return {**given, "vocab_size": len(Vocab.read(path, given["vocab_size"]))} if "vocab_size" in given else given
