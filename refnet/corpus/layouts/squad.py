"""SQuAD 1.1 and 2.0, where questions stand alone, and QuAC and DoQA, where a paragraph's questions are a dialogue."""

import re
from typing import Iterable, Iterator, List, Mapping, NamedTuple, Optional, Sequence

from refnet.corpus.records import Record
from refnet.corpus.turns import CANNOT_ANSWER, Reading, Talk, Turn

NAME = "SQuAD, QuAC and DoQA (data, paragraphs, qas)"
_MARKER = re.compile(rf"{CANNOT_ANSWER}\s*$")


class Answer(NamedTuple):
    text: str
    start: Optional[int]


class Question(NamedTuple):
    record: Record
    answers: Sequence[Answer]
    original: Sequence[Answer]  # the one that was given, if this is a dialogue


def matches(record: Record) -> bool:
    return isinstance(record.get("data"), list) or record.has("paragraphs") or is_paragraph(record)


def is_paragraph(record: Record) -> bool:
    """Whether the record is one paragraph with its questions."""
    qas = record.get("qas")
    return record.has("context") and isinstance(qas, list) and all(isinstance(qa, Mapping) for qa in qas)


def turns(record: Record, _: Reading) -> Iterator[Turn]:
    is_whole = isinstance(record.get("data"), list) and not record.has("paragraphs")
    for article in record.records("data", "article") if is_whole else [record]:
        alone = is_paragraph(article) and not article.has("paragraphs")
        for paragraph in [article] if alone else article.records("paragraphs", "paragraph"):
            paragraph.check_size()
            qas = paragraph.records("qas", "question")
            is_dialogue = any(qa.has("orig_answer") for qa in qas)
            yield from asked_about(paragraph.text("context"), map(_question, qas), is_dialogue)


def _question(qa: Record) -> Question:
    def read(answers: Sequence[Record]) -> List[Answer]:
        return [Answer(answer.text("text"), answer.offset("answer_start")) for answer in answers]

    answers = qa.records("answers", "answer") if qa.has("answers") else []
    return Question(qa, read(answers), read([qa.record("orig_answer")] if qa.has("orig_answer") else []))


def asked_about(passage: str, questions: Iterable[Question], is_dialogue: bool) -> Iterator[Turn]:
    """The turns of the questions about one passage."""
    background, marked = _MARKER.subn("", passage)
    background, talk = background.rstrip(), Talk()
    for qa, answers, original in questions:
        question = qa.text("question")
        if original:
            talk.add(question)
        context = talk.context() if original else [*talk.context(), question]
        turn = Turn(qa.where, background, context, example_id=qa.optional_text("id"), squad=not (is_dialogue or marked))
        if qa.truth("is_impossible"):
            yield turn._replace(answerable=False)
        elif answers or original:
            yield _answered(turn, original, answers)
        else:
            yield turn._replace(empty_answers=qa.has("answers") and qa.truth("is_impossible") is None)
        if original and original[0].text != CANNOT_ANSWER:
            talk.add(original[0].text)


def _answered(turn: Turn, original: Sequence[Answer], answers: Sequence[Answer]) -> Turn:
    """The response is the dialogue's own answer, else the first real one. All of it is the span."""
    turn = turn.answered([answer.text for answer in answers or original], keep=True)
    for text, start in (*original, *answers) if turn.response else ():
        if text.strip() and text != CANNOT_ANSWER:
            return turn._replace(response=text, span=text.strip(), span_offset=start)
    return turn
