"""Published ROUGE on Holl-E's test set, and how that set is told from any other."""

import csv
import re
from pathlib import Path
from typing import Collection, Dict, List, NamedTuple

SOURCE = (
    "Published figures are from the results table of GLKS (Ren et al., AAAI 2020), as shown on slide 50 of Pengjie "
    'Ren\'s talk "Conversations with Search Engines" (PengjieRen/PengjieRen.github.io at ac8b7ac). They were read off '
    "the slide by a model, and are not from RefNet's own paper."
)
TRAIN_EXAMPLES, TEST_EXAMPLES = 34_486, 4_318
_TEST_ID = re.compile(r"ts_\d+_\d+")


class Published(NamedTuple):
    background: str  # "none" for a model that reads no background
    model: str
    scores: Dict[str, float]


def has_holl_e_ids(ids: Collection[str]) -> bool:
    """Whether these are ids of Holl-E's test set, all of it or a part."""
    return all(map(_TEST_ID.fullmatch, ids))


def is_holl_e_test(ids: Collection[str]) -> bool:
    """Whether these are the ids of the whole of it."""
    return len(ids) == len(set(ids)) == TEST_EXAMPLES and has_holl_e_ids(ids)


def published(backgrounds: Collection[str]) -> List[Published]:
    """The rows for some background settings, after those of the models that read none."""
    with Path(__file__).with_name("published_scores.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["background"] in ("none", *backgrounds)]
    return [
        Published(row.pop("background"), row.pop("model"), {name: float(row[name]) for name in row if row[name]})
        for row in rows
    ]
