"""`compare.html`: the table with its intervals, the validation curves, and the responses side by side."""

from typing import Any, Dict, Iterator, List, Mapping, Sequence

from refnet.scoring import tables
from refnet.scoring.comparison import Comparison, System
from refnet.scoring.lines import right_answers
from refnet.scoring.scorer import title
from refnet.web.assembly import frame, script_json


def _curves(systems: Sequence[System]) -> Iterator[Dict[str, Any]]:
    """One for each experiment, under the first system that was decoded from it."""
    seen: List[Sequence[Mapping[str, Any]]] = []
    for system in systems:
        for run in system.runs:
            if run.history and run.history not in seen:
                seen.append(run.history)
                points = [
                    {
                        "epoch": entry["epoch"],
                        "score": entry.get(run.deciding_score),
                        "loss": entry.get("total_loss"),
                        "best": entry["step"] == run.best_step,
                    }
                    for entry in run.history
                ]
                yield {"system": system.name, "title": title(run.deciding_score), "points": points}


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
            "scores": [[own.get(name) for name in names] for own in scores],
        }


def compare_page(comparison: Comparison) -> str:
    table = comparison.table
    head, tail = frame("compare", "RefNet comparison", ["search.js", "listing.js", "intervals.js", "curves.js"])
    content = {
        "rows": table["rows"],
        "titles": {name: title(name) for name in table["scores"]},
        "grids": [{"heading": heading, "rows": rows, "drawn": names} for heading, rows, names in tables.grids(table)],
        "notes": tables.notes(table),
        "curves": list(_curves(comparison.systems)),
        "examples": list(_examples(comparison)),
    }
    return head + script_json(content) + tail
