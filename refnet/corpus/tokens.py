"""The paper's tokens, and the way back from tokens to the characters they came from."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain
from typing import List, Sequence, Tuple

# Splitting takes quadratic time over a run of punctuation, so a longer run without spaces stays one token.
MAX_SPLIT_CHARACTERS = 500
_REMEMBERED_CHUNKS = 120_000
MISSING_SPACE = re.compile(r'(?<=[a-z)"”])[.!?:]+(?=[A-Z])')  # as in "edge.Some", which is one token


def fold(text: str) -> str:
    """Lower case, with an accented letter spelt one way however it was typed."""
    return unicodedata.normalize("NFC", text).lower()


def straighten(text: str) -> str:
    """Plain quotation marks for the curly ones that word processors and phones type. Offsets stay the same."""
    return text.replace("‘", "'").replace("’", "'").replace("“", '"').replace("”", '"')


@lru_cache(maxsize=_REMEMBERED_CHUNKS)
def _split(chunk: str) -> Tuple[str, ...]:
    from refnet.corpus.token_rules import split  # and with it spaCy, which prepared data does not need

    return split(chunk)


def tokenize(text: str) -> List[str]:
    """Lower-cased tokens. spaCy's rules never look across a space, so each distinct chunk is split once."""
    chunks = fold(text).split()
    if max(map(len, chunks), default=0) <= MAX_SPLIT_CHARACTERS:
        return list(chain.from_iterable(map(_split, chunks)))
    return [token for chunk in chunks for token in ([chunk] if len(chunk) > MAX_SPLIT_CHARACTERS else _split(chunk))]


def own_tokens(text: str) -> List[str]:
    """The tokens of a user's own text, in which curly quotation marks are plain ones. Holl-E's stay as they are."""
    return tokenize(straighten(text))


def token_offsets(text: str, tokens: Sequence[str]) -> List[Tuple[int, int]]:
    """Where in `text` each of its first tokens starts and ends."""
    # Tokens that others prepared need not be folded, but then the text is just those tokens.
    folded = text if text.startswith(" ".join(tokens)) else fold(text)
    plain, offsets, end = straighten(folded), [], 0
    for token in straighten(" ".join(tokens)).split():
        start = plain.find(token, end)
        end = start + len(token)
        offsets.append((start, end))
    if folded == text or (len(folded) == len(text) and unicodedata.normalize("NFC", text) == text):
        return offsets
    origins = [letter for letter in _letters(text) for _ in fold(text[slice(*letter)])]
    return [(origins[start][0], origins[end - 1][1]) for start, end in offsets]


def _letters(text: str) -> List[Tuple[int, int]]:
    """The ranges of characters that fold as one: a letter with its marks, or a Hangul syllable."""
    starts = [
        index
        for index, character in enumerate(text)
        if index == 0 or not (unicodedata.category(character).startswith("M") or "\u1160" <= character <= "\u11ff")
    ]
    return list(zip(starts, [*starts[1:], len(text)]))
