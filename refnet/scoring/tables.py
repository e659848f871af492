"""A comparison's table as plain text, Markdown and LaTeX."""

import re
import unicodedata
from typing import Any, Iterator, List, Mapping, NamedTuple, Optional, Sequence

from refnet.scoring.scorer import MULTI, title
from refnet.util import printable

Table = Mapping[str, Any]  # the content of `table.json`
SIGNIFICANT = 0.05
_LATEX_SYMBOLS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "†": r"\dag{}",
    "±": r"$\pm$",
}
_LATEX_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc"))


class Cell(NamedTuple):
    text: str
    after: str = ""  # on the same line, never in bold
    below: str = ""  # left out in LaTeX
    best: bool = False


class Grid(NamedTuple):
    heading: str
    rows: Sequence[Sequence[Cell]]  # the first has the columns' titles
    names: Sequence[str] = ()  # the scores in its last columns, where they have intervals


def _cell(row: Mapping[str, Any], name: str, best: Optional[float]) -> Cell:
    score = row[name]
    if score["mean"] is None:
        return Cell("-")
    p = score["p"]
    after = f" ± {score['sd']:.2f}" * (row["runs"] > 1) + "†" * (p is not None and p < SIGNIFICANT)
    below = f"{score['low']:.1f}-{score['high']:.1f}" + ("" if p is None else f", p {p:.3f}")
    return Cell(f"{score['mean']:.2f}", after, below, score["mean"] == best)


def _published_cell(row: Mapping[str, Any], name: str) -> Cell:
    if name not in row["scores"]:
        return Cell("-")
    difference = row["differences"].get(name)
    return Cell(f"{row['scores'][name]:.2f}", "" if difference is None else f" (ours {difference:+.2f})")


def grids(table: Table) -> Iterator[Grid]:
    """The scores against one reference, against several, and those that others have published."""
    rows = table["rows"]
    for heading, several in (("Scores", False), ("Against several references", True)):
        names = [name for name in table["scores"] if name.startswith(MULTI) == several]
        best = [max(row[name]["mean"] for row in rows if row[name]["mean"] is not None) for name in names]
        head = [Cell("System"), Cell("Runs"), *(Cell(title(name).replace("multi-ref ", "")) for name in names)]
        body = [
            [Cell(row["name"]), Cell(str(row["runs"])), *map(_cell, [row] * len(names), names, best)] for row in rows
        ]
        if names:
            yield Grid(heading, [head, *body], names)
    if table.get("published"):
        names = list(table["published"][0]["scores"])
        body = [[Cell(row["name"]), *(_published_cell(row, name) for name in names)] for row in table["published"]]
        yield Grid("Published", [[Cell("System"), *(Cell(title(name)) for name in names)], *body])


def notes(table: Table) -> List[str]:
    """How to read the table."""
    first = table["rows"][0]
    return [
        f"{first['examples']:,} examples. Mean ± standard deviation over the runs. 95% intervals and two-sided paired "
        f"p-values are from {table['resamples']:,} resamples of the examples (seed {table['seed']}). "
        f"† marks p < {SIGNIFICANT} against {first['name']}.",
        *table["notes"],
    ]


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def plain(table: Table) -> str:
    """For a terminal: under each row, its intervals and p-values."""
    parts = []
    for heading, rows, _ in grids(table):
        lines = [line for row in rows for line in ([_one_line(c.text) + c.after for c in row], [c.below for c in row])]
        widths = [max(map(len, column)) for column in zip(*lines)]
        shown = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines if any(line))
        parts.append("\n".join([heading, *shown]))
    return "\n\n".join([*parts, "\n".join(map(_one_line, notes(table)))])


def _markdown_text(text: str) -> str:
    text = _one_line(text).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"([\\`*_|\[\]~$])", r"\\\1", text)


def markdown(table: Table) -> str:
    def shown(cell: Cell) -> str:
        bold = "**" * cell.best
        return bold + _markdown_text(cell.text) + bold + cell.after + (cell.below and f"<br><sub>{cell.below}</sub>")

    parts = []
    for heading, rows, _ in grids(table):
        head, *body = (f"| {' | '.join(map(shown, row))} |" for row in rows)
        parts += [f"### {heading}", "\n".join([head, "|---" + "|--:" * (len(rows[0]) - 1) + "|", *body])]
    return "\n\n".join([*parts, *map(_markdown_text, notes(table))]) + "\n"


def _latex_character(character: str) -> str:
    """Only ASCII is sure to compile, so what has no command is given by its code."""
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if character in _LATEX_SYMBOLS or " " <= character <= "~":
        return _LATEX_SYMBOLS.get(character, character)
    if re.fullmatch("[A-Za-z]", letter) and len(marks) == 1 and marks[0] in _LATEX_ACCENTS:
        return f"\\{_LATEX_ACCENTS[marks[0]]}{{{letter}}}"
    return f"[U+{ord(character):04X}]"


def _latex_text(text: str) -> str:
    return "".join(map(_latex_character, unicodedata.normalize("NFC", text)))


def latex(table: Table) -> str:
    def shown(cell: Cell) -> str:
        return "\\textbf" * cell.best + f"{{{_latex_text(_one_line(cell.text))}}}" + _latex_text(cell.after)

    lines = [r"% Needs \usepackage{booktabs}."]
    for heading, rows, _ in grids(table):
        head, *body = (" & ".join(map(shown, row)) + r" \\" for row in rows)
        lines += [
            r"\begin{table}[ht]",
            r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            f"\\caption{{{heading}.}}",
        ]
        lines += [f"\\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}", r"\toprule", head, r"\midrule", *body]
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    lines.insert(-1, rf"\par\smallskip {_latex_text(_one_line(' '.join(notes(table))))}")
    return "\n".join(lines) + "\n"
