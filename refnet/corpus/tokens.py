"""The paper's tokens, and the way back from tokens to the characters they came from."""

import re
import threading
import unicodedata
from functools import lru_cache
from itertools import chain
from typing import Any, List, Sequence, Tuple

# spaCy takes quadratic time over a run of punctuation, so a longer run without spaces stays one token.
MAX_SPLIT_CHARACTERS = 500
REMEMBERED_CHUNKS, REMEMBERED_STRINGS = 120_000, 60_000  # by us, and by spaCy
_PLAIN_WORD = re.compile("[a-z]+")
_ONE_AT_A_TIME = threading.Lock()


def fold(text: str) -> str:
    """Lower case, with an accented letter spelt one way however it was typed."""
    return unicodedata.normalize("NFC", text).lower()


def straighten(text: str) -> str:
    """Plain quotation marks for the curly ones that word processors and phones type. Offsets stay the same."""
    return text.replace("‘", "'").replace("’", "'").replace("“", '"').replace("”", '"')


@lru_cache(maxsize=1)
def _tokenizer() -> Any:
    """spaCy 2.3's English rules, changed back where they differ from 2.0's, which the paper used."""
    from spacy.lang.en import English
    from spacy.util import compile_prefix_regex, compile_suffix_regex

    tokenizer = English.Defaults.create_tokenizer()
    tokenizer.prefix_search = compile_prefix_regex(("``", *English.Defaults.prefixes)).search
    suffixes = [
        f"(?<![!*]){rule}" if rule.endswith(r"\.") and rule.startswith("(?<=") else rule
        for rule in English.Defaults.suffixes
    ]
    tokenizer.suffix_search = compile_suffix_regex(("``", "''", *suffixes)).search
    return tokenizer


@lru_cache(maxsize=REMEMBERED_CHUNKS)
def _split(chunk: str) -> Tuple[str, ...]:
    with _ONE_AT_A_TIME:
        tokenizer = _tokenizer()
        if _PLAIN_WORD.fullmatch(chunk) and chunk not in tokenizer.rules:  # only a listed exception splits one
            return (chunk,)
        if len(tokenizer.vocab.strings) > REMEMBERED_STRINGS:  # spaCy keeps every string that it has met
            _tokenizer.cache_clear()
        return tuple(token.text for token in tokenizer(chunk))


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
