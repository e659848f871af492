import re
import shutil
import subprocess
import unicodedata

import pytest

from refnet.scoring import tables
from refnet.scoring.scorer import NAMES

SYSTEMS = {
    "short": ["a", "b"],
    "usual": ["refnet, the paper's start (mixed-short)", "Søren’s straße"],
    "long": ["W" * 150, "log/" + "my_run-" * 20],
    "wide": ["你好" * 28, "好" * 19],
    "odd": ["a_b & 100% #1 {x} ^~\\ <b>|é [*]", '[1] --beam "ą" þ α € ł'],
}


def table(systems, names=NAMES):
    def row(system, mean):
        cell = {"mean": mean, "sd": 10.5, "low": 100, "high": 100, "p": 0.001}
        return {"name": system, "runs": 3, "examples": 9, **dict.fromkeys(names, cell)}

    published = [{"name": systems[0], "scores": dict.fromkeys(NAMES[4:7], 40), "differences": {"rouge_1": -10}}]
    rows = [row(systems[0], 100), row(systems[1], 99)]
    return {"rows": rows, "scores": names, "resamples": 1000, "seed": 0, "notes": [], "published": published}


def test_scores_that_count_other_examples_for_each_system_are_not_ranked():
    for grid in tables.grids(table(SYSTEMS["short"])):
        head, first, *_ = grid.rows
        unranked = [title.text for title, cell in zip(head[2:], first[2:]) if not cell.best]
        assert not grid.names or unranked == ["F1", "EM"]


@pytest.mark.parametrize("systems", SYSTEMS.values(), ids=list(SYSTEMS))
def test_a_table_fits_a_terminal_with_every_figure(systems):
    text = tables.plain(table(systems))
    assert max(sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line) for line in text.splitlines()) <= 100
    assert text.count("99.00 ± 10.50†") == len(NAMES) and systems[1].replace(" ", "") in "".join(text.split())


def test_letters_are_set_as_themselves():
    assert r"{S\o{}ren\textquoteright{}s stra\ss{}e}" in tables.latex(table(SYSTEMS["usual"]))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_tables_fit_an_article(tmp_path):
    sources = [tables.latex(table(systems, names)) for systems in SYSTEMS.values() for names in (NAMES, NAMES[:7])]
    assert sources[0].count("99.00") == len(NAMES)
    (tmp_path / "tables.tex").write_bytes("\\clearpage\n".join(sources).encode("ascii"))
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{tables.tex}\end{document}"
    log = subprocess.check_output(["pdflatex", "-halt-on-error", document], cwd=tmp_path, stdin=subprocess.DEVNULL)
    assert not re.findall(b"Overfull.*|Float too large", log)
