"""Our own layout: one turn a record."""

from difflib import get_close_matches
from functools import lru_cache
from typing import Iterator, Tuple

from refnet.corpus.records import Record
from refnet.corpus.turns import Reading, Turn
from refnet.util import log

NAME = "ours (background, context, response)"
_OPTIONAL = ("response", "span", "references", "answerable", "example_id")


def matches(record: Record) -> bool:
    return record.has("background", "context") or (
        record.has("background") and not record.has("messages") and not record.has("paragraphs")
    )


@lru_cache(maxsize=64)
def _warn_of_misspelt(keys: Tuple[str, ...]) -> None:
    """Other keys are passed over, so a slip in an optional one would go unseen."""
    for wanted in set(_OPTIONAL) - set(keys):
        for key in get_close_matches(wanted, keys, 1, cutoff=0.85):
            log.warning(f"The key `{key}` is passed over. Did you mean `{wanted}`?")


def turns(record: Record, reading: Reading) -> Iterator[Turn]:
    record.check_size()
    _warn_of_misspelt(record.keys)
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
