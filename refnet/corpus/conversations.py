"""Raw records, a user's or Holl-E's, to examples."""

from pathlib import Path
from typing import Iterator, NamedTuple, Optional, Sequence, Tuple

from refnet.corpus.records import Record, read_records
from refnet.corpus.spans import locate_span, shared_run
from refnet.corpus.tokens import straighten, token_offsets, tokenize
from refnet.corpus.window import best_window
from refnet.data import Example
from refnet.util import UserError

DEFAULT_BACKGROUND = "mixed-short"
HOLL_E_KEYS = {"mixed-short": "mixed", "oracle": "oracle_reduced", "mixed-long": "full_reduced"}
MIXED_LONG_STEPS = 1200
_NOWHERE = (-1, -1)


class Turn(NamedTuple):
    """A raw record's text."""

    example_id: str
    where: str
    background: str
    context: str
    response: Optional[str]
    span: str
    span_offset: Optional[int]
    holl_e: bool


class Converted(NamedTuple):
    example: Example
    shortened: bool  # a window was taken
    span_problem: Optional[str]


def read_turn(
    record: Record, number: int, background_setting: str = DEFAULT_BACKGROUND, need_response: bool = False
) -> Turn:
    """Reads either layout. A record without an id is known by its number."""
    key = HOLL_E_KEYS[background_setting]
    holl_e = record.get("background") is None and any(record.get(name) is not None for name in HOLL_E_KEYS.values())
    offset = (record.optional_text(f"answer_start_{key}") or "").partition(".")[0] if holl_e else ""
    return Turn(
        example_id=record.optional_text("example_id") or str(number),
        where=record.where,
        background=record.text(key if holl_e else "background"),
        context=" ".join(record.texts("context")),
        response=record.text("response") if need_response else record.optional_text("response"),
        span=(record.optional_text("span") or "").strip(),
        span_offset=int(offset[:18]) if offset.isdecimal() else None,
        holl_e=holl_e,
    )


def read_turns(paths: Sequence[Path], background_setting: str, need_response: bool) -> Iterator[Turn]:
    """Every record of the files."""
    records = (record for path in paths for record in read_records(path))
    number = 0
    for number, record in enumerate(records, 1):
        yield read_turn(record, number, background_setting, need_response)
    if not number:
        raise UserError(f"{paths[0]} has no records")


def convert(turn: Turn, limit: int, training: bool = False) -> Converted:
    """Tokenises a turn, places its span, and takes a window of a user's background past `limit` tokens.

    Only in `training` may the span choose the window: elsewhere that would give the answer away.
    """
    source = turn.background
    if not turn.holl_e:  # Holl-E's tokens stay the paper's
        turn = turn._replace(
            background=straighten(turn.background),
            context=straighten(turn.context),
            response=turn.response and straighten(turn.response),
            span=straighten(turn.span),
        )
    background, context = tokenize(turn.background), tokenize(turn.context)
    response = None if turn.response is None else tokenize(turn.response)
    span: Sequence[str] = tokenize(turn.span)
    in_background = in_response = _NOWHERE
    problem = None
    searched = not span and bool(response) and not turn.holl_e
    if span and response is not None:
        own = not turn.holl_e
        in_b = locate_span(turn.span, turn.background, background, turn.span_offset, whole_tokens=own)
        in_r = locate_span(turn.span, turn.response or "", response, whole_tokens=own)
        if in_b and in_r:
            in_background, in_response = in_b, in_r
        else:
            problem = f"span not in the {'response' if in_b else 'background'}"
    elif searched and response:
        run = shared_run(background, response)
        if run:
            in_background = (run.in_background, run.in_background + run.length - 1)
            in_response = (run.in_response, run.in_response + run.length - 1)
            span = response[run.in_response : run.in_response + run.length]

    example = Example(
        turn.example_id, background, context, response, span, *in_background, *in_response, searched, source
    )
    shortened = len(background) > limit and not turn.holl_e
    if shortened:
        labelled: Optional[Tuple[int, int]] = in_background if training and example.b_start >= 0 else None
        example = _windowed(example, best_window(background, context, limit, labelled), limit)
    return Converted(example, shortened, problem)


def _windowed(example: Example, first: int, size: int) -> Example:
    offsets = token_offsets(example.source, example.background[: first + size])
    start, end = offsets[first][0], offsets[-1][1]
    inside = first <= example.b_start < first + size
    return example._replace(
        background=example.background[first : first + size],
        b_start=example.b_start - first if inside else -1,
        b_end=min(example.b_end - first, size - 1) if inside else -1,
        source=example.source[start:end],
        source_start=start,
    )
