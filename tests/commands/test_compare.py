import re
import shutil

import pytest

from helpers import CASES, ROOT, contents, fails, read_json, succeeds, write_lines
from refnet.storage import results

NAME = "a_b & 100% #1 {x} ^~\\ <b>|é 你好 [*]"
LINES = [
    {"example_id": n % 7, "response": f"it is number {n} .", "reference": f"it is number {n} !"} for n in range(21)
]


def table(tmp_path, runs, **flags):
    succeeds("compare", runs=runs, output_dir=tmp_path / "table", **flags)
    return read_json(tmp_path / "table/table.json")["rows"]


def test_examples_are_paired_by_id_and_scored_from_their_text(tmp_path):
    first = write_lines(tmp_path / "a,b=c" / "output.jsonl", [{**line, "bleu": 1} for line in LINES])
    for seed in (1, 2):
        write_lines(tmp_path / f"seed{seed}.jsonl", sorted(LINES, key=lambda line: -line["example_id"]))
    ours, theirs = table(tmp_path, f"{first.parent},other={tmp_path}/seed*.jsonl")
    assert [(row["name"], row["runs"], row["examples"]) for row in (ours, theirs)] == [
        ("a,b=c", 1, 21),
        ("other", 2, 21),
    ]
    assert theirs["bleu"] == {"mean": 66.87, "sd": 0, "low": 66.87, "high": 66.87, "p": 1, "count": 21}
    assert ours["bleu"]["p"] is None


@pytest.mark.parametrize(
    "lines, message",
    [(LINES[:-2], "has 21, .* has 19, and they share 19"), ([{**LINES[0], "reference": "x"}, *LINES[1:]], "1 of 21")],
)
def test_runs_on_other_examples_or_references_are_refused_with_the_counts(tmp_path, lines, message):
    runs = f"{write_lines(tmp_path / 'a.jsonl', LINES)},{write_lines(tmp_path / 'b.jsonl', lines)}"
    assert re.search(message, fails("compare", runs=runs, output_dir=tmp_path / "table"))
    assert not (tmp_path / "table").exists()


def test_an_experiment_is_decoded_once(experiment, tmp_path):
    (row,) = table(tmp_path, experiment)
    decoded = contents(experiment)
    assert row["bleu"]["mean"] == read_json(next(experiment.glob("decode/*/scores.json")))["bleu"]
    assert "Decoding" not in succeeds("compare", runs=experiment).err and contents(experiment) == decoded


def test_an_experiment_is_decoded_again_by_other_code_and_named_results_are_not(experiment, monkeypatch):
    succeeds("compare", runs=experiment)
    monkeypatch.setattr("refnet.storage.results._code", lambda: "edited")
    assert "Decoding" not in succeeds("compare", runs=next(experiment.glob("decode/*"))).err
    assert "Decoding" in succeeds("compare", runs=experiment).err
    assert "Decoding" not in succeeds("compare", runs=experiment).err


def test_the_source_is_told_apart_by_an_edit_to_one_of_the_eight_scripts(tmp_path, monkeypatch):
    copy = shutil.copytree(ROOT / "refnet", tmp_path / "refnet")
    unedited = results._code()
    monkeypatch.setattr(results, "__file__", str(copy / "storage" / "results.py"))
    assert results._code.__wrapped__() == unedited
    (copy / "beam_search.py").write_text("raise SystemExit")
    assert results._code.__wrapped__() != unedited


def test_any_name_is_text_in_each_form(tmp_path):
    table(tmp_path, f"{NAME}={write_lines(tmp_path / 'a.jsonl', LINES)}")
    assert r"| a\_b &amp; 100% #1 {x} ^\~\\ &lt;b>\|é 你好 \[\*\] |" in (tmp_path / "table/table.md").read_text("utf-8")
    source = (tmp_path / "table/table.tex").read_bytes().decode("ascii")
    assert r"{a\_b \& 100\% \#1 \{x\} " in source and r"\textbf{66.87}" in source


def test_the_same_answers_as_plain_text_and_as_tokens_are_equal(tmp_path):
    ours, theirs = table(tmp_path, f"{CASES}/compare/ours.jsonl,{CASES}/compare/theirs_plain.jsonl")
    assert (theirs["bleu"]["mean"], theirs["bleu"]["p"]) == (ours["bleu"]["mean"], 1)


def test_an_experiments_edited_responses_are_not_taken_for_its_own(experiment):
    succeeds("compare", runs=experiment)
    output = write_lines(next(experiment.glob("decode/*/output.jsonl")), LINES)
    assert f"{output} is not ours" in fails("compare", runs=experiment)
    assert "21 examples" in succeeds("compare", runs=output).out
