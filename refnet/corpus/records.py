"""JSON objects from a JSON Lines file or a JSON list, one at a time, each knowing its place."""

import json
import re
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Dict, Iterator, List, Mapping, Optional, Tuple

from refnet.util import UserError, decoded, read_text

MAX_RECORD_CHARACTERS = 10_000_000
MAX_DEPTH = 100
MAX_FILE_BYTES = 2_000_000_000  # of one that is not JSON Lines
_MAX_LINE_BYTES = 4 * MAX_RECORD_CHARACTERS
_TOO_LONG = f"the record is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters"
_NOT_UTF8 = "the text is not UTF-8 (it has zero bytes); save the file as UTF-8"
_NEXT_VALUE = re.compile(r"[^\s,\ufeff]")
_KINDS = {dict: "an object", list: "a list", bool: "true or false", type(None): "null", str: "text"}


class Record:
    """One object's fields, whatever the case of their keys. Numbers are the text they were written as."""

    def __init__(self, value: Any, where: str) -> None:
        if not isinstance(value, Mapping):
            raise UserError(f"{where}: expected an object in braces, but found {_kind(value)}")
        self.where = where
        self.value = value

    def get(self, key: str) -> Any:
        """A field as it is, or None."""
        found = [value for name, value in self.value.items() if str(name).strip().lower() == key]
        if any(value != found[0] for value in found[1:]):
            raise UserError(f"{self.where}: `{key}` is given twice, in different cases, with different values")
        return found[0] if found else None

    def _require(self, key: str) -> Any:
        value = self.get(key)
        if value is None:
            keys = ", ".join(str(name)[:30] for name in list(self.value)[:12]) or "none"
            raise UserError(f"{self.where}: `{key}` is missing or null (its keys: {keys})")
        return value

    def _as_text(self, key: str, value: Any) -> str:
        if isinstance(value, bool) or not isinstance(value, (str, int, float)):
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


def _kind(value: Any) -> str:
    return _KINDS.get(type(value), type(value).__name__)


def _object(pairs: List[Tuple[str, Any]]) -> Dict[str, Any]:
    merged = dict(pairs)
    for key, value in pairs if len(merged) < len(pairs) else ():
        if merged[key] != value:
            raise ValueError(f"the key {key[:40]!r} is given twice, with different values")
    return merged


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_int=str, parse_float=str, parse_constant=lambda _: None)


def _characters(value: Any, depth: int = 1) -> int:
    """How much text a parsed value holds."""
    if not isinstance(value, (dict, list)):
        return len(value) if isinstance(value, str) else 1
    if depth > MAX_DEPTH:
        raise RecursionError
    return sum(_characters(item, depth + 1) for item in (value.values() if isinstance(value, dict) else value))


def _records_in(text: str, path: Path, line: int) -> Iterator[Record]:
    """The objects in a text that starts on `line`: one, several in a row, or a list of them."""
    start, gap = 0, _NEXT_VALUE.search(text)
    while gap:
        line, start = line + text.count("\n", start, gap.start()), gap.start()
        where = f"{path}, line {line}"
        try:
            value, end = _DECODER.raw_decode(text, start)
            for number, item in enumerate(value if isinstance(value, list) else [value], 1):
                where = f"{path}, record {number}" if isinstance(value, list) else where
                if _characters(item) > MAX_RECORD_CHARACTERS:
                    raise ValueError(_TOO_LONG)
                yield Record(item, where)
        except json.JSONDecodeError as error:
            near = text[max(error.pos - 20, 0) : error.pos + 20]
            problem = (
                _NOT_UTF8 if "\0" in near else f"the record is cut off or is not JSON ({error.msg}: near {near!r})"
            )
            line += text.count("\n", start, min(error.pos, len(text) - 1))
            raise UserError(f"{path}, line {line}: {problem}") from None
        except RecursionError:
            raise UserError(f"{where}: the record is nested deeper than the limit of {MAX_DEPTH}") from None
        except ValueError as error:
            raise UserError(f"{where}: {error}") from None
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
        first = list(islice(filled, 1))
        if first and not _is_whole_object(first[0][1]):
            yield from _records_in(read_text(path, MAX_FILE_BYTES), path, 1)
            return
        for number, line in chain(first, filled):
            if len(line) == _MAX_LINE_BYTES:
                raise UserError(f"{path}, line {number}: {_TOO_LONG}")
            yield from _records_in(decoded(line, path, number), path, number)
