"""A text to an encoder's pieces, each with the characters that it came from, and to windows that the encoder can read.

Release 1 of tokenizers gives no offsets, so they are found here, in the same way for every release.
"""

import re
import unicodedata
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import List, Mapping, NamedTuple, Sequence, Tuple

import numpy as np

from refnet.corpus.tokens import straighten
from refnet.data import Examples
from refnet.pretrained.architectures import read_config
from refnet.pretrained.files import CONFIG
from refnet.pretrained.tokeniser import Tokeniser
from refnet.util import UserError

MAX_WORD_CHARACTERS = 100  # BERT's own limit
MAX_RUN_CHARACTERS = 3000  # without a space, such as a paragraph of Chinese. It is read as several words
MAX_SHARE_UNKNOWN = 0.25  # of a text's letters
_REMEMBERED_WORDS = 30_000
_SAMPLE_EXAMPLES, _SAMPLE_CHARACTERS = 200, 2000  # the latter of each background
_SPACE_MARKS = "\u0120\u2581"  # as byte pieces and SentencePiece write a space
_UNKNOWN = "\0"


class Split(NamedTuple):
    """A text's pieces."""

    ids: List[int]
    starts: np.ndarray  # [N]: each one's first character
    ends: np.ndarray  # [N]: the character after its last

    def covering(self, offsets: Sequence[Tuple[int, int]]) -> Tuple[np.ndarray, np.ndarray]:
        """The first and last piece of each range of characters. A range with no piece takes its neighbour's."""
        starts, ends = np.array(offsets).T
        first = np.minimum(np.searchsorted(self.ends, starts, "right"), max(len(self.ids) - 1, 0))
        return first, np.maximum(np.searchsorted(self.starts, ends) - 1, first)


def _origins(spelt: str, letters: Sequence[str]) -> List[Tuple[int, int]]:
    """For each character of `spelt`, the range of `letters` that it stands for."""
    owners = [index for index, letter in enumerate(letters) for _ in letter]
    plain = "".join(letters).replace(_UNKNOWN, "\1")  # so that an unknown piece takes all that its neighbours leave
    if plain == spelt:
        return [(owner, owner + 1) for owner in owners]
    owners.append(len(letters) - 1)
    origins = []
    for _, start, end, first, last in SequenceMatcher(None, spelt, plain, autojunk=False).get_opcodes():
        for place in range(end - start):
            low, high = (first + (last - first) * each // (end - start) for each in (place, place + 1))
            origins.append((owners[low], owners[max(high - 1, low)] + 1))
    return origins


class Pieces:
    """Words are split one by one, as all these tokenisers do, and any white space between them counts as one space."""

    def __init__(self, files: Mapping[str, Path], vocab_size: int) -> None:
        self.tokeniser = Tokeniser(files, vocab_size)
        self._of_word = lru_cache(_REMEMBERED_WORDS)(self._split)
        self._of_letter = lru_cache(_REMEMBERED_WORDS)(self._spell)

    def _encode(self, text: str) -> Tuple[List[int], List[str]]:
        """The pieces' ids, and how they are spelt without their marks for a space or a continuation."""
        tokeniser = self.tokeniser
        ids = tokeniser.library.encode(unicodedata.normalize("NFC", text), add_special_tokens=False).ids
        if tokeniser.unknown is not None:  # SentencePiece has "</s>" as an ordinary piece too
            ids = [tokeniser.unknown if each in (tokeniser.start, tokeniser.end) else each for each in ids]
        spelt = (_UNKNOWN if each == tokeniser.unknown else tokeniser.library.id_to_token(each) for each in ids)
        return ids, [re.sub(f"^{re.escape(tokeniser.continuation)}[{_SPACE_MARKS}]*", "", each) for each in spelt]

    def _spell(self, letter: str) -> str:
        return "".join(self._encode(letter)[1])

    def _split(self, word: str, space: str) -> List[Tuple[int, int, int]]:
        """Each piece's id, start and end. What the pieces spell is lined up with what each letter alone would give."""
        ids, spelt = self._encode(space + word)
        origins = _origins("".join(spelt), list(map(self._of_letter, word))) or [(0, len(word))]
        pieces, place = [], 0
        for piece, spelling in zip(ids, spelt):
            covered = origins[place : place + max(len(spelling), 1)] or origins[-1:]  # a bare space joins what follows
            pieces.append((piece, covered[0][0], covered[-1][1]))
            place += len(spelling)
        return pieces

    def of(self, text: str) -> Split:
        """A text of which the tokeniser keeps nothing has no pieces."""
        pieces = [
            (piece, run.start() + at + start, run.start() + at + end)
            for number, run in enumerate(re.finditer(r"\S+", straighten(text)))
            for at in range(0, min(run.end() - run.start(), MAX_RUN_CHARACTERS), MAX_WORD_CHARACTERS)
            for piece, start, end in self._of_word(
                run[0][at : at + MAX_WORD_CHARACTERS], " " if number and not at else ""
            )
        ]
        ids, starts, ends = np.array(pieces, int).reshape(-1, 3).T
        return Split(ids.tolist(), starts, ends)

    def known_letters(self, text: str) -> List[bool]:
        """For each letter that is read, whether it has a piece: not the unknown one, and not a few for its bytes."""
        split, counts, unknown = self.of(text), np.zeros(len(text)), np.zeros(len(text), bool)
        for piece, start, end in zip(*split):
            counts[start:end] += self.tokeniser.library.id_to_token(piece) not in _SPACE_MARKS
            unknown[start:end] |= piece == self.tokeniser.unknown
        return [
            count == 1 and not lost for letter, count, lost in zip(text, counts, unknown) if count and letter.isalpha()
        ]


def refuse_unknown_text(name: str, files: Mapping[str, Path], examples: Examples) -> None:
    """Refuses an encoder whose tokeniser is broken, or has no pieces for much of these examples' backgrounds."""
    pieces = Pieces(files, read_config(files[CONFIG], name).vocab_size)
    sample = islice(examples, 0, None, 1 + len(examples) // _SAMPLE_EXAMPLES)
    texts = {example.text[:_SAMPLE_CHARACTERS] for example in sample}
    known = [each for text in texts for each in pieces.known_letters(text)]
    if known.count(False) > MAX_SHARE_UNKNOWN * len(known):
        raise UserError(
            f"{name} has no pieces for {known.count(False) / len(known):.0%} of the letters in the training data, so "
            "it cannot read them. Choose an encoder for their language, or a multilingual one such as "
            "FacebookAI/xlm-roberta-base"
        )


class Window(NamedTuple):
    read: slice
    kept: slice  # the pieces that take their vectors from it


def windows(length: int, room: int) -> List[Window]:
    """Windows of at most `room` pieces that overlap by a third or more. Each piece is kept by the nearest."""
    count = 1 + max(0, int(np.ceil((length - room) / max(2 * room // 3, 1))))
    starts = np.linspace(0, max(length - room, 0), count).astype(int).tolist()
    borders = [0, *((earlier + room + later) // 2 for earlier, later in zip(starts, starts[1:])), length]
    return [Window(slice(start, start + room), slice(*kept)) for start, *kept in zip(starts, borders, borders[1:])]
