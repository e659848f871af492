import json

import pytest
from browsing import HOSTILE

from helpers import SMALL, named, read_json, read_lines, succeeds, write_lines
from refnet.commands.compare import read_run
from refnet.scoring import published
from refnet.scoring.comparison import System, compare
from refnet.web.compare import compare_page

pytestmark = pytest.mark.slow
REFERENCE = "the plates and cups are here"
DECLINED = {"answerable": False}
UNANSWERABLE = {"reference": "", "reference_answerable": False}


def system(folder, name, changes):
    """Thirty right responses and one right decline, but for some changes by number."""
    right = {"response": REFERENCE, "reference": REFERENCE, "question": "Where?"}
    lines = [*[right] * 30, {**right, **UNANSWERABLE, **DECLINED}]
    lines = [{"example_id": f"n{n}", **line, **changes.get(n, {})} for n, line in enumerate(lines)]
    return System(name, [read_run(write_lines(folder / "output.jsonl", lines), None)])


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("comparison")
    second = {3: {"response": "the cups are sand"}, 27: {"response": HOSTILE}, 9: DECLINED, 30: {"answerable": True}}
    third = {**second, 27: {}, 5: {"response": "plates", "gold_span_read": False}, 9: {}}
    systems = [
        system(folder / "a", "ours", {0: {"question": ["not text"]}}),
        system(folder / "b", HOSTILE, second),
        system(folder / "c", "alone", third),
    ]
    (folder / "b" / "scores.json").write_text("another program's")
    (folder / "c" / "scores.json").write_text(json.dumps({"reader": "some/reader"}))
    (folder / "compare.html").write_text(compare_page(compare(systems, None)), encoding="utf-8")
    return (folder / "compare.html").as_uri()


def test_the_table(browser, page):
    browser.open(page, 320)
    assert browser.texts("tbody th") == ["ours", HOSTILE, "alone"] and browser.fits_width()
    assert browser.text("#credit") == "alone: These are the answers of the encoder some/reader alone, not RefNet's."
    assert "Bold marks the highest mean" in browser.text("#notes")
    ours, theirs, _ = browser.each("[data-title=BLEU] .range", "['x1', 'x2'].map(end => node.getAttribute(end))")
    assert (ours, theirs[0]) == (["100%", "100%"], "0%")
    assert browser.text("[data-title=BLEU]") == "100.00 100.00–100.00 n = 30"
    assert browser.text("[data-title='Answer F1']").endswith("n = 31") and browser.smallest_target() >= 44
    assert browser.each("#validation", "node.hidden") == [True]


def test_the_responses_side_by_side(browser, page):
    browser.open(page)
    assert browser.text("article").startswith("n0 Answer F1, with the best in green LAST TURN Where?")
    assert browser.listed("sort", "-range")[:5] == ["n9", "n27", "n5", "n3", "n0"]
    assert browser.listed("sort", "-wording")[:2] == ["n9", "n27"]
    assert browser.listed("sort", "gain1")[:4] == ["n9", "n27", "n3", "n0"]
    declined, hostile = browser.texts(".responses > div")[1:5:3]
    assert (declined, hostile) == (f"{HOSTILE} 0.00Declined to answer (wrongly)", f"{HOSTILE} 0.00{HOSTILE}")
    browser.enter("[name=score]", "bleu")
    browser.enter("[type=search]", "sand")
    browser.reload()
    assert (browser.texts("h3"), browser.texts(".match")) == (["n3"], ["sand", "sand"])
    browser.back()
    assert browser.each(".toolbar > input, .toolbar > select", "node.value") == ["", "", "gain1", "bleu"]
    assert browser.text(".status") == "1–25 of 31"


def test_filters_and_any_two_systems(browser, page):
    browser.open(page)
    for name, ids in [("wrongly-declined", ["n9"]), ("wrongly-answered", ["n30"]), ("gold-unread", ["n5"])]:
        assert browser.listed("show", name) == ids
    browser.enter("[name=against]", HOSTILE)
    browser.enter("[name=system]", "alone")
    assert browser.listed("show", "differ") == ["n5", "n9", "n27"]
    assert browser.listed("show", "ahead") == ["n9", "n27"]
    browser.reload()
    assert browser.texts("article:first-child .figures span") == ["alone 100.00", f"{HOSTILE} 0.00"]
    assert "Wrongly declined by alone (0)" in browser.texts("[name=show] option")
    # Three examples differ, by -67, +100 and +100. Four of the eight ways to swap them leave as large a difference.
    assert browser.text(".differences > :last-child") == "ANSWER F1 +4.30 p = 0.5"


def test_an_experiment_has_one_curve_and_its_questions(browser, experiment, tmp_path):
    succeeds("decode", **named(experiment))
    (output,) = experiment.glob("decode/*/output.jsonl")
    succeeds("compare", runs=f"a={experiment},again={output}", output_dir=tmp_path / "table")
    browser.open((tmp_path / "table" / "compare.html").as_uri())
    history = read_json(experiment / "validation.json")
    points = {
        f"model.ckpt-{each['step']}": f"a, {experiment.name}, epoch {each['epoch']}: {each['total_loss']:.2f}"
        for each in history["epochs"]
    }
    assert browser.texts("figure:last-child circle") == list(points.values())
    assert browser.texts("figure:last-child .best") == [points[history["best"]]]
    assert browser.texts("article .columns > :first-child p") == [line["question"] for line in read_lines(output)]


def test_the_page_of_a_grid_with_a_baseline_and_the_published_rows(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(published, "TRAIN_EXAMPLES", 3)
    monkeypatch.setattr(published, "TEST_EXAMPLES", 3)
    turn = {"oracle_reduced": "it is old .", "context": "is it ?", "response": "old", "span": "old"}
    for split in ("train", "dev", "test"):
        write_lines(tmp_path / f"{split}_data.json", [{**turn, "example_id": f"ts_0_{n}"} for n in range(3)])
    grid = {"models": "s2s", "seeds": "1,2", "background": "oracle", "epoch_num": 1}
    succeeds("reproduce", data_path=tmp_path, log_root=tmp_path, **grid, **SMALL)
    table = read_json(tmp_path / "refnet/table/table.json")
    for width in (1200, 320):
        browser.open((tmp_path / "refnet/table/compare.html").as_uri(), width)
        assert browser.fits_width() and set(browser.lines(".value")) == {1} and " ± " in browser.text("#tables")
        assert min(browser.each("td .figures span", "parseFloat(getComputedStyle(node).fontSize)")) >= 13
    assert browser.texts("tbody th") == ["s2s", "sentence baseline", *(row["name"] for row in table["published"])]
    twin = next(row for row in table["published"] if row["differences"])
    assert f"{twin['scores']['rouge_l']:.2f} (ours {twin['differences']['rouge_l']:+.2f})" in browser.texts(".value")
    assert published.SOURCE in browser.texts("#notes p") and "our versions of those" in browser.text("#notes")
    assert browser.texts("#key p") == [f" {n}. s2s, s2s-oracle-seed{n}: 1 epoch, best at 1" for n in (1, 2)]
    browser.run("document.querySelector('#key p:last-child').focus()")
    assert browser.texts("figure:last-child .curve:not(.faded) text") == ["2"]
