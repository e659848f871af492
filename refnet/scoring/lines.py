"""What the scores read of a response and its references, and how any system's `output.jsonl` gives it."""

from pathlib import Path
from typing import Callable, Iterator, List, NamedTuple, Optional, Sequence

from refnet.corpus.records import Record, read_records
from refnet.corpus.turns import CANNOT_ANSWER, is_answerable
from refnet.scoring.metrics import Tokens
from refnet.util import UserError


class Line(NamedTuple):
    example_id: str
    response: Tokens
    spans: Tokens  # the quoted part
    text: str  # the response to read
    answerable: bool  # false if the system declined
    reference: Tokens  # empty if there is none
    reference_span: Tokens
    span_found: bool = False
    reference_text: str = ""
    references: Sequence[str] = ()  # every right answer as it was written, where the data lists them
    reference_spans: Sequence[str] = ()  # those of the other references, as tokens joined by spaces
    reference_answerable: Optional[bool] = None
    question: str = ""  # the context's last turn, to show beside the response


def right_answers(reference: str, references: Sequence[str]) -> List[str]:
    """The distinct references to show, the main one first."""
    return [text for text in dict.fromkeys([reference, *references]) if text and text != CANNOT_ANSWER]


def _line(record: Record, number: int, split: Callable[[str], List[str]]) -> Line:
    record.check_size()
    answerable, reference = record.truth("answerable") is not False, record.optional_text("reference") or ""
    response = record.text("response") if answerable else ""
    spans, references, reference_spans = (
        record.texts(key) if record.get(key) else [] for key in ("spans", "references", "reference_spans")
    )
    question = record.get("question")  # no score reads it, so another system may use the name as it likes
    return Line(
        record.optional_text("example_id") or str(number),
        split(response),
        split(" ".join(spans)) if answerable else [],
        (record.optional_text("text") or response) if answerable else "",
        answerable,
        split(reference),
        split(record.optional_text("reference_span") or ""),
        record.get("span_found") is True,
        record.optional_text("reference_text") or reference,
        references,
        reference_spans,
        False if references and not is_answerable(references) else record.truth("reference_answerable"),
        question if isinstance(question, str) else "",
    )


def read_lines(path: Path, split: Callable[[str], List[str]] = str.split, need_ids: bool = False) -> Iterator[Line]:
    """A file's lines, with `split` making tokens of their fields."""
    number = 0
    for number, record in enumerate(read_records(path), 1):
        if need_ids:
            record.text("example_id")
        yield _line(record, number, split)
    if not number:
        raise UserError(f"{path} has no records")
