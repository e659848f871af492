"""`compare.html`: the table with its intervals, the validation curves, and the responses side by side."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Dict, Iterable, Iterator, Sequence, Tuple

from refnet.scoring import tables
from refnet.scoring.comparison import Comparison, Run, System
from refnet.scoring.lines import right_answers
from refnet.scoring.scorer import title
from refnet.storage.results import SCORES
from refnet.util import UserError, read_json
from refnet.web.about import credit
from refnet.web.assembly import frame, script_json, shown_scores

_SCRIPTS = ["search.js", "verdicts.js", "listing.js", "intervals.js", "curves.js", "pair.js"]


def _curves(systems: Sequence[System]) -> Iterator[Dict[str, Any]]:
    """One for each experiment, under the first system that was decoded from it."""
    experiments: Dict[Path, Tuple[str, Run]] = {}
    for system in systems:
        for run in system.runs:
            if run.history:  # then its path is EXPERIMENT/decode/FOLDER/output.jsonl
                experiments.setdefault(run.path.resolve().parents[2], (system.name, run))
    for root, (name, run) in experiments.items():
        points = [
            {
                "epoch": entry["epoch"],
                "score": entry.get(run.deciding_score),
                "loss": entry.get("total_loss"),
                "best": entry["step"] == run.best_step,
            }
            for entry in run.history
        ]
        yield {"system": name, "run": _name(root, experiments), "title": title(run.deciding_score), "points": points}


def _name(root: Path, roots: Iterable[Path]) -> str:
    """A folder's name, with as much of its path as tells it from those of the same name."""
    namesakes = [other.parent for other in roots if other.name == root.name]
    return os.path.relpath(root, os.path.commonpath(namesakes))


def _credits(systems: Sequence[System]) -> Iterator[str]:
    """One for each row that `--reader` answered, as the scores beside its responses say."""
    for system in systems:
        with suppress(OSError, UserError):  # any system's responses may be compared, with anything beside them
            reader = read_json(system.runs[0].path.with_name(SCORES), {"reader": str})["reader"]
            yield from [f"{system.name}: {credit(reader)}"] * bool(reader)


def _examples(comparison: Comparison) -> Iterator[Dict[str, Any]]:
    """Each with every system's first run: its text, or None where it declined, and its scores."""
    names = comparison.table["scores"]
    by_example = zip(*(system.runs[0].lines for system in comparison.systems))
    for lines, scores in zip(by_example, zip(*comparison.scores)):
        first = lines[0]
        yield {
            "id": first.example_id,
            "question": next((line.question for line in lines if line.question), ""),
            "references": right_answers(first.reference_text, first.references),
            "unanswerable": first.reference_answerable is False,
            "responses": [line.text if line.answerable else None for line in lines],
            "scores": [shown_scores(own, names) for own in scores],
            "goldOutside": [row for row, line in enumerate(lines) if not line.gold_span_read],
        }


def compare_page(comparison: Comparison) -> str:
    table = comparison.table
    head, tail = frame("compare", "RefNet comparison", _SCRIPTS)
    content = {
        "rows": table["rows"],
        "titles": {name: title(name) for name in table["scores"]},
        "grids": [{"heading": heading, "rows": rows, "drawn": names} for heading, rows, names in tables.grids(table)],
        "pValues": comparison.p_values,
        "significant": tables.SIGNIFICANT,
        "notes": tables.notes(table),
        "credits": list(_credits(comparison.systems)),
        "curves": list(_curves(comparison.systems)),
        "examples": list(_examples(comparison)),
    }
    return head + script_json(content) + tail
