"""One table of several systems, with significance."""

import glob
import os
from pathlib import Path
from typing import Iterator, List, Optional, Sequence, Tuple

from refnet.commands.decode import Decoding
from refnet.scoring import tables
from refnet.scoring.comparison import Comparison, Run, System, compare
from refnet.scoring.lines import read_lines
from refnet.scoring.references import multi_references
from refnet.settings import Flags
from refnet.storage import results
from refnet.storage.experiment import Experiment, refuse_as_output
from refnet.storage.history import deciding_score
from refnet.storage.ownership import Source
from refnet.storage.results import OUTPUT, Job
from refnet.util import UserError, write_json
from refnet.web.compare import compare_page

TABLE = "table.json"
FILES = (TABLE, "table.md", "table.tex", "compare.html")


def _matches(pattern: str) -> List[Path]:
    path = os.path.expanduser(pattern)
    return [Path(path)] if os.path.exists(path) else [Path(match) for match in sorted(glob.glob(path))]


def _row(text: str) -> Optional[Tuple[str, List[Path]]]:
    """The name and the runs of `PATH` or `NAME=PATH`, if they exist."""
    name, _, pattern = text.partition("=")
    if _matches(text):
        place = Path(os.path.abspath(os.path.expanduser(text)))
        return (place.parent if place.name == OUTPUT else place).name.replace(".jsonl", ""), _matches(text)
    return (name.strip(), _matches(pattern.strip())) if name.strip() and _matches(pattern.strip()) else None


def _first_row(pieces: Sequence[str]) -> Tuple[int, str, List[Path]]:
    """How many of the pieces between commas make the first row, since a path may have commas; its name and runs."""
    for count in range(1, len(pieces) + 1):
        row = _row(",".join(pieces[:count]).strip())
        if row:
            return count, row[0], row[1]
    raise UserError(f"--runs: no file or folder matches {pieces[0]!r}")


def _rows(listed: str) -> Iterator[Tuple[str, str, List[Path]]]:
    """Each row's name, text and runs."""
    pieces = listed.strip(", ").split(",")
    while pieces:
        count, name, runs = _first_row(pieces)
        yield name, ",".join(pieces[:count]).strip(), runs
        del pieces[:count]


def read_run(output: Path, root: Optional[Path], raw: Optional[bool] = False, need_ids: bool = False) -> Run:
    """A file of responses, with the validation history of the experiment that gave them."""
    lines = list(read_lines(output, raw, need_ids))
    history = Experiment.open(root).history if root and Experiment.exists(root) else None
    entries = history.entries() if history else []
    if not history or not entries:
        return Run(output, lines)
    return Run(output, lines, entries, deciding_score(entries[-1]), history.best_steps()[0])


def _output_of(path: Path) -> Tuple[Path, Optional[Path]]:
    """The responses that a path stands for, decoded now if need be, and the experiment that they may be from."""
    if Experiment.exists(path):
        return Decoding.of(Flags("decode", log_root=path.resolve().parent, exp_name=path.resolve().name)).output(), path
    output = path / OUTPUT if path.is_dir() else path
    if not output.is_file():
        raise UserError(f"{path} is no experiment, and has no {OUTPUT}")
    return output, output.resolve().parent.parent.parent if output.resolve().parent.parent.name == "decode" else None


def publish(comparison: Comparison, folder: Path, job: Job) -> None:
    """Writes the table in each of its forms."""
    with results.results_folder(folder, job, FILES) as staging:
        write_json(staging / TABLE, comparison.table)
        texts = (tables.markdown(comparison.table), tables.latex(comparison.table), compare_page(comparison))
        for name, text in zip(FILES[1:], texts):
            (staging / name).write_text(text, encoding="utf-8", errors="replace")


def run(flags: Flags) -> None:
    rows, multi = list(_rows(flags.required("runs"))), multi_references(flags.multi_ref_path)
    paths = [path for _, _, runs in rows for path in runs]
    job = Job("compare", Source([str(path.resolve()) for path in paths], "")).against(multi)
    if flags.output_dir:
        refuse_as_output(flags.output_dir)
        results.claim(flags.output_dir, job, FILES)
    raw, need_ids = flags.given.get("tokenize"), bool(multi and multi.questions)

    def read(path: Path) -> Run:
        output, root = _output_of(path)
        return read_run(output, root, False if root == path else raw, need_ids)  # an experiment gives tokens

    names = [name for name, _, _ in rows]
    systems = [System(name if names.count(name) == 1 else text, list(map(read, runs))) for name, text, runs in rows]
    comparison = compare(systems, multi)
    if flags.output_dir:
        publish(comparison, flags.output_dir, job)
    print(tables.plain(comparison.table))
    print(
        f"Tables: {flags.output_dir}" if flags.output_dir else "--output_dir saves the table, and a page to explore it."
    )
