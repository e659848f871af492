"""An answer head's best span as a response, with the fields that a trained model's has."""

from refnet.corpus.tokens import token_offsets
from refnet.data import Example
from refnet.pretrained.head import Span
from refnet.responses import QUOTED, Quote, Response, Token

_ALWAYS_QUOTES = (0.0, 0.0, 1.0)


def quoting(example: Example, span: Span, limit: int) -> Response:
    """The response that quotes `span` of the first `limit` tokens. Its score is the span's gap."""
    text, offset = example.text[span.start : span.end], example.source_start
    words = example.background[span.first : span.last + 1] if text else []
    partly_read = example.shortened or len(example.background) > limit
    return Response(
        text=text or ".",
        quotes=[Quote(text, offset + span.start, offset + span.end, 0)] if text else [],
        response=" ".join(words) or ".",
        spans=" ".join(words),
        actions=[[span.first, span.last]] if text else [],
        score=span.gap,
        tokens=[Token(word, QUOTED, _ALWAYS_QUOTES, []) for word in words],
        confidence=span.confidence,
        window=(offset, offset + token_offsets(example.text, example.background[:limit])[-1][1])
        if partly_read
        else None,
    )
