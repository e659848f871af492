"""An answer head's best span as a response, with the fields that a trained model's has."""

from refnet.data import Example
from refnet.pretrained.head import Span
from refnet.responses import QUOTED, Quote, Response, Token, extent_read
from refnet.settings import Settings

_ALWAYS_QUOTES = (0.0, 0.0, 1.0)


def quoting(example: Example, span: Span, settings: Settings) -> Response:
    """The response that quotes `span`. Its score is the span's gap."""
    text, offset = example.text[span.start : span.end], example.source_start
    words = example.background[span.first : span.last + 1] if text else []
    return Response(
        text=text or ".",
        quotes=[Quote(text, offset + span.start, offset + span.end, 0)] if text else [],
        response=" ".join(words) or ".",
        spans=" ".join(words),
        actions=[[span.first, span.last]] if text else [],
        score=span.gap,
        tokens=[Token(word, QUOTED, _ALWAYS_QUOTES, []) for word in words],
        confidence=span.confidence,
        **extent_read(example, settings),
    )
