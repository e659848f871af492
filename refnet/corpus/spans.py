"""Where a span lies among tokens: a given one, or the longest run that a response shares with its background."""

from bisect import bisect_right
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Iterator, List, NamedTuple, Optional, Sequence, Tuple

from refnet.corpus.tokens import fold

MIN_RUN = 4
STOPS = frozenset(".!?")
RESPONSE_TOKENS_SEARCHED = 300  # well past what a decoder is trained on; it bounds a quadratic search


class Run(NamedTuple):
    in_background: int
    in_response: int
    length: int


def _occurrences(text: str, span: str) -> Iterator[int]:
    """Where the span starts in the text, counting only characters other than spaces."""
    position, before, spaces = text.find(span), 0, 0
    while position >= 0:
        spaces += text.count(" ", before, position)
        yield position - spaces
        position, before = text.find(span, position + 1), position


def locate_span(
    span: str, text: str, tokens: Sequence[str], offset: Optional[int] = None, whole_tokens: bool = False
) -> Optional[Tuple[int, int]]:
    """The first and last of the text's tokens that overlap the span, whatever its case and spacing.

    Of several occurrences, the one nearest the character `offset` counts, else the first; with
    `whole_tokens`, one that is not part of a longer word goes first.
    """
    words = fold(span).split()
    starts = list(_occurrences(" ".join(fold(text).split()), " ".join(words))) if words else []
    if not starts:
        return None
    # Tokens are the text without its spaces, cut up, so such counts place them exactly.
    length = sum(map(len, words))
    ends = list(accumulate(map(len, tokens)))
    if whole_tokens:
        edges = {0, *ends}
        starts = [start for start in starts if start in edges and start + length in edges] or starts
    wanted = len("".join(fold(text[: offset or 0]).split()))
    start = min(starts, key=lambda start: abs(start - wanted))
    return bisect_right(ends, start), bisect_right(ends, start + length - 1)


def shared_run(background: Sequence[str], response: Sequence[str]) -> Optional[Run]:
    """The longest run of tokens in both, if it is worth quoting."""
    matcher = SequenceMatcher(None, response, background, autojunk=False)
    in_response, in_background, length = matcher.find_longest_match(
        0, min(len(response), RESPONSE_TOKENS_SEARCHED), 0, len(background)
    )
    run = Run(in_background, in_response, length)
    return run if worth_quoting(run, response) else None


def worth_quoting(run: Run, response: Sequence[str]) -> bool:
    """Whether it has MIN_RUN tokens, or all the response's words."""
    inside = response[run.in_response : run.in_response + run.length]
    outside = [*response[: run.in_response], *response[run.in_response + run.length :]]
    return any(map(is_word, inside)) and (run.length >= MIN_RUN or not any(map(is_word, outside)))


def is_word(token: str) -> bool:
    """Whether a token is more than punctuation."""
    return any(map(str.isalnum, token))


def sentences(tokens: Sequence[str]) -> List[Sequence[str]]:
    """The tokens, cut after each full stop, question mark and exclamation mark."""
    ends = [place + 1 for place, token in enumerate(tokens[:-1]) if token in STOPS]
    return [tokens[start:end] for start, end in zip([0, *ends], [*ends, len(tokens)])]
