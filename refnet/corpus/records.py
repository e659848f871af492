"""JSON objects from a JSON Lines file or a JSON list, one at a time, each knowing its line."""

import json
import re
from pathlib import Path
from typing import Any, Dict, Iterator, List, Mapping, Optional, Tuple

from refnet.util import UserError, text_blocks

MAX_RECORD_CHARACTERS = 10_000_000
MAX_DEPTH = 100
_BETWEEN_RECORDS = re.compile(r"[\s,\ufeff]*")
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


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        inner = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, (dict, list)))
        level = [child for children in inner for child in children if isinstance(child, (dict, list))]
        if not level:
            return False
    return True


class _Scanner:
    """Moves through a file, holding little more of it than the largest record allowed."""

    _DECODER = json.JSONDecoder(
        object_pairs_hook=_object, parse_int=str, parse_float=str, parse_constant=lambda _: None
    )

    def __init__(self, path: Path) -> None:
        self._path = path
        self._blocks = text_blocks(path)
        self._text, self._position, self._line = "", 0, 1

    @property
    def where(self) -> str:
        return f"{self._path}, line {self._line}"

    def skip(self, count: int) -> None:
        self._line += self._text.count("\n", self._position, self._position + count)
        self._position += count

    def _read_more(self) -> bool:
        """Doubles the text ahead, so that a long record is parsed only a few times."""
        ahead = self._text[self._position :]
        wanted, before = min(2 * len(ahead), MAX_RECORD_CHARACTERS), len(ahead)
        for block in self._blocks:
            ahead += block
            if len(ahead) > wanted:
                break
        self._text, self._position = ahead, 0
        return len(ahead) > before

    def peek(self) -> str:
        """The next character that is not between records, or "" at the end."""
        while True:
            gap = _BETWEEN_RECORDS.match(self._text, self._position)
            self.skip(len(gap.group()) if gap else 0)
            if self._position < len(self._text) or not self._read_more():
                return self._text[self._position : self._position + 1]

    def value(self) -> Any:
        """Parses the next JSON value."""
        too_long = f"the record is broken, or longer than the limit of {MAX_RECORD_CHARACTERS:,} characters"
        too_deep = f"the record is nested deeper than the limit of {MAX_DEPTH}"
        while True:
            try:
                value, end = self._DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                unfinished = error.msg.startswith("Unterminated") or error.pos > len(self._text) - len("\\ud83d\\ude00")
                if unfinished and len(self._text) - self._position > MAX_RECORD_CHARACTERS:
                    problem = too_long
                elif unfinished and self._read_more():
                    continue
                elif "\0" in error.doc[max(error.pos - 1, 0) : error.pos + 2]:
                    problem = "the text is not UTF-8 (it has zero bytes); save the file as UTF-8"
                else:
                    near = error.doc[max(error.pos - 20, 0) : error.pos + 20]
                    problem = f"the record is cut off or is not JSON ({error.msg}: near {near!r})"
            except RecursionError:
                problem = too_deep
            except ValueError as error:
                problem = str(error)
            else:
                if end - self._position <= MAX_RECORD_CHARACTERS and not _too_deep(value):
                    self.skip(end - self._position)
                    return value
                problem = too_long if end - self._position > MAX_RECORD_CHARACTERS else too_deep
            raise UserError(f"{self.where}: {problem}")


def read_records(path: Path) -> Iterator[Record]:
    """Yields the file's objects in order."""
    scanner = _Scanner(path)
    in_list = scanner.peek() == "["
    scanner.skip(int(in_list))
    number = 0
    while scanner.peek() not in ("", "]"):
        number += 1
        where = f"{scanner.where}, record {number}" if in_list else scanner.where
        yield Record(scanner.value(), where)
    if in_list:
        if not scanner.peek():
            raise UserError(f"{scanner.where}: the file is cut off: its list has no closing bracket")
        scanner.skip(1)
    if scanner.peek():
        raise UserError(f"{scanner.where}: expected the end of the file, but found {scanner.peek()!r}")
