"""The tokenised example, and the `.bin` files that hold examples."""

import json
import struct
from array import array
from bisect import bisect_right
from itertools import groupby, islice
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, List, NamedTuple, Optional, Sequence, Tuple, Union

from google.protobuf.message import DecodeError

from refnet.backend import tf
from refnet.util import UserError

MAX_RECORD_BYTES = 100_000_000
_HEADER = struct.Struct("<q")
_PUBLISHED_FIELDS = 9
_LISTS = ("turns", "references", "reference_spans")
_INDICES = ("b_start", "b_end", "r_start", "r_end")


class Passage(NamedTuple):
    """A part of a long document."""

    text: str
    start: int  # in the document, in characters
    score: float  # how well it matches the last turn
    b_start: int = -1  # the span's first and last token, if it is here
    b_end: int = -1


class Example(NamedTuple):
    """One turn of a conversation, as lower-cased tokens."""

    example_id: str
    background: List[str]
    context: List[str]
    response: Optional[List[str]] = None  # None: a question to answer, with no reference
    span: Sequence[str] = ()
    # The span's first and last token in the background and in the response; -1 where it is not there.
    b_start: int = -1
    b_end: int = -1
    r_start: int = -1
    r_end: int = -1
    span_found: bool = False  # no span was given, so we looked for one
    source: str = ""  # the background as it was written, if known
    source_start: int = 0  # where `source` begins in the whole document
    shortened: bool = False  # the background is a passage of that document
    turns: Sequence[str] = ()  # the context as it was written
    response_text: str = ""  # the response as it was written
    references: Sequence[str] = ()  # every right answer as it was written, where the data lists them
    reference_spans: Sequence[str] = ()  # the spans found in those other than the response
    answerable: Optional[bool] = None  # None where the data does not say
    holl_e: bool = False  # it has the paper's tokens, and takes the paper's cut
    squad: bool = False  # the question stands alone, in one of SQuAD's layouts
    passage_score: float = 0.0  # how well the background matches the last turn, if it is a passage
    other_passages: Sequence[Passage] = ()  # the next best
    other_spans: Sequence[Tuple[int, int]] = ()  # for training: the first and last token of `reference_spans`

    @property
    def window(self) -> Optional[Tuple[int, int]]:
        """The characters of the document that the background is, if not all."""
        return (self.source_start, self.source_start + len(self.source)) if self.shortened else None

    @property
    def is_own(self) -> bool:
        """Whether it is from a user's own conversations, and so has passages where Holl-E's is cut."""
        return bool(self.source) and not self.holl_e

    @property
    def text(self) -> str:
        """The background as it was written, or its tokens where that is not known."""
        return self.source or " ".join(self.background)

    def training_flaw(self) -> Optional[str]:
        """Why nothing can be learnt from this example, if so."""
        if not self.background:
            return "empty background"
        if not self.response and self.answerable is not False:
            return "empty response"
        return None


def serialize(example: Example) -> bytes:
    """The nine published features, and ours where they say something."""
    features = {name: [str(getattr(example, name))] for name in ("example_id", *_INDICES)}
    for name in ("background", "context", "response", "span"):
        features[name] = [" ".join(getattr(example, name) or ())]
    for name in Example._fields[_PUBLISHED_FIELDS:]:
        value = getattr(example, name)
        if value and name in ("passage_score", "other_passages", "other_spans"):
            features[name] = [json.dumps(value, ensure_ascii=False)]
        elif value or (name == "answerable" and value is not None):
            features[name] = value if name in _LISTS else [value if isinstance(value, str) else str(int(value))]
    # Releases of protobuf sort a map's keys differently. Joining maps of one key gives the same bytes with any.
    entries = []
    for name in sorted(features):
        entry = tf.train.Features()
        entry.feature[name].bytes_list.value.extend(text.encode("utf-8") for text in features[name])
        entries.append(entry.SerializeToString())
    return bytes(tf.train.BytesList(value=[b"".join(entries)]).SerializeToString())  # field 1, as in an Example


def parse(payload: bytes) -> Example:
    """The inverse of `serialize`. Raises ValueError, with the cause, for anything else."""
    try:
        features = tf.train.Example.FromString(payload).features.feature
    except DecodeError:
        raise ValueError("it is not a tf.Example") from None

    def text(name: str, default: Optional[str] = None) -> str:
        if default is not None and name not in features:
            return default
        values = features[name].bytes_list.value
        if len(values) != 1:
            raise ValueError(f"it has no `{name}` text")
        return str(values[0], "utf-8")

    def texts(name: str) -> Sequence[str]:
        return [str(value, "utf-8") for value in features[name].bytes_list.value] if name in features else ()

    def rows(name: str, made: Callable[..., Any]) -> Sequence[Any]:
        try:
            return [made(*row) for row in json.loads(text(name, "[]"))] or ()
        except (TypeError, ValueError):
            raise ValueError(f"its `{name}` are damaged") from None

    b_start, b_end, r_start, r_end = (int(text(name)) for name in _INDICES)
    example = Example(
        text("example_id"),
        text("background").split(),
        text("context").split(),
        text("response", "").split() or None,
        text("span").split(),
        b_start,
        b_end,
        r_start,
        r_end,
        span_found="span_found" in features,
        source=text("source", ""),
        source_start=int(text("source_start", "0")),
        shortened="shortened" in features or text("source_start", "0") != "0",
        turns=texts("turns"),
        response_text=text("response_text", ""),
        holl_e="holl_e" in features,
        squad="squad" in features,
        references=texts("references"),
        reference_spans=texts("reference_spans"),
        answerable=text("answerable") == "1" if "answerable" in features else None,
        passage_score=float(text("passage_score", "0")),
        other_passages=rows("other_passages", _passage),
        other_spans=rows("other_spans", lambda first, last: (int(first), int(last))),
    )
    for first, last, name in ((b_start, b_end, "background"), (r_start, r_end, "response")):
        if not (first == last == -1 or 0 <= first <= last < len(getattr(example, name) or ())):
            raise ValueError(f"tokens {first} to {last} are no span of its {name}")
    return example


def _passage(text: Any, start: Any, score: Any, b_start: Any, b_end: Any) -> Passage:
    return Passage(str(text), int(start), float(score), int(b_start), int(b_end))


def record_of(example: Example) -> bytes:
    """An example as a `.bin` file holds it."""
    payload = serialize(example)
    return _HEADER.pack(len(payload)) + payload


def write_examples(path: Path, examples: Iterable[Example]) -> int:
    """Writes a `.bin` file and returns its number of records."""
    count = 0
    with path.open("wb") as file:
        for example in examples:
            file.write(record_of(example))
            count += 1
    return count


class Dataset:
    """The records of some `.bin` files, read on demand: only their offsets stay in memory."""

    def __init__(self, paths: Sequence[Path], most: Optional[int] = None) -> None:
        self.paths = list(paths)
        self._offsets = array("q")
        self._firsts = []  # the index of each file's first record
        for path in self.paths:
            self._firsts.append(len(self._offsets))
            self._offsets.extend(islice(_record_offsets(path), most))

    def __len__(self) -> int:
        return len(self._offsets)

    def __iter__(self) -> Iterator[Example]:
        return self.read(range(len(self)))

    def read(self, indices: Iterable[int]) -> Iterator[Example]:
        """Yields the examples at these positions."""
        for number, group in groupby(indices, lambda index: bisect_right(self._firsts, index) - 1):
            path = self.paths[number]
            with path.open("rb") as file:
                for index in group:
                    file.seek(self._offsets[index])
                    try:
                        (size,) = _HEADER.unpack(file.read(_HEADER.size))
                        yield parse(file.read(min(size, MAX_RECORD_BYTES)))
                    except (ValueError, struct.error) as error:
                        raise UserError(f"{path}, record {index - self._firsts[number] + 1}: {error}") from None


Examples = Union[Dataset, Sequence[Example]]


def _record_offsets(path: Path) -> Iterator[int]:
    end = path.stat().st_size
    offset, number = 0, 1
    with path.open("rb") as file:
        while offset < end:
            file.seek(offset)
            header = file.read(_HEADER.size)
            (size,) = _HEADER.unpack(header.ljust(_HEADER.size, b"\0"))
            if len(header) == _HEADER.size and not 0 < size <= MAX_RECORD_BYTES:
                raise UserError(
                    f"{path}, record {number}: it starts with {header!r}, which is no length from 1 to "
                    f"{MAX_RECORD_BYTES:,} bytes; the file is damaged or is not prepared data"
                )
            if offset + _HEADER.size + size > end:
                raise UserError(f"{path}, record {number}: the file is cut off")
            yield offset
            offset, number = offset + _HEADER.size + size, number + 1
