"""Our own layout: one turn a record."""

import re
from difflib import get_close_matches
from functools import lru_cache
from typing import Iterator, Optional, Tuple

from refnet.corpus.layouts.squad import is_paragraph
from refnet.corpus.records import Record
from refnet.corpus.turns import Reading, Talk, Turn
from refnet.util import UserError, log

NAME = "ours (background, context, response)"
_OPTIONAL = ("response", "span", "span_start", "references", "answerable", "example_id")


def matches(record: Record) -> bool:
    if is_paragraph(record) and record.get("qas") and not record.has("response"):
        return False
    return record.has("background", "context") or (
        record.has("background") and not record.has("messages") and not record.has("paragraphs")
    )


@lru_cache(maxsize=64)
def _warn_of_misspelt(keys: Tuple[str, ...]) -> None:
    """Other keys are passed over, so a slip in an optional one would go unseen."""
    for wanted in set(_OPTIONAL) - set(keys):
        for key in get_close_matches(wanted, keys, 1, cutoff=0.85):
            log.warning(f"The key `{key}` is passed over. Did you mean `{wanted}`?")


def _span_start(record: Record) -> Optional[int]:
    written = (record.optional_text("span_start") or "").strip()
    if not re.fullmatch(r"(-?\d+(\.0*)?)?", written):
        raise UserError(f"{record.where}: `span_start` must be a whole number of characters, not {written[:40]!r}")
    return record.offset("span_start")


def turns(record: Record, reading: Reading) -> Iterator[Turn]:
    record.check_size()
    _warn_of_misspelt(record.keys)
    answerable, further = record.truth("answerable"), record.texts("references") if record.has("references") else []
    if reading.need_response and answerable is not False and not further:
        record.text("response")
    if record.has("question") and not record.has("context"):
        raise UserError(f"{record.missing('context')}. The question goes into `context`, as its last turn")
    listed = [text for text in (record.optional_text("response") or "", *further) if text.strip()]
    background, context = record.text("background"), Talk(record.texts("context")).context()
    turn = Turn(record.where, background, context, None, record.optional_text("example_id"))
    if answerable is False:
        yield turn._replace(answerable=False)
    else:
        turn = turn._replace(answerable=answerable).answered(listed, keep=bool(further))
        span, start = (record.optional_text("span") or "").strip(), _span_start(record)
        if not span and start is not None and turn.response and turn.background.startswith(turn.response, start):
            span = turn.response.strip()
        yield turn._replace(span=span, span_offset=start)
