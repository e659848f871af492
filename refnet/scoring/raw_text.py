"""Tells text as people write it from lower-case tokens joined by spaces."""

import re
from collections import Counter
from typing import Iterable, Optional

_MOST_RAW = 0.05  # of the texts that show either; another tokeniser's odd token must not decide for a whole file
_MARKER = re.compile(r"(?<!\S)(?:[<\[]/?[A-Za-z_]+[>\]]|_*UNK_*|-[LR][RSC]B-)(?!\S)")
_SET_APART = re.compile(r"""(?<!\S)(?:[.,?!;:()"]|n['’]t|['’](?:s|m|d|re|ve|ll))(?!\S)""")
# A full stop counts only at the text's end, since tokenisers leave it on "dr." and "inc.".
_ATTACHED = re.compile(r"""\w\w\.\s*$|\w\w[,?!;:)"”](?!\S)|(?<!\S)[("“]\w|\w(?:n['’]t|['’](?:s|m|d|re|ve|ll))\b""")


def _looks_raw(text: str) -> Optional[bool]:
    words = _MARKER.sub(".", text)
    if words != words.lower():
        return True
    if _SET_APART.search(words):
        return False
    return True if _ATTACHED.search(words) else None


def is_raw(texts: Iterable[str]) -> Optional[bool]:
    """Whether these are raw text, by their capitals and where their punctuation stands. None if nothing shows it."""
    looks = Counter(map(_looks_raw, texts))
    telling = looks[True] + looks[False]
    return looks[True] > _MOST_RAW * telling if telling else None
