"""Several systems' responses, paired by example, and the table that compares them."""

from collections import defaultdict
from pathlib import Path
from typing import Any, Counter, Dict, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from refnet.scoring.lines import Line
from refnet.scoring.references import MultiReferences
from refnet.scoring.scorer import Scorer, cautions
from refnet.scoring.significance import RESAMPLES, SEED, PValues, compared
from refnet.util import UserError

_GOLD = ("reference", "reference_span", "references", "reference_answerable", "squad")


class Run(NamedTuple):
    path: Path
    lines: Sequence[Line]
    history: Sequence[Mapping[str, Any]] = ()  # an experiment's validation scores, an entry an epoch
    deciding_score: str = ""  # the one of them that picked its best epoch
    best_step: int = 0


class System(NamedTuple):
    name: str
    runs: Sequence[Run]  # one a seed


class Comparison(NamedTuple):
    table: Dict[str, Any]  # the content of `table.json`
    systems: Sequence[System]  # with every run's lines in one order
    scores: Sequence[Sequence[Mapping[str, float]]]  # for each system, each line's own scores in its first run
    p_values: Mapping[str, PValues]  # for each score, between every two rows; None on the diagonal or if undefined


def _keyed(run: Run) -> Dict[Tuple[str, int], Line]:
    """Lines with one id are told apart by their order."""
    seen: Counter[str] = Counter()
    keyed = {}
    for line in run.lines:
        keyed[line.example_id, seen[line.example_id]] = line
        seen[line.example_id] += 1
    return keyed


def _in_order_of(first: Run, run: Run) -> Run:
    wanted, own = _keyed(first), _keyed(run)
    if wanted.keys() != own.keys():
        odd, _ = min(wanted.keys() ^ own.keys())
        raise UserError(
            f"the runs are on other examples: {first.path} has {len(wanted):,}, {run.path} has {len(own):,}, and "
            f"they share {len(wanted.keys() & own.keys()):,}. One has {odd[:60]!r} and the other not"
        )
    return run._replace(lines=[own[key] for key in wanted])


def _gold(run: Run, field: str) -> List[Any]:
    values = (getattr(line, field) for line in run.lines)
    if field == "reference_answerable":
        return [value is False for value in values]
    return list(values if field == "squad" else map(tuple, values))


def _with_one_gold(runs: Sequence[Run]) -> List[Run]:
    """The runs, which must agree on the references. One that leaves out a kind of reference takes the others'."""
    fields: Dict[str, Run] = {}
    for field in _GOLD:
        having = [run for run in runs if any(_gold(run, field))]
        for run in having[1:]:
            differing = sum(ours != theirs for ours, theirs in zip(_gold(run, field), _gold(having[0], field)))
            if differing:
                raise UserError(
                    f"the runs have other references: `{field}` differs on {differing:,} of {len(run.lines):,} "
                    f"examples between {having[0].path} and {run.path}"
                )
        fields[field] = [*having, runs[0]][0]
    fields.update(reference_text=fields["reference"], reference_spans=fields["references"])
    shared: Dict[int, Dict[str, Any]] = defaultdict(dict)
    for field, run in fields.items():
        for number, line in enumerate(run.lines):
            shared[number][field] = getattr(line, field)
    return [run._replace(lines=[line._replace(**shared[n]) for n, line in enumerate(run.lines)]) for run in runs]


def compare(systems: Sequence[System], multi: Optional[MultiReferences]) -> Comparison:
    """Scores every run from its text, and holds each system against the first."""
    runs = [run for system in systems for run in system.runs]
    if multi:
        runs = [run._replace(lines=list(map(multi.completed, run.lines))) for run in runs]
    paired = iter(_with_one_gold([_in_order_of(runs[0], run) for run in runs]))
    systems = [system._replace(runs=[next(paired) for _ in system.runs]) for system in systems]

    statistics, scores, notes = [], [], []
    for system in systems:
        scorers = [Scorer(multi, run.lines) for run in system.runs]
        by_run = [list(map(scorer.add, run.lines)) for scorer, run in zip(scorers, system.runs)]
        scores.append(by_run[0])
        statistics.append([scorer.statistics() for scorer in scorers])
        notes += [f"{system.name}: {caution}" for caution in cautions(scorers[0].scores())]
    totals, names = scorers[0].scores(), scorers[0].names()
    if not totals:
        raise UserError(f"{runs[0].path}: `reference` is missing or blank on every line")
    cells, p_values = compared(statistics, names)
    rows = [
        {"name": system.name, "runs": len(system.runs), "examples": totals["examples"], **own}
        for system, own in zip(systems, cells)
    ]
    names = [name for name in names if any(row[name]["mean"] is not None for row in rows)]
    table = {"rows": rows, "scores": names, "resamples": RESAMPLES, "seed": SEED, "notes": notes}
    return Comparison(table, systems, scores, {name: p_values[name] for name in names})
