"""What the scores read of a response and its references, and how any system's file of responses gives it."""

from itertools import chain, islice
from pathlib import Path
from typing import Callable, Iterator, List, NamedTuple, Optional, Sequence

from refnet.corpus.records import Record, read_records
from refnet.corpus.tokens import own_tokens, tokenize
from refnet.corpus.turns import CANNOT_ANSWER, is_answerable
from refnet.scoring.metrics import Tokens
from refnet.scoring.published import has_holl_e_ids
from refnet.scoring.raw_text import is_raw
from refnet.util import UserError, log

_LINE_KEYS = {"example_id", "response", "text", "answerable", "reference", "references"}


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
    squad: bool = False  # the question stands alone, in one of SQuAD's layouts
    also_in_training: bool = False
    gold_span_read: bool = True  # false if it lay outside the part of the background that the system read


def right_answers(reference: str, references: Sequence[str]) -> List[str]:
    """The distinct references to show, the main one first."""
    return [text for text in dict.fromkeys([reference, *references]) if text and text != CANNOT_ANSWER]


def marked(text: str) -> str:
    """CANNOT_ANSWER for that word in any case, since tokenising makes it lower-case. Other text stays as it is."""
    return CANNOT_ANSWER if text.strip(" \t\r\n.").upper() == CANNOT_ANSWER else text


def _line(record: Record, number: int) -> Line:
    """A record's line, in which each field of tokens is still one string."""
    record.check_size()
    answerable = record.truth("answerable") is not False and marked(record.text("response")) != CANNOT_ANSWER
    response, reference = record.text("response") if answerable else "", marked(record.optional_text("reference") or "")
    spans, references, reference_spans = (
        record.texts(key) if record.get(key) else [] for key in ("spans", "references", "reference_spans")
    )
    references = list(map(marked, references))
    has_answer = is_answerable(references or [reference])
    reference = "" if reference == CANNOT_ANSWER else reference
    question = record.get("question")  # no score reads it, so another system may use the name as it likes
    return Line(
        record.optional_text("example_id") or str(number),
        [response],
        spans if answerable else [],
        (record.optional_text("text") or response) if answerable else "",
        answerable,
        [reference],
        [record.optional_text("reference_span") or ""],
        record.get("span_found") is True,
        record.optional_text("reference_text") or reference,
        references,
        reference_spans,
        record.truth("reference_answerable") if has_answer else False,
        question if isinstance(question, str) else "",
        record.get("squad") is True,
        record.get("also_in_training") is True,
        record.get("gold_span_read") is not False,
    )


def _is_predictions(record: Record) -> bool:
    texts = (isinstance(value, str) or value is None for value in record.value.values())
    return bool(record.keys) and not _LINE_KEYS.intersection(record.keys) and all(texts)


def _predicted(predictions: Record) -> Iterator[Record]:
    """SQuAD's predictions, `{id: answer}`, as lines. An answer is a quote, and an empty one declines."""
    for name, value in predictions.value.items():
        where = f"{predictions.where}, id {name[:40]}"
        if value is None:
            raise UserError(f'{where}: the answer is null. To decline, give ""')
        answer = Record({"answer": value}, where).text("answer")
        line = {"example_id": name, "response": answer, "spans": answer, "answerable": bool(answer.strip())}
        yield Record(line, where)


def read_lines(path: Path, raw: Optional[bool] = None, need_ids: bool = False) -> Iterator[Line]:
    """A file's lines, in tokens. Unless `raw` says so, the whole file shows whether its text has to be tokenised."""
    records = read_records(path)
    first = list(islice(records, 2))
    if not first:
        raise UserError(f"{path} has no records")
    if len(first) == 1 and _is_predictions(first[0]):
        if not need_ids:
            raise UserError(
                f"{first[0].missing('response')}. If these are SQuAD's predictions, name their questions' file with "
                "--multi_ref_path"
            )
        first, raw = list(_predicted(first[0])), True
    lines = []
    for number, record in enumerate(chain(first, records), 1):
        if need_ids:
            record.text("example_id")
        lines.append(_line(record, number))
    tokens = tokenize if has_holl_e_ids([line.example_id for line in lines]) else own_tokens  # as `prepare` has it

    def splitter(name: str) -> Callable[[str], List[str]]:
        """A system may set its raw responses beside references that it was given as tokens."""
        found = is_raw(getattr(line, name)[0] for line in lines) if raw is None else None
        if found:
            log.info(f"{path}: `{name}` is raw text, so it is tokenised")
        return lambda text: text.split() if False in (raw, found) else tokens(text)

    ours, theirs = splitter("response"), splitter("reference")
    for line in lines:
        yield line._replace(
            response=ours(line.response[0]),
            spans=ours(" ".join(line.spans)),
            reference=theirs(line.reference[0]),
            reference_span=theirs(line.reference_span[0]),
            reference_spans=[" ".join(theirs(span)) for span in line.reference_spans],
        )
