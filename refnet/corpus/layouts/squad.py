"""SQuAD 1.1 and 2.0, where questions stand alone, and QuAC and DoQA, where a paragraph's questions are a dialogue."""

import re
from typing import Iterator, List, Sequence

from refnet.corpus.records import Record
from refnet.corpus.turns import CANNOT_ANSWER, Reading, Turn

NAME = "SQuAD, QuAC and DoQA (data, paragraphs, qas)"
_MARKER = re.compile(rf"{CANNOT_ANSWER}\s*$")


def matches(record: Record) -> bool:
    return isinstance(record.get("data"), list) or record.has("paragraphs")


def turns(record: Record, _: Reading) -> Iterator[Turn]:
    for article in [record] if record.has("paragraphs") else record.records("data", "article"):
        for paragraph in article.records("paragraphs", "paragraph"):
            paragraph.check_size()
            yield from _paragraph(paragraph)


def _paragraph(paragraph: Record) -> Iterator[Turn]:
    background = _MARKER.sub("", paragraph.text("context")).rstrip()
    history: List[str] = []
    qas = paragraph.records("qas", "question")
    alone = not any(qa.has("orig_answer") for qa in qas)
    for qa in qas:
        question = qa.text("question")
        answers = qa.records("answers", "answer") if qa.has("answers") else []
        original = [Record(qa.get("orig_answer"), f"{qa.where}, orig_answer")] if qa.has("orig_answer") else []
        turn = Turn(qa.where, background, [*history, question], example_id=qa.optional_text("id"), squad=alone)
        yield turn._replace(answerable=False) if qa.truth("is_impossible") else _answered(turn, original, answers)
        for answer in original:
            history += [question] if answer.text("text") == CANNOT_ANSWER else [question, answer.text("text")]


def _answered(turn: Turn, original: Sequence[Record], answers: Sequence[Record]) -> Turn:
    """The response is the dialogue's own answer, else the first real one. All of it is the span."""
    turn = turn.answered([answer.text("text") for answer in answers or original], keep=True)
    if not turn.response:
        return turn
    for answer in (*original, *answers):
        text = answer.text("text")
        if text.strip() and text != CANNOT_ANSWER:
            return turn._replace(response=text, span=text.strip(), span_offset=answer.offset("answer_start"))
    return turn
