"""Stand-ins for an encoder that answers alone: what the pages are given of it."""

from refnet.responses import Quote, Response, Token
from refnet.settings import Parts, Settings

CREDIT = "The answers are from the encoder some/reader alone, not from RefNet."


class ReaderSettings(Settings):
    reader, parts = "some/reader", Parts(matching=False, words=False, copies=False)


READER = ReaderSettings(answerability=True, min_confidence=0.5)


def quoting(example, text, token, confidence):
    """The response that quotes `text`, which lies in the background's token of this number."""
    start, word = example.source_start + example.text.index(text), example.background[token]
    quotes, tokens = [Quote(text, start, start + len(text), 0)], [Token(word, "quoted", (0.0, 0.0, 1.0), [])]
    response = Response(text, quotes, word, word, [[token, token]], 0.0, tokens, confidence=confidence)
    return response.at_threshold(READER.min_confidence)
