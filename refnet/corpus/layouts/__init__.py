"""The layouts of raw data, a file each. One has a `NAME`, says which records it `matches`, and yields their `turns`."""

from itertools import groupby
from pathlib import Path
from typing import Any, Iterator, List, Optional, Sequence

from refnet.corpus.layouts import chat, holl_e, own, rows, squad
from refnet.corpus.records import Record, read_records
from refnet.corpus.turns import Reading, Turn
from refnet.util import UserError

LAYOUTS: Sequence[Any] = (rows, own, chat, squad, holl_e)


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
    turns = list(chat.turns(record, reading, last_only=True) if layout is chat else layout.turns(record, reading))
    for turn in turns:
        if not turn.background or turn.background.isspace():
            raise UserError(f"{turn.where}: the background is empty")
    return turns


def _turns(paths: Sequence[Path], reading: Reading) -> Iterator[Turn]:
    records = (record for path in paths for record in read_records(path))
    for is_dialogue, group in groupby(records, rows.dialogue_of):
        if is_dialogue:
            yield from rows.dialogue(group)
        else:
            yield from (turn for record in group for turn in layout_of(record).turns(record, reading))


def read_turns(paths: Sequence[Path], reading: Reading) -> Iterator[Turn]:
    """Every turn of the files. One without an id is known by its number."""
    number = 0
    has_answers: Optional[bool] = None
    for number, turn in enumerate(_turns(paths, reading), 1):
        if turn.references:
            has_answers = True
        if turn.empty_answers and has_answers is None:
            has_answers = any(other.references for other in _turns(paths, reading._replace(passed_over=None)))
        if turn.empty_answers and has_answers:
            turn = turn._replace(answerable=False)
        yield turn if turn.example_id else turn._replace(example_id=str(number))
    if not number:
        has_records = any(True for path in paths for _ in read_records(path))
        raise UserError(f"{paths[0]} has no {'turn to answer or to learn from' if has_records else 'records'}")
