"""Holl-E's raw data: one turn a record, with a background for each of the paper's settings."""

from typing import Iterator

from refnet.corpus.records import Record
from refnet.corpus.turns import Reading, Turn

NAME = "Holl-E (mixed, oracle_reduced, full_reduced)"
KEYS = {"mixed-short": "mixed", "oracle": "oracle_reduced", "mixed-long": "full_reduced"}
MIXED_LONG_STEPS = 1200


def matches(record: Record) -> bool:
    return any(map(record.has, KEYS.values()))


def turns(record: Record, reading: Reading) -> Iterator[Turn]:
    record.check_size()
    key, context, query = KEYS[reading.background_setting], record.texts("context"), record.optional_text("query")
    if query and len(context) == 1 and context[0].endswith(f" {query}"):
        context = [context[0][: -len(query) - 1], query]
    yield Turn(
        record.where,
        record.text(key),
        context,
        record.text("response") if reading.need_response else record.optional_text("response"),
        record.optional_text("example_id"),
        (record.optional_text("span") or "").strip(),
        record.offset(f"answer_start_{key}"),
        holl_e=True,
    )
