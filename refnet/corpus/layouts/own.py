"""Our own layout: one turn a record."""

from typing import Iterator

from refnet.corpus.records import Record
from refnet.corpus.turns import Reading, Turn

NAME = "ours (background, context, response)"


def matches(record: Record) -> bool:
    return record.has("background", "context") or (
        record.has("background") and not record.has("messages") and not record.has("paragraphs")
    )


def turns(record: Record, reading: Reading) -> Iterator[Turn]:
    record.check_size()
    answerable, further = record.truth("answerable"), record.texts("references") if record.has("references") else []
    if reading.need_response and answerable is not False and not further:
        record.text("response")
    listed = [text for text in (record.optional_text("response") or "", *further) if text.strip()]
    turn = Turn(
        record.where, record.text("background"), record.texts("context"), None, record.optional_text("example_id")
    )
    if answerable is False:
        yield turn._replace(answerable=False)
    else:
        span = (record.optional_text("span") or "").strip()
        yield turn._replace(span=span, answerable=answerable).answered(listed, keep=bool(further))
