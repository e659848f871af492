"""Published ROUGE on Holl-E's test set, and how that set is told from any other."""

import csv
import re
from pathlib import Path
from typing import Any, Collection, Dict, List, Mapping, Sequence, Tuple

SOURCE = (
    "Published figures are from the results table of GLKS (Ren et al., AAAI 2020), as shown on slide 50 of Pengjie "
    'Ren\'s talk "Conversations with Search Engines" (PengjieRen/PengjieRen.github.io at ac8b7ac). They were read off '
    "the slide by a model, and are not from RefNet's own paper."
)
TRAIN_EXAMPLES, TEST_EXAMPLES = 34_486, 4_318
_TEST_ID = re.compile(r"ts_\d+_\d+")


def has_holl_e_ids(ids: Collection[str]) -> bool:
    """Whether these are ids of Holl-E's test set, all of it or a part."""
    return all(map(_TEST_ID.fullmatch, ids))


def is_holl_e_test(ids: Collection[str]) -> bool:
    """Whether these are the ids of the whole of it."""
    return len(ids) == len(set(ids)) == TEST_EXAMPLES and has_holl_e_ids(ids)


def beside(ours: Mapping[Tuple[str, str], Mapping[str, Any]], backgrounds: Sequence[str]) -> List[Dict[str, Any]]:
    """The published rows for some background settings, with how our rows, by model and background, differ."""
    with Path(__file__).with_name("published_scores.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["background"] in ("none", *backgrounds)]
    found = []
    for row in rows:
        background, model = row.pop("background"), row.pop("model")
        scores, reads_none = {name: float(row[name]) for name in row if row[name]}, background == "none"
        twin = ours.get((model.lower(), backgrounds[0] if reads_none else background), {})
        differences = {name: round(twin[name]["mean"] - scores[name], 2) for name in scores if name in twin}
        found.append(
            {"name": model if reads_none else f"{model} ({background})", "scores": scores, "differences": differences}
        )
    return found
