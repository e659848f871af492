"""JSON objects from a JSON Lines file or a JSON list, one at a time, each knowing its place."""

import codecs
import json
import re
from functools import partial
from itertools import chain, islice
from numbers import Real
from pathlib import Path
from typing import Any, Dict, Iterator, List, Mapping, Optional, Tuple

from refnet.util import UserError, abridged, decoded, read_text

MAX_RECORD_CHARACTERS = 10_000_000
MAX_DEPTH = 100
MAX_OBJECT_BYTES, MAX_LIST_BYTES = 500_000_000, 2_000_000_000  # of a file that is one JSON value
_MAX_LINE_BYTES = 4 * MAX_RECORD_CHARACTERS
_TOO_LONG = f"the record is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters"
_NOT_UTF8 = "the text is not UTF-8 (it has zero bytes); save the file as UTF-8"
_NEXT_VALUE = re.compile(r"[^\s,\ufeff]")
_TOO_DEEP = f"the record is nested deeper than the limit of {MAX_DEPTH}"
_TRUTH = {
    **dict.fromkeys(("true", "yes", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "0", "0.0"), False),
    **dict.fromkeys(("none", ""), None),
}
_KINDS = {dict: "an object", list: "a list", bool: "true or false", type(None): "null", str: "text"}


class Record:
    """One object's fields, whatever the case of their keys. Numbers are the text they were written as."""

    def __init__(self, value: Any, where: str) -> None:
        if not isinstance(value, Mapping):
            raise UserError(f"{where}: expected an object in braces, but found {_kind(value)}")
        self.where, self.value = where, value
        self._fields: Dict[str, List[Any]] = {}
        for key, item in value.items():
            self._fields.setdefault(str(key).strip().lower(), []).append(item)

    def get(self, key: str) -> Any:
        """A field as it is, or None. NaN is how a data frame says None."""
        first, *others = self._fields.get(key, [None])
        if any(value != first for value in others):
            raise UserError(f"{self.where}: `{key}` is given twice, in different cases, with different values")
        return None if _is_nan(first) else first

    @property
    def keys(self) -> Tuple[str, ...]:
        return tuple(self._fields)

    def has(self, *keys: str) -> bool:
        """Whether all these fields are there."""
        return all(self.get(key) is not None for key in keys)

    def missing(self, key: str) -> str:
        """The message for a field that is not there."""
        keys = abridged([str(name)[:30] for name in self.value], 12) or "none"
        return f"{self.where}: `{key}` is missing or null (its keys: {keys})"

    def _require(self, key: str) -> Any:
        if not self.has(key):
            raise UserError(self.missing(key))
        return self.get(key)

    def _as_text(self, key: str, value: Any) -> str:
        if isinstance(value, bool) or _is_nan(value) or not isinstance(value, (str, Real)):
            raise UserError(f"{self.where}: `{key}` must be text, but holds {_kind(value)}")
        try:
            str(value).encode("utf-8")
        except UnicodeEncodeError:
            raise UserError(f"{self.where}: `{key}` holds half of a character (an unpaired \\ud... escape)") from None
        return str(value)

    def text(self, key: str) -> str:
        """A field that must be there."""
        return self._as_text(key, self._require(key))

    def optional_text(self, key: str) -> Optional[str]:
        """A field that may be missing or null."""
        return None if self.get(key) is None else self.text(key)

    def texts(self, key: str) -> List[str]:
        """A list of texts, or one text."""
        value = self._require(key)
        return [self._as_text(key, item) for item in (value if isinstance(value, (list, tuple)) else [value])]

    def record(self, key: str) -> "Record":
        """An object."""
        return Record(self._require(key), f"{self.where}, {key}")

    def records(self, key: str, each: str) -> List["Record"]:
        """A list of objects, of which one is called `each` in messages."""
        items = self._require(key)
        if not isinstance(items, (list, tuple)):
            raise UserError(f"{self.where}: `{key}` must be a list, but holds {_kind(items)}")
        return [Record(item, f"{self.where}, {each} {number}") for number, item in enumerate(items, 1)]

    def truth(self, key: str) -> Optional[bool]:
        """A field that may be true, false or missing."""
        value = self.get(key)
        if str(value).strip().lower() not in _TRUTH:
            raise UserError(f"{self.where}: `{key}` must be true or false, not {str(value)[:40]!r}")
        return _TRUTH[str(value).strip().lower()]

    def offset(self, key: str) -> Optional[int]:
        """A position in a text, unless it is missing or negative."""
        return _position(self.optional_text(key) or "")

    def offsets(self, key: str) -> List[Optional[int]]:
        """A list of such positions, or one."""
        value = self.get(key)
        return [_position(str(item)) for item in (value if isinstance(value, (list, tuple)) else [value])]

    def check_size(self) -> None:
        """Refuses a record past the limits."""
        level: List[Any] = [self.value]
        characters = 0
        for _ in range(MAX_DEPTH):
            items = [item for each in level for item in (each.values() if isinstance(each, Mapping) else each)]
            characters += sum(len(item) if isinstance(item, str) else 1 for item in items)
            if characters > MAX_RECORD_CHARACTERS:
                raise UserError(f"{self.where}: {_TOO_LONG}")
            level = [item for item in items if isinstance(item, (dict, list))]
            if not level:
                return
        raise UserError(f"{self.where}: {_TOO_DEEP}")


def _position(text: str) -> Optional[int]:
    digits = text.partition(".")[0].strip()
    return int(digits[:18]) if digits.isdecimal() else None


def _is_nan(value: Any) -> bool:
    return isinstance(value, Real) and value != value


def _kind(value: Any) -> str:
    return "NaN" if _is_nan(value) else _KINDS.get(type(value), type(value).__name__)


def _object(pairs: List[Tuple[str, Any]]) -> Dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs):
        for key in (key for key, value in pairs if merged[key] != value):
            raise ValueError(f"the key {key[:40]!r} is given twice, with different values")
    return merged


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_int=str, parse_float=str, parse_constant=lambda _: None)


def records_in(text: str, name: str, line: int = 1) -> Iterator[Record]:
    """The objects in a text that starts on `line`: one, several in a row, or a list of them."""
    start, gap = 0, _NEXT_VALUE.search(text)
    while gap:
        line, start = line + text.count("\n", start, gap.start()), gap.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            near = text[max(error.pos - 20, 0) : error.pos + 20]
            line += text.count("\n", start, min(error.pos, len(text) - 1))
            broken = f"the record is cut off or is not JSON ({error.msg}: near {near!r})"
            raise UserError(f"{name}, line {line}: {_NOT_UTF8 if chr(0) in near else broken}") from None
        except (RecursionError, ValueError) as error:
            raise UserError(f"{name}, line {line}: {error if isinstance(error, ValueError) else _TOO_DEEP}") from None
        if isinstance(value, list):
            yield from (Record(item, f"{name}, record {number}") for number, item in enumerate(value, 1))
        else:
            yield Record(value, f"{name}, line {line}")
        gap = _NEXT_VALUE.search(text, end)


def _is_whole_object(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False


def read_records(path: Path) -> Iterator[Record]:
    """Yields the file's objects in order. JSON Lines are read a line at a time, and any other file whole."""
    with path.open("rb") as file:
        lines = enumerate(iter(partial(file.readline, _MAX_LINE_BYTES), b""), 1)
        filled = ((number, line) for number, line in lines if line.strip())
        first = list(islice(filled, 2))
        if len(first) == 2 and _is_whole_object(first[0][1]):
            for number, line in chain(first, filled):
                if len(line) == _MAX_LINE_BYTES:
                    raise UserError(f"{path}, line {number}: {_TOO_LONG}")
                yield from records_in(decoded(line, str(path), number), str(path), number)
        elif first:
            is_list = first[0][1].lstrip(codecs.BOM_UTF8 + b" \t").startswith(b"[")
            if len(first[0][1]) == _MAX_LINE_BYTES and not is_list and b'"paragraphs"' not in first[0][1]:
                raise UserError(f"{path}, line {first[0][0]}: {_TOO_LONG}")  # only SQuAD's layout has longer objects
            yield from records_in(read_text(path, MAX_LIST_BYTES if is_list else MAX_OBJECT_BYTES), str(path))
