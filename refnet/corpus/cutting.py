"""Where a long text is cut into passages: at its paragraphs and headings, else at sentences, with an overlap."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from itertools import accumulate, chain
from typing import Iterable, Iterator, List, NamedTuple, Set, Tuple

from refnet.corpus.ranking import rarity, topic_words
from refnet.corpus.tokens import own_tokens

Range = Tuple[int, int]  # from the first up to, and without, the second

OVERLAP = 1 / 3  # of the limit, between the passages of one paragraph
_LONGEST_PIECE = 1 / 4  # of the limit: a longer sentence is cut between words
_SHORT_PARAGRAPH = 24  # tokens, below which it is not read alone
_SAME_TOPIC = 0.14  # the share of the shorter paragraph's rare words that its neighbour has too
_HEADING_CHARACTERS = 80
_BREAK = r"(?:\r\n|\r(?!\n)|[\n\v\f\x85\u2028])"
_BLANK_LINE = re.compile(rf"{_BREAK}[^\S\r\n]*{_BREAK}|\u2029")
_LINE_BREAK = re.compile(_BREAK)
_CLOSERS = "\"'”’»)]*_"
_SENTENCE_END = re.compile(rf"[.!?…。！？][{re.escape(_CLOSERS)}]{{0,3}}(?=\s+[^\sa-z])")
_WORD = re.compile(r"\S+")
_RULE = re.compile(r"[-=~*#^_+]{3,}")
_MARKED_HEADING = re.compile(r"#{1,6} |={1,6} |=head")
_NUMBERED_TITLE = re.compile(r"\d+(\.\d+)*\.? +[A-Z]\S*( +([A-Z]\S*|[a-z]{1,4}))*")  # "15. Disclaimer of Warranty."
_ITEM = re.compile(r"([-*+•|]|\w[.)])\s")


class Cut(NamedTuple):
    """A text as pieces, which are sentences or parts of long ones, and passages, which are runs of pieces."""

    pieces: List[Range]  # of characters
    before: List[int]  # the tokens before each piece, and lastly all of them
    passages: List[Range]  # of pieces
    headings: List[Range]  # of characters: for each passage, the heading above it that is not part of it


class _Paragraph(NamedTuple):
    start: int
    end: int
    pieces: List[Tuple[int, int, int]]  # the characters of each, and its number of tokens
    is_heading: bool
    stands_alone: bool


def _size(paragraphs: Iterable[_Paragraph]) -> int:
    return sum(size for paragraph in paragraphs for *_, size in paragraph.pieces)


def _between(text: str, start: int, end: int, cuts: List[int]) -> Iterator[Range]:
    """The parts that cuts make of a range, without the space around them."""
    for first, last in zip([start, *cuts], [*cuts, end]):
        part = text[first:last]
        if part.strip():
            yield first + len(part) - len(part.lstrip()), first + len(part.rstrip())


def _pieces(text: str, start: int, end: int, most: float) -> Iterator[Tuple[int, int, int]]:
    for first, last in _between(text, start, end, [found.end() for found in _SENTENCE_END.finditer(text, start, end)]):
        size = len(own_tokens(text[first:last]))
        if size > most:
            size = 0
            for word in _WORD.finditer(text, first, last):
                more = len(own_tokens(word.group()))
                if size and size + more > most:
                    yield first, last, size
                    first, size = word.start(), 0
                last, size = word.end(), size + more
        yield first, last, size


def _ends_sentence(line: str) -> bool:
    return line.rstrip(_CLOSERS).endswith(tuple(".!?…。！？"))


def _is_heading(paragraph: str) -> bool:
    """It is marked or underlined as one, or it is one short line that is no statement. A question may be one."""
    lines = [line.strip() for line in paragraph.splitlines()]
    words = [line for line in lines if not _RULE.fullmatch(line)]
    if len(words) != 1 or len(words[0]) > _HEADING_CHARACTERS:
        return False
    line = words[0]
    if len(lines) > 1 or _MARKED_HEADING.match(line) or _NUMBERED_TITLE.fullmatch(line):
        return True
    is_open = line.endswith("?") or not (_ends_sentence(line) or line.endswith((",", ";", ":")))
    return is_open and not line[0].islower() and (line[0].isdigit() or not _ITEM.match(line))


def _line_paragraphs(text: str, start: int, end: int) -> Iterator[Range]:
    """The paragraphs of a text without blank lines. A line that was only wrapped does not end one."""
    lines = list(_between(text, start, end, [found.end() for found in _LINE_BREAK.finditer(text, start, end)]))
    width = sorted(last - first for first, last in lines)[len(lines) * 9 // 10]
    statements = sum(_ends_sentence(text[first:last]) for first, last in lines)
    is_wrapped = width <= 2 * _HEADING_CHARACTERS and statements < 0.8 * len(lines)
    cuts = []
    for (first, last), (following, after) in zip(lines, lines[1:]):
        line, next_line = text[first:last], text[following:after]
        had_room = not is_wrapped or len(line) + len(next_line.split(None, 1)[0]) < 0.9 * width
        if _MARKED_HEADING.match(next_line) or (
            had_room and not (next_line[0].islower() or _RULE.fullmatch(next_line))
        ):
            cuts.append(last)
    return _between(text, start, end, cuts)


def _paragraphs(text: str, limit: int) -> Iterator[_Paragraph]:
    def paragraph(start: int, end: int, least_pieces: int) -> _Paragraph:
        pieces = list(_pieces(text, start, end, _LONGEST_PIECE * limit))
        stands_alone = sum(size for *_, size in pieces) >= _SHORT_PARAGRAPH and len(pieces) >= least_pieces
        return _Paragraph(start, end, pieces, _is_heading(text[start:end]), stands_alone)

    for start, end in _between(text, 0, len(text), [found.end() for found in _BLANK_LINE.finditer(text)]):
        parts = [paragraph(first, last, 2) for first, last in _line_paragraphs(text, start, end)]
        if len(parts) > 1 and _size(parts) > limit:
            yield from parts
        elif len(parts) > 1 and parts[0].is_heading and not parts[1].is_heading:
            yield from (parts[0], paragraph(parts[1].start, end, 1))
        else:
            yield paragraph(start, end, 1)


def _stretches(text: str, limit: int) -> Iterator[List[_Paragraph]]:
    """Paragraphs that belong together: a heading with its text, a short one with its neighbour, a broken sentence."""
    stretch: List[_Paragraph] = []
    has_body = is_enough = False
    for paragraph in _paragraphs(text, limit):
        goes_on = bool(stretch) and text[stretch[-1].end - 1] in ":,"
        goes_on |= bool(stretch) and text[stretch[-1].end - 1].isalnum() and text[paragraph.start].islower()
        if not goes_on and (has_body if paragraph.is_heading else is_enough and paragraph.stands_alone):
            yield stretch
            stretch, has_body, is_enough = [], False, False
        stretch.append(paragraph)
        has_body, is_enough = has_body or not paragraph.is_heading, is_enough or paragraph.stands_alone
    yield stretch


def _with_whole_sections(stretches: Iterable[List[_Paragraph]], limit: int) -> Iterator[List[_Paragraph]]:
    """All the text under a heading belongs together, if it fits."""
    sections: List[List[List[_Paragraph]]] = []
    for stretch in stretches:
        if stretch[0].is_heading or not sections:
            sections.append([])
        sections[-1].append(stretch)
    for section in sections:
        whole = [paragraph for stretch in section for paragraph in stretch]
        yield from [whole] if whole[0].is_heading and _size(whole) <= limit else section


def _with_whole_topics(text: str, stretches: List[List[_Paragraph]], limit: int) -> Iterator[List[_Paragraph]]:
    """A paragraph that goes on about the topic of the one before joins it if they fit, since an answer may too."""
    words = [topic_words(text[stretch[0].start : stretch[-1].end]) for stretch in stretches]
    having = Counter(chain.from_iterable(words))
    weights = dict(zip(having, rarity(list(having.values()), len(words)) ** 2))

    def weight(some: Set[str]) -> float:
        return math.fsum(weights[word] for word in some)

    topic = stretches[0]
    for stretch, before, own in zip(stretches[1:], words, words[1:]):
        may_join = not stretch[0].is_heading and _size(topic + stretch) <= limit
        if not (may_join and weight(before & own) > _SAME_TOPIC * min(weight(before), weight(own))):
            yield topic
            topic = []
        topic = topic + stretch
    yield topic


def _overlapping(before: List[int], first: int, end: int, limit: int) -> Iterator[Range]:
    """Runs of these pieces that each fit the limit."""
    while True:
        last = min(max(bisect_right(before, before[first] + limit) - 1, first + 1), end)
        yield first, last
        if last == end:
            return
        overlapping = bisect_right(before, before[last] - OVERLAP * limit) - 1
        first = min(max(overlapping, bisect_left(before, before[last + 1] - limit), first + 1), last)


def bridge(before: List[int], first: Range, second: Range, limit: int) -> Range:
    """A passage across the cut between two neighbours: both if they fit, else about half the limit of each."""
    start, middle, end = before[first[0]], before[second[0]], before[second[1]]
    earliest = bisect_left(before, max(start, min(middle - limit // 2, end - limit)))
    return next(_overlapping(before, earliest, second[1], limit))


def cut(text: str, limit: int) -> Cut:
    """Cuts a text that is not blank into passages of at most `limit` tokens, only ever at spaces."""
    sections = list(_with_whole_sections(_stretches(text, limit), limit))
    stretches = list(_with_whole_topics(text, sections, limit))
    pieces = [piece for stretch in stretches for paragraph in stretch for piece in paragraph.pieces]
    found = Cut([(start, end) for start, end, _ in pieces], [0, *accumulate(size for *_, size in pieces)], [], [])
    first, heading = 0, (0, 0)
    for stretch in stretches:
        end = first + sum(len(paragraph.pieces) for paragraph in stretch)
        if stretch[0].is_heading:
            heading = stretch[0].start, stretch[0].end
        for passage in _overlapping(found.before, first, end, limit):
            found.passages.append(passage)
            found.headings.append(heading if heading[0] < pieces[passage[0]][0] else (0, 0))
        first = end
    return found
