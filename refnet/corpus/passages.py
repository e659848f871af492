"""Which passages of a long document an example reads. Only in training may its span choose among them."""

from typing import List, Optional, Sequence

from refnet.corpus.cutting import Range
from refnet.corpus.documents import Document, document_of
from refnet.corpus.spans import sentences
from refnet.corpus.tokens import own_tokens, straighten, token_offsets
from refnet.data import Example, Passage

READ = 3  # the best passages, which an example carries and a model with an encoder may read
_MOST_BEHIND = 0.8  # the best passage's score. One that is further behind is hardly ever chosen, so it is not read
_ANSWER = ("response", "span", "r_start", "r_end", "span_found", "response_text", "references", "reference_spans")


def passages(example: Example, training: bool = False) -> List[Example]:
    """The example once for each of its best passages, best first. With a short document that is just itself.

    In `training`, the passage with the span is among them whatever its rank, and the wrong ones are unanswerable. A
    response without a span does not tell which are wrong, so it comes alone.
    """
    if not example.other_passages or (training and example.b_start < 0 and example.answerable is not False):
        return [example]
    own, ranked = _own(example), _ranked(example)
    ranked = [passage for passage in ranked if training or passage.score >= ranked[0].score - _MOST_BEHIND]
    chosen = ranked[:READ] if not training or own in ranked[:READ] else [*ranked[: READ - 1], own]
    found = [_reading(example, passage) for passage in chosen]
    return [unanswerable(each) if training and each.b_start < 0 else each for each in found]


def unanswerable(example: Example) -> Example:
    """The example without its answer, and marked as having none."""
    nothing = {name: getattr(Example("", [], []), name) for name in _ANSWER}
    return example._replace(**nothing)._replace(answerable=False, b_start=-1, b_end=-1, other_spans=())


def _own(example: Example) -> Passage:
    return Passage(example.source, example.source_start, example.passage_score, example.b_start, example.b_end)


def _ranked(example: Example) -> List[Passage]:
    return sorted([_own(example), *example.other_passages], key=lambda passage: (-passage.score, passage.start))


def _reading(example: Example, passage: Passage, others: Sequence[Passage] = ()) -> Example:
    if passage.text != example.source:
        example = example._replace(background=own_tokens(passage.text), other_spans=())
    return example._replace(
        b_start=passage.b_start,
        b_end=passage.b_end,
        source=passage.text,
        source_start=passage.start,
        shortened=True,
        passage_score=passage.score,
        other_passages=others,
    )


def _reading_one(example: Example, ranked: Sequence[Passage], training: bool) -> Example:
    chosen = next((passage for passage in ranked if training and passage.b_start >= 0), ranked[0])
    return _reading(example, chosen, [passage for passage in ranked if passage is not chosen] or ())


def shortened(example: Example, document: Document, training: bool) -> Example:
    """Takes an example whose span counts the tokens of the whole document, and gives it its passages."""
    span: Optional[Range] = (example.b_start, example.b_end + 1) if example.b_start >= 0 else None
    turns = example.turns or [" ".join(sentence) for sentence in sentences(example.context)]
    ranked = document.ranked(turns, READ, span if training else None)
    found: List[Passage] = []
    for number, (pieces, score) in enumerate(ranked, 1):
        (first, end), start = document.tokens(pieces), example.source_start + document.characters(pieces)[0]
        passage = Passage(document.text_of(pieces), start, score)
        if span and first < span[1] and span[0] < end:
            # In training, a span that no passage can hold keeps its beginning, in the last.
            is_last_chance = training and number == len(ranked) and all(each.b_start < 0 for each in found)
            if first <= span[0] and (span[1] <= end or is_last_chance):
                passage = passage._replace(b_start=span[0] - first, b_end=min(span[1], end) - 1 - first)
            elif training:
                continue  # with a part of the span, it is neither right nor wrong
        found.append(passage)
    return _reading_one(example._replace(source=""), found, training)


def fitted(example: Example, limit: int, training: bool) -> Example:
    """A stored example as it is read now. Under a lower limit than it was made for, its passage is cut again."""
    if example.other_passages:
        example = _reading_one(example, _ranked(example), training)
    if len(example.background) <= limit:
        others = [passage for passage in example.other_passages if len(own_tokens(passage.text)) <= limit]
        return example._replace(other_passages=others or ())
    document = document_of(example.source, limit)
    if example.b_start >= 0:  # a stored window may start inside a word, so its tokens may be counted differently
        offsets = token_offsets(example.source, example.background)
        start, end = offsets[example.b_start][0], offsets[example.b_end][1]
        first, last = document.locate(straighten(example.source[start:end]), start) or (-1, -1)
        example = example._replace(b_start=first, b_end=last)
    return shortened(example, document, training)
