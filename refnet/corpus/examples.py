"""A turn to an example: its tokens, its span, and the passages of its background."""

import re
from functools import partial
from typing import List, NamedTuple, Optional, Sequence

from refnet.corpus.documents import document_of, is_long
from refnet.corpus.passages import shortened
from refnet.corpus.spans import Run, locate_span, sentences, shared_run
from refnet.corpus.tokens import own_tokens, straighten, tokenize
from refnet.corpus.turns import CANNOT_ANSWER, Turn
from refnet.corpus.vocabulary import SPECIALS
from refnet.data import Example

_SPECIAL = re.compile(f"({'|'.join(map(re.escape, SPECIALS))})")


class Converted(NamedTuple):
    example: Example
    span_problem: Optional[str]


def context_tokens(turns: Sequence[str]) -> List[str]:
    """A user's context. Where it repeats a model's `[UNK]`, that is one unknown word, as it was for the model."""
    parts = _SPECIAL.split(straighten(" ".join(turns)))
    return [token for part in parts for token in ([part.lower()] if part in SPECIALS else tokenize(part))]


def last_turn(example: Example) -> Sequence[str]:
    """Its tokens. Where the context's turns are not known, the last sentence stands for it."""
    return context_tokens(example.turns[-1:]) if example.turns else sentences(example.context)[-1]


def convert(turn: Turn, limit: int, training: bool = False) -> Converted:
    """Tokenises a turn, places its span, and takes the best passages of a user's background past `limit` tokens.

    Holl-E keeps the paper's tokens, has only the spans that it gives, and is left for the paper's cut.
    """
    own = not turn.holl_e
    document = document_of(turn.background, limit) if own and is_long(turn.background, limit) else None
    texts = ("" if document else turn.background, turn.response or "", turn.span)
    background, response, span = map(straighten, texts) if own else texts
    example = Example(
        turn.example_id or "",
        tokenize(background),
        context_tokens(turn.context) if own else tokenize(" ".join(turn.context)),
        tokenize(response) or None,
        source=turn.background,
        turns=turn.context,
        response_text=response.strip() and turn.response or "",
        references=turn.references,
        answerable=turn.answerable,
        holl_e=turn.holl_e,
        squad=turn.squad,
    )
    problem, run_in = None, document.shared_run if document else partial(shared_run, example.background)
    if example.response and span:
        example = example._replace(span=tokenize(span))
        offset = turn.span_offset
        if document:
            in_b = document.locate(span, offset)
        else:
            in_b = locate_span(span, background, example.background, offset, own and offset is None)
        in_r = locate_span(span, response, example.response or (), whole_tokens=own)
        if in_b and in_r:
            example = example._replace(b_start=in_b[0], b_end=in_b[1], r_start=in_r[0], r_end=in_r[1])
        else:
            problem = f"span not in the {'response' if in_b else 'background'}"
    elif example.response and own:
        example = _with_found_span(example, example.response, run_in(example.response))
    if document and example.b_start >= 0 and not (span and turn.span_offset is not None):
        place = document.place_asked_about(example.span, turn.context)
        example = example if place is None else example._replace(b_start=place, b_end=place + len(example.span) - 1)
    others = dict.fromkeys(text for text in turn.references if text not in (turn.response, CANNOT_ANSWER))
    spans = (_with_found_span(example._replace(span=()), each, run_in(each)).span for each in map(own_tokens, others))
    example = example._replace(reference_spans=[" ".join(tokens) for tokens in spans if tokens])
    example = shortened(example, document, training) if document else example
    return Converted(_with_other_spans(example) if training and example.reference_spans else example, problem)


def _with_other_spans(example: Example) -> Example:
    """Each lies where it is nearest to the example's own span."""
    text, near = " ".join(example.background), len(" ".join(example.background[: example.b_start]))
    found = (locate_span(span, text, example.background, near, whole_tokens=True) for span in example.reference_spans)
    return example._replace(other_spans=list(filter(None, found)) or ())


def _with_found_span(example: Example, response: Sequence[str], run: Optional[Run]) -> Example:
    if not run:
        return example._replace(span_found=True)
    return example._replace(
        span=response[run.in_response : run.in_response + run.length],
        b_start=run.in_background,
        b_end=run.in_background + run.length - 1,
        r_start=run.in_response,
        r_end=run.in_response + run.length - 1,
        span_found=True,
    )
