"""One file's turns to training, validation and test, with no document on two sides."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Dict, Iterator, Sequence, Tuple

import numpy as np

from refnet.corpus.copies import groups, runs_of
from refnet.corpus.layouts import read_turns
from refnet.corpus.tokens import fold, straighten
from refnet.corpus.turns import Reading, Turn
from refnet.util import counted, log

HELD_OUT_SHARE = 0.1  # of the groups of documents, for validation and again for test


def _name(background: str) -> bytes:
    """Backgrounds that give the model the same text are one document."""
    return hashlib.sha256("".join(fold(straighten(background)).split()).encode("utf-8")).digest()


def divided(files: Sequence[Path], reading: Reading) -> Iterator[Tuple[str, Turn]]:
    """Each turn with its split, which depends on the documents' text alone."""
    name_of = lru_cache(maxsize=1)(_name)  # the questions about one document follow each other
    documents: Dict[bytes, np.ndarray] = {}
    names = []
    for turn in read_turns(files, reading._replace(passed_over=None)):
        names.append(name_of(turn.background))
        if names[-1] not in documents:
            documents[names[-1]] = runs_of(turn.background)
    distinct = sorted(documents)
    found = groups([documents.pop(name) for name in distinct])
    found.sort(key=lambda group: max(len(group), HELD_OUT_SHARE * len(distinct)))  # large groups go to training

    held = max(1, round(HELD_OUT_SHARE * len(found))) if len(found) >= 3 else 0
    if len(found) < len(distinct):
        log.info(
            f"The {len(distinct):,} different backgrounds form {counted(len(found), 'group')} of near-copies and "
            "overlapping excerpts. A group stays in one split."
        )
    if not held:
        few = "different backgrounds" if len(found) == len(distinct) else "groups of backgrounds that share no text"
        log.warning(f"With fewer than three {few}, nothing is held out for validation or test.")
    sides = ["test"] * held + ["val"] * held
    split = {distinct[number]: side for side, group in zip(sides, found) for number in group}
    return zip((split.get(name, "train") for name in names), read_turns(files, reading))
