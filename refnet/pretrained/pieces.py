"""RefNet's tokens to an encoder's word pieces, and a long run of pieces to windows that the encoder can read."""

from functools import lru_cache
from pathlib import Path
from typing import Any, List, Mapping, NamedTuple, Sequence, Tuple

import numpy as np

from refnet.pretrained.files import PIECES, TOKENIZER, TOKENIZER_CONFIG
from refnet.util import UserError, needing_extra, read_json

MAX_WORD_CHARACTERS = 100  # BERT's own limit
_REMEMBERED_WORDS = 30_000


def _tokenizer(files: Mapping[str, Path]) -> Any:
    with needing_extra("pretrained", "--pretrained_encoder"):
        from tokenizers import BertWordPieceTokenizer, Tokenizer
    casing = read_json(files[TOKENIZER_CONFIG], dict) if TOKENIZER_CONFIG in files else {}
    path = files.get(TOKENIZER) or files[PIECES]
    try:
        if TOKENIZER in files:
            return Tokenizer.from_file(str(path))
        return BertWordPieceTokenizer(str(path), lowercase=casing.get("do_lower_case", True))
    except Exception as error:  # the library raises no narrower type
        raise UserError(f"{path} is damaged, or too new for the installed tokenizers: {error}") from None


class Pieces:
    def __init__(self, files: Mapping[str, Path], vocab_size: int) -> None:
        self._tokenizer = _tokenizer(files)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        marks = self._tokenizer.encode("").ids
        if len(marks) != 2 or self._tokenizer.get_vocab_size() > vocab_size:
            raise UserError(f"{files.get(TOKENIZER) or files[PIECES]} is not the tokeniser of this BERT")
        self.start, self.separator = marks
        self._of_word = lru_cache(_REMEMBERED_WORDS)(self._split)

    def _split(self, word: str) -> List[int]:
        """Every word needs a piece, even one of characters that the tokeniser drops."""
        return self._tokenizer.encode(word, add_special_tokens=False).ids or self._split("\N{UNICORN FACE}")

    def knows_case(self) -> bool:
        return self._split("A") != self._split("a")

    def of(self, words: Sequence[str]) -> Tuple[List[int], np.ndarray]:
        """The words' pieces, and where each word's begin."""
        split = [self._of_word(word[:MAX_WORD_CHARACTERS]) for word in words]
        return [piece for pieces in split for piece in pieces], np.cumsum([0, *map(len, split)])[:-1]


class Window(NamedTuple):
    read: slice
    kept: slice  # the pieces that take their vectors from it


def windows(length: int, room: int) -> List[Window]:
    """Windows of at most `room` pieces that overlap by a third or more. Each piece is kept by the nearest."""
    count = 1 + max(0, int(np.ceil((length - room) / max(2 * room // 3, 1))))
    starts = np.linspace(0, max(length - room, 0), count).astype(int).tolist()
    borders = [0, *((earlier + room + later) // 2 for earlier, later in zip(starts, starts[1:])), length]
    return [Window(slice(start, start + room), slice(*kept)) for start, *kept in zip(starts, borders, borders[1:])]
