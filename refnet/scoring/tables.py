"""A comparison's table: its cells, and those as plain text, Markdown and LaTeX."""

import math
import re
import textwrap
import unicodedata
from typing import Any, Iterator, List, Mapping, NamedTuple, Optional, Sequence

from refnet.scoring import tex
from refnet.scoring.scorer import MULTI, UNRANKED, title
from refnet.scoring.significance import MOST_EXACT
from refnet.util import counted, printable

Table = Mapping[str, Any]  # the content of `table.json`
SIGNIFICANT = 0.05
_UNRANKED_NOTE = "F1 and EM count only the responses that quote, which differ by system, so they are not ranked."
_TERMINAL_COLUMNS, _NAME_COLUMNS = 100, 40
_PADDING_POINTS = 3
_SECOND_HALF = "\0"  # follows a character that is two columns wide, so that `len` gives a text's width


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
    return Cell(f"{score['mean']:.2f}", after, below, score["mean"] == best and name not in UNRANKED)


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
        f"{counted(first['examples'], 'example')}. Mean ± standard deviation over the runs. 95% intervals and "
        f"two-sided paired p-values are from {table['resamples']:,} resamples of the examples (seed {table['seed']}); "
        f"the test is exact where at most {MOST_EXACT} examples differ. "
        f"† marks p < {SIGNIFICANT} against {first['name']}.",
        *[_UNRANKED_NOTE] * any(name in UNRANKED for name in table["scores"]),
        *table["notes"],
    ]


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def _blocks(widths: Sequence[float], room: float) -> List[List[int]]:
    """The columns' numbers in as few, even groups as fit the room. Each group starts with the first column."""
    for groups in range(1, len(widths)):
        size = math.ceil((len(widths) - 1) / groups)
        blocks = [[0, *range(len(widths))[start : start + size]] for start in range(1, len(widths), size)]
        if all(sum(widths[column] for column in block) <= room for block in blocks):
            break
    return blocks


def _spaced(text: str) -> str:
    characters = unicodedata.normalize("NFC", _one_line(text))
    return "".join(each + _SECOND_HALF * (unicodedata.east_asian_width(each) in "WF") for each in characters)


def _wrapped(text: str) -> List[str]:
    return textwrap.wrap(_spaced(text), _TERMINAL_COLUMNS - 1, break_on_hyphens=False)  # a wide character may end it


def plain(table: Table) -> str:
    """For a terminal: under each row, its intervals and p-values. A long name has a line of its own."""
    parts = []
    for heading, rows, _ in grids(table):
        lines: List[List[str]] = []
        for name, *cells in rows:
            long = len(_spaced(name.text)) > _NAME_COLUMNS
            lines += [[line] for line in _wrapped(name.text) if long]
            lines.append(["" if long else _spaced(name.text), *(cell.text + cell.after for cell in cells)])
            lines.append(["", *(cell.below for cell in cells)])
        widths = [2 + max(map(len, column)) for column in zip(*(line for line in lines if line[1:]))]
        for block in _blocks(widths, _TERMINAL_COLUMNS + 2):
            shown = ("".join(line[n].ljust(widths[n]) for n in block if n < len(line)).rstrip() for line in lines)
            parts.append("\n".join([heading + ", continued" * (block[1] > 1), *filter(None, shown)]))
    parts.append("\n".join(line for note in notes(table) for line in _wrapped(note)))
    return "\n\n".join(parts).replace(_SECOND_HALF, "")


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


def latex(table: Table) -> str:
    """Each table fits the text of an `article`. Columns that would not go on in another."""

    def shown(cell: Cell) -> str:
        return "\\textbf" * cell.best + f"{{{tex.escaped(_one_line(cell.text))}}}" + tex.escaped(cell.after)

    lines = [r"% Needs \usepackage{booktabs}."]
    for heading, rows, _ in grids(table):
        names, *others = (max(tex.points(cell.text + cell.after) for cell in column) for column in zip(*rows))
        first = f"p{{{tex.NAME_POINTS}pt}}" if names > tex.NAME_POINTS else "l"
        widths = [width + 2 * _PADDING_POINTS for width in (min(names, tex.NAME_POINTS), *others)]
        for block in _blocks(widths, tex.ARTICLE_POINTS):
            ragged = "\\raggedright" * (first != "l")
            head, *body = (ragged + " & ".join(shown(row[column]) for column in block) + r" \\" for row in rows)
            lines += [
                r"\begin{table}[ht]",
                rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{_PADDING_POINTS}pt}}",
                rf"\caption{{{heading}{', continued' * (block[1] > 1)}.}}",
                rf"\begin{{tabular}}{{{first}{'r' * len(block[1:])}}}",
            ]
            lines += [r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    lines.insert(-1, rf"\par\smallskip {tex.escaped(_one_line(' '.join(notes(table))))}")
    return "\n".join(lines) + "\n"
