"""SQuAD, QuAC and DoQA with one question a row, as Hugging Face exports them."""

import re
from itertools import chain, repeat
from typing import Iterator, List, Mapping, Optional, Tuple

from refnet.corpus.layouts.squad import Answer, Question, asked_about
from refnet.corpus.records import Record
from refnet.corpus.turns import Reading, Turn

NAME = "one question a row (context, question, answers.text)"
_DIALOGUE_ID = re.compile(r"(.*)_q#\d+")


def matches(record: Record) -> bool:
    return (
        record.has("question") and isinstance(record.get("answers"), Mapping) and record.record("answers").has("text")
    )


def dialogue_of(record: Record) -> Optional[Tuple[str, str]]:
    """What the rows of one dialogue share: their passage, and their id up to `_q#`."""
    found = matches(record) and _DIALOGUE_ID.fullmatch(record.optional_text("id") or "")
    return (found.group(1), record.text("context")) if found else None


def turns(record: Record, _: Reading) -> Iterator[Turn]:
    return dialogue(iter([record]))


def dialogue(rows: Iterator[Record]) -> Iterator[Turn]:
    """The turns of rows that follow each other in one dialogue, or of a row on its own."""
    first = next(rows)
    is_dialogue = first.has("orig_answer") or bool(dialogue_of(first))
    return asked_about(
        first.text("context"), (_question(row, is_dialogue) for row in chain([first], rows)), is_dialogue
    )


def _question(row: Record, is_dialogue: bool) -> Question:
    row.check_size()
    answers = _answers(row.record("answers"))
    original = _answers(row.record("orig_answer")) if row.has("orig_answer") else answers if is_dialogue else []
    return Question(row, answers, original[:1])


def _answers(columns: Record) -> List[Answer]:
    starts = columns.offsets("answer_start")
    return [Answer(text, start) for text, start in zip(columns.texts("text"), chain(starts, repeat(None)))]
