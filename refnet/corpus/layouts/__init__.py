"""The layouts of raw data, a file each. One has a `NAME`, says which records it `matches`, and yields their `turns`."""

from pathlib import Path
from typing import Any, Iterator, List, Sequence

from refnet.corpus.layouts import chat, holl_e, own, squad
from refnet.corpus.records import Record, read_records
from refnet.corpus.turns import Reading, Turn
from refnet.util import UserError

LAYOUTS: Sequence[Any] = (own, chat, squad, holl_e)


def layout_of(record: Record) -> Any:
    """The layout that a record's keys show."""
    for layout in LAYOUTS:
        if layout.matches(record):
            return layout
    if record.has("chat", "documents"):
        raise UserError(f"{record.where}: this is Holl-E's main_data/. Give the files of its raw_data/")
    names = "; ".join(layout.NAME for layout in LAYOUTS)
    raise UserError(f"{record.missing('background')}, so it is in none of the layouts: {names}")


def questions(record: Record, reading: Reading) -> List[Turn]:
    """What a record asks now, without any answers. Of a chat log that is its last turn."""
    layout = layout_of(record)
    turns = list(layout.turns(record, reading))
    for turn in turns:
        if not turn.background.strip():
            raise UserError(f"{turn.where}: the background is empty")
    return turns[-1:] if layout is chat else turns


def read_turns(paths: Sequence[Path], reading: Reading) -> Iterator[Turn]:
    """Every turn of the files. One without an id is known by its number."""
    records = (record for path in paths for record in read_records(path))
    turns = (turn for record in records for turn in layout_of(record).turns(record, reading))
    number = 0
    for number, turn in enumerate(turns, 1):
        yield turn if turn.example_id else turn._replace(example_id=str(number))
    if not number:
        raise UserError(f"{paths[0]} has no records")
