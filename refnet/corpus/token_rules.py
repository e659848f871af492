"""Splits a run of characters as spaCy 2.0 did for the paper, with the English rules of spaCy 2.3 or 3.8.

Only the rules are spaCy's. Its own tokeniser applies them in another order from version 3 on.
"""

import re
from itertools import product
from typing import Dict, Iterable, List, Tuple

from spacy.lang.en import English
from spacy.lang.punctuation import TOKENIZER_INFIXES, TOKENIZER_PREFIXES, TOKENIZER_SUFFIXES
from spacy.lang.tokenizer_exceptions import URL_PATTERN
from spacy.symbols import ORTH

# What spaCy 3 added to its classes of characters: kana as letters, more currency signs, and more brackets.
_ADDED = re.compile(r"\\u3040-\\u309F\\u30A0-\\u30FFー|\|?[₠-₫₭-₳₵-₼₾₿]|[\u2329\u232a⟦⟧]")


def _any_of(rules: Iterable[str]) -> str:
    return "|".join(filter(None, (_ADDED.sub("", rule) for rule in rules)))


def _exceptions() -> Dict[str, Tuple[str, ...]]:
    """The strings that are split as listed, whatever the rules say. spaCy 3 added °c. and dropped the last few."""
    listed = [
        tuple(token[ORTH] for token in tokens)
        for text, tokens in English.Defaults.tokenizer_exceptions.items()
        if not text.startswith("°")
    ]
    clitics = map("".join, product(["", "'", "’"], ["s", "re", "ve"]))
    listed += [*product(["that", "this", "these", "those"], clitics), ('")',)]
    return {"".join(tokens): tokens for tokens in listed}


# Unlike 2.3, spaCy 2.0 split off `` and '' whole, and left a full stop after ! or *.
_suffixes = (f"(?<![!*]){rule}" if re.fullmatch(r"\(\?<=.*\\\.", rule) else rule for rule in TOKENIZER_SUFFIXES)
_PREFIX = re.compile(_any_of(["``", *TOKENIZER_PREFIXES]))
_SUFFIX = re.compile("(?:{})$".format(_any_of(["``", "''", *_suffixes])))
_INFIX = re.compile(_any_of(TOKENIZER_INFIXES))
_URL = re.compile(_any_of([URL_PATTERN]))
_EXCEPTIONS = _exceptions()
_PLAIN_WORD = re.compile("[a-z]+")


def _affixes(text: str) -> Tuple[str, str]:
    """The prefix and the suffix that come off next. One that leaves a listed exception comes off alone."""
    if text in _EXCEPTIONS or _PLAIN_WORD.fullmatch(text):
        return "", ""
    prefix, suffix = (match.group() if match else "" for match in (_PREFIX.match(text), _SUFFIX.search(text)))
    if text[len(prefix) :] in _EXCEPTIONS:
        return prefix, ""
    if text[: len(text) - len(suffix)] in _EXCEPTIONS:
        return "", suffix
    return prefix, suffix if len(prefix + suffix) <= len(text) else ""


def _inside(text: str) -> Iterable[str]:
    """Text without affixes, cut around each infix but one at its start."""
    if text in _EXCEPTIONS:
        return _EXCEPTIONS[text]
    if _PLAIN_WORD.fullmatch(text) or _URL.match(text):
        return [text]
    cuts = [0, *(cut for infix in _INFIX.finditer(text) if infix.start() for cut in infix.span()), len(text)]
    return (text[start:end] for start, end in zip(cuts, cuts[1:]))


def split(chunk: str) -> Tuple[str, ...]:
    """The tokens of lower-case text without spaces."""
    before: List[str] = []
    after: List[str] = []
    while True:
        prefix, suffix = _affixes(chunk)
        if not prefix and not suffix:
            return tuple(filter(None, [*before, *_inside(chunk), *reversed(after)]))
        before.append(prefix)
        after.append(suffix)
        chunk = chunk[len(prefix) : len(chunk) - len(suffix)]
